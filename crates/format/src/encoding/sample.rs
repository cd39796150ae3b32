//! A few rows that stand for a whole lane, so that choosing takes the same time at any length.

use arrow::buffer::NullBuffer;

/// Consecutive rows in one window of a sample, so that differences can be estimated too.
pub(super) const WINDOW: usize = 32;
/// More windows would make estimates surer, and each of them slower.
const WINDOWS: usize = 32;

/// Rows in evenly spread windows, none of them null.
#[derive(Debug)]
pub(super) struct Sample {
    pub rows: Vec<usize>,
}

impl Sample {
    pub(super) fn of(length: usize) -> Self {
        Self::of_valid(length, None)
    }

    pub(super) fn of_valid(length: usize, nulls: Option<&NullBuffer>) -> Self {
        let stride = (length / WINDOWS).max(WINDOW);
        let mut rows = Vec::with_capacity(WINDOW * WINDOWS);
        let mut next = 0;
        for window in 0..WINDOWS {
            let valid = (next.max(window * stride)..length)
                .filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row)));
            rows.extend(valid.take(WINDOW));
            next = rows.last().map_or(length, |last| last + 1);
        }
        Self { rows }
    }

    pub(super) fn pick<T>(&self, value_at: impl FnMut(usize) -> T) -> Vec<T> {
        self.rows.iter().copied().map(value_at).collect()
    }
}

/// A value from the middle of the distribution. It is the commonest one if any dominates.
pub(super) fn rough_median(values: &[i64]) -> i64 {
    const PICKS: usize = 31;
    let count = values.len().min(PICKS);
    let mut picks = [0; PICKS];
    for (index, pick) in picks[..count].iter_mut().enumerate() {
        *pick = values[index * values.len() / count];
    }
    *picks[..count.max(1)].select_nth_unstable(count / 2).1
}
