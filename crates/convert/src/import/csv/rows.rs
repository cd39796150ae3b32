//! Streams the rows of the table, the same way in both passes.

use std::collections::VecDeque;
use std::ops::Range;

use permafrost_format::limits::MAX_COLUMNS;
use permafrost_format::{Error, Result};

use super::delimiter;
use super::header::Header;
use super::layout::Layout;
use super::record::{Fault, Record, Splitter, line_end};
use crate::import::DroppedRows;
use crate::import::batch::MAX_RECORD_BYTES;
use crate::import::options::{DELIMITER, QUOTE, SKIP_ROWS};
use crate::import::summary::excerpt;
use crate::import::tape::Tape;
use crate::import::text::{Text, error_at};

pub(super) enum Row<'a> {
    Values(Record<'a>),
    Nulls,
}

pub(super) struct Rows {
    text: Text,
    splitter: Splitter,
    header: Option<Header>,
    drops_repeated_header: bool,
    totals_line: Option<u64>,
    width: usize,
    header_line: u64,
    /// The line and the length of the latest record, which is still at the start of `text`.
    line: u64,
    length: usize,
    /// Empty rows that count as rows only if values follow them.
    empty_rows: u64,
    /// For a tape: where they start, and how many of one length follow each other there.
    empty_runs: VecDeque<(Range<u64>, u64)>,
    /// Whether the latest record waits behind the empty rows.
    waiting: bool,
    blank_lines: u64,
    /// Empty rows that ended a file, to which another was joined.
    last_empty_rows: u64,
}

impl Rows {
    /// Starts at the header, if there is one.
    pub(super) fn after_header(text: Text, layout: &Layout) -> Result<Self> {
        let line = layout.lines_above + 1;
        let mut rows = Self {
            text,
            splitter: Splitter::new(layout.syntax),
            header: None,
            drops_repeated_header: layout.drops_repeated_header,
            totals_line: layout.totals_line,
            width: layout.width,
            header_line: line,
            line,
            length: 0,
            empty_rows: 0,
            empty_runs: VecDeque::new(),
            waiting: false,
            blank_lines: 0,
            last_empty_rows: 0,
        };
        rows.header = (layout.has_header && rows.advance()?).then(|| Header::of(&rows.record()));
        Ok(rows)
    }

    pub(super) fn header(&self) -> Option<&Header> {
        self.header.as_ref()
    }

