//! Finding the typed fields in a token. Each prints as the very bytes that it was read from.

use std::ops::Range;

use super::{Format, Kind, MAX_DIGITS};

/// A shorter run of hexadecimal digits may well be a word or a number.
const MIN_HEX_DIGITS: usize = 8;
const HEX_DIGITS_OF_A_FIELD: usize = 16;
const UUID_GROUPS: [usize; 5] = [8, 4, 4, 4, 12];
const UUID_BYTES: usize = 36;
const MAX_CLOCK_DECIMALS: usize = 9;

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub span: Range<usize>,
    /// The width is the digits that it has, and the scale all its decimals.
    pub format: Format,
    pub is_padded: bool,
    pub value: i64,
}

impl Field {
    pub(super) fn text(span: Range<usize>) -> Self {
        Self { span, format: Format::of(Kind::Text), is_padded: false, value: 0 }
    }

    fn fixed(span: Range<usize>, kind: Kind, decimals: usize, value: i64) -> Self {
        let format = Format { scale: decimals as u8, decimals: decimals as u8, ..Format::of(kind) };
        Self { span, format, is_padded: false, value }
    }

    fn with_digits(mut self, digits: &[u8]) -> Self {
        self.format.width = digits.len() as u8;
        self.is_padded = digits.len() > 1 && digits[0] == b'0';
        self
    }
}

/// Appends the fields of `value[token]`.
pub(super) fn find(value: &[u8], token: Range<usize>, fields: &mut Vec<Field>) {
    let (text, mut at) = (&value[..token.end], token.start);
    while at < text.len() {
        let follows = |test: fn(&u8) -> bool| at > token.start && test(&text[at - 1]);
        let is_word_start = !follows(u8::is_ascii_alphanumeric);
        if is_word_start && let Some(end) = hexadecimal(text, at, fields) {
            at = end;
        } else if text[at].is_ascii_digit() {
            let is_signed = follows(|&byte| byte == b'-')
                && !text[token.start..at - 1].last().is_some_and(u8::is_ascii_alphanumeric);
            let is_dotted = matches!(text[token.start..at], [.., b'0'..=b'9', b'.']);
            let field = date(text, at).or_else(|| clock(text, at)).or_else(|| ipv4(text, at));
            let field = field.unwrap_or_else(|| number(text, at, is_signed, !is_dotted));
            at = field.span.end;
            fields.push(field);
        } else {
            at += 1;
        }
    }
}

/// The digits at `at`, of which a long run gives only a few more than any field takes.
fn digits(text: &[u8], at: usize) -> &[u8] {
    let rest = text.get(at..).unwrap_or_default();
    &rest[..rest.iter().take(MAX_DIGITS + 1).take_while(|byte| byte.is_ascii_digit()).count()]
}

fn append_digits(value: i64, digits: &[u8]) -> i64 {
    digits.iter().fold(value, |value, digit| value * 10 + i64::from(digit - b'0'))
}

/// The digits after a point at `at`, unless there are more than `most` or another point follows.
fn fraction(text: &[u8], at: usize, most: usize) -> &[u8] {
    let found = if text.get(at) == Some(&b'.') { digits(text, at + 1) } else { &[] };
    let goes_on = matches!(text.get(at + 1 + found.len()..), Some([b'.', b'0'..=b'9', ..]));
    if found.len() <= most && !goes_on { found } else { &[] }
}

fn with_fraction(end: usize, fraction: &[u8]) -> usize {
    end + fraction.len() + usize::from(!fraction.is_empty())
}

fn number(text: &[u8], at: usize, is_signed: bool, may_have_point: bool) -> Field {
    let whole = digits(text, at);
    let whole = &whole[..whole.len().min(MAX_DIGITS)];
    let most = if may_have_point { MAX_DIGITS - whole.len() } else { 0 };
    let fraction = fraction(text, at + whole.len(), most);
    let (value, end) = (
        append_digits(append_digits(0, whole), fraction),
        with_fraction(at + whole.len(), fraction),
    );
    // Zero has no sign, so that of `-0` stays text.
    let (start, value) = if is_signed && value != 0 { (at - 1, -value) } else { (at, value) };
    Field::fixed(start..end, Kind::Number, fraction.len(), value).with_digits(whole)
}

