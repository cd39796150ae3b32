//! The first records of a file, from which its layout is guessed.

use std::collections::BTreeMap;

use super::record::{Fault, Splitter, Syntax};
use crate::import::values::looks_like_data;

/// Enough to outvote any titles, and few enough to split once for each candidate separator.
pub(in crate::import) const MAX_ROWS: usize = 1000;
/// Bounds the sample of a very wide table.
pub(in crate::import) const MAX_CELLS: usize = 500_000;

pub(in crate::import) struct SampleRow {
    /// The lines of the sample above this row.
    pub(in crate::import) lines_above: u64,
    /// Without their padding.
    pub(in crate::import) cells: Vec<String>,
    /// Whether a space follows every separator before an unquoted value.
    pub(in crate::import) spaced: bool,
}

impl SampleRow {
    pub(in crate::import) fn width(&self) -> usize {
        self.cells.len()
    }

    pub(in crate::import) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The width without trailing separators.
    pub(super) fn used_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub(in crate::import) fn has_data_in(&self, column: usize) -> bool {
        self.cells.get(column).is_some_and(|cell| looks_like_data(cell))
    }
}

#[derive(Default)]
pub(in crate::import) struct Sample {
    /// The rows that hold something.
    pub(in crate::import) rows: Vec<SampleRow>,
    /// For each row of bare separators, the lines above it.
    pub(super) bare_separators: Vec<u64>,
    /// For each row that holds something, the lines above it and in it.
    pub(in crate::import) row_ends: Vec<u64>,
    /// What stopped the sample early, after how many lines.
    pub(super) fault: Option<(Fault, u64)>,
}

impl Sample {
    pub(super) fn take(mut text: &str, ended: bool, syntax: Syntax) -> Self {
        let mut sample = Self::default();
        let mut splitter = Splitter::new(syntax);
        let (mut lines_above, mut cell_count) = (0, 0);
        while !text.is_empty() && sample.rows.len() < MAX_ROWS && cell_count < MAX_CELLS {
            let length = match splitter.split(text, ended) {
                Ok(length) => length,
                Err(fault) => {
                    sample.fault = Some((fault, lines_above + splitter.lines));
                    break;
                }
            };
            let (record_text, rest) = text.split_at(length);
            let record = splitter.record(record_text, lines_above);
            let cells = record.fields().map(|cell| cell.unwrap_or_default().trim().to_owned());
            let spaced = syntax.delimiter.is_some_and(|delimiter| {
                let followed_by = |next| {
                    memchr::memmem::find_iter(record_text.as_bytes(), &[delimiter, next]).count()
                };
                let (spaces, quotes) = (followed_by(b' '), syntax.quote.map_or(0, followed_by));
                let values = record.fields().skip(1).flatten().count();
                values == 0 || (spaces > 0 && spaces + quotes >= values)
            });
            let row = SampleRow { lines_above, cells: cells.collect(), spaced };
            // A quoted empty string is a value, unlike an empty field.
            if row.filled() > 0 || record.fields().any(|cell| cell == Some("")) {
                cell_count += row.width();
                sample.rows.push(row);
                sample.row_ends.push(lines_above + splitter.lines);
            } else if row.width() > 1 {
                sample.bare_separators.push(lines_above);
            }
            lines_above += splitter.lines;
            text = rest;
        }
        sample
    }
}

/// The commonest width above one, the earliest in a tie, and how many rows have it.
pub(super) fn usual_width(rows: &[SampleRow]) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    let widths = || rows.iter().map(SampleRow::width).filter(|&width| width > 1);
    widths().for_each(|width| *counts.entry(width).or_insert(0) += 1);
    widths().rev().filter_map(|width| Some((width, *counts.get(&width)?))).max_by_key(|pair| pair.1)
}