    pub(super) fn next(&mut self) -> Result<Option<Row<'_>>> {
        while !self.waiting {
            if !self.advance()? {
                return Ok(None);
            }
            let text = self.text.unread().get(..self.length).unwrap_or_default();
            let record = self.splitter.record(text, self.line);
            let header = self.header.as_mut().filter(|_| self.drops_repeated_header);
            if self.width > 1 && record.is_blank() {
                self.blank_lines += 1;
            } else if record.is_all_null() {
                self.count_empty_row();
            } else if header.is_some_and(|header| header.count_repeat(&record)) {
                self.last_empty_rows += std::mem::take(&mut self.empty_rows);
                self.empty_runs.clear();
            } else if self.totals_line == Some(self.line) {
                // It has been counted.
            } else if self.width > 1 && self.header_line > 1 && names_separator(record.text()) {
                // It comes before a joined file's header, as it did before the first.
            } else if record.width() == self.width {
                self.header.iter_mut().for_each(|header| header.compare(&record));
                self.waiting = true;
            } else {
                return Err(self.ragged(record.width()));
            }
        }
        if self.empty_rows > 0 {
            self.mark_empty_row();
            return Ok(Some(Row::Nulls));
        }
        self.waiting = false;
        self.text.mark_row(self.text.span(self.length));
        Ok(Some(Row::Values(self.record())))
    }

    fn count_empty_row(&mut self) {
        self.empty_rows += 1;
        let span = self.text.span(self.length);
        let goes_on = |(first, count): &&mut (Range<u64>, u64)| {
            let length = first.end - first.start;
            (first.start + length * count, length) == (span.start, self.length as u64)
        };
        match self.empty_runs.back_mut().filter(goes_on) {
            Some((_, count)) => *count += 1,
            None => self.empty_runs.extend(self.text.tape.is_some().then_some((span, 1))),
        }
    }

    fn mark_empty_row(&mut self) {
        self.empty_rows -= 1;
        if let Some((first, count)) = self.empty_runs.pop_front() {
            if count > 1 {
                self.empty_runs.push_front((first.end..2 * first.end - first.start, count - 1));
            }
            self.text.mark_row(first);
        }
    }

    pub(super) fn tape(&mut self) -> Option<&mut Tape> {
        self.text.tape.as_mut()
    }

    pub(super) fn text(&self) -> &Text {
        &self.text
    }

    /// Adds what was dropped below the header, once the last row has been read.
    pub(super) fn count_dropped(&self, dropped: &mut DroppedRows) {
        dropped.blank += self.blank_lines;
        dropped.repeated_header += self.header().map_or(0, |header| header.repeats);
        let empty_rows = self.empty_rows + self.last_empty_rows;
        if self.width == 1 {
            dropped.blank += empty_rows;
        } else {
            dropped.bare_separators += empty_rows;
        }
    }

    fn record(&self) -> Record<'_> {
        self.splitter.record(self.text.unread().get(..self.length).unwrap_or_default(), self.line)
    }

    /// Moves to the next record, if there is one.
    fn advance(&mut self) -> Result<bool> {
        self.text.consume(std::mem::take(&mut self.length));
        self.line += std::mem::take(&mut self.splitter.lines);
        loop {
            let unread = self.text.unread();
            if unread.is_empty() && self.text.ended() {
                return Ok(false);
            }
            match self.splitter.split(unread, self.text.ended()) {
                Ok(length) => {
                    self.length = length;
                    return Ok(true);
                }
                Err(Fault::Incomplete) if unread.len() <= MAX_RECORD_BYTES => self.text.fill()?,
                Err(fault) => return Err(explain(fault, self.line + self.splitter.lines)),
            }
        }
    }

    fn ragged(&self, found: usize) -> Error {
        let Self { width, header_line, .. } = self;
        let fields = match found {
            1 => format!("field, {}", excerpt(self.record().text())),
            _ => "fields".to_owned(),
        };
        error_at(
            self.line,
            format!(
                "this row has {found} {fields}, but the table that starts at line {header_line} \
                 has {width}; mend or remove the row, or correct the guesses with {DELIMITER} \
                 or {SKIP_ROWS} (lines above the header)"
            ),
        )
    }
}

/// Whether a line is Excel's `sep=;`.
fn names_separator(line: &str) -> bool {
    let line = line.trim_start_matches('\u{FEFF}');
    line.starts_with(['s', 'S', '"']) && delimiter::declared(line).is_some()
}

pub(super) fn explain(fault: Fault, line: u64) -> Error {
    let advice = format!("mend it, or use {QUOTE} none if quotes are ordinary characters here");
    let message = match fault {
        Fault::Incomplete => format!("a row or a quoted field is too long to be read; {advice}"),
        Fault::UnclosedQuote => format!("a quoted field is never closed; {advice}"),
        Fault::TextAfterQuote => {
            format!("a field that starts with a quote goes on after the closing one; {advice}")
        }
        Fault::TooManyFields => format!("the row has more than {MAX_COLUMNS} fields"),
    };
    error_at(line, message)
}

/// Skips lines whatever they hold, and returns how many there were.
pub(super) fn skip_lines(text: &mut Text, count: u64) -> Result<u64> {
    let mut skipped = 0;
    while skipped < count {
        let unread = text.unread().as_bytes();
        let start = memchr::memchr2(b'\n', b'\r', unread).unwrap_or(unread.len());
        let end = (start < unread.len()).then(|| line_end(&unread[start..], text.ended()));
        match end.flatten() {
            Some(length) => {
                text.consume(start + length);
                skipped += 1;
            }
            None => {
                text.consume(start);
                if text.ended() {
                    break;
                }
                text.fill()?;
            }
        }
    }
    Ok(skipped)
}
