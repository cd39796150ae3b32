//! Turns the bytes of a character encoding into UTF-8, never replacing one.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use oem_cp::code_table::DECODING_TABLE_CP_MAP;
use permafrost_format::spelling::Charset;
use permafrost_format::{Error, ErrorExt};

use super::options::ENCODING;
use super::source::BLOCK_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TextEncoding {
    /// One that browsers know.
    Web(&'static Encoding),
    /// A DOS code page, by its number.
    Dos(u16),
}

impl TextEncoding {
    /// Also takes Python's spellings, such as `latin-1` and `utf_8`.
    pub(super) fn named(label: &str) -> Option<Self> {
        let joined = label.replace(['-', '_'], "");
        let web = [label, &label.replace('_', "-"), &joined]
            .iter()
            .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        let number =
            ["cp", "ibm", ""].iter().find_map(|prefix| joined.strip_prefix(prefix)?.parse().ok());
        let dos = number.filter(|number| DECODING_TABLE_CP_MAP.contains_key(number));
        web.map(Self::Web).or(dos.map(Self::Dos))
    }

    pub(super) fn name(self) -> String {
        match self {
            Self::Web(encoding) => encoding.name().to_owned(),
            Self::Dos(number) => format!("cp{number}"),
        }
    }

    /// The way back from its text to its bytes.
    pub(super) fn charset(self) -> Charset {
        let character = |byte: u8| {
            let mut text = String::new();
            self.decoder().decode(&[byte], true, &mut text);
            text.chars().next().unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        match self {
            Self::Web(encoding) if encoding == UTF_8 => Charset::Utf8,
            Self::Web(encoding) if encoding == UTF_16LE => Charset::Utf16Le,
            Self::Web(encoding) if encoding == UTF_16BE => Charset::Utf16Be,
            Self::Web(encoding) if !encoding.is_single_byte() => Charset::Standard(encoding),
            _ => Charset::of_table((128..=u8::MAX).map(character)),
        }
    }

    pub(super) fn decoder(self) -> TextDecoder {
        match self {
            Self::Web(encoding) => TextDecoder::Web(encoding.new_decoder_without_bom_handling()),
            Self::Dos(number) => TextDecoder::Dos(number),
        }
    }
}

pub(super) enum TextDecoder {
    Web(Decoder),
    Dos(u16),
}

impl TextDecoder {
    /// Appends `bytes` to `text`. Returns false at an invalid byte, before which `text` then ends.
    pub(super) fn decode(&mut self, bytes: &[u8], last: bool, text: &mut String) -> bool {
        match self {
            Self::Web(decoder) => {
                let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
                text.reserve(room.unwrap_or_default());
                let (result, _) = decoder.decode_to_string_without_replacement(bytes, text, last);
                result == DecoderResult::InputEmpty
            }
            Self::Dos(number) => DECODING_TABLE_CP_MAP.get(number).is_some_and(|table| {
                let mut characters = bytes.iter().map(|&byte| table.decode_char_checked(byte));
                characters
                    .all(|character| character.map(|character| text.push(character)).is_some())
            }),
        }
    }
}

/// Gives a reader's text as UTF-8.
pub(super) struct DecodingReader<R> {
    reader: R,
    encoding: TextEncoding,
    /// Absent once the reader has ended.
    decoder: Option<TextDecoder>,
    text: io::Cursor<String>,
}

impl<R: Read> DecodingReader<R> {
    pub(super) fn new(reader: R, encoding: TextEncoding) -> Self {
        Self { reader, encoding, decoder: Some(encoding.decoder()), text: io::Cursor::default() }
    }
}

impl<R: Read> Read for DecodingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.text.read(buffer)?;
            let Some(mut decoder) = self.decoder.take_if(|_| count == 0) else { return Ok(count) };
            let (mut block, mut text) = (Vec::new(), String::new());
            (&mut self.reader).take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
            if !decoder.decode(&block, block.is_empty(), &mut text) {
                let name = self.encoding.name();
                let message = format!("the text is not valid {name}; leave out {ENCODING}");
                return Err(io::Error::other(Error::input(message)));
            }
            (self.text, self.decoder) =
                (io::Cursor::new(text), (!block.is_empty()).then_some(decoder));
        }
    }
}
