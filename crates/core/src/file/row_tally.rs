//! Working out which rows are lost.

use permafrost_format::layout::{Header, RowRange, row_range};
use permafrost_format::read::Rescued;

/// Works out which rows are missing from the chunks that were found.
#[derive(Default)]
pub(super) struct RowTally {
    gaps: Vec<RowRange>,
    /// The row after the last chunk whose place is known.
    next_row: u64,
    /// Where a chunk must start to follow the previous one directly.
    next_offset: u64,
    /// The gaps after which chunks no longer know their rows, as in format 1 without its index.
    unmeasured_gaps: usize,
    has_last: bool,
    pub rows: u64,
    /// The intact ones.
    pub chunks: usize,
}

impl RowTally {
    pub(super) fn new(header: &Header) -> Self {
        Self { next_offset: header.length, ..Self::default() }
    }

    pub(super) fn add(&mut self, rescued: &Rescued) {
        let rows = rescued.batch.num_rows() as u64;
        let follows_gap =
            std::mem::replace(&mut self.next_offset, rescued.frame.end) != rescued.frame.start;
        self.rows += rows;
        self.chunks += usize::from(rescued.lost_columns.is_empty());
        self.has_last = rescued.is_last;
        self.unmeasured_gaps += usize::from(follows_gap && rescued.first_row.is_none());
        if self.unmeasured_gaps == 0 {
            let first_row = rescued.first_row.unwrap_or(self.next_row);
            if first_row > self.next_row {
                self.gaps.push(row_range(self.next_row, Some(first_row - 1)));
            }
            self.next_row = first_row + rows;
        }
    }

    /// The lost rows of a file that had `total`, and whether that list is exact.
    pub(super) fn lost(&self, total: Option<u64>) -> (Vec<RowRange>, bool) {
        // One gap between the first chunk and the last holds all that the count lacks.
        let is_one_gap = self.unmeasured_gaps == 1 && self.has_last;
        let end = total.map(|total| {
            if is_one_gap { self.next_row + total.saturating_sub(self.rows) } else { total }
        });
        let mut lost = self.gaps.clone();
        if end.is_none_or(|end| end > self.next_row) {
            lost.push(row_range(self.next_row, end.map(|end| end - 1)));
        }
        (lost, total.is_some() && (self.unmeasured_gaps == 0 || is_one_gap))
    }
}
