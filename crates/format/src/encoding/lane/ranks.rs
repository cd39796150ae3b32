//! Replacing values by their place among the distinct values.
//!
//! The result is the same by counting, a table, a bitmap or hashing. The values pick the quickest.

use ahash::{HashMap, HashMapExt};

use crate::encoding::divisor::common_divisor;
use crate::encoding::stream::min_max;

/// With more distinct values than this in a hundred, listing them costs what ranks would save.
const MAX_DISTINCT_PERCENT: usize = 90;
/// Hashing may give up once it has seen this many distinct values, if they are more than
/// [`GIVE_UP_PERCENT`] of the rows so far. That saves time on unique values, and misses a lane
/// whose repeats lie further apart.
const TRIAL_VALUES: usize = 4096;
const GIVE_UP_PERCENT: usize = 97;

/// A table or bitmap takes time for every value in the span, used or not. Up to this many for
/// each row, and [`FREE_SPAN`] more, it is used in place of hashing.
const SPAN_PER_ROW: u64 = 64;
const FREE_SPAN: u64 = 256;
/// A cell of the bitmap has 24 bits for its count.
const MAX_SPAN: u64 = 1 << 24;
/// From this many values for each row, the bitmap is used: it is an eighth of the table's size.
const BITMAP_SPAN_PER_ROW: usize = 2;

/// A span below this fits one byte plane, whose entropy coder loses nothing to gaps.
const ONE_PLANE_SPAN: u64 = 256;
/// Ranks are considered where fewer than this many fifths of the span's values occur.
const MAX_FIFTHS_USED: u64 = 4;

/// [`count_below`] fills a table, in place of a binary search for each value, up to this span for
/// each value, and up to [`MAX_COUNTING_SPAN`], which bounds the table to 16 MiB.
const COUNTING_SPAN_PER_VALUE: u64 = 32;
const MAX_COUNTING_SPAN: u64 = 1 << 23;

#[derive(Debug, Default)]
pub(in crate::encoding) struct Ranks {
    /// The distinct values, ascending.
    pub entries: Vec<i64>,
    pub codes: Vec<u32>,
}

/// Whether a table or bitmap of every value in a span is cheaper than hashing.
fn fits_table(span: u64, rows: usize) -> bool {
    span < (SPAN_PER_ROW * rows as u64 + FREE_SPAN).min(MAX_SPAN)
}

impl Ranks {
    pub(in crate::encoding) fn of(values: &[i64]) -> Self {
        Self::build(values, false).unwrap_or_default()
    }

    /// The ranks, unless nearly every value is new.
    pub(in crate::encoding) fn if_repetitive(values: &[i64]) -> Option<Self> {
        let ranks = Self::build(values, true)?;
        (ranks.entries.len() * 100 <= values.len() * MAX_DISTINCT_PERCENT).then_some(ranks)
    }

    fn build(values: &[i64], may_give_up: bool) -> Option<Self> {
        if let Some(ranks) = Self::if_ascending(values) {
            return Some(ranks);
        }
        let (min, max) = min_max(values);
        match values {
            [] => None,
            _ if fits_table(max.abs_diff(min), values.len()) => {
                let offsets = values.iter().map(|value| value.wrapping_sub(min) as u32);
                Some(Self::by_table(offsets.collect(), min, max.abs_diff(min) as usize))
            }
            _ => Self::by_hashing(values, may_give_up),
        }
    }

    /// Keys often ascend, and then their ranks only count the changes.
    fn if_ascending(values: &[i64]) -> Option<Self> {
        let mut last = *values.first().filter(|_| values.is_sorted())?;
        let mut rank = 0;
        let next = |&value: &i64| {
            rank += u32::from(std::mem::replace(&mut last, value) != value);
            rank
        };
        let codes: Vec<u32> = values.iter().map(next).collect();
        let mut entries = vec![0; rank as usize + 1];
        codes.iter().zip(values).for_each(|(&code, &value)| entries[code as usize] = value);
        Some(Self { entries, codes })
    }

    /// Ranks values by their distances from `min`, which are at most `span`.
    fn by_table(mut offsets: Vec<u32>, min: i64, span: usize) -> Self {
        if span >= BITMAP_SPAN_PER_ROW * offsets.len() {
            return Self::by_bitmap(offsets, min, span);
        }
        // Bytes, since marking scatters over all of it.
        let mut is_seen = vec![0u8; span + 1];
        offsets.iter().for_each(|&offset| is_seen[offset as usize] = 1);
        let mut entries = vec![0; offsets.len().min(span + 1) + 1];
        let mut count = 0u32;
        // Each value is written and only the seen ones are kept, so that no branch is mispredicted.
        let rank = |(offset, seen): (usize, u8)| {
            entries[count as usize] = min + offset as i64;
            count += u32::from(seen);
            count - u32::from(seen)
        };
        let table: Vec<u32> = is_seen.into_iter().enumerate().map(rank).collect();
        entries.truncate(count as usize);
        // Without gaps, as among a dictionary's codes, the offsets are the ranks already.
        if entries.len() <= span {
            offsets.iter_mut().for_each(|offset| *offset = table[*offset as usize]);
        }
        Self { entries, codes: offsets }
    }

