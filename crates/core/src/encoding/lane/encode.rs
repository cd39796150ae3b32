//! Fitting a relation to a lane, and writing what is left.

use std::borrow::Cow;

use super::lookup::LookupStreams;
use super::ranks::count_below;
use super::{
    FACTORED, LINEAR, LOOKUP_CHOICE, LOOKUP_FIXED, LOOKUP_LATEST, Lane, Lanes, Lookup,
    NO_PREDICTION, PRODUCT, Prediction, RANKED, Ranks, Relation, bits_per_row,
};
use crate::encoding::Compression;
use crate::encoding::cost::Cost;
use crate::encoding::divisor::{ExactDivisor, common_divisor};
use crate::encoding::nulls::compact;
use crate::encoding::sample::Sample;
use crate::encoding::stream::{Delta, pack, pack_with};
use crate::encoding::wire::put_varint;
use crate::error::Result;

/// What a forced predictor leaves to choose.
#[derive(Clone, Copy, Debug)]
pub(in crate::encoding) struct LaneOptions {
    pub delta: Delta,
    pub ranked: Option<bool>,
}

/// What a written lane turned out to use.
#[derive(Clone, Copy, Debug)]
pub(in crate::encoding) struct LaneSummary {
    pub delta: bool,
    /// The number of distinct values, if the lane is ranked.
    pub entries: Option<usize>,
}

/// A relation applied to one chunk's lane.
pub(in crate::encoding) struct Fit<'a> {
    pub relation: &'a Relation,
    /// Bits a valid row.
    pub bits: f64,
    lane: &'a Lane,
    lanes: Lanes<'a>,
    quotient: Option<Quotient>,
    ranked: bool,
    lookup: Option<LookupStreams>,
}

struct Quotient {
    lane: Lane,
    /// What every value of the factor is divided by first.
    unit: u64,
}

