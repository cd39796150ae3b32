//! What the reader tells the user about its choices.

use serde::Serialize;

/// So much of a value fits on a line beside its message.
const EXCERPT_CHARACTERS: usize = 60;

/// How a file was understood.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InputSummary {
    /// `csv`, `json`, `jsonl`, `parquet` or `arrow`, with any compression: `csv (gzip)`.
    pub format: String,
    /// One line for each guess, with the flag that overrides it.
    pub guesses: Vec<String>,
    /// One line for each doubt, such as a column kept as text, with the flag that settles it.
    pub warnings: Vec<String>,
    /// The lines that are not part of the table.
    pub dropped_rows: DroppedRows,
}

/// Counts of the lines of a CSV file that did not become rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DroppedRows {
    /// Lines of text above the header.
    pub title: u64,
    /// Blank lines.
    pub blank: u64,
    /// Rows of nothing but separators, before or after the table.
    pub bare_separators: u64,
}

impl InputSummary {
    pub(super) fn new(format: &str) -> Self {
        Self { format: format.to_owned(), ..Self::default() }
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
pub(super) fn name_columns(names: &[&str]) -> String {
    const SHOWN: usize = 5;
    let list = names.iter().take(SHOWN).map(|name| excerpt(name)).collect::<Vec<_>>().join(", ");
    match names.len() {
        1 => format!("column {list}"),
        ..=SHOWN => format!("columns {list}"),
        count => format!("columns {list} and {} more", count - SHOWN),
    }
}