    /// A bitmap with a rank directory: a cell has a bit for each of eight offsets, and above those
    /// the number of bits that are set in the cells before it.
    fn by_bitmap(mut offsets: Vec<u32>, min: i64, span: usize) -> Self {
        // Plain x86-64 has no instruction that counts bits.
        let ones: [u8; 256] = std::array::from_fn(|byte| byte.count_ones() as u8);
        let count_low_bits = |cell: u32| u32::from(ones[usize::from(cell as u8)]);
        let mut cells = vec![0u32; span / 8 + 1];
        offsets.iter().for_each(|&offset| cells[offset as usize / 8] |= 1 << (offset % 8));
        let mut count = 0;
        for cell in &mut cells {
            *cell |= count << 8;
            count += count_low_bits(*cell);
        }
        let mut entries = vec![0; count as usize];
        for offset in &mut offsets {
            let cell = cells[*offset as usize / 8];
            let lower_bits = cell & ((1 << (*offset % 8)) - 1);
            let rank = (cell >> 8) + count_low_bits(lower_bits);
            entries[rank as usize] = min + i64::from(*offset);
            *offset = rank;
        }
        Self { entries, codes: offsets }
    }

    fn by_hashing(values: &[i64], may_give_up: bool) -> Option<Self> {
        let mut known: HashMap<i64, u32> = HashMap::with_capacity(1024);
        let mut codes = Vec::with_capacity(values.len());
        for run in values.chunk_by(i64::eq) {
            let next = known.len() as u32;
            let code = *known.entry(run[0]).or_insert(next);
            codes.extend(std::iter::repeat_n(code, run.len()));
            let ends_trial = may_give_up && known.len() == TRIAL_VALUES;
            if ends_trial && TRIAL_VALUES * 100 > codes.len() * GIVE_UP_PERCENT {
                return None;
            }
        }
        let mut sorted: Vec<(i64, u32)> = known.into_iter().collect();
        sorted.sort_unstable_by_key(|&(value, _)| value);
        let mut ranks = vec![0; sorted.len()];
        for (rank, &(_, code)) in sorted.iter().enumerate() {
            ranks[code as usize] = rank as u32;
        }
        codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        Some(Self { entries: sorted.into_iter().map(|(value, _)| value).collect(), codes })
    }

    /// The ranks of rows by several keys, the first most significant.
    pub(super) fn of_keys(keys: &[impl AsRef<[i64]>]) -> Self {
        let mut each = keys.iter().map(|key| Self::of(key.as_ref()));
        let first = each.next().unwrap_or_default();
        each.fold(first, |major, minor| major.refined_by(&minor))
    }

    /// The ranks of the same rows by this key and then by `minor`.
    pub(super) fn refined_by(&self, minor: &Self) -> Self {
        let radix = minor.entries.len() as i64;
        let pairs = self.codes.iter().zip(&minor.codes);
        let span = (self.entries.len() as u64 * radix as u64).saturating_sub(1);
        if fits_table(span, self.codes.len()) {
            let offsets = pairs.map(|(&a, &b)| a * radix as u32 + b);
            return Self::by_table(offsets.collect(), 0, span as usize);
        }
        let joined: Vec<i64> = pairs.map(|(&a, &b)| i64::from(a) * radix + i64::from(b)).collect();
        Self::of(&joined)
    }

    /// Whether the codes are much denser than the values, and these too wide for one byte.
    pub(super) fn closes_gaps(&self) -> bool {
        let (Some(&min), Some(&max)) = (self.entries.first(), self.entries.last()) else {
            return false;
        };
        let step = common_divisor(self.entries.iter().map(|entry| entry.abs_diff(min))).max(1);
        let span = max.abs_diff(min) / step;
        span >= ONE_PLANE_SPAN && span / 5 * MAX_FIFTHS_USED > self.entries.len() as u64
    }
}

/// Counts the `entries`, which ascend, that are below a value.
pub(super) struct Counter<'a> {
    entries: &'a [i64],
    min: i64,
    /// For each value from `min` to one past the last entry. Empty where a search is cheaper.
    table: Vec<u16>,
}

impl<'a> Counter<'a> {
    /// For about this many `values`.
    pub(super) fn new(entries: &'a [i64], values: usize) -> Self {
        let [min, max] = [entries.first(), entries.last()].map(|it| it.copied().unwrap_or(0));
        let widest_table = (COUNTING_SPAN_PER_VALUE * values as u64).min(MAX_COUNTING_SPAN);
        let mut table = Vec::new();
        if max.abs_diff(min) <= widest_table && entries.len() <= usize::from(u16::MAX) {
            table.reserve(max.abs_diff(min) as usize + 2);
            for (rank, entry) in entries.iter().enumerate() {
                table.resize(entry.abs_diff(min) as usize + 1, rank as u16);
            }
            table.push(entries.len() as u16);
        }
        Self { entries, min, table }
    }

    #[inline]
    pub(super) fn below(&self, value: i64) -> i64 {
        match self.table.len().checked_sub(1) {
            Some(last) => {
                let offset = value.max(self.min).wrapping_sub(self.min) as u64;
                self.table[offset.min(last as u64) as usize].into()
            }
            None => self.entries.partition_point(|&entry| entry < value) as i64,
        }
    }
}

/// Replaces each value by the number of `entries`, which ascend, that are below it.
pub(super) fn count_below(entries: &[i64], values: &mut [i64]) {
    let counter = Counter::new(entries, values.len());
    values.iter_mut().for_each(|value| *value = counter.below(*value));
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn ranks_are_places_among_the_sorted_values_at_any_density() {
        let mut rng = StdRng::seed_from_u64(1);
        for span in [0, 7, 999, 2500, 60_000, 1 << 40] {
            for base in [i64::MIN, 0, i64::MAX - span] {
                let mut values: Vec<i64> =
                    (0..1000).map(|_| base + rng.random_range(0..=span)).collect();
                if base == 0 && span % 2 == 1 {
                    values.sort_unstable();
                }
                let Ranks { entries, codes } = Ranks::of(&values);
                assert!(entries.iter().eq(std::collections::BTreeSet::from_iter(&values)));
                assert!(codes.iter().map(|&code| entries[code as usize]).eq(values));
            }
        }
    }
}
