//! The names of a sheet's columns, where merged cells make a header of several rows.

use ahash::AHashMap;

use super::merges::Merges;
use crate::import::csv::{SampleRow, names_data};

/// The first rows of a sheet that hold something, with a cell for each of its `columns`.
pub(super) struct Top<'a> {
    pub rows: &'a [SampleRow],
    pub columns: &'a [u32],
    pub merges: &'a Merges,
}

impl Top<'_> {
    /// The positions among the columns of each cell that is merged across several in the row `at`.
    fn groups(&self, at: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
        let position = |column| self.columns.partition_point(|&own| own < column);
        let merges = self.merges.starting_in(self.rows[at].lines_above as u32).iter();
        let spans =
            merges.map(move |it| position(it.start.1)..position(it.end.1.saturating_add(1)));
        spans.filter(move |span| span.len() > 1 && !self.rows[at].cells[span.start].is_empty())
    }

    /// The first rows that are each one cell, merged across the table.
    pub(super) fn count_banners(&self) -> usize {
        let is_banner =
            |&at: &usize| self.rows[at].filled() == 1 && self.groups(at).next().is_some();
        (0..self.rows.len().saturating_sub(1)).take_while(is_banner).count()
    }

    /// Whether the row `at` names groups of columns, whose own names are in the next.
    fn has_names_below(&self, at: usize) -> bool {
        let [upper, lower, body @ ..] = &self.rows[at..] else { return false };
        let merges = self.merges.starting_in(upper.lines_above as u32);
        if merges.iter().any(|merge| u64::from(merge.end.0) >= lower.lines_above) {
            return true;
        }
        let mut grouped = self.groups(at).flatten().peekable();
        let is_name = |column| names_data(lower, body, column);
        let has_gaps = (0..upper.width()).any(|it| {
            lower.cells[it].is_empty() != upper.cells[it].is_empty()
                && !self.groups(at).any(|span| span.contains(&it))
        });
        grouped.peek().is_some()
            && lower.lines_above == upper.lines_above + 1
            && grouped.all(|column| !lower.cells[column].is_empty())
            && ((0..lower.width()).any(is_name)
                || has_gaps && !(0..lower.width()).any(|it| lower.has_data_in(it)))
    }

    /// The rows of the header that has the row `at`.
    pub(super) fn header_around(&self, at: usize) -> std::ops::Range<usize> {
        let above =
            (0..at).rev().take_while(|&row| self.has_names_below(row) && !self.is_title(row));
        let below = (at..self.rows.len()).take_while(|&row| self.has_names_below(row));
        at - above.count()..at + 1 + below.count()
    }

    fn is_title(&self, at: usize) -> bool {
        self.rows[at].filled() == 1 && self.groups(at).all(|span| span.start == 0)
    }

    /// Each column's lowest name. Where that is not its alone, the names of its groups come first.
    pub(super) fn names(&self, header: std::ops::Range<usize>) -> Vec<String> {
        let mut levels: Vec<Vec<&str>> = vec![Vec::new(); self.columns.len()];
        for at in header.clone() {
            let mut labels = Vec::from_iter(self.rows[at].cells.iter().map(String::as_str));
            for span in self.groups(at).filter(|_| at + 1 < header.end) {
                let label = labels[span.start];
                labels[span].fill(label);
            }
            let named = levels.iter_mut().zip(labels).filter(|(_, label)| !label.is_empty());
            named.for_each(|(own, label)| own.push(label));
        }
        let mut uses = AHashMap::<&str, usize>::new();
        levels
            .iter()
            .filter_map(|own| own.last())
            .for_each(|name| *uses.entry(name).or_default() += 1);
        let name = |own: &Vec<&str>| match own.last() {
            Some(last) if uses[last] == 1 => (*last).to_owned(),
            _ => own.join(" "),
        };
        levels.iter().map(name).collect()
    }
}
