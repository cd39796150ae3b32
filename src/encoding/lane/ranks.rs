//! Replacing values by their place among the distinct values.

use ahash::{HashMap, HashMapExt};

use crate::encoding::estimate::common_divisor;
use crate::encoding::stream::min_max;

const TRIAL_ROWS: usize = 4096;

#[derive(Debug, Default)]
pub(in crate::encoding) struct Ranks {
    /// The distinct values, ascending.
    pub entries: Vec<i64>,
    pub codes: Vec<u32>,
}

/// Whether a table with a slot for every value in a span is cheaper than searching.
fn fits_table(span: u64, rows: usize) -> bool {
    span < (8 * rows as u64 + 256).min(1 << 22)
}

impl Ranks {
    pub(in crate::encoding) fn of(values: &[i64]) -> Self {
        Self::build(values, false).unwrap_or_default()
    }

    /// The ranks, unless nearly every value is new.
    pub(in crate::encoding) fn if_repetitive(values: &[i64]) -> Option<Self> {
        Self::build(values, true).filter(|ranks| ranks.entries.len() * 10 <= values.len() * 9)
    }

    fn build(values: &[i64], may_give_up: bool) -> Option<Self> {
        let (min, max) = min_max(values);
        match values {
            [] => None,
            _ if fits_table(max.abs_diff(min), values.len()) => {
                Some(Self::by_table(values, min, max))
            }
            _ => Self::by_hashing(values, may_give_up),
        }
    }

    fn by_table(values: &[i64], min: i64, max: i64) -> Self {
        let slot = |value: i64| value.wrapping_sub(min) as usize;
        let mut table = vec![0u32; slot(max) + 1];
        values.iter().for_each(|&value| table[slot(value)] = 1);
        // Every slot writes an entry and only a used one keeps it, which avoids a branch.
        let mut entries = vec![0; table.len().min(values.len()) + 1];
        let mut count = 0;
        for (offset, rank) in table.iter_mut().enumerate() {
            entries[count as usize] = min + offset as i64;
            (*rank, count) = (count, count + *rank);
        }
        entries.truncate(count as usize);
        Self { entries, codes: values.iter().map(|&value| table[slot(value)]).collect() }
    }

    fn by_hashing(values: &[i64], may_give_up: bool) -> Option<Self> {
        let mut known: HashMap<i64, u32> = HashMap::with_capacity(1024);
        let mut codes = Vec::with_capacity(values.len());
        for run in values.chunk_by(i64::eq) {
            let next = known.len() as u32;
            let code = *known.entry(run[0]).or_insert(next);
            codes.extend(std::iter::repeat_n(code, run.len()));
            if may_give_up && known.len() == TRIAL_ROWS && codes.len() * 97 < TRIAL_ROWS * 100 {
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
        each.fold(first, |major, minor| {
            let radix = minor.entries.len() as i64;
            let pairs = major.codes.iter().zip(&minor.codes);
            let joined: Vec<i64> =
                pairs.map(|(&a, &b)| i64::from(a) * radix + i64::from(b)).collect();
            Self::of(&joined)
        })
    }

    /// Whether the codes are much denser than the values, and these too wide for one byte.
    pub(super) fn closes_gaps(&self) -> bool {
        let (Some(&min), Some(&max)) = (self.entries.first(), self.entries.last()) else {
            return false;
        };
        let step = common_divisor(self.entries.iter().map(|entry| entry.abs_diff(min))).max(1);
        let span = max.abs_diff(min) / step;
        span >= 256 && span / 5 * 4 > self.entries.len() as u64
    }
}

/// Replaces each value by the number of `entries`, which ascend, that are below it.
pub(super) fn count_below(entries: &[i64], values: &mut [i64]) {
    let (Some(&min), Some(&max)) = (entries.first(), entries.last()) else {
        return values.fill(0);
    };
    if !fits_table(max.abs_diff(min), values.len()) || max == i64::MAX {
        let search = |value: i64| entries.partition_point(|&entry| entry < value) as i64;
        return values.iter_mut().for_each(|value| *value = search(*value));
    }
    let mut table: Vec<u32> = Vec::with_capacity(max.abs_diff(min) as usize + 2);
    for (rank, entry) in entries.iter().enumerate() {
        table.resize(entry.abs_diff(min) as usize + 1, rank as u32);
    }
    table.push(entries.len() as u32);
    for value in values {
        *value = table[((*value).clamp(min, max + 1) - min) as usize].into();
    }
}
