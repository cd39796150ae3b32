//! A window of decoded text that slides over a file.

use std::fmt::Display;
use std::io::Read;

use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, Result};

use super::encoding::TextDecoder;
use super::options::InputOptions;
use super::source::{Source, changed};

/// Large enough that reads cost little, and small enough to stay in the cache.
const BLOCK_BYTES: usize = 256 << 10;
/// DOS programs end a file with Ctrl-Z.
const END_OF_FILE_MARK: char = '\x1A';

/// More than the titles that may stand above a header.
const SAMPLE_LINES: usize = 50;
/// Bounds the sample of a file with very long lines.
const MAX_SAMPLE_BYTES: usize = 8 << 20;
/// One byte in twelve of random data is a control character. Text has far fewer than one in this.
const BYTES_PER_CONTROL: usize = 25;

pub(super) struct Text {
    reader: Box<dyn Read + Send>,
    decoder: TextDecoder,
    block: Vec<u8>,
    window: String,
    consumed: usize,
    ended: bool,
    line_feeds: usize,
    checksum: flate2::Crc,
}

impl Text {
    pub(super) fn open(source: &Source, options: &InputOptions) -> Result<Self> {
        let head = source.head()?;
        let decoder = TextDecoder::detect(&head, options.encoding)?;
        if !decoder.is_utf16() && is_binary(&head, options.delimiter.flatten()) {
            return Err(Error::input(
                "this is binary data, not CSV, JSON, Parquet, Arrow or a Permafrost archive",
            ));
        }
        let mut text = Self {
            reader: source.reader()?,
            decoder,
            block: Vec::new(),
            window: String::new(),
            consumed: 0,
            ended: false,
            line_feeds: 0,
            checksum: flate2::Crc::new(),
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

    /// At least doubles the unread text, so that parsing a long record again stays linear.
    pub(super) fn fill(&mut self) -> Result<()> {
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
        let decoded = self.decoder.decode(&self.block, self.ended, &mut self.window);
        self.line_feeds += memchr::memchr_iter(b'\n', &self.window.as_bytes()[start..]).count();
        if self.ended {
            self.window.truncate(self.window.trim_end_matches(END_OF_FILE_MARK).len());
        }
        decoded.map_err(|fault| error_at(self.line_feeds as u64 + 1, fault))
    }

    pub(super) fn encoding_guess(&self) -> Option<String> {
        self.decoder.guess()
    }

    /// Identifies the bytes read so far.
    pub(super) fn checksum(&self) -> u32 {
        self.checksum.sum()
    }

    /// Checks at the end of the second pass that it read what the first one did.
    pub(super) fn check_same(&self, source: &Source, checksum: u32) -> Result<()> {
        source.check_unchanged()?;
        if self.checksum() == checksum { Ok(()) } else { Err(changed()) }
    }
}

fn is_binary(head: &[u8], delimiter: Option<u8>) -> bool {
    let is_control = |byte: u8| matches!(byte, 0..=8 | 14..=25 | 28..=31);
    let controls = head.iter().filter(|&&byte| is_control(byte) && Some(byte) != delimiter).count();
    controls > 1 && controls * BYTES_PER_CONTROL > head.len()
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
