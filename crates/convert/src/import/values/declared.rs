//! Spellings that may be codes or words, and so are read as values only where a type was declared.

use arrow::datatypes::DataType;

use super::number::{DecimalMark, Number, split_digits};

const CURRENCIES: [&str; 10] = ["R$", "US$", "$", "€", "£", "¥", "₹", "USD", "EUR", "BRL"];

/// A value in the spelling that needs no declared type.
pub(super) struct Respelt {
    pub(super) text: String,
    /// What it has lost, which must be the same in the whole column.
    pub(super) currency: Option<&'static str>,
}

/// `None` if `text` is in no such spelling.
pub(super) fn respelt(text: &str, data_type: &DataType) -> Option<Respelt> {
    match data_type {
        number if number.is_numeric() => without_signs(text),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            Some(Respelt { text: with_separators(text)?, currency: None })
        }
        _ => None,
    }
}

/// For `+50,00`, `$1,234.50`, `-R$ 5`, `($5)` and `5 €`.
fn without_signs(text: &str) -> Option<Respelt> {
    if text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',' | b'-')) {
        return None;
    }
    let found = CURRENCIES.iter().find_map(|&sign| Some((sign, text.split_once(sign)?)));
    let (currency, (before, after)) =
        found.map_or((None, (text, "")), |(sign, at)| (Some(sign), at));
    let is_at_an_end =
        [before, after].iter().any(|part| !part.contains(|it: char| it.is_ascii_digit()));
    let joined = [before.trim(), after.trim()].concat();
    let unsigned = joined.strip_prefix('+').filter(|rest| !rest.starts_with(['-', '(']));
    let plain = unsigned.unwrap_or(&joined);
    (is_at_an_end && plain != text).then(|| Respelt { text: plain.to_owned(), currency })
}

/// For `20240131`, `20240131235959` and `20240131T235959Z`.
fn with_separators(text: &str) -> Option<String> {
    let (digits, _) = split_digits(text);
    if ![8, 14].contains(&digits.len()) {
        return None;
    }
    let (date, rest) = text.split_at(8);
    let date = format!("{}-{}-{}", &date[..4], &date[4..6], &date[6..]);
    Some(match split_digits(rest.strip_prefix(['T', ' ']).unwrap_or(rest)) {
        (time, zone) if time.len() == 6 => {
            format!("{date}T{}:{}:{}{zone}", &time[..2], &time[2..4], &time[4..])
        }
        _ => date + rest,
    })
}

/// A number, with or without a currency, and the digits of its fraction.
pub(in crate::import) fn amount_of(text: &str, mark: DecimalMark) -> Option<(f64, usize)> {
    let plain = without_signs(text.trim());
    let number = Number::parse(plain.as_ref().map_or(text.trim(), |it| &it.text), mark)?;
    Some((number.to_float(&mut String::new())?, number.fraction.len()))
}
