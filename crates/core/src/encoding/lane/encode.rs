//! Fitting a relation to a lane, and writing what is left.

use std::borrow::Cow;

use super::lookup::Built;
use super::ranks::count_below;
use super::{
    FACTORED, LINEAR, LOOKUP_CHOICE, LOOKUP_FIXED, LOOKUP_LATEST, Lane, Lanes, NO_PREDICTION,
    PRODUCT, RANKED, Ranks, Relation, Shape, Table, spread_over,
};
use crate::encoding::Compression;
use crate::encoding::estimate::{Cost, ExactDivisor, Sample, common_divisor};
use crate::encoding::nulls::compact;
use crate::encoding::stream::{Delta, pack, pack_with};
use crate::encoding::wire::put_varint;
use crate::error::Result;

/// What a forced predictor leaves to choose.
#[derive(Clone, Copy, Debug)]
pub(in crate::encoding) struct Style {
    pub delta: Delta,
    pub ranked: Option<bool>,
}

/// What a written lane turned out to use.
#[derive(Clone, Copy, Debug)]
pub(in crate::encoding) struct Written {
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
    lookup: Option<Built>,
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
        style: Style,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<Written> {
        let ranked = style.ranked.unwrap_or_else(|| self.own_cost().ranked);
        out.push(NO_PREDICTION | if ranked { RANKED } else { 0 });
        self.write_residuals(ranked, None, style.delta, compression, out)
    }

    fn write_residuals(
        &self,
        ranked: bool,
        mut predicted: Option<Vec<i64>>,
        delta: Delta,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<Written> {
        let mut residuals = Cow::Borrowed(&*self.dense);
        let mut entries = None;
        if ranked {
            let all_distinct;
            let ranks = match self.ranks() {
                Some(ranks) => ranks,
                None => {
                    all_distinct = Ranks::of(&self.dense);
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
        Ok(Written { delta: pack_with(&residuals, delta, compression, out)?, entries })
    }

    /// This lane divided by `factor`, if that leaves no remainder in any row.
    pub(in crate::encoding) fn quotient(&self, factor: &Self) -> Option<(Self, u64)> {
        let factors = compact(&factor.full, self.nulls.as_ref());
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
        let quotients = self.dense.iter().zip(factors.iter()).map(divide).collect::<Option<_>>()?;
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
        (fit.bits, fit.ranked, fit.lookup) = match &relation.shape {
            Shape::None => (target.own_cost().bits, target.own_cost().ranked, None),
            Shape::Lookup(table) => {
                let slots = Ranks::of_keys(&fit.operands()?);
                let ranks = (*table == Table::Choice).then(|| target.ranks()).flatten();
                let built = table.build(&slots, &target.dense, ranks)?;
                let tables =
                    built.streams.iter().map(|stream| spread_over(stream, target.dense.len()));
                (tables.sum::<f64>() + Cost::of(&built.residuals).bits, false, Some(built))
            }
            Shape::Linear(_) | Shape::Product(_) => {
                let (bits, ranked) = fit.judge_arithmetic()?;
                (bits, ranked, None)
            }
        };
        Some(fit)
    }

    /// The bits a row that it saves, less a price for the time that it adds to a read.
    pub(in crate::encoding) fn gain(&self) -> f64 {
        let own = self.lane.own_cost().bits;
        let per_column = if matches!(self.relation.shape, Shape::Lookup(_)) { 0.15 } else { 0.08 };
        let price = self.relation.references().len() as f64 * (per_column + own * 0.012);
        // A reference also takes a few bytes in the block and the index.
        own - self.bits - price - 100.0 / self.lane.dense.len().max(1) as f64
    }

    fn target(&self) -> &Lane {
        self.quotient.as_ref().map_or(self.lane, |quotient| &quotient.lane)
    }

    /// The operands' values in the rows where the lane is valid.
    fn operands(&self) -> Option<Vec<Cow<'a, [i64]>>> {
        let on_valid_rows =
            |&column: &usize| Some(compact(&(self.lanes)(column)?.full, self.lane.nulls.as_ref()));
        self.relation.operands.iter().map(on_valid_rows).collect()
    }

    fn predict(&self, operands: &[impl AsRef<[i64]>], rows: usize) -> Option<Vec<i64>> {
        match (&self.relation.shape, operands) {
            (Shape::Linear(linear), _) => Some(linear.predict(operands, rows)),
            (Shape::Product(product), [a, b]) => Some(product.predict(a.as_ref(), b.as_ref())),
            _ => None,
        }
    }

    fn judge_arithmetic(&self) -> Option<(f64, bool)> {
        let target = self.target();
        let sample = Sample::of_valid(target.full.len(), target.nulls.as_ref());
        let pick = |lane: &Lane| sample.pick(|row| lane.full[row]);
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
        let prediction = match self.relation.shape {
            Shape::None => NO_PREDICTION,
            Shape::Linear(_) => LINEAR,
            Shape::Product(_) => PRODUCT,
            Shape::Lookup(Table::Mean) => LOOKUP_FIXED,
            Shape::Lookup(Table::Latest) => LOOKUP_LATEST,
            Shape::Lookup(Table::Choice) => LOOKUP_CHOICE,
        };
        let factored = if self.quotient.is_some() { FACTORED } else { 0 };
        out.push(prediction | factored | if self.ranked { RANKED } else { 0 });
        if let Some(quotient) = &self.quotient {
            put_varint(out, quotient.unit);
        }
        if let Some(built) = &self.lookup {
            let mut streams = built.streams.iter().chain([&built.residuals]);
            return streams.try_for_each(|stream| pack(stream, compression, out));
        }
        match &self.relation.shape {
            Shape::Linear(linear) => linear.write(out),
            Shape::Product(product) => product.write(out),
            Shape::None | Shape::Lookup(_) => {}
        }
        let predicted =
            self.operands().and_then(|operands| self.predict(&operands, self.lane.dense.len()));
        self.target()
            .write_residuals(self.ranked, predicted, Delta::IfSmaller, compression, out)
            .map(drop)
    }
}
