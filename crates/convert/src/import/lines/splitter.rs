//! Cutting bytes into lines.

use std::io::{BufRead, BufReader, Read};

use permafrost_format::Result;

use crate::import::source::BLOCK_BYTES;
use crate::import::tape::Tape;

/// A character of UTF-8 has at most so many bytes after its first.
const MAX_CONTINUATION_BYTES: usize = 3;
const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

pub(super) struct Splitter<R> {
    reader: BufReader<R>,
    longest: usize,
    /// Whether the rows alone must give the bytes back.
    is_exact: bool,
    line: Vec<u8>,
    is_first: bool,
    owes_null: bool,
    pub tape: Option<Tape>,
}

impl<R: Read> Splitter<R> {
    pub(super) fn new(reader: R, longest: usize, is_exact: bool) -> Self {
        let (reader, line) = (BufReader::with_capacity(BLOCK_BYTES, reader), Vec::new());
        Self { reader, longest, is_exact, line, is_first: true, owes_null: false, tape: None }
    }

    /// The next row, which may be NULL.
    pub(super) fn next(&mut self) -> Result<Option<Option<&[u8]>>> {
        self.line.clear();
        let is_null = std::mem::take(&mut self.owes_null);
        let mut reader = (&mut self.reader).take(self.longest as u64);
        if !is_null && reader.read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        if self.line.last().is_some_and(|last| *last != b'\n') {
            self.owes_null = self.is_exact;
            self.finish_character()?;
        }

        let may_have_mark = std::mem::take(&mut self.is_first) && !self.is_exact;
        let text = self.line.strip_prefix(BYTE_ORDER_MARK).filter(|_| may_have_mark);
        let text = text.unwrap_or(&self.line);
        if let Some(tape) = &mut self.tape {
            tape.record(&self.line)?;
            tape.mark(tape.end() - text.len() as u64..tape.end());
        }
        Ok(Some((!is_null).then(|| text.strip_suffix(b"\n").unwrap_or(text))))
    }

    /// Keeps the pieces of valid UTF-8 valid.
    fn finish_character(&mut self) -> Result<()> {
        for _ in 0..MAX_CONTINUATION_BYTES {
            let Some(byte @ 0x80..0xC0) = self.reader.fill_buf()?.first().copied() else { break };
            self.line.push(byte);
            self.reader.consume(1);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let mut splitter = Splitter::new("ab€cde\nx\n".as_bytes(), 3, true);
        let mut rows = Vec::new();
        while let Some(row) = splitter.next().unwrap() {
            rows.push(row.map_or("∅", |line| str::from_utf8(line).unwrap()).to_owned());
        }
        assert_eq!(rows, ["ab€", "∅", "cde", "∅", "", "x"]);
    }
}
