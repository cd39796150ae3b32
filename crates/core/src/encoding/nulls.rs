//! Which rows are null, as runs; and moving between all rows and the valid ones.

use std::borrow::Cow;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::NullBuffer;

use super::Compression;
use super::stream::{pack, unpack};
use super::wire::{Reader, put_count};
use crate::error::{Result, ensure_intact};

/// Writes, for each run of nulls, the valid rows before it and then its length.
pub(super) fn write(
    nulls: Option<&NullBuffer>,
    compression: Compression,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (mut before, mut lengths) = (Vec::new(), Vec::new());
    if let Some(nulls) = nulls {
        let mut next = 0;
        for (start, end) in (!nulls.inner()).set_slices() {
            before.push((start - next) as i64);
            lengths.push((end - start) as i64);
            next = end;
        }
    }
    put_count(out, lengths.len());
    pack(&before, compression, out)?;
    pack(&lengths, compression, out)
}

pub(super) fn read(reader: &mut Reader, rows: usize) -> Result<Option<NullBuffer>> {
    let runs = reader.count(rows.div_ceil(2))?;
    if runs == 0 {
        return Ok(None);
    }
    let (before, lengths) = (unpack(reader, runs)?, unpack(reader, runs)?);
    let mut validity = BooleanBufferBuilder::new(rows);
    for (before, length) in before.into_iter().zip(lengths) {
        for (count, is_valid) in [(before, true), (length, false)] {
            ensure_intact!(
                count as u64 <= (rows - validity.len()) as u64,
                "nulls lie past the end"
            );
            validity.append_n(count as usize, is_valid);
        }
    }
    validity.append_n(rows - validity.len(), true);
    Ok(Some(NullBuffer::new(validity.finish())))
}

pub(super) fn valid_count(rows: usize, nulls: Option<&NullBuffer>) -> usize {
    rows - nulls.map_or(0, NullBuffer::null_count)
}

/// Calls `visit` with each row that is not null.
pub(super) fn for_each_valid(rows: usize, nulls: Option<&NullBuffer>, visit: impl FnMut(usize)) {
    match nulls {
        Some(nulls) => nulls.valid_indices().for_each(visit),
        None => (0..rows).for_each(visit),
    }
}

/// The values of the valid rows.
pub(super) fn compact<'a, T: Copy>(values: &'a [T], nulls: Option<&NullBuffer>) -> Cow<'a, [T]> {
    let Some(nulls) = nulls else {
        return Cow::Borrowed(values);
    };
    let mut valid = Vec::with_capacity(values.len() - nulls.null_count());
    for (start, end) in nulls.valid_slices() {
        valid.extend_from_slice(&values[start..end]);
    }
    Cow::Owned(valid)
}

/// Spreads one value per valid row over all the rows, with zero in the null ones.
pub(super) fn expand<T: Copy + Default>(valid: Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else {
        return valid;
    };
    let mut values = Vec::with_capacity(nulls.len());
    let mut taken = 0;
    for (start, end) in nulls.valid_slices() {
        values.resize(start, T::default());
        values.extend_from_slice(&valid[taken..taken + end - start]);
        taken += end - start;
    }
    values.resize(nulls.len(), T::default());
    values
}
