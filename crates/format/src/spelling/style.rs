//! Printing one value: its own text, and then its escapes, its quotes and its padding.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::moment::MomentStyle;
use super::number::{NumberStyle, put, put_integer};
use super::values::Value;
use crate::encoding::wire::Reader;

pub(super) const REPLACEMENT: &[u8] = "\u{FFFD}".as_bytes();

/// The type of the value says which parts count, so a style still fits when its column is widened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Style {
    /// Whether it prints the next literal, and nothing else.
    #[serde(skip_serializing_if = "is_default")]
    pub literal: bool,
    /// All that is printed for NULL.
    #[serde(skip_serializing_if = "is_default")]
    pub null: String,
    /// For false and true, or for NaN, infinity and its negative.
    #[serde(skip_serializing_if = "is_default")]
    pub words: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub number: Option<Box<NumberStyle>>,
    #[serde(skip_serializing_if = "is_default")]
    pub moment: Option<Box<MomentStyle>>,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<TextStyle>,
    #[serde(skip_serializing_if = "is_default")]
    pub quoting: Option<Quoting>,
    #[serde(skip_serializing_if = "is_default")]
    pub padding: Option<Padding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TextStyle {
    /// The next literal stands in for each U+FFFD.
    Mended,
    /// A space follows each comma and colon outside the strings of JSON.
    Spaced,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Quoting {
    #[serde(skip_serializing_if = "is_default")]
    pub quote: Option<u8>,
    /// Only text that is empty or holds one of these is quoted. Without them, all is.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Option<AsciiSet>,
    #[serde(skip_serializing_if = "is_default")]
    pub escaped: AsciiSet,
    /// What stands before each of `escaped`. If it is the quote, it does so only inside quotes.
    #[serde(skip_serializing_if = "is_default")]
    pub escape: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub json: Option<JsonEscapes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct JsonEscapes {
    /// Whether all other characters are escaped.
    pub ascii: bool,
    pub capitals: bool,
}

/// Spaces before and after, and then as many more as make up a width in characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Padding {
    pub before: u8,
    pub after: u8,
    /// If it is negative, the spaces that make it up come after.
    pub width: i16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(super) struct AsciiSet([u64; 2]);

impl AsciiSet {
    #[inline]
    pub(super) fn has(&self, byte: u8) -> bool {
        self.0.get(usize::from(byte >> 6)).is_some_and(|word| word >> (byte & 63) & 1 == 1)
    }

    pub(super) fn set(&mut self, byte: u8, is_in: bool) {
        if let Some(word) = self.0.get_mut(usize::from(byte >> 6)) {
            *word = *word & !(1 << (byte & 63)) | u64::from(is_in) << (byte & 63);
        }
    }
}

impl FromIterator<u8> for AsciiSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        let mut set = Self::default();
        bytes.into_iter().for_each(|byte| set.set(byte, true));
        set
    }
}

impl From<String> for AsciiSet {
    fn from(text: String) -> Self {
        text.bytes().collect()
    }
}

impl From<AsciiSet> for String {
    fn from(set: AsciiSet) -> Self {
        (0..128).filter(|&byte| set.has(byte)).map(char::from).collect()
    }
}

/// The place in [`Style::words`] of a value that is printed as one.
pub(super) fn word_of(value: &Value) -> Option<usize> {
    let of_float = |float: f64| match float {
        _ if float.is_finite() => None,
        _ if float.is_nan() => Some(0),
        _ => Some(if float > 0.0 { 1 } else { 2 }),
    };
    match *value {
        Value::Boolean(value) => Some(value.into()),
        Value::Double(float) => of_float(float),
        Value::Single(float) => of_float(float.into()),
        _ => None,
    }
}

static PLAIN_NUMBER: NumberStyle = NumberStyle {
    rounded: 0,
    decimals: 0,
    significant: 0,
    whole: None,
    comma: false,
    group: String::new(),
    plus: [String::new(), String::new()],
    minus: None,
    exponent: None,
};

impl Style {
    /// `None` if it has no way to print `value`, or the literals run out.
    #[inline(always)]
    pub(super) fn print(
        &self,
        value: &Value,
        literals: &mut Reader,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        if self.literal {
            return put_literal(literals, out);
        }
        let start = out.len();
        match *value {
            Value::Null => {
                put(&self.null, out);
                return Some(());
            }
            Value::Integer { is_negative, magnitude } if self.number.is_none() => {
                out.extend(is_negative.then_some(b'-'));
                put_integer(magnitude, out);
            }
            Value::Text(ref text) => match self.text {
                None => out.extend_from_slice(text),
                Some(style) => style.print(text, literals, out)?,
            },
            Value::Moment { seconds, nanoseconds } => {
                self.moment.as_ref()?.print(seconds, nanoseconds, out)?;
            }
            _ => match word_of(value) {
                Some(word) => put(self.words.get(word)?, out),
                None => self.number.as_deref().unwrap_or(&PLAIN_NUMBER).print(value, out)?,
            },
        }
        if let Some(quoting) = &self.quoting {
            quoting.apply(start, out)?;
        }
        if let Some(padding) = &self.padding {
            padding.apply(start, out);
        }
        Some(())
    }
}

