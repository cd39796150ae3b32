//! Merged cells. A workbook holds their value only in the first, but shows it for all their rows.

use std::sync::Arc;

use calamine::Dimensions;

use super::cell::Kind;
use super::spool::Row;

/// In the order of their first cells.
#[derive(Clone)]
pub(super) struct Merges(Arc<[Dimensions]>);

impl Merges {
    pub(super) fn new(mut all: Vec<Dimensions>) -> Self {
        all.retain(|it| it.start != it.end && it.start.0 <= it.end.0 && it.start.1 <= it.end.1);
        all.sort_by_key(|merge| merge.start);
        all.dedup_by_key(|merge| merge.start);
        Self(all.into())
    }

    pub(super) fn starting_in(&self, row: u32) -> &[Dimensions] {
        let rest = &self.0[self.0.partition_point(|merge| merge.start.0 < row)..];
        &rest[..rest.partition_point(|merge| merge.start.0 == row)]
    }
}

/// Gives each row the values of the cells that are merged down into it.
pub(super) struct Filler {
    merges: Merges,
    /// The value of each that is under way.
    open: Vec<(Dimensions, Kind, String)>,
    /// The first cell of the first one that has filled a row.
    pub first_used: Option<(u32, u32)>,
}

impl Filler {
    pub(super) fn new(merges: Merges) -> Self {
        Self { merges, open: Vec::new(), first_used: None }
    }

    pub(super) fn fill(&mut self, row: &mut Row) {
        self.open.retain(|(merge, ..)| merge.end.0 >= row.index);
        let starting = self.merges.starting_in(row.index);
        if self.open.is_empty() && starting.is_empty() {
            return;
        }
        row.cells.sort_by_key(|cell| cell.column);
        let own = row.cells.len();
        let find =
            |row: &Row, column| row.cells[..own].binary_search_by_key(&column, |it| it.column).ok();
        for (merge, kind, text) in &self.open {
            if find(row, merge.start.1).is_none() {
                row.push(merge.start.1, *kind, text);
                self.first_used.get_or_insert(merge.start);
            }
        }
        for merge in starting.iter().filter(|merge| merge.end.0 > row.index) {
            if let Some(cell) = find(row, merge.start.1).map(|at| &row.cells[at]) {
                self.open.retain(|(other, ..)| other.start.1 != merge.start.1);
                self.open.push((*merge, cell.kind, row.text_of(cell).to_owned()));
            }
        }
    }
}
