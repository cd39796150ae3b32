//! Reading a lane.

use std::borrow::Cow;

use super::ranks::Counter;
use super::{
    FACTORED, LINEAR, LOOKUP_CHOICE, LOOKUP_FIXED, LOOKUP_LATEST, Linear, Lookup, NO_PREDICTION,
    PREDICTION_MASK, PRODUCT, Product, RANKED, Recurrence, SERIES, SlotCache,
};
use crate::encoding::divisor::ExactDivisor;
use crate::encoding::stream::{take_constant, unpack};
use crate::encoding::wire::{Reader, unknown_tag};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

/// The columns that a lane refers to.
pub(in crate::encoding) struct References<'a> {
    pub columns: &'a [usize],
    /// Their lanes, in the rows where this one is valid.
    pub lanes: Vec<Cow<'a, [i64]>>,
    pub slots: &'a mut SlotCache,
}

pub(in crate::encoding) fn read(
    reader: &mut Reader,
    count: usize,
    references: References,
) -> Result<Vec<i64>> {
    let flags = reader.byte()?;
    let malformed = || Error::damaged(format!("a lane of kind {flags} has the wrong references"));
    if flags & !(RANKED | FACTORED) > SERIES {
        return Err(unknown_tag("lane kind", flags));
    }
    let mut operands = references.lanes.as_slice();
    let factor = match flags & FACTORED {
        0 => None,
        _ => Some((operands.split_off_last().ok_or_else(malformed)?, reader.varint()?)),
    };
    let ranked = flags & RANKED != 0;
    let mut slots = || references.slots.slots(references.columns, operands);
    let mut values = match (flags & PREDICTION_MASK, operands, ranked) {
        (NO_PREDICTION, [], _) => read_residuals(reader, count, ranked, None)?,
        (LINEAR, [_, ..], _) => {
            let predicted = Linear::read(reader, operands.len())?.predict(operands, count);
            read_residuals(reader, count, ranked, Some(predicted))?
        }
        (PRODUCT, [a, b], _) => {
            let predicted = Product::read(reader)?.predict(a, b);
            read_residuals(reader, count, ranked, Some(predicted))?
        }
        (LOOKUP_FIXED, [_, ..], false) => Lookup::Fixed.read(reader, &slots())?,
        (LOOKUP_LATEST, [_, ..], false) => Lookup::Latest.read(reader, &slots())?,
        (LOOKUP_CHOICE, [_, ..], false) => Lookup::Choice.read(reader, &slots())?,
        (SERIES, _, false) => Recurrence::read(reader, operands, count)?,
        _ => return Err(malformed()),
    };
    if let Some((factors, unit)) = factor {
        let unit = ExactDivisor::new(unit);
        for (value, &factor) in values.iter_mut().zip(factors.iter()) {
            *value = value.wrapping_mul(unit.signed(factor));
        }
    }
    Ok(values)
}

fn read_residuals(
    reader: &mut Reader,
    count: usize,
    ranked: bool,
    predicted: Option<Vec<i64>>,
) -> Result<Vec<i64>> {
    if !ranked {
        return add_residuals(reader, count, predicted);
    }
    let distinct = reader.count(count)?;
    let entries = unpack(reader, distinct)?;
    ensure_intact!(entries.is_sorted_by(|a, b| a < b), "ranked values do not ascend");
    let mut values = unpack(reader, count)?;
    let mut is_in_range = true;
    let mut entry = |rank: i64| {
        let entry = entries.get(rank as usize);
        is_in_range &= entry.is_some();
        entry.copied().unwrap_or_default()
    };
    match predicted {
        None => values.iter_mut().for_each(|value| *value = entry(*value)),
        Some(predicted) => {
            let counter = Counter::new(&entries, count);
            for (value, guess) in values.iter_mut().zip(predicted) {
                *value = entry(value.wrapping_add(counter.below(guess)));
            }
        }
    }
    ensure_intact!(is_in_range, "a rank is out of range");
    Ok(values)
}

fn add_residuals(
    reader: &mut Reader,
    count: usize,
    predicted: Option<Vec<i64>>,
) -> Result<Vec<i64>> {
    let Some(mut values) = predicted else {
        return unpack(reader, count);
    };
    match take_constant(reader, count)? {
        Some(0) => {}
        Some(residual) => values.iter_mut().for_each(|value| *value = value.wrapping_add(residual)),
        None => {
            for (value, residual) in values.iter_mut().zip(unpack(reader, count)?) {
                *value = value.wrapping_add(residual);
            }
        }
    }
    Ok(values)
}
