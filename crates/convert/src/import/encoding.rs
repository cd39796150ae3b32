//! Finds the character encoding of a file and turns it into UTF-8, never replacing a byte.

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, Result};

use crate::import::options::ENCODING;

/// More accented letters in a row than a Western European word has.
const FOREIGN_RUN: usize = 5;

pub(super) struct TextDecoder {
    decoder: Decoder,
    certainty: Certainty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Certainty {
    /// From a flag or a byte-order mark.
    Stated,
    /// Only ASCII has been seen, so the file may still turn out to be Windows-1252.
    Open,
    Guessed,
}

impl TextDecoder {
    pub(super) fn detect(head: &[u8], stated: Option<&'static Encoding>) -> Result<Self> {
        if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
            return Err(Error::input("UTF-32 is not supported; save the file as UTF-8"));
        }
        let marked = Encoding::for_bom(head).map(|(encoding, _)| encoding);
        Ok(match (marked.or(stated), unmarked_utf16(head)) {
            (Some(encoding), _) => Self::new(encoding, Certainty::Stated),
            (None, Some(encoding)) => Self::new(encoding, Certainty::Guessed),
            (None, None) => Self::new(UTF_8, Certainty::Open),
        })
    }

    fn new(encoding: &'static Encoding, certainty: Certainty) -> Self {
        Self { decoder: encoding.new_decoder_without_bom_handling(), certainty }
    }

    pub(super) fn is_utf16(&self) -> bool {
        [UTF_16LE, UTF_16BE].contains(&self.decoder.encoding())
    }

    /// A line for the summary, if the encoding was a guess that could have gone another way.
    pub(super) fn guess(&self) -> Option<String> {
        let name = self.decoder.encoding().name();
        (self.certainty == Certainty::Guessed).then(|| format!("encoding {name} (--encoding)"))
    }

    /// Appends `bytes` to `text`. On failure `text` ends just before the fault, which is returned.
    pub(super) fn decode(
        &mut self,
        mut bytes: &[u8],
        last: bool,
        text: &mut String,
    ) -> Result<(), String> {
        if self.certainty == Certainty::Open {
            let (ascii, rest) = bytes.split_at(Encoding::ascii_valid_up_to(bytes));
            self.append(ascii, false, text)?;
            bytes = rest;
            if !rest.is_empty() {
                let encoding = if starts_as_utf8(rest, last) { UTF_8 } else { WINDOWS_1252 };
                *self = Self::new(encoding, Certainty::Guessed);
            }
        }
        if self.certainty == Certainty::Guessed
            && self.decoder.encoding() == WINDOWS_1252
            && let Some((position, fault)) = unlike_windows_1252(bytes)
        {
            self.append(&bytes[..position], false, text)?;
            return Err(format!("{fault}; name the file's encoding with {ENCODING}"));
        }
        self.append(bytes, last, text)
    }

    fn append(&mut self, bytes: &[u8], last: bool, text: &mut String) -> Result<(), String> {
        let room = self.decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        text.reserve(room.unwrap_or_default());
        match self.decoder.decode_to_string_without_replacement(bytes, text, last).0 {
            DecoderResult::InputEmpty => Ok(()),
            _ => Err(format!(
                "the text is not valid {} here, so the file mixes encodings or has another one; \
                 mend it, or name its encoding with {ENCODING}",
                self.decoder.encoding().name()
            )),
        }
    }
}

/// Separators, digits and line ends give UTF-16 a zero in every other byte.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |offset| head.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    let dominates = |many: usize, few: usize| many * 10 > head.len() && many > few * 8;
    (dominates(odd, even).then_some(UTF_16LE)).or(dominates(even, odd).then_some(UTF_16BE))
}

fn starts_as_utf8(bytes: &[u8], last: bool) -> bool {
    match simdutf8::compat::from_utf8(bytes) {
        Ok(_) => true,
        Err(error) => error.valid_up_to() > 0 || (error.error_len().is_none() && !last),
    }
}

/// Any bytes decode as Windows-1252, so look for those that its writers do not produce.
fn unlike_windows_1252(bytes: &[u8]) -> Option<(usize, &'static str)> {
    const OTHER: &str = "the text is neither UTF-8 nor Windows-1252";
    let mut position = 0;
    loop {
        position += Encoding::ascii_valid_up_to(&bytes[position..]);
        let rest = &bytes[position..];
        match rest {
            [] => return None,
            [0xC2 | 0xC3, 0x80..=0xBF, ..] | [0xE2, 0x80 | 0x82, 0x80..=0xBF, ..] => {
                return Some((position, "the file mixes Windows-1252 with UTF-8"));
            }
            [0x81 | 0x8D | 0x8F | 0x90 | 0x9D, ..] => return Some((position, OTHER)),
            [first, ..] => {
                let run = rest.get(..FOREIGN_RUN).unwrap_or_default();
                // A repeated character is padding or a rule, not a word.
                if run.iter().all(|&byte| byte > 0xA0) && run.iter().any(|byte| byte != first) {
                    return Some((position, OTHER));
                }
            }
        }
        position += 1;
    }
}
