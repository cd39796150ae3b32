//! Where an archive's rows came from, and which of them have gone since.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

/// A file, or a table of a database, whose rows were frozen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceRecord {
    /// Its name, without the folder.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// The rows that it had.
    pub rows: u64,
    /// What `sha256sum` prints for it.
    pub sha256: String,
    /// How it was read, as input options and their values.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
    /// False if damage may have cost some of its rows.
    pub complete: bool,
    /// The stretch of the archive that holds its rows and no others, if there is one.
    #[serde(default)]
    pub held_at: Option<Range<u64>>,
    /// Whether its very bytes can be had. Only the index knows that, so an audit fills it in.
    #[serde(skip)]
    pub extractable: bool,
}

/// Whether a source was read as CSV, JSON or lines, so that its bytes may have been kept.
pub fn is_text_source(source: &SourceRecord) -> bool {
    let format = source.settings.get("input_format").map(String::as_str);
    matches!(format, Some("csv" | "json" | "jsonl" | "lines"))
}

/// The `key=value` folders in a source's name, which may have a zip and its folders too.
pub fn keys_in(name: &str) -> Vec<&str> {
    name.rsplit('/').skip(1).filter(|folder| folder.contains('=')).collect()
}

/// The setting of a source whose rows can be told from others only by their place.
pub const KEEP_APART: &str = "keep_apart";

/// The setting of a workbook that holds its titles and notes. It ends with `…` if it is cut short.
pub const OTHER_CELLS: &str = "other_cells";

/// The sheet with which a source's name ends, as in `2021.xlsx[January]`, and the name without it.
pub fn split_sheet(name: &str) -> (&str, Option<&str>) {
    let split = name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    split.map_or((name, None), |(workbook, sheet)| (workbook, Some(sheet)))
}

/// Rows that were erased. Nothing says which they were.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deletion {
    /// When, in RFC 3339.
    pub at: String,
    /// How many.
    pub rows: u64,
}

/// Rows or cells that a salvage could not save.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loss {
    /// When it was salvaged, in RFC 3339.
    pub at: String,
    /// How many, if that is known.
    pub rows: Option<u64>,
    /// Where they were in the damaged file.
    pub ranges: Vec<RowRange>,
    /// If there are any, the rows were kept, and are NULL in these columns.
    #[serde(default)]
    pub columns: Vec<String>,
}

/// Rows of an archive, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowRange {
    /// The first row.
    pub row_start: u64,
    /// The last row. Absent if the range runs to an end that is not known.
    pub row_end: Option<u64>,
}

/// The rows from `row_start` to `row_end`, both included.
pub fn row_range(row_start: u64, row_end: Option<u64>) -> RowRange {
    RowRange { row_start, row_end }
}

/// Where an archive's rows came from, and which have gone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub sources: Vec<SourceRecord>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deletions: Vec<Deletion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<Loss>,
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

impl Provenance {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds that of rows which follow the first `rows_before`.
    pub fn append(&mut self, other: &Self, rows_before: u64) {
        let mut other = other.clone();
        other.move_rows(|row| row.saturating_add(rows_before));
        self.sources.extend(other.sources);
        self.deletions.extend(other.deletions);
        self.losses.extend(other.losses);
    }

    /// Follows rows that keep their order. `place` says how many now stand before a former position.
    pub fn move_rows(&mut self, place: impl Fn(u64) -> u64) {
        for held in self.sources.iter_mut().filter_map(|source| source.held_at.as_mut()) {
            *held = place(held.start)..place(held.end);
        }
    }

    /// Follows a new order of all `rows`, after which only a source that has them all or none has a place.
    pub fn shuffle_rows(&mut self, rows: Option<u64>) {
        for source in &mut self.sources {
            source
                .held_at
                .take_if(|held| !held.is_empty() && (held.start, Some(held.end)) != (0, rows));
        }
    }

    pub fn record_deletion(&mut self, rows: u64) {
        self.deletions.push(Deletion { at: now(), rows });
    }

    /// Records that `lost` rows are gone from a file that now has `rows_saved`.
    pub fn record_loss(
        &mut self,
        lost: &[RowRange],
        is_exact: bool,
        rows: Option<u64>,
        rows_saved: u64,
    ) {
        let spans = Vec::from_iter(lost.iter().map(|range| {
            range.row_start..range.row_end.map_or(u64::MAX, |last| last.saturating_add(1))
        }));
        let saved_before = |row: u64| {
            let gone = spans.iter().map(|span| span.end.min(row).saturating_sub(span.start));
            gone.fold(row, u64::saturating_sub).min(rows_saved)
        };
        // An open end is exact enough: nothing follows it.
        let is_placed = is_exact || rows.is_none();
        for source in &mut self.sources {
            let is_spared = |held: &Range<u64>| {
                spans.iter().all(|span| span.end <= held.start || held.end <= span.start)
            };
            source.complete &= source.held_at.as_ref().is_some_and(is_spared);
            source.held_at.take_if(|_| !is_placed);
        }
        self.move_rows(saved_before);
        self.losses.push(Loss { at: now(), rows, ranges: lost.to_vec(), columns: Vec::new() });
    }

    /// Records that `rows` are kept without their values in `columns`. This must come before
    /// [`Self::record_loss`] has moved them.
    pub fn record_lost_cells(&mut self, rows: Range<u64>, columns: Vec<String>) {
        for source in &mut self.sources {
            let is_spared = |held: &Range<u64>| rows.end <= held.start || held.end <= rows.start;
            source.complete &= source.held_at.as_ref().is_some_and(is_spared);
        }
        let range = RowRange { row_start: rows.start, row_end: rows.end.checked_sub(1) };
        let rows = Some(rows.end - rows.start);
        self.losses.push(Loss { at: now(), rows, ranges: vec![range], columns });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_keep_their_places_through_joins_and_losses() {
        let source = SourceRecord { complete: true, held_at: Some(0..10), ..Default::default() };
        let (month, mut year) =
            (Provenance { sources: vec![source], ..Default::default() }, Provenance::default());
        (0..3).for_each(|number| year.append(&month, 10 * number));
        year.record_loss(&[RowRange { row_start: 12, row_end: Some(15) }], true, Some(4), 26);
        let places = Vec::from_iter(
            year.sources.iter().map(|source| (source.held_at.clone(), source.complete)),
        );
        assert_eq!(places, [(Some(0..10), true), (Some(10..16), false), (Some(16..26), true)]);
        year.shuffle_rows(Some(26));
        assert!(year.sources.iter().all(|source| source.held_at.is_none()));
    }
}
