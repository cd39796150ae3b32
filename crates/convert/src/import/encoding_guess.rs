//! Finds the character encoding of a file. Beyond Unicode, `chardetng` makes the guess.

use std::io::Read;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use permafrost_format::{Error, ErrorExt, Result};

use super::encoding::TextEncoding;
use super::source::BLOCK_BYTES;
use super::summary::excerpt;
use super::{InputOptions, InputSummary, SourceFile};

/// One byte in twelve of random data is a control character. Text has far fewer than one in this.
const BYTES_PER_CONTROL: usize = 25;
/// The detector is slow, and sure of itself long before it has seen so much.
const SAMPLE_BYTES: usize = 256 << 10;
/// Enough for a person to see that a guess is wrong.
const SHOWN_WORDS: usize = 4;
/// Bytes that end a piece of text, and are part of no character in any encoding that is guessed.
const PIECE_ENDS: [u8; 3] = *b"\n\r\"";

/// The encoding of a text file. A guess goes in `summary`.
pub(super) fn find_encoding(
    file: &SourceFile,
    options: &InputOptions,
    summary: &mut InputSummary,
) -> Result<TextEncoding> {
    let head = file.head()?;
    if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
        return Err(Error::input("UTF-32 is not supported; save the file as UTF-8"));
    }
    let marked = Encoding::for_bom(&head).map(|(encoding, _)| TextEncoding::Web(encoding));
    let known = marked.or(options.encoding).or_else(|| {
        let encoding = unmarked_utf16(&head)?;
        summary.guesses.push(describe(encoding));
        Some(TextEncoding::Web(encoding))
    });
    let is_utf16 = [UTF_16LE, UTF_16BE].iter().any(|&wide| known == Some(TextEncoding::Web(wide)));
    if !is_utf16 && is_binary(&head, options.delimiter.flatten()) {
        return Err(Error::input(
            "this is binary data, not CSV, JSON, Parquet, Arrow or a Permafrost archive",
        ));
    }
    match known {
        Some(encoding) => Ok(encoding),
        None => Ok(TextEncoding::Web(NonAscii::read(&mut file.reader()?)?.guess(summary))),
    }
}

fn describe(encoding: &'static Encoding) -> String {
    format!("encoding {} (--encoding)", encoding.name())
}

/// What a file holds beyond ASCII.
#[derive(Default)]
struct NonAscii {
    /// The characters in pieces that are valid UTF-8.
    utf8_characters: usize,
    /// The places where the other pieces are not.
    faults: usize,
    /// The first of those pieces, one to a line.
    sample: Vec<u8>,
}

impl NonAscii {
    fn read(reader: &mut dyn Read) -> Result<Self> {
        let mut found = Self::default();
        let mut block = Vec::new();
        while found.sample.len() < SAMPLE_BYTES {
            let count = reader.take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
            if count < BLOCK_BYTES {
                found.observe(&block);
                break;
            }
            // The last piece, or at least its last character, may go on in the next block.
            let piece_end = block.iter().rposition(|byte| PIECE_ENDS.contains(byte));
            let character_start = || block.iter().rposition(|byte| !(0x80..0xC0).contains(byte));
            let end =
                piece_end.or_else(character_start).filter(|&end| end > 0).unwrap_or(block.len());
            found.observe(&block[..end]);
            block.drain(..end);
        }
        Ok(found)
    }

    fn observe(&mut self, block: &[u8]) {
        if block.is_ascii() || self.count_utf8(block) {
            return;
        }
        for piece in block.split(|byte| PIECE_ENDS.contains(byte)) {
            if !self.count_utf8(piece) {
                self.faults +=
                    piece.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count();
                self.sample.extend_from_slice(piece);
                self.sample.push(b'\n');
            }
        }
    }

    /// Returns false if `bytes` are not UTF-8.
    fn count_utf8(&mut self, bytes: &[u8]) -> bool {
        let is_valid = simdutf8::basic::from_utf8(bytes).is_ok();
        if is_valid {
            self.utf8_characters += bytes.iter().filter(|&&byte| byte >= 0xC0).count();
        }
        is_valid
    }

    fn guess(self, summary: &mut InputSummary) -> &'static Encoding {
        // UTF-8 with a few faults is damaged or mixed, and its decoder will name the line.
        if self.utf8_characters >= self.faults {
            summary.guesses.extend((self.utf8_characters > 0).then(|| describe(UTF_8)));
            return UTF_8;
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&self.sample, true);
        let encoding = detector.guess(None, Utf8Detection::Deny);
        let words = first_words(&encoding.decode_without_bom_handling(&self.sample).0);
        summary.guesses.push(format!("{}, which reads {words}", describe(encoding)));
        if self.utf8_characters > 0 && encoding.is_single_byte() {
            summary.warnings.push(format!(
                "some lines are valid UTF-8 but were read as {}; the file may mix encodings (--encoding)",
                encoding.name()
            ));
        }
        encoding
    }
}

/// The first few words that are not ASCII, quoted.
fn first_words(text: &str) -> String {
    let is_gap = |character: char| character.is_ascii() && !character.is_ascii_alphanumeric();
    let mut words = Vec::new();
    for word in text.split(is_gap).filter(|word| !word.is_ascii()).map(excerpt) {
        if !words.contains(&word) {
            words.push(word);
        }
        if words.len() == SHOWN_WORDS {
            break;
        }
    }
    words.join(", ")
}

/// Separators, digits and line ends give UTF-16 a zero in every other byte.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |offset| head.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    let dominates = |many: usize, few: usize| many * 10 > head.len() && many > few * 8;
    (dominates(odd, even).then_some(UTF_16LE)).or(dominates(even, odd).then_some(UTF_16BE))
}

fn is_binary(head: &[u8], delimiter: Option<u8>) -> bool {
    let is_control = |byte: u8| matches!(byte, 0..=8 | 14..=25 | 28..=31);
    let controls = head.iter().filter(|&&byte| is_control(byte) && Some(byte) != delimiter).count();
    controls > 1 && controls * BYTES_PER_CONTROL > head.len()
}
