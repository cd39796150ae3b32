//! Applying a relation to one chunk's lane: what it saves, and writing it.
//!
//! A query of a predicted column must fetch and decode its references too. The *prices* here turn
//! that time into bits a row, which a relation must save before it is used. Lower prices give
//! smaller files and slower queries.

use std::borrow::Cow;

use super::factor::Quotient;
use super::lookup::LookupStreams;
use super::ranks::count_below;
use super::{
    FACTORED, LINEAR, LOOKUP_CHOICE, LOOKUP_FIXED, LOOKUP_LATEST, Lane, Lanes, Lookup,
    NO_PREDICTION, PRODUCT, Prediction, RANKED, Ranks, Recurrence, Relation, SERIES, bits_per_row,
};
use crate::encoding::Compression;
use crate::encoding::cost::Cost;
use crate::encoding::nulls::compact;
use crate::encoding::sample::{Sample, WINDOW};
use crate::encoding::stream::{Delta, pack};
use crate::encoding::wire::put_varint;
use crate::error::Result;

/// For each reference that a reader only adds or multiplies.
const ARITHMETIC_PRICE: f64 = 0.08;
/// For each reference of a lookup, whose keys a reader must also rank to find their slots.
const LOOKUP_PRICE: f64 = 0.15;
/// For each of those again, times the slots for each row: a large table is slow to fill and to reach.
const SLOT_PRICE: f64 = 0.6;
/// For a series, whose rows a reader must work out one after another.
const SERIES_PRICE: f64 = 0.1;
/// Each reference must also save this share of the lane's own bits, so that a large column does
/// not come to depend on another for a trifle.
const SHARE_PRICE: f64 = 0.012;
/// Once a block, for the list of references in it and in the index.
const REFERENCE_LIST_BITS: f64 = 100.0;
/// The bits a row that ranking must save after a prediction, since a reader then has to find the
/// rank of every predicted value.
const RANKED_PREDICTION_PRICE: f64 = 0.1;

/// A relation applied to one chunk's lane.
pub(in crate::encoding) struct Fit<'a> {
    pub relation: &'a Relation,
    lane: &'a Lane,
    lanes: Lanes<'a>,
    quotient: Option<Quotient>,
    estimate: Estimate,
}

/// What a prediction costs, and what was decided or built to find that out.
#[derive(Default)]
struct Estimate {
    /// Bits a valid row.
    bits: f64,
    ranked: bool,
    lookup: Option<LookupStreams>,
    slots_per_row: f64,
}

impl<'a> Fit<'a> {
    /// `None` if `relation` cannot describe this chunk.
    pub(in crate::encoding) fn new(
        lane: &'a Lane,
        relation: &'a Relation,
        lanes: Lanes<'a>,
    ) -> Option<Self> {
        let quotient = match relation.factor {
            Some(factor) => Some(lane.quotient(lanes(factor)?)?),
            None => None,
        };
        let mut fit = Self { relation, lane, lanes, quotient, estimate: Estimate::default() };
        fit.estimate = match &relation.prediction {
            Prediction::None => {
                let own = fit.target().own_cost();
                Estimate { bits: own.bits, ranked: own.ranked, ..Estimate::default() }
            }
            Prediction::Series(recurrence) => fit.estimate_series(recurrence)?,
            Prediction::Lookup(lookup) => fit.estimate_lookup(*lookup)?,
            Prediction::Linear(_) | Prediction::Product(_) => fit.estimate_arithmetic()?,
        };
        Some(fit)
    }

    /// The bits a row that it saves, less the prices of its references.
    pub(in crate::encoding) fn net_saving(&self) -> f64 {
        let own_bits = self.lane.own_cost().bits;
        let base_price = match self.relation.prediction {
            Prediction::Lookup(_) => LOOKUP_PRICE,
            _ => ARITHMETIC_PRICE,
        };
        let references = self.relation.references().len() as f64;
        let mut price = references * (base_price + own_bits * SHARE_PRICE);
        price += self.estimate.slots_per_row * references * SLOT_PRICE;
        if let Prediction::Series(_) = self.relation.prediction {
            price += SERIES_PRICE + own_bits * SHARE_PRICE;
        }
        let list_bits = REFERENCE_LIST_BITS / self.lane.valid_rows.len().max(1) as f64;
        own_bits - self.estimate.bits - price - list_bits
    }

    /// What is predicted: the lane, or its quotient if there is a factor.
    fn target(&self) -> &Lane {
        self.quotient.as_ref().map_or(self.lane, |quotient| &quotient.lane)
    }

