//! The first row of a table, and what the rows below say of it.

use super::record::Record;

/// What a file starts with, and so each of several that were joined.
const BYTE_ORDER_MARK: char = '\u{FEFF}';
/// A value that is going to recur has done so by then, and comparing costs time in every row.
const COMPARED_LINES: u64 = 10_000;

pub(super) struct Header {
    /// Without their padding.
    pub(super) names: Vec<String>,
    text: String,
    /// The rows that equal it.
    pub(super) repeats: u64,
    /// Whether one of those is quoted or padded in another way.
    has_other_spelling: bool,
    /// The first column whose name is also one of its values.
    pub(super) recurs_in: Option<usize>,
}

impl Header {
    pub(super) fn of(record: &Record) -> Self {
        let names =
            record.fields().map(|name| name.unwrap_or_default().trim().to_owned()).collect();
        let text = record.text().to_owned();
        Self { names, text, repeats: 0, has_other_spelling: false, recurs_in: None }
    }

    /// Whether `record` is this header again. If so, it is counted.
    pub(super) fn count_repeat(&mut self, record: &Record) -> bool {
        let is_same_text = record.text().trim_start_matches(BYTE_ORDER_MARK) == self.text;
        let fields = record.fields().map(|field| {
            field.unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK).trim_ascii()
        });
        let is_repeat = is_same_text || fields.eq(&self.names);
        self.repeats += u64::from(is_repeat);
        self.has_other_spelling |= is_repeat && !is_same_text;
        is_repeat
    }

    /// Notes whether a row of data holds one of the names.
    pub(super) fn compare(&mut self, record: &Record) {
        if self.recurs_in.is_none() && record.line <= COMPARED_LINES {
            let mut pairs = record.fields().zip(&self.names);
            self.recurs_in = pairs.position(|(field, name)| {
                !name.is_empty() && field.map(str::trim_ascii) == Some(name)
            });
        }
    }

    /// Whether the rows that equal it may be data, if no column of numbers or dates rules that out.
    pub(super) fn repeats_may_be_data(&self) -> bool {
        self.repeats > 0
            && (self.names.len() == 1 || self.has_other_spelling || self.recurs_in.is_some())
    }
}
