//! What the reader tells the user about its choices.

use ahash::AHashMap;
use serde::Serialize;

/// So much of a value fits on a line beside its message.
const EXCERPT_CHARACTERS: usize = 60;

/// How a file was understood.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InputSummary {
    /// `csv`, `json`, `jsonl`, `parquet`, `arrow`, `lines` or a workbook's extension, with any compression: `csv (gzip)`.
    /// The formats of several files are joined by commas.
    pub format: String,
    /// One line for each guess, with the flag that overrides it.
    pub guesses: Vec<String>,
    /// One line for each doubt, such as a column kept as text, with the flag that settles it.
    pub warnings: Vec<String>,
    /// The lines that are not part of the table.
    pub dropped_rows: DroppedRows,
}

/// Counts of the lines of a CSV file or a sheet that did not become rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DroppedRows {
    /// Lines of text above the header, and notes below the table of a sheet.
    pub title: u64,
    /// Blank lines.
    pub blank: u64,
    /// Rows of nothing but separators, before or after the table.
    pub bare_separators: u64,
    /// Further copies of the header, as joining files leaves them.
    pub repeated_header: u64,
}

impl InputSummary {
    pub(super) fn new(format: &str) -> Self {
        Self { format: format.to_owned(), ..Self::default() }
    }

    /// One summary of several files, given with their names. Each line is said once.
    pub(super) fn of_files(files: &[(&str, &Self)]) -> Self {
        let mut formats = Vec::new();
        let mut dropped = DroppedRows::default();
        for (_, summary) in files {
            if !formats.contains(&summary.format.as_str()) {
                formats.push(&summary.format);
            }
            dropped.title += summary.dropped_rows.title;
            dropped.blank += summary.dropped_rows.blank;
            dropped.bare_separators += summary.dropped_rows.bare_separators;
            dropped.repeated_header += summary.dropped_rows.repeated_header;
        }
        let joined = |lines_of: fn(&Self) -> &[String]| {
            let mut lines = Grouped::default();
            for (name, summary) in files {
                lines_of(summary).iter().for_each(|line| lines.add(line, name));
            }
            let with_names = |(line, names): (String, Vec<String>)| match files.len() {
                count if count == names.len() || count == 1 => line,
                _ => format!("{}: {line}", first_few(&names)),
            };
            lines.groups.into_iter().map(with_names).collect()
        };
        Self {
            format: formats.join(", "),
            guesses: joined(|summary| &summary.guesses),
            warnings: joined(|summary| &summary.warnings),
            dropped_rows: dropped,
        }
    }
}

/// Remarks in the order in which they were first made, each with the names that it concerns.
#[derive(Default)]
pub(super) struct Grouped {
    pub(super) groups: Vec<(String, Vec<String>)>,
    positions: AHashMap<String, usize>,
}

impl Grouped {
    /// A name that is added twice in a row counts once.
    pub(super) fn add(&mut self, remark: &str, name: &str) {
        let position = *self.positions.entry(remark.to_owned()).or_insert_with(|| {
            self.groups.push((remark.to_owned(), Vec::new()));
            self.groups.len() - 1
        });
        let (_, names) = &mut self.groups[position];
        if names.last().is_none_or(|last| last != name) {
            names.push(name.to_owned());
        }
    }
}

/// Quotes the start of a value for a message.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARACTERS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Names the first few of some columns for a message.
pub(crate) fn name_columns(names: &[impl AsRef<str>]) -> String {
    let noun = if names.len() == 1 { "column" } else { "columns" };
    format!("{noun} {}", first_few(names))
}

pub(super) fn first_few(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| excerpt(name.as_ref())).collect();
    match names.len() {
        ..=SHOWN => shown.join(", "),
        count => format!("{} and {} more", shown.join(", "), count - SHOWN),
    }
}
