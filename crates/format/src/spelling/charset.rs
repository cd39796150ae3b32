//! Text in the encoding of its source.

use encoding_rs::Encoding;

use crate::encoding::wire::{Reader, put_sized};
use crate::error::{Error, ErrorExt, Result};

/// How printed text becomes bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Charset {
    /// The text as it is, whether it is valid or not.
    #[default]
    Utf8,
    /// With the low byte first.
    Utf16Le,
    /// With the high byte first.
    Utf16Be,
    /// ASCII, and these characters with their bytes, ascending.
    Table(Vec<(char, u8)>),
    /// One of the Encoding Standard's that have several bytes to a character.
    Standard(&'static Encoding),
}

impl Charset {
    /// From the characters of the bytes 128 to 255, with U+FFFD for none.
    pub fn of_table(characters: impl IntoIterator<Item = char>) -> Self {
        let pairs = characters.into_iter().zip(128..=u8::MAX);
        let mut pairs = Vec::from_iter(pairs.filter(|pair| pair.0 != char::REPLACEMENT_CHARACTER));
        pairs.sort_unstable();
        Self::Table(pairs)
    }

    /// Whether any valid bytes come back from their text.
    pub fn is_one_to_one(&self) -> bool {
        match self {
            Self::Table(pairs) => pairs.is_sorted_by(|a, b| a.0 < b.0 && !a.0.is_ascii()),
            Self::Standard(_) => false,
            _ => true,
        }
    }

    /// Appends the bytes of `text`, unless it has none.
    pub fn encode(&self, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let valid = || simdutf8::basic::from_utf8(text).ok();
        match self {
            Self::Utf16Le => out.extend(valid()?.encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf16Be => out.extend(valid()?.encode_utf16().flat_map(u16::to_be_bytes)),
            Self::Table(pairs) if !text.is_ascii() => {
                for character in valid()?.chars() {
                    let place = || pairs.binary_search_by_key(&character, |pair| pair.0).ok();
                    out.push(if character.is_ascii() {
                        character as u8
                    } else {
                        pairs[place()?].1
                    });
                }
            }
            Self::Standard(encoding) => {
                let text = valid().filter(|text| !text.contains(has_moved))?;
                let (bytes, _, has_failed) = encoding.encode(text);
                out.extend_from_slice(Some(&bytes).filter(|_| !has_failed)?);
            }
            Self::Utf8 | Self::Table(_) => out.extend_from_slice(text),
        }
        Some(())
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let (kind, text) = match self {
            Self::Utf8 => (0, String::new()),
            Self::Utf16Le => (1, String::new()),
            Self::Utf16Be => (2, String::new()),
            Self::Table(pairs) => {
                let character = |byte| pairs.iter().find(|pair| pair.1 == byte).map(|pair| pair.0);
                let all = (128..=u8::MAX).map(character);
                (3, all.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
            }
            Self::Standard(encoding) => (4, encoding.name().to_owned()),
        };
        out.push(kind);
        put_sized(out, text.as_bytes());
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self> {
        let (kind, text) = (reader.byte()?, reader.sized_bytes()?);
        let known = match kind {
            0 => Some(Self::Utf8),
            1 => Some(Self::Utf16Le),
            2 => Some(Self::Utf16Be),
            3 => str::from_utf8(text).ok().map(|text| Self::of_table(text.chars())),
            4 => Encoding::for_label_no_replacement(text).map(Self::Standard),
            _ => None,
        };
        known.ok_or_else(|| Error::newer("a source has another encoding"))
    }
}

/// Editions of GB 18030, and so versions of a library, give these other bytes.
fn has_moved(character: char) -> bool {
    matches!(character, '\u{1E3F}' | '\u{9FB4}'..='\u{9FBB}' | '\u{E000}'..='\u{F8FF}' | '\u{FE10}'..='\u{FE19}')
}