/// `N` runs of digits between `separator`s, and where they end.
fn groups<const N: usize>(
    text: &[u8],
    mut at: usize,
    separator: u8,
) -> Option<([&[u8]; N], usize)> {
    let mut groups = [&text[..0]; N];
    for (index, group) in groups.iter_mut().enumerate() {
        if index > 0 {
            text.get(at).filter(|&&byte| byte == separator)?;
            at += 1;
        }
        *group = Some(digits(text, at)).filter(|digits| (1..=4).contains(&digits.len()))?;
        at += group.len();
    }
    Some((groups, at))
}

/// Every month counts 31 days, so that no calendar is needed.
fn date(text: &[u8], at: usize) -> Option<Field> {
    let (groups, end) = groups::<3>(text, at, b'-')?;
    let [year, month, day] = groups.map(|group| append_digits(0, group));
    let fits = groups.map(<[u8]>::len) == [4, 2, 2]
        && (1..=12).contains(&month)
        && (1..=31).contains(&day);
    fits.then(|| Field::fixed(at..end, Kind::Date, 0, (year * 12 + month - 1) * 31 + day - 1))
}

fn clock(text: &[u8], at: usize) -> Option<Field> {
    let (groups, end) = groups::<3>(text, at, b':')?;
    let [hours, minutes, seconds] = groups.map(|group| append_digits(0, group));
    let fraction = fraction(text, end, MAX_CLOCK_DECIMALS);
    let value = append_digits(hours * 3600 + minutes * 60 + seconds, fraction);
    let fits = groups.map(<[u8]>::len) == [2; 3] && minutes < 60 && seconds < 60;
    fits.then(|| Field::fixed(at..with_fraction(end, fraction), Kind::Clock, fraction.len(), value))
}

fn ipv4(text: &[u8], at: usize) -> Option<Field> {
    let (groups, end) = groups::<4>(text, at, b'.')?;
    let value = groups.iter().try_fold(0, |address, group| {
        let byte = append_digits(0, group);
        (byte < 256 && (group.len() == 1 || group[0] != b'0')).then_some(address << 8 | byte)
    })?;
    Some(Field::fixed(at..end, Kind::Ipv4, 0, value))
}

/// Appends the fields of a UUID or of a hexadecimal word at `at`, and says where it ends.
fn hexadecimal(text: &[u8], at: usize, fields: &mut Vec<Field>) -> Option<usize> {
    let is_marked = text[at..].starts_with(b"0x");
    let start = if is_marked { at + 2 } else { at };
    let run = text[start..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    let is_uuid = !is_marked && run == UUID_GROUPS[0] && is_uuid(&text[start..]);
    let end = start + if is_uuid { UUID_BYTES } else { run };
    let word = &text[start..end];
    let has = |test: fn(&u8) -> bool| word.iter().any(test);
    let is_long = run >= MIN_HEX_DIGITS && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    if !(is_uuid || is_long || is_marked && run > 0)
        || text.get(end).is_some_and(u8::is_ascii_alphanumeric)
    {
        return None;
    }
    let kind = match (has(u8::is_ascii_lowercase), has(u8::is_ascii_uppercase)) {
        (true, true) => return None,
        (false, true) => Kind::UpperHex,
        (_, false) => Kind::LowerHex,
    };
    let mut at = start;
    for group in word.split(|&byte| byte == b'-') {
        for digits in group.chunks(HEX_DIGITS_OF_A_FIELD) {
            let nibble = |digit: u8| i64::from((digit & 0xf) + 9 * (digit >> 6));
            let value = digits.iter().fold(0, |value, &digit| value << 4 | nibble(digit));
            fields.push(Field::fixed(at..at + digits.len(), kind, 0, value).with_digits(digits));
            at += digits.len();
        }
        at += 1;
    }
    Some(end)
}

fn is_uuid(text: &[u8]) -> bool {
    text.get(..UUID_BYTES).is_some_and(|word| {
        word.split(|&byte| byte == b'-').map(<[u8]>::len).eq(UUID_GROUPS)
            && word.iter().all(|&byte| byte == b'-' || byte.is_ascii_hexdigit())
    })
}