    /// The operands' values in the rows where the lane is valid.
    fn operands(&self) -> Option<Vec<Cow<'a, [i64]>>> {
        let on_valid_rows = |&column: &usize| {
            let operand = (self.lanes)(column)?;
            Some(compact(&operand.all_rows, self.lane.nulls.as_ref()))
        };
        self.relation.operands.iter().map(on_valid_rows).collect()
    }

    fn predict(&self, operands: &[impl AsRef<[i64]>], rows: usize) -> Option<Vec<i64>> {
        match (&self.relation.prediction, operands) {
            (Prediction::Linear(linear), _) => Some(linear.predict(operands, rows)),
            (Prediction::Series(recurrence), _) => {
                Some(recurrence.predict(operands, &self.target().valid_rows))
            }
            (Prediction::Product(product), [a, b]) => Some(product.predict(a.as_ref(), b.as_ref())),
            _ => None,
        }
    }

    /// A sample cannot show how large a table grows, so it is built in full, and kept for writing.
    fn estimate_lookup(&self, lookup: Lookup) -> Option<Estimate> {
        let target = self.target();
        let built;
        let slots = match self.relation.operands[..] {
            [key] if let Some(known) = self.known_ranks(key) => known,
            [major, minor]
                if let Some(known) = self.known_ranks(major).zip(self.known_ranks(minor)) =>
            {
                built = known.0.refined_by(known.1);
                &built
            }
            _ => {
                built = Ranks::of_keys(&self.operands()?);
                &built
            }
        };
        let ranks = if lookup == Lookup::Choice { target.ranks() } else { None };
        let streams = lookup.build(slots, &target.valid_rows, ranks)?;
        let rows = target.valid_rows.len();
        let table_bits: f64 = streams.table.iter().map(|stream| bits_per_row(stream, rows)).sum();
        let bits = table_bits + Cost::of(&streams.residuals).bits;
        let slots_per_row = slots.entries.len() as f64 / rows.max(1) as f64;
        Some(Estimate { bits, ranked: false, lookup: Some(streams), slots_per_row })
    }

    /// An operand's own ranks, if it is valid in the same rows as the lane.
    fn known_ranks(&self, column: usize) -> Option<&'a Ranks> {
        (self.lanes)(column).filter(|operand| operand.nulls == self.lane.nulls)?.ranks()
    }

    /// The target and the operands in a sample of the valid rows.
    fn sampled(&self) -> Option<(Vec<i64>, Vec<Vec<i64>>)> {
        let target = self.target();
        let sample = Sample::of_valid(target.all_rows.len(), target.nulls.as_ref());
        let pick = |lane: &Lane| sample.pick(|row| lane.all_rows[row]);
        let operands = self.relation.operands.iter().map(|&column| (self.lanes)(column).map(pick));
        Some((pick(target), operands.collect::<Option<_>>()?))
    }

    fn estimate_series(&self, recurrence: &Recurrence) -> Option<Estimate> {
        let (mut values, operands) = self.sampled()?;
        let mut predicted = recurrence.predict(&operands, &values);
        // The row before a window is not in the sample, so the second stands in for the first.
        for window in values.chunks_mut(WINDOW).chain(predicted.chunks_mut(WINDOW)) {
            window[0] = window[1 % window.len()];
        }
        Some(Estimate { bits: residual_bits(&values, &predicted), ..Estimate::default() })
    }

    fn estimate_arithmetic(&self) -> Option<Estimate> {
        let target = self.target();
        let (mut values, operands) = self.sampled()?;
        let mut predicted = self.predict(&operands, values.len())?;
        let plain_bits = residual_bits(&values, &predicted);
        if target.own_cost().ranked
            && let Some(ranks) = target.useful_ranks(plain_bits)
        {
            count_below(&ranks.entries, &mut values);
            count_below(&ranks.entries, &mut predicted);
            let bits = residual_bits(&values, &predicted) + target.entry_bits(ranks);
            if bits + RANKED_PREDICTION_PRICE < plain_bits {
                return Some(Estimate { bits, ranked: true, ..Estimate::default() });
            }
        }
        Some(Estimate { bits: plain_bits, ..Estimate::default() })
    }

    /// The lane's first byte.
    fn flags(&self) -> u8 {
        let prediction = match self.relation.prediction {
            Prediction::None => NO_PREDICTION,
            Prediction::Linear(_) => LINEAR,
            Prediction::Product(_) => PRODUCT,
            Prediction::Series(_) => SERIES,
            Prediction::Lookup(Lookup::Fixed) => LOOKUP_FIXED,
            Prediction::Lookup(Lookup::Latest) => LOOKUP_LATEST,
            Prediction::Lookup(Lookup::Choice) => LOOKUP_CHOICE,
        };
        let factored = if self.quotient.is_some() { FACTORED } else { 0 };
        let ranked = if self.estimate.ranked { RANKED } else { 0 };
        prediction | factored | ranked
    }

    pub(in crate::encoding) fn write(
        &self,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        out.push(self.flags());
        if let Some(quotient) = &self.quotient {
            put_varint(out, quotient.unit);
        }
        if let Some(lookup) = &self.estimate.lookup {
            let mut streams = lookup.table.iter().chain([&lookup.residuals]);
            return streams.try_for_each(|stream| pack(stream, compression, out));
        }
        match &self.relation.prediction {
            Prediction::Linear(linear) => linear.write(out),
            Prediction::Product(product) => product.write(out),
            Prediction::Series(recurrence) => recurrence.write(out),
            Prediction::None | Prediction::Lookup(_) => {}
        }
        let rows = self.lane.valid_rows.len();
        let predicted = self.operands().and_then(|operands| self.predict(&operands, rows));
        let ranked = self.estimate.ranked;
        self.target().write_residuals(ranked, predicted, Delta::IfSmaller, compression, out)?;
        Ok(())
    }
}

/// Bits a value for what `predicted` leaves of a sample.
fn residual_bits(values: &[i64], predicted: &[i64]) -> f64 {
    let pairs = values.iter().zip(predicted);
    let residuals: Vec<i64> = pairs.map(|(value, guess)| value.wrapping_sub(*guess)).collect();
    Cost::of_windows(&residuals).bits
}
