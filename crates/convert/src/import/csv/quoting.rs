//! Tells quotes that enclose fields from those that are ordinary characters.
//!
//! Many programs, above all those that write tabs, never quote: `"Zico" Souza` and `3"` are values.

use permafrost_format::Result;

use super::layout::Layout;
use super::record::Record;
use crate::import::InputSummary;
use crate::import::options::QUOTE;
use crate::import::text::error_at;
use crate::import::values::looks_like_data;

/// What the records of a file say about its quotes.
pub(super) struct QuoteEvidence {
    delimiter: Option<u8>,
    width: usize,
    /// Whether the file is read with quotes.
    has_quotes: bool,
    /// With quotes: whether some record makes sense only so.
    needs_quotes: bool,
    /// With quotes: the first record whose lines would each be a row without them, and whether
    /// they have numbers or dates in the same column.
    joined: Option<(u64, bool)>,
    /// Without quotes: the first line with a field that a quote encloses, or opens for good.
    looks_quoted: Option<u64>,
}

impl QuoteEvidence {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            delimiter: layout.syntax.delimiter,
            width: layout.width,
            has_quotes: layout.syntax.quote.is_some(),
            needs_quotes: false,
            joined: None,
            looks_quoted: None,
        }
    }

    fn is_tab_separated(&self) -> bool {
        self.delimiter == Some(b'\t')
    }

    pub(super) fn observe(&mut self, record: &Record) {
        if !self.has_quotes {
            if self.looks_quoted.is_none() && record.fields().flatten().any(looks_quoted) {
                self.looks_quoted = Some(record.line);
            }
        } else if !self.needs_quotes && record.has_quoted_field() {
            let is_delimiter = |character: char| self.delimiter.map(char::from) == Some(character);
            let lines = record.text().split(['\r', '\n']).filter(|line| !line.is_empty());
            let rows: Vec<Vec<&str>> =
                lines.map(|line| line.split(is_delimiter).collect()).collect();
            let are_rows =
                rows.iter().all(|row| row.len() == self.width) && !record.has_doubled_quote();
            if are_rows && rows.len() > 1 {
                let is_data = |column: usize| rows.iter().all(|row| looks_like_data(row[column]));
                self.joined.get_or_insert((record.line, (0..self.width).any(is_data)));
            } else {
                self.needs_quotes = !are_rows || !self.is_tab_separated();
            }
        }
    }

    /// Speaks up if a pair of stray quotes may have made one row of several.
    pub(super) fn check_joined_rows(&self, summary: &mut InputSummary) -> Result<()> {
        let Some((line, are_alike)) = self.joined.filter(|_| !self.needs_quotes) else {
            return Ok(());
        };
        const DOUBT: &str = "a quoted field spans lines that could each be a row";
        if are_alike || self.is_tab_separated() {
            let message = format!(
                "{DOUBT}; use {QUOTE} none if quotes are ordinary characters here, or \
                 {QUOTE} '\"' if they enclose fields"
            );
            return Err(error_at(line, message));
        }
        summary.warnings.push(format!(
            "line {line}: {DOUBT}; it was read as one value (--quote none, if quotes are \
             ordinary characters here)"
        ));
        Ok(())
    }

    /// Whether a file that could be read only without quotes was also written without.
    pub(super) fn confirms_no_quotes(&self, names: &[String], summary: &mut InputSummary) -> bool {
        if names.iter().any(|name| looks_quoted(name)) {
            return false;
        }
        summary.guesses.push("quotes are ordinary characters (--quote)".to_owned());
        let Some(line) = self.looks_quoted else { return true };
        summary.warnings.push(format!(
            "line {line} has a field that starts with a quote, which was kept as part of the value (--quote)"
        ));
        self.is_tab_separated()
    }
}

fn looks_quoted(field: &str) -> bool {
    let rest = field.trim_ascii().strip_prefix('"');
    rest.is_some_and(|rest| rest.ends_with('"') || !rest.contains('"'))
}