impl Lane {
    /// Writes the lane without help from other columns.
    pub(in crate::encoding) fn write(
        &self,
        options: LaneOptions,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<LaneSummary> {
        let ranked = options.ranked.unwrap_or_else(|| self.own_cost().ranked);
        out.push(NO_PREDICTION | if ranked { RANKED } else { 0 });
        self.write_residuals(ranked, None, options.delta, compression, out)
    }

    fn write_residuals(
        &self,
        ranked: bool,
        mut predicted: Option<Vec<i64>>,
        delta: Delta,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<LaneSummary> {
        let mut residuals = Cow::Borrowed(&*self.valid_rows);
        let mut entries = None;
        if ranked {
            let all_distinct;
            let ranks = match self.ranks() {
                Some(ranks) => ranks,
                None => {
                    all_distinct = Ranks::of(&self.valid_rows);
                    &all_distinct
                }
            };
            put_varint(out, ranks.entries.len() as u64);
            pack(&ranks.entries, compression, out)?;
            residuals = ranks.codes.iter().map(|&code| i64::from(code)).collect();
            predicted.iter_mut().for_each(|predicted| count_below(&ranks.entries, predicted));
            entries = Some(ranks.entries.len());
        }
        if let Some(mut predicted) = predicted {
            for (slot, value) in predicted.iter_mut().zip(residuals.iter()) {
                *slot = value.wrapping_sub(*slot);
            }
            residuals = Cow::Owned(predicted);
        }
        Ok(LaneSummary { delta: pack_with(&residuals, delta, compression, out)?, entries })
    }

    /// This lane divided by `factor`, if that leaves no remainder in any row.
    pub(in crate::encoding) fn quotient(&self, factor: &Self) -> Option<(Self, u64)> {
        let factors = compact(&factor.all_rows, self.nulls.as_ref());
        let unit = common_divisor(factors.iter().map(|factor| factor.unsigned_abs()));
        if unit == 0 || unit > i64::MAX as u64 {
            return None;
        }
        let divisor = ExactDivisor::new(unit);
        let divide = |(&value, &factor): (&i64, &i64)| {
            let factor = divisor.signed(factor);
            let quotient = value.checked_div(factor).unwrap_or(0);
            (quotient.wrapping_mul(factor) == value).then_some(quotient)
        };
        let quotients =
            self.valid_rows.iter().zip(factors.iter()).map(divide).collect::<Option<_>>()?;
        Some((Self::from_valid(quotients, self.nulls.clone(), true), unit))
    }
}

impl<'a> Fit<'a> {
    /// Judges `relation` on this chunk. `None` if it cannot describe it.
    pub(in crate::encoding) fn new(
        lane: &'a Lane,
        relation: &'a Relation,
        lanes: Lanes<'a>,
    ) -> Option<Self> {
        let quotient = match relation.factor {
            Some(factor) => {
                Some(lane.quotient(lanes(factor)?).map(|(lane, unit)| Quotient { lane, unit })?)
            }
            None => None,
        };
        let mut fit =
            Self { relation, bits: 0.0, lane, lanes, quotient, ranked: false, lookup: None };
        let target = fit.target();
        (fit.bits, fit.ranked, fit.lookup) = match &relation.prediction {
            Prediction::None => (target.own_cost().bits, target.own_cost().ranked, None),
            Prediction::Lookup(table) => {
                let slots = Ranks::of_keys(&fit.operands()?);
                let ranks = (*table == Lookup::Choice).then(|| target.ranks()).flatten();
                let streams = table.build(&slots, &target.valid_rows, ranks)?;
                let tables = streams
                    .table
                    .iter()
                    .map(|stream| bits_per_row(stream, target.valid_rows.len()));
                (tables.sum::<f64>() + Cost::of(&streams.residuals).bits, false, Some(streams))
            }
            Prediction::Linear(_) | Prediction::Product(_) => {
                let (bits, ranked) = fit.judge_arithmetic()?;
                (bits, ranked, None)
            }
        };
        Some(fit)
    }

    /// The bits a row that it saves, less a price for the time that it adds to a read.
    pub(in crate::encoding) fn net_saving(&self) -> f64 {
        let own = self.lane.own_cost().bits;
        let per_column =
            if matches!(self.relation.prediction, Prediction::Lookup(_)) { 0.15 } else { 0.08 };
        let price = self.relation.references().len() as f64 * (per_column + own * 0.012);
        // A reference also takes a few bytes in the block and the index.
        own - self.bits - price - 100.0 / self.lane.valid_rows.len().max(1) as f64
    }

    fn target(&self) -> &Lane {
        self.quotient.as_ref().map_or(self.lane, |quotient| &quotient.lane)
    }

    /// The operands' values in the rows where the lane is valid.
    fn operands(&self) -> Option<Vec<Cow<'a, [i64]>>> {
        let on_valid_rows = |&column: &usize| {
            Some(compact(&(self.lanes)(column)?.all_rows, self.lane.nulls.as_ref()))
        };
        self.relation.operands.iter().map(on_valid_rows).collect()
    }

    fn predict(&self, operands: &[impl AsRef<[i64]>], rows: usize) -> Option<Vec<i64>> {
        match (&self.relation.prediction, operands) {
            (Prediction::Linear(linear), _) => Some(linear.predict(operands, rows)),
            (Prediction::Product(product), [a, b]) => Some(product.predict(a.as_ref(), b.as_ref())),
            _ => None,
        }
    }

    fn judge_arithmetic(&self) -> Option<(f64, bool)> {
        let target = self.target();
        let sample = Sample::of_valid(target.all_rows.len(), target.nulls.as_ref());
        let pick = |lane: &Lane| sample.pick(|row| lane.all_rows[row]);
        let operands = self.relation.operands.iter().map(|&column| (self.lanes)(column).map(pick));
        let mut predicted =
            self.predict(&operands.collect::<Option<Vec<_>>>()?, sample.rows.len())?;
        let mut values = pick(target);
        let cost = |values: &[i64], predicted: &[i64]| {
            let residuals: Vec<i64> =
                values.iter().zip(predicted).map(|(a, b)| a.wrapping_sub(*b)).collect();
            Cost::of_windows(&residuals).bits
        };
        let plain = cost(&values, &predicted);
        let Some(ranks) = target.own_cost().ranked.then(|| target.useful_ranks(plain)).flatten()
        else {
            return Some((plain, false));
        };
        count_below(&ranks.entries, &mut values);
        count_below(&ranks.entries, &mut predicted);
        let ranked = cost(&values, &predicted) + target.entry_bits(ranks);
        Some(if ranked + 0.1 < plain { (ranked, true) } else { (plain, false) })
    }

    pub(in crate::encoding) fn write(
        &self,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let prediction = match self.relation.prediction {
            Prediction::None => NO_PREDICTION,
            Prediction::Linear(_) => LINEAR,
            Prediction::Product(_) => PRODUCT,
            Prediction::Lookup(Lookup::Fixed) => LOOKUP_FIXED,
            Prediction::Lookup(Lookup::Latest) => LOOKUP_LATEST,
            Prediction::Lookup(Lookup::Choice) => LOOKUP_CHOICE,
        };
        let factored = if self.quotient.is_some() { FACTORED } else { 0 };
        out.push(prediction | factored | if self.ranked { RANKED } else { 0 });
        if let Some(quotient) = &self.quotient {
            put_varint(out, quotient.unit);
        }
        if let Some(streams) = &self.lookup {
            let mut streams = streams.table.iter().chain([&streams.residuals]);
            return streams.try_for_each(|stream| pack(stream, compression, out));
        }
        match &self.relation.prediction {
            Prediction::Linear(linear) => linear.write(out),
            Prediction::Product(product) => product.write(out),
            Prediction::None | Prediction::Lookup(_) => {}
        }
        let predicted = self
            .operands()
            .and_then(|operands| self.predict(&operands, self.lane.valid_rows.len()));
        self.target()
            .write_residuals(self.ranked, predicted, Delta::IfSmaller, compression, out)
            .map(drop)
    }
}
