//! Turns the bytes of a character encoding into UTF-8, never replacing one.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use oem_cp::code_table::DECODING_TABLE_CP_MAP;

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
