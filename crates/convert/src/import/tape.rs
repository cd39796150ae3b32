//! A file's decoded text, kept until its rows have been spelt.

use std::collections::VecDeque;
use std::ops::Range;

use permafrost_format::limits::MAX_LOOSE_TEXT_BYTES;
use permafrost_format::{Error, ErrorExt, Result};

use super::batch::MAX_RECORD_BYTES;

/// Places count from the start of the file's text.
#[derive(Default)]
pub(super) struct Tape {
    text: Vec<u8>,
    /// The place of `text`.
    start: u64,
    rows: VecDeque<Range<u64>>,
}

/// Some rows, and all the text since the row before them.
pub(super) struct Cut<'a> {
    pub text: &'a [u8],
    pub rows: Vec<Range<usize>>,
}

pub(super) fn check_loose(bytes: usize) -> Result<()> {
    if bytes <= MAX_LOOSE_TEXT_BYTES {
        return Ok(());
    }
    let limit = "120 MiB in one place; with --no-originals only the rows are kept";
    Err(Error::limit("the text that is in no row", limit))
}

impl Tape {
    pub(super) fn record(&mut self, text: &[u8]) -> Result<()> {
        self.text.extend_from_slice(text);
        let marked = self.rows.back().map_or(0, |row| row.end - self.start) as usize;
        // A reader may be this far ahead, within one long row.
        check_loose((self.text.len() - marked).saturating_sub(2 * MAX_RECORD_BYTES))
    }

    /// The place after all that is recorded.
    pub(super) fn end(&self) -> u64 {
        self.start + self.text.len() as u64
    }

    /// Takes note of the next row.
    pub(super) fn mark(&mut self, row: Range<u64>) {
        self.rows.push_back(row);
    }

    /// Gives `work` the next `count` rows, and forgets them.
    pub(super) fn cut<T>(
        &mut self,
        count: usize,
        work: impl FnOnce(Cut) -> Result<T>,
    ) -> Result<T> {
        if count > self.rows.len() {
            return Err(Error::internal("a row has no text"));
        }
        let start = self.start;
        let own = |row: Range<u64>| (row.start - start) as usize..(row.end - start) as usize;
        let rows = Vec::from_iter(self.rows.drain(..count).map(own));
        let end = rows.last().map_or(0, |row| row.end);
        let done = work(Cut { text: &self.text[..end], rows });
        self.text.drain(..end);
        self.start += end as u64;
        done
    }

    /// What follows the last row that was cut.
    pub(super) fn rest(&self) -> &[u8] {
        &self.text
    }
}
