//! Lanes: one 64-bit integer a row, stored as what is left once it has been predicted.
//!
//! A [`Relation`] says how the lanes of other columns predict this one:
//!
//! | Part | Example | File |
//! |---|---|---|
//! | Linear prediction | `arrival` is near `departure + duration` | `relation` |
//! | Product | `total` is `price * quantity` | `relation` |
//! | Lookup | `city` follows from `postcode` | `lookup` |
//! | Series | `balance` is the previous one plus `amount` | `recurrence` |
//! | Factor, alone or with a lookup | `quantity` divides `amount` | `factor` |
//!
//! What is left are the *residuals*. Where a lane has few distinct values and wide gaps between
//! them, it is *ranked*: its residuals count distinct values (`ranks`).
//!
//! A [`Fit`] estimates what a relation saves in one chunk, and writes it; `encode` writes a lane
//! alone, and `decode` reads either. `examples` shows the bytes of each predictor. Finding
//! relations is the job of `plan`.

mod decode;
mod encode;
#[cfg(test)]
mod examples;
mod factor;
mod fit;
mod lookup;
mod ranks;
mod recurrence;
mod relation;
mod slots;

use std::sync::OnceLock;

use arrow::buffer::{NullBuffer, ScalarBuffer};
pub(super) use decode::{References, read};
pub(super) use encode::{LaneOptions, LaneSummary};
pub(super) use fit::Fit;
pub(super) use lookup::Lookup;
pub(super) use ranks::Ranks;
pub(super) use recurrence::Recurrence;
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
const SERIES: u8 = 6;
const PREDICTION_MASK: u8 = 0x0f;
const RANKED: u8 = 0x10;
const FACTORED: u8 = 0x20;

/// Ranks cost a writer a pass and a reader a look-up in each row. So they must take less than this
/// share of the plain values' bits, and save [`RANKED_MARGIN_BITS`] on top.
const RANKED_MAX_SHARE: f64 = 0.98;
const RANKED_MARGIN_BITS: f64 = 0.05;
/// A lane of fewer bits a row has too little to save for its ranks to be worked out.
const RANKED_MIN_BITS: f64 = 0.3;
/// What a stream takes whatever its length: its packer's parameters and its codec's framing.
const STREAM_OVERHEAD_BITS: f64 = 200.0;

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

    pub(super) fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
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
            let ranking_pays = bits < plain.bits * RANKED_MAX_SHARE - RANKED_MARGIN_BITS;
            if ranking_pays { OwnCost { bits, ranked: true } } else { plain }
        })
    }

    /// The ranks, if there are gaps between the values that ranking would close.
    fn useful_ranks(&self, plain_bits: f64) -> Option<&Ranks> {
        let is_worth_ranking = self.is_numeric && plain_bits > RANKED_MIN_BITS;
        if !is_worth_ranking {
            return None;
        }
        self.ranks().filter(|ranks| ranks.closes_gaps())
    }

    /// What listing the distinct values costs each row.
    fn entry_bits(&self, ranks: &Ranks) -> f64 {
        bits_per_row(&ranks.entries, self.valid_rows.len())
    }
}

/// The bits that a side stream adds to each of `rows` rows.
fn bits_per_row(stream: &[i64], rows: usize) -> f64 {
    let bits = Cost::of(stream).bits * stream.len() as f64 + STREAM_OVERHEAD_BITS;
    bits / rows.max(1) as f64
}
