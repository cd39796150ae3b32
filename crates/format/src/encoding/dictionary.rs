//! Columns as their distinct values and one code a row.

use std::cmp::Reverse;

use ahash::{HashMap, HashMapExt};
use arrow::array::{
    Array, ArrayRef, AsArray, GenericStringArray, MutableArrayData, OffsetSizeTrait, UInt32Array,
    UInt64Array, make_array,
};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::take;
use arrow::datatypes::DataType;

use super::fixed::{from_buffers, from_integers, invalid_array, to_integers, words_of};
use super::gather::gather_entries;
use super::nulls::{compact, for_each_valid, valid_count};
use super::{Class, for_each_value};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

/// After this many rows, a column with more than [`GIVE_UP_PERCENT`] distinct values is taken for
/// free text. That saves hashing the rest, and misses a column whose repeats lie further apart.
const TRIAL_ROWS: usize = 4096;
const GIVE_UP_PERCENT: usize = 98;
/// With more distinct values in a hundred, the codec's own matches cost less than a code in every
/// row, unless there are at most [`ONE_BYTE_CODES`].
const MAX_DISTINCT_PERCENT: usize = 40;
const ONE_BYTE_CODES: usize = 256;
/// If the entries keep more tenths of the bytes than this, only short values repeat, such as the
/// empty one, and codes would save little.
const MAX_ENTRY_TENTHS: usize = 9;
/// Values are clustered if there are no more runs than this for each.
const CLUSTERED_RUNS_PER_ENTRY: usize = 2;
/// Counts are compared in these units, and then only by their power of two. Finer classes would
/// give common values cheaper codes, but break up the sorted runs of entries.
const COUNT_UNIT: u32 = 4;

#[derive(Debug)]
pub(super) struct Dictionary {
    pub entries: ArrayRef,
    /// One for each valid row.
    pub codes: Vec<i64>,
}

/// Numbers values in the order in which they first appear.
struct Interner<'a> {
    known: HashMap<&'a [u8], u32>,
    values: Vec<&'a [u8]>,
    /// For each distinct value, its first position among the values seen.
    firsts: Vec<u32>,
    codes: Vec<i64>,
}

impl<'a> Interner<'a> {
    fn new(rows: usize) -> Self {
        let codes = Vec::with_capacity(rows);
        Self { known: HashMap::with_capacity(256), values: Vec::new(), firsts: Vec::new(), codes }
    }

    fn push(&mut self, value: &'a [u8]) {
        let code = *self.known.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.firsts.push(self.codes.len() as u32);
            self.values.len() as u32 - 1
        });
        self.codes.push(code.into());
    }

    /// The order of entries that makes them and their codes cheapest.
    fn best_order(&self) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.values.len() as u32).collect();
        let changes = self.codes.windows(2).filter(|pair| pair[0] != pair[1]).count();
        // Clustered values are left as they came, so that their codes only ever step by one.
        if changes > CLUSTERED_RUNS_PER_ENTRY * order.len() {
            let mut counts = vec![0u32; order.len()];
            self.codes.iter().for_each(|&code| counts[code as usize] += 1);
            // Among values about as common as each other, sorted ones compress better.
            let rarity = |code: usize| Reverse((counts[code] / COUNT_UNIT + 1).ilog2());
            order.sort_unstable_by_key(|&code| (rarity(code as usize), self.values[code as usize]));
        }
        order
    }

    fn finish(mut self, array: &dyn Array) -> Result<Dictionary> {
        let order = self.best_order();
        let mut new_codes = vec![0; order.len()];
        for (new, &old) in order.iter().enumerate() {
            new_codes[old as usize] = new as i64;
        }
        self.codes.iter_mut().for_each(|code| *code = new_codes[*code as usize]);
        let mut rows: Vec<u32> = order.iter().map(|&code| self.firsts[code as usize]).collect();
        if let Some(nulls) = array.nulls() {
            let valid: Vec<u32> = nulls.valid_indices().map(|row| row as u32).collect();
            rows.iter_mut().for_each(|row| *row = valid[*row as usize]);
        }
        Ok(Dictionary { entries: take(array, &UInt32Array::from(rows), None)?, codes: self.codes })
    }
}

impl Dictionary {
    /// The dictionary of a text or binary array, unless `optional` and it would not pay.
    pub(super) fn of_bytes(array: &dyn Array, optional: bool) -> Result<Option<Self>> {
        let count = valid_count(array.len(), array.nulls());
        let mut interner = Interner::new(count);
        let (mut abandoned, mut total_bytes) = (false, 0);
        for_each_value(array, |value| {
            if !abandoned {
                interner.push(value);
                total_bytes += value.len();
                let (seen, distinct) = (interner.codes.len(), interner.values.len());
                let ends_trial = optional && seen == TRIAL_ROWS;
                abandoned = ends_trial && distinct * 100 > seen * GIVE_UP_PERCENT;
            }
        });
        let distinct = interner.values.len();
        let distinct_bytes: usize = interner.values.iter().map(|value| value.len()).sum();
        let repeats_often = distinct * 100 <= count * MAX_DISTINCT_PERCENT;
        let has_small_codes = distinct <= ONE_BYTE_CODES && distinct < count;
        let saves_bytes = distinct_bytes <= total_bytes / 10 * MAX_ENTRY_TENTHS + 1;
        let pays = !abandoned && (repeats_often || has_small_codes) && saves_bytes;
        if optional && !pays {
            return Ok(None);
        }
        interner.finish(array).map(Some)
    }

