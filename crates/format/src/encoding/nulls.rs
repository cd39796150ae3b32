//! Which rows are null, as runs; and moving between all rows and the valid ones.

use std::borrow::Cow;

use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};

use super::Compression;
use super::stream::{pack, unpack};
use super::wire::{Reader, put_count};
use crate::ensure_intact;
use crate::error::Result;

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
    let (mut words, mut next) = (vec![u64::MAX; rows.div_ceil(64)], 0);
    for (before, length) in before.into_iter().zip(lengths) {
        let left = (rows - next) as u64;
        ensure_intact!(
            before as u64 <= left && length as u64 <= left - before as u64,
            "nulls lie past the end"
        );
        let mut start = next + before as usize;
        next = start + length as usize;
        while start < next {
            let count = (next - start).min(64 - start % 64);
            words[start / 64] &= !(u64::MAX >> (64 - count) << (start % 64));
            start += count;
        }
    }
    Ok(Some(NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(words), 0, rows))))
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
    for (group, word) in values.chunks(64).zip(nulls.inner().bit_chunks().iter_padded()) {
        if word == u64::MAX {
            valid.extend_from_slice(group);
        } else if word != 0 {
            // Each value is written and only the valid ones are kept, so no branch is mispredicted.
            let (mut kept, mut count) = ([group[0]; 64], 0);
            for (row, &value) in group.iter().enumerate() {
                kept[count % 64] = value;
                count += (word >> row) as usize & 1;
            }
            valid.extend_from_slice(&kept[..count]);
        }
    }
    Cow::Owned(valid)
}

/// Spreads one value per valid row over all the rows, with zero in the null ones.
pub(super) fn expand<T: Copy + Default>(valid: Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else {
        return valid;
    };
    let (mut values, mut taken) = (Vec::with_capacity(nulls.len() + 64), 0);
    let mut padded = [T::default(); 64];
    for word in nulls.inner().bit_chunks().iter_padded().take(nulls.len().div_ceil(64)) {
        if word == 0 {
            values.resize(values.len() + 64, T::default());
            continue;
        }
        let source = match valid[taken..].first_chunk::<64>() {
            Some(source) => source,
            None => {
                padded[..valid.len() - taken].copy_from_slice(&valid[taken..]);
                &padded
            }
        };
        let start = values.len();
        if word == u64::MAX {
            values.extend_from_slice(source);
        } else {
            let mut next = 0;
            values.extend((0..64).map(|row| {
                let value = source[next % 64];
                next += (word >> row) as usize & 1;
                value
            }));
            let mut holes = !word;
            while holes != 0 {
                values[start + holes.trailing_zeros() as usize] = T::default();
                holes &= holes - 1;
            }
        }
        taken += word.count_ones() as usize;
    }
    values.truncate(nulls.len());
    values
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn valid_rows_go_back_to_their_places_at_any_density() {
        let mut rng = StdRng::seed_from_u64(1);
        for (rows, share) in [1, 63, 64, 65, 128, 700]
            .into_iter()
            .flat_map(|rows| [0.0, 0.01, 0.5, 0.99].map(|share| (rows, share)))
        {
            let nulls =
                NullBuffer::from_iter((0..rows + 3).map(|row| row > 3 && rng.random_bool(share)))
                    .slice(3, rows);
            let values =
                Vec::from_iter((0..rows).map(|row| if nulls.is_valid(row) { row + 1 } else { 0 }));
            let valid = compact(&values, Some(&nulls)).into_owned();
            assert!(valid.iter().eq(values.iter().filter(|&&value| value > 0)));
            assert_eq!(expand(valid, Some(&nulls)), values);
            let mut bytes = Vec::new();
            write(Some(&nulls), Compression::QUICKEST, &mut bytes).unwrap();
            assert_eq!(read(&mut Reader::new(&bytes), rows).unwrap(), Some(nulls));
        }
    }
}
