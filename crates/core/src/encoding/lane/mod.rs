//! Lanes: one 64-bit integer a row, stored as what is left once it has been predicted.

mod decode;
mod encode;
mod lookup;
mod ranks;
mod relation;
mod slots;

use std::sync::OnceLock;

use arrow::buffer::{NullBuffer, ScalarBuffer};
pub(super) use decode::{References, read};
pub(super) use encode::{Fit, LaneOptions, LaneSummary};
pub(super) use lookup::Lookup;
pub(super) use ranks::Ranks;
pub(super) use relation::{Linear, Prediction, Product, Relation};
pub(super) use slots::SlotCache;

use super::cost::Cost;
use super::nulls::{compact, expand};
use super::sample::Sample;

const NO_PREDICTION: u8 = 0;
const LINEAR: u8 = 1;
const PRODUCT: u8 = 2;
const LOOKUP_FIXED: u8 = 3;
const LOOKUP_LATEST: u8 = 4;
const LOOKUP_CHOICE: u8 = 5;
const PREDICTION_MASK: u8 = 0x0f;
const RANKED: u8 = 0x10;
const FACTORED: u8 = 0x20;

/// Fetches the lane of another column of the chunk.
pub(super) type Lanes<'a> = &'a (dyn Fn(usize) -> Option<&'a Lane> + Sync);

#[derive(Debug)]
pub(super) struct Lane {
    /// All the rows, with zero in the null ones. This is what other columns see.
    pub all_rows: ScalarBuffer<i64>,
    /// The valid rows.
    pub valid_rows: ScalarBuffer<i64>,
    pub nulls: Option<NullBuffer>,
    /// Whether near values are alike, as numbers are and dictionary codes are not.
    pub is_numeric: bool,
    ranks: OnceLock<Option<Ranks>>,
    own_cost: OnceLock<OwnCost>,
}

/// What a lane costs when no other column helps.
#[derive(Clone, Copy, Debug)]
pub(super) struct OwnCost {
    /// Bits a valid row.
    pub bits: f64,
    pub ranked: bool,
}

impl Lane {
    /// `values` has all the rows, with anything in the null ones.
    pub(super) fn from_rows(values: ScalarBuffer<i64>, nulls: Option<NullBuffer>) -> Self {
        match nulls {
            Some(_) => Self::from_valid(compact(&values, nulls.as_ref()).into_owned(), nulls, true),
            None => Self::new(values.clone(), values, None, true),
        }
    }

    pub(super) fn from_valid(
        valid_rows: Vec<i64>,
        nulls: Option<NullBuffer>,
        is_numeric: bool,
    ) -> Self {
        let all_rows = nulls.as_ref().map(|nulls| expand(valid_rows.clone(), Some(nulls)).into());
        let valid_rows: ScalarBuffer<i64> = valid_rows.into();
        Self::new(all_rows.unwrap_or_else(|| valid_rows.clone()), valid_rows, nulls, is_numeric)
    }

    fn new(
        all_rows: ScalarBuffer<i64>,
        valid_rows: ScalarBuffer<i64>,
        nulls: Option<NullBuffer>,
        is_numeric: bool,
    ) -> Self {
        Self {
            all_rows,
            valid_rows,
            nulls,
            is_numeric,
            ranks: OnceLock::new(),
            own_cost: OnceLock::new(),
        }
    }

    /// The distinct values of the valid rows, unless most rows have their own.
    pub(super) fn ranks(&self) -> Option<&Ranks> {
        self.ranks.get_or_init(|| Ranks::if_repetitive(&self.valid_rows)).as_ref()
    }

    pub(super) fn is_constant(&self) -> bool {
        self.valid_rows.iter().all(|value| *value == self.valid_rows[0])
    }

    pub(super) fn own_cost(&self) -> OwnCost {
        *self.own_cost.get_or_init(|| {
            let plain = OwnCost { bits: Cost::of(&self.valid_rows).bits, ranked: false };
            let Some(ranks) = self.useful_ranks(plain.bits) else {
                return plain;
            };
            let codes = Sample::of(ranks.codes.len()).pick(|row| i64::from(ranks.codes[row]));
            let bits = Cost::of_windows(&codes).bits + self.entry_bits(ranks);
            if bits < plain.bits * 0.98 - 0.05 { OwnCost { bits, ranked: true } } else { plain }
        })
    }

    /// The ranks, if there are gaps between the values that ranking would close.
    fn useful_ranks(&self, plain_bits: f64) -> Option<&Ranks> {
        (self.is_numeric && plain_bits > 0.3)
            .then(|| self.ranks())
            .flatten()
            .filter(|ranks| ranks.closes_gaps())
    }

    /// What listing the distinct values costs each row.
    fn entry_bits(&self, ranks: &Ranks) -> f64 {
        bits_per_row(&ranks.entries, self.valid_rows.len())
    }
}

/// The bits that a side stream adds to each of `rows` rows.
fn bits_per_row(stream: &[i64], rows: usize) -> f64 {
    const STREAM_OVERHEAD_BITS: f64 = 200.0;
    (Cost::of(stream).bits * stream.len() as f64 + STREAM_OVERHEAD_BITS) / rows.max(1) as f64
}
