//! A window of decoded text that slides over a file.

use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use permafrost_format::{Error, ErrorExt, Result};

use super::encoding::{TextDecoder, TextEncoding};
use super::options::ENCODING;
use super::source::{BLOCK_BYTES, SourceFile, changed};
use super::tape::Tape;

/// DOS programs end a file with Ctrl-Z.
const END_OF_FILE_MARK: char = '\x1A';

/// More than the titles that may stand above a header.
const SAMPLE_LINES: usize = 50;
/// Bounds the sample of a file with very long lines.
const MAX_SAMPLE_BYTES: usize = 8 << 20;

pub(super) struct Text {
    reader: Box<dyn Read + Send>,
    /// How far `reader` has come in the stored bytes.
    position: Arc<AtomicU64>,
    encoding: TextEncoding,
    decoder: TextDecoder,
    block: Vec<u8>,
    window: String,
    consumed: usize,
    ended: bool,
    line_feeds: usize,
    checksum: flate2::Crc,
    /// The place of `window` in all the text.
    offset: u64,
    pub(super) tape: Option<Tape>,
}

impl Text {
    pub(super) fn open(file: &SourceFile, encoding: TextEncoding) -> Result<Self> {
        Self::open_taped(file, encoding, false)
    }

    pub(super) fn open_taped(
        file: &SourceFile,
        encoding: TextEncoding,
        is_taped: bool,
    ) -> Result<Self> {
        let position = Arc::<AtomicU64>::default();
        let mut text = Self {
            reader: file.counted_reader(position.clone())?,
            position,
            encoding,
            decoder: encoding.decoder(),
            block: Vec::new(),
            window: String::new(),
            consumed: 0,
            ended: false,
            line_feeds: 0,
            checksum: flate2::Crc::new(),
            offset: 0,
            tape: is_taped.then(Tape::default),
        };
        text.read_block()?;
        text.consumed = text.window.len() - text.window.trim_start_matches('\u{FEFF}').len();
        Ok(text)
    }

    pub(super) fn unread(&self) -> &str {
        self.window.get(self.consumed..).unwrap_or_default()
    }

    /// Whether [`Text::unread`] reaches the end of the file.
    pub(super) fn ended(&self) -> bool {
        self.ended
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }

    /// The place in all the text of the next `bytes` that are unread.
    pub(super) fn span(&self, bytes: usize) -> Range<u64> {
        let start = self.offset + self.consumed as u64;
        start..start + bytes as u64
    }

    /// Tells the tape, if there is one, where the next row is.
    pub(super) fn mark_row(&mut self, span: Range<u64>) {
        if let Some(tape) = &mut self.tape {
            tape.mark(span);
        }
    }

    /// At least doubles the unread text, so that parsing a long record again stays linear.
    pub(super) fn fill(&mut self) -> Result<()> {
        self.offset += self.consumed as u64;
        self.window.drain(..self.consumed.min(self.window.len()));
        self.consumed = 0;
        let wanted = self.window.len() * 2;
        while !self.ended && self.window.len() <= wanted {
            self.read_block()?;
        }
        Ok(())
    }

    /// Reads ahead until there are enough lines to guess from.
    pub(super) fn fill_sample(&mut self) -> Result<()> {
        while !self.ended && self.unread().len() < MAX_SAMPLE_BYTES {
            if memchr::memchr2_iter(b'\n', b'\r', self.unread().as_bytes())
                .nth(SAMPLE_LINES)
                .is_some()
            {
                break;
            }
            self.fill()?;
        }
        Ok(())
    }

    fn read_block(&mut self) -> Result<()> {
        self.block.clear();
        (&mut self.reader).take(BLOCK_BYTES as u64).read_to_end(&mut self.block)?;
        self.ended = self.block.len() < BLOCK_BYTES;
        self.checksum.update(&self.block);
        let start = self.window.len();
        let is_valid = self.decoder.decode(&self.block, self.ended, &mut self.window);
        self.line_feeds += memchr::memchr_iter(b'\n', &self.window.as_bytes()[start..]).count();
        if let Some(tape) = &mut self.tape {
            tape.record(&self.window.as_bytes()[start..])?;
        }
        if self.ended {
            self.window.truncate(self.window.trim_end_matches(END_OF_FILE_MARK).len());
        }
        if is_valid {
            return Ok(());
        }
        let message = format!(
            "the text is not valid {} here, so the file mixes encodings or has another one; \
             mend it, or name its encoding with {ENCODING}",
            self.encoding.name()
        );
        Err(error_at(self.line_feeds as u64 + 1, message))
    }

    /// How many of the file's stored bytes have been read.
    pub(super) fn position(&self) -> u64 {
        self.position.load(Ordering::Relaxed)
    }

    /// Identifies the bytes read so far.
    pub(super) fn checksum(&self) -> u32 {
        self.checksum.sum()
    }

    /// Checks at the end of the second pass that it read what the first one did.
    pub(super) fn check_same(&self, checksum: u32) -> Result<()> {
        if self.checksum() == checksum { Ok(()) } else { Err(changed()) }
    }
}

pub(super) fn error_at(line: u64, message: impl Display) -> Error {
    Error::input(format!("line {line}: {message}"))
}

/// Counts LF, CR LF, CR CR LF and lone CR.
pub(super) fn count_line_ends(text: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', text)
        .filter(|&at| !matches!(text[at..], [b'\r', b'\n', ..] | [b'\r', b'\r', b'\n', ..]))
        .count() as u64
}
