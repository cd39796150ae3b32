//! Copying many short values into an array with offsets.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, GenericByteArray};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowNativeType, ByteArrayType};

use super::fixed::invalid_array;
use crate::error::Result;

/// Copying this many bytes and dropping the excess is quicker than a call to copy fewer.
const STRIDE: usize = 32;

/// An array of the `spans` of `source`, one for each valid row, which hold `total` bytes.
pub(super) fn gather<T: ByteArrayType>(
    source: &[u8],
    spans: impl Iterator<Item = Range<usize>>,
    total: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let mut bytes = Vec::with_capacity(total + STRIDE);
    let mut offsets = vec![T::Offset::default()];
    offsets.extend(spans.map(|span| {
        let end = bytes.len() + span.len();
        match source[span.start..].first_chunk::<STRIDE>() {
            Some(stride) if span.len() <= STRIDE => bytes.extend_from_slice(stride),
            _ => bytes.extend_from_slice(&source[span]),
        }
        bytes.truncate(end);
        T::Offset::usize_as(end)
    }));
    if let Some(nulls) = &nulls {
        offsets = spread(&offsets, nulls);
    }
    let offsets = OffsetBuffer::new(offsets.into());
    let array = GenericByteArray::<T>::try_new(offsets, Buffer::from_vec(bytes), nulls);
    Ok(Arc::new(array.map_err(invalid_array)?))
}

/// An array of the `entries` at `codes`, one for each valid row.
pub fn gather_entries<T: ByteArrayType>(
    entries: &GenericByteArray<T>,
    codes: impl Iterator<Item = usize> + Clone,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let offsets = entries.value_offsets();
    let spans: Vec<Range<usize>> =
        (0..entries.len()).map(|at| offsets[at].as_usize()..offsets[at + 1].as_usize()).collect();
    let total = codes.clone().map(|code| spans[code].len()).sum();
    let padded = [entries.value_data(), &[0; STRIDE]].concat();
    gather::<T>(&padded, codes.map(|code| spans[code].clone()), total, nulls)
}

/// From the offsets of the valid rows to those of all, with the null ones empty.
fn spread<O: Copy>(valid: &[O], nulls: &NullBuffer) -> Vec<O> {
    let (mut offsets, mut taken) = (Vec::with_capacity(nulls.len() + 1), 0);
    for (start, end) in nulls.valid_slices() {
        offsets.resize(start, valid[taken]);
        offsets.extend_from_slice(&valid[taken..taken + end - start]);
        taken += end - start;
    }
    offsets.resize(nulls.len() + 1, valid[taken]);
    offsets
}