    /// The dictionary of an array whose values are wider than 64 bits.
    pub(super) fn of_wide(array: &dyn Array, width: usize) -> Result<Self> {
        let words = words_of(&array.to_data(), width);
        let mut interner = Interner::new(array.len());
        for_each_valid(array.len(), array.nulls(), |row| {
            interner.push(&words.inner()[row * width..][..width]);
        });
        interner.finish(array)
    }

    /// The used entries of an Arrow dictionary array.
    pub(super) fn of_arrow(array: &dyn Array) -> Result<Self> {
        let dictionary = array.as_any_dictionary();
        let keys = to_integers(dictionary.keys())
            .ok_or_else(|| Error::internal("keys are not integers"))?;
        let used = super::lane::Ranks::of(&compact(&keys, array.nulls()));
        let rows = UInt64Array::from_iter_values(used.entries.iter().map(|&key| key as u64));
        let mut entries = take(dictionary.values(), &rows, None)?;
        // Arrow's `take` loses the length of lists of size 0.
        if entries.len() != rows.len() {
            let data = dictionary.values().to_data();
            let mut copy = MutableArrayData::new(vec![&data], false, rows.len());
            for &row in rows.values() {
                copy.try_extend(0, row as usize, row as usize + 1)?;
            }
            entries = make_array(copy.freeze());
        }
        let codes = used.codes.iter().map(|&code| i64::from(code));
        // Joining batches can repeat entries, which would hide that their rows are equal.
        if Class::of(entries.data_type()) == Class::Bytes
            && entries.null_count() == 0
            && let Some(merged) = Self::of_bytes(&entries, false)?
        {
            let codes = codes.map(|code| merged.codes[code as usize]).collect();
            return Ok(Self { entries: merged.entries, codes });
        }
        Ok(Self { entries, codes: codes.collect() })
    }
}

/// The bytes that spelling out each row's entry takes. Views and dictionaries share them instead.
pub(super) fn expanded_bytes(data_type: &DataType, entries: &dyn Array, codes: &[i64]) -> usize {
    use DataType::{Binary, LargeBinary, LargeUtf8, Utf8};
    if !matches!(data_type, Utf8 | LargeUtf8 | Binary | LargeBinary) {
        return 0;
    }
    let mut lengths = Vec::with_capacity(entries.len());
    for_each_value(entries, |value| lengths.push(value.len()));
    codes.iter().map(|&code| lengths[code as usize]).sum()
}

pub(super) fn check_codes(data_type: &DataType, entries: &dyn Array, codes: &[i64]) -> Result<()> {
    let mut capacity = i64::MAX;
    match data_type {
        DataType::Dictionary(key, _) if key.primitive_width().is_some_and(|width| width < 4) => {
            let bits =
                8 * key.primitive_width().unwrap_or(1) - usize::from(key.is_signed_integer());
            capacity = 1 << bits;
        }
        DataType::Dictionary(..) => {}
        _ => ensure_intact!(entries.null_count() == 0, "a dictionary holds a null"),
    }
    let last = capacity.min(entries.len() as i64) - 1;
    // The sign bit of either operand marks a code out of range; unlike a comparison, it vectorises.
    let signs = codes.iter().fold(0, |signs, &code| signs | code | last.wrapping_sub(code));
    ensure_intact!(signs >= 0, "a code lies outside its dictionary");
    Ok(())
}

/// Builds the column from codes that have passed [`check_codes`].
pub(super) fn to_array(
    data_type: &DataType,
    entries: &ArrayRef,
    codes: &ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if let DataType::Dictionary(key, _) = data_type {
        let keys = from_integers(key, codes, None)?.to_data().buffers().to_vec();
        return from_buffers(data_type, codes.len(), keys, vec![entries.to_data()], nulls);
    }
    if entries.is_empty() {
        return Ok(arrow::array::new_null_array(data_type, codes.len()));
    }
    match data_type {
        DataType::Utf8 => copy_entries(entries.as_string::<i32>(), codes, nulls),
        DataType::LargeUtf8 => copy_entries(entries.as_string::<i64>(), codes, nulls),
        // Arrow's `take` would lose the length.
        DataType::FixedSizeBinary(0) => {
            from_buffers(data_type, codes.len(), vec![Default::default()], Vec::new(), nulls)
        }
        _ => take(entries, &UInt64Array::new(codes.inner().clone().into(), nulls), None)
            .map_err(invalid_array),
    }
}

fn copy_entries<O: OffsetSizeTrait>(
    entries: &GenericStringArray<O>,
    codes: &[i64],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let valid = compact(codes, nulls.as_ref());
    gather_entries(entries, valid.iter().map(|&code| code as usize), nulls)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{DictionaryArray, FixedSizeListArray, Int32Array};
    use arrow::datatypes::Field;

    use super::*;

    #[test]
    fn lists_of_size_0_keep_their_entries() {
        let (item, nothing) =
            (Field::new_list_field(DataType::Int32, true), Int32Array::from(vec![0; 0]));
        let lists =
            FixedSizeListArray::try_new_with_length(item.into(), 0, Arc::new(nothing), None, 3);
        let array = DictionaryArray::new(Int32Array::from(vec![2, 0, 2]), Arc::new(lists.unwrap()));
        assert_eq!(Dictionary::of_arrow(&array).unwrap().entries.len(), 2);
        crate::encoding::encode_plain(&(Arc::new(array) as ArrayRef)).unwrap();
    }
}