/// Running out is how a row shows that it needs literals, so this makes no error of it.
pub(super) fn put_literal(literals: &mut Reader, out: &mut Vec<u8>) -> Option<()> {
    literals.rest().first()?;
    out.extend_from_slice(literals.sized_bytes().ok()?);
    Some(())
}

impl TextStyle {
    fn print(self, mut text: &[u8], literals: &mut Reader, out: &mut Vec<u8>) -> Option<()> {
        if self == Self::Mended {
            while let Some(at) = memchr::memmem::find(text, REPLACEMENT) {
                out.extend_from_slice(&text[..at]);
                put_literal(literals, out)?;
                text = &text[at + REPLACEMENT.len()..];
            }
            out.extend_from_slice(text);
            return Some(());
        }
        let (mut is_inside, mut is_escaped) = (false, false);
        for &byte in text {
            out.push(byte);
            out.extend((!is_inside && matches!(byte, b',' | b':')).then_some(b' '));
            is_inside ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
        }
        Some(())
    }
}

impl Quoting {
    /// To what `out` holds from `start` on.
    fn apply(&self, start: usize, out: &mut Vec<u8>) -> Option<()> {
        let text = &out[start..];
        let calls_for = |set: AsciiSet| text.is_empty() || text.iter().any(|&byte| set.has(byte));
        let quote = self.quote.filter(|_| self.when.is_none_or(calls_for));
        let escape = self.escape.filter(|&escape| quote.is_some() || Some(escape) != self.quote);

        let is_escaped = |&byte: &u8| match self.json {
            Some(json) => json.escapes(byte) || self.escaped.has(byte),
            None => self.escaped.has(byte),
        };
        let first =
            (self.json.is_some() || escape.is_some()).then(|| text.iter().position(is_escaped));
        if let Some(first) = first.flatten() {
            let rest = out.split_off(start + first);
            match self.json {
                Some(json) => json.print(str::from_utf8(&rest).ok()?, self.escaped, out),
                None => {
                    for byte in rest {
                        out.extend(escape.filter(|_| self.escaped.has(byte)));
                        out.push(byte);
                    }
                }
            }
        }
        if let Some(quote) = quote {
            out.insert(start, quote);
            out.push(quote);
        }
        Some(())
    }
}

impl JsonEscapes {
    #[inline]
    fn escapes(self, byte: u8) -> bool {
        byte < b' ' || byte == b'"' || byte == b'\\' || self.ascii && !byte.is_ascii()
    }

    fn print(self, text: &str, escaped: AsciiSet, out: &mut Vec<u8>) {
        let hex = if self.capitals { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
        for character in text.chars() {
            let mut bytes = [0; 4];
            let bytes = character.encode_utf8(&mut bytes).as_bytes();
            let short = match character {
                '/' => escaped.has(b'/').then_some(b'/'),
                _ if escaped.has(bytes[0]) => None,
                '"' | '\\' => Some(bytes[0]),
                '\u{8}' => Some(b'b'),
                '\u{C}' => Some(b'f'),
                '\n' => Some(b'n'),
                '\r' => Some(b'r'),
                '\t' => Some(b't'),
                _ => None,
            };
            match short {
                Some(letter) => out.extend([b'\\', letter]),
                None if self.escapes(bytes[0]) || escaped.has(bytes[0]) => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        out.extend(b"\\u");
                        out.extend(
                            [12, 8, 4, 0].map(|shift| hex[usize::from(*unit >> shift & 15)]),
                        );
                    }
                }
                None => out.extend_from_slice(bytes),
            }
        }
    }
}

pub(super) fn count_characters(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}

impl Padding {
    fn apply(&self, start: usize, out: &mut Vec<u8>) {
        let (mut before, mut after) = (usize::from(self.before), usize::from(self.after));
        let length = before + count_characters(&out[start..]) + after;
        let missing = usize::from(self.width.unsigned_abs()).saturating_sub(length);
        *(if self.width < 0 { &mut after } else { &mut before }) += missing;
        out.splice(start..start, std::iter::repeat_n(b' ', before));
        out.resize(out.len() + after, b' ');
    }
}
