//! Finding the rows that are equal in some columns, from their codes alone.

use arrow::array::{Array, Int64Array};
use datafusion::common::HashMap;
use permafrost_format::encoding::min_max;

/// A table with a cell for each possible key is used up to this many for each row.
const CELLS_PER_ROW: u64 = 4;
/// Hashing gives up if nearly all of this many first rows differ.
const TRIAL_ROWS: usize = 2048;
const MOST_DISTINCT_IN_TRIAL: usize = TRIAL_ROWS / 16 * 15;
const UNSEEN: u32 = u32::MAX;

/// One integer of each row's key.
pub(super) struct Digit {
    pub codes: Int64Array,
    /// How many there are, if the codes are places among them.
    pub entries: Option<usize>,
}

/// Equal rows share a slot. Slots count up in the order of their first rows.
pub(super) struct Repeats {
    /// For each row.
    pub slots: Vec<u32>,
    /// For each slot.
    pub firsts: Vec<u32>,
}

impl Repeats {
    /// `None` if finding them would cost more than it could save.
    pub(super) fn of(columns: &[Digit], rows: usize, may_hash: bool) -> Option<Self> {
        let ranges = Vec::from_iter(columns.iter().map(range_of));
        let cells = ranges.iter().try_fold(1u64, |cells, range| cells.checked_mul(range.1?))?;
        let fits_table = cells <= CELLS_PER_ROW * rows as u64;
        if !fits_table && !may_hash {
            return None;
        }
        let by = |keys: &[i64], least: i64| match fits_table {
            true => Some(Self::by_table(keys, least, cells as usize)),
            false => Self::by_hashing(keys),
        };
        if let [only] = columns
            && only.codes.null_count() == 0
        {
            return by(only.codes.values(), ranges[0].0);
        }

        let mut keys = vec![0i64; rows];
        for (Digit { codes, .. }, (least, radix)) in columns.iter().zip(ranges) {
            let radix = radix? as i64;
            for (key, code) in keys.iter_mut().zip(codes.values()) {
                *key = key.wrapping_mul(radix).wrapping_add(code.wrapping_sub(least));
            }
            let null_rows = codes.nulls().map(|nulls| !nulls.inner());
            for row in null_rows.iter().flat_map(|rows| rows.set_indices()) {
                let digit = codes.value(row).wrapping_sub(least);
                keys[row] = keys[row].wrapping_sub(digit).wrapping_add(radix.wrapping_sub(1));
            }
        }
        by(&keys, 0)
    }

    fn by_table(keys: &[i64], least: i64, cells: usize) -> Self {
        let (mut table, mut firsts) = (vec![UNSEEN; cells], Vec::new());
        let slot = |(row, key): (usize, &i64)| {
            let cell = &mut table[key.wrapping_sub(least) as usize];
            if *cell == UNSEEN {
                *cell = firsts.len() as u32;
                firsts.push(row as u32);
            }
            *cell
        };
        Self { slots: keys.iter().enumerate().map(slot).collect(), firsts }
    }

    fn by_hashing(keys: &[i64]) -> Option<Self> {
        let mut known: HashMap<i64, u32> = HashMap::with_capacity(TRIAL_ROWS);
        let (mut slots, mut firsts) = (Vec::with_capacity(keys.len()), Vec::new());
        for (row, &key) in keys.iter().enumerate() {
            if row == TRIAL_ROWS && firsts.len() > MOST_DISTINCT_IN_TRIAL {
                return None;
            }
            slots.push(*known.entry(key).or_insert_with(|| {
                firsts.push(row as u32);
                firsts.len() as u32 - 1
            }));
        }
        Some(Self { slots, firsts })
    }
}

/// The least code, and how many there may be with one more for NULL.
fn range_of(Digit { codes, entries }: &Digit) -> (i64, Option<u64>) {
    let (least, greatest) = match entries {
        Some(entries) => (0, entries.saturating_sub(1) as i64),
        None => min_max(codes.values()),
    };
    (least, greatest.abs_diff(least).checked_add(1 + u64::from(codes.null_count() > 0)))
}
