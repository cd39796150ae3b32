//! A cell as its kind and its text.

use std::fmt::Write;

use calamine::{CellErrorType, DataRef};
use chrono::{Datelike, NaiveDate, TimeDelta};

const MICROS_PER_DAY: i64 = 86_400_000_000;
/// Programs write a day's fraction with 15 digits or more, which is no further than this from a millisecond.
const ROUNDING_MICROS: i64 = 10;
/// From here on a float no longer holds every integer.
const EXACT_INTEGERS: f64 = 9_007_199_254_740_992.0;
/// Excel counts 29 February 1900, which did not exist.
const FALSE_LEAP_DAY: i64 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    /// With a decimal point, whatever the workbook's language.
    Number,
    /// A boolean, or a date or a time in ISO 8601.
    Typed,
    /// `#N/A`, which stands for a missing value.
    NotAvailable,
    /// Any other error, such as `#DIV/0!`.
    Error,
    /// A formula whose value was not saved.
    Unsaved,
}

impl Kind {
    pub(super) const ALL: [Self; 6] =
        [Self::Text, Self::Number, Self::Typed, Self::NotAvailable, Self::Error, Self::Unsaved];
}

/// Appends the text of `value`, unless the cell is empty.
pub(super) fn spell(value: &DataRef, is_1904: bool, text: &mut String) -> Option<Kind> {
    let (kind, shown): (_, &dyn std::fmt::Display) = match value {
        DataRef::Empty => return None,
        DataRef::String(own) => (Kind::Text, own),
        DataRef::SharedString(own) => (Kind::Text, own),
        DataRef::Int(number) => (Kind::Number, number),
        DataRef::Bool(truth) => (Kind::Typed, truth),
        DataRef::Error(CellErrorType::NA) => (Kind::NotAvailable, &"#N/A"),
        DataRef::Error(error) => (Kind::Error, error),
        DataRef::Float(number) => return Some(spell_number(*number, text)),
        DataRef::DateTimeIso(moment) => (Kind::Typed, &moment.replacen('T', " ", 1)),
        DataRef::DurationIso(span) => match seconds_in(span) {
            Some(seconds) => return Some(spell_span(rounded(seconds * 1e6), text)),
            None => (Kind::Text, span),
        },
        DataRef::DateTime(moment) => {
            let (days, start) = (moment.as_f64(), text.len());
            let micros = rounded(days * MICROS_PER_DAY as f64);
            if moment.is_duration() || (0..MICROS_PER_DAY).contains(&micros) {
                return Some(spell_span(micros, text));
            }
            return spell_moment(micros, is_1904, text).or_else(|| {
                text.truncate(start);
                Some(spell_number(days, text))
            });
        }
    };
    _ = write!(text, "{shown}");
    Some(kind)
}

fn spell_number(number: f64, text: &mut String) -> Kind {
    _ = match number.abs() {
        0.0 if number.is_sign_negative() => write!(text, "-0.0"),
        // The sign tells an exponent from a code such as 1E5.
        EXACT_INTEGERS.. => write!(text, "{}", format!("{number:e}").replace('e', "e+")),
        size if size > 0.0 && size < 1e-7 => write!(text, "{number:e}"),
        _ if number.fract() == 0.0 => write!(text, "{}", number as i64),
        _ => write!(text, "{number}"),
    };
    Kind::Number
}

/// For `PT08H30M00S`, as an `.ods` has every time.
fn seconds_in(span: &str) -> Option<f64> {
    let (sign, rest) = span.strip_prefix('-').map_or((1.0, span), |rest| (-1.0, rest));
    let part = |part: &str| {
        let (count, unit) = part.split_at_checked(part.len() - 1)?;
        let unit = [("H", 3600.0), ("M", 60.0), ("S", 1.0)].into_iter().find(|it| it.0 == unit)?;
        Some(count.parse::<f64>().ok()? * unit.1 * sign)
    };
    rest.strip_prefix("PT")?.split_inclusive(['H', 'M', 'S']).map(part).sum()
}

fn rounded(micros: f64) -> i64 {
    let (exact, in_millis) =
        (micros.round() as i64, ((micros / 1e3).round() as i64).saturating_mul(1000));
    // Later centuries leave fewer digits for the fraction.
    let tolerance = (ROUNDING_MICROS as f64).max(micros.abs() * 4.0 * f64::EPSILON);
    if exact.abs_diff(in_millis) as f64 <= tolerance { in_millis } else { exact }
}

/// A time of day, or a longer or negative span such as `36:00:00`, which is text.
fn spell_span(micros: i64, text: &mut String) -> Kind {
    let (seconds, fraction) =
        (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
    let sign = if micros < 0 { "-" } else { "" };
    _ = write!(text, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    _ = match fraction {
        0 => Ok(()),
        _ if fraction % 1000 == 0 => write!(text, ".{:03}", fraction / 1000),
        _ => write!(text, ".{fraction:06}"),
    };
    Kind::Typed
}

/// `None` if it is no date of the years 1 to 9999.
fn spell_moment(micros: i64, is_1904: bool, text: &mut String) -> Option<Kind> {
    let (days, time) = (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY));
    let start = match days {
        _ if is_1904 => NaiveDate::from_ymd_opt(1904, 1, 1),
        1..FALSE_LEAP_DAY => NaiveDate::from_ymd_opt(1899, 12, 31),
        _ => NaiveDate::from_ymd_opt(1899, 12, 30),
    };
    let date = start?.checked_add_signed(TimeDelta::try_days(days)?)?;
    match days {
        FALSE_LEAP_DAY if !is_1904 => text.push_str("1900-02-29"),
        _ => (1..=9999).contains(&date.year()).then(|| _ = write!(text, "{date}"))?,
    }
    if time > 0 {
        text.push(' ');
        spell_span(time, text);
    }
    Some(Kind::Typed)
}

#[cfg(test)]
mod tests {
    use calamine::{ExcelDateTime, ExcelDateTimeType};

    use super::*;

    fn date(serial: f64, is_1904: bool) -> String {
        let moment = ExcelDateTime::new(serial, ExcelDateTimeType::DateTime, is_1904);
        let mut text = String::new();
        spell(&DataRef::DateTime(moment), is_1904, &mut text);
        text
    }

    #[test]
    fn serial_numbers_are_the_dates_that_excel_shows() {
        let shown = [
            (1.0, "1900-01-01"),
            (59.0, "1900-02-28"),
            (61.0, "1900-03-01"),
            (44_197.354_166_666_7, "2021-01-01 08:30:00"),
            (44_197.999_999_999_99, "2021-01-02"),
            (2_958_465.999_988_426, "9999-12-31 23:59:59"),
            (2_958_465.999_999_988, "9999-12-31 23:59:59.999"),
            (0.5, "12:00:00"),
            (-364.0, "1898-12-31"),
            (20_210_101.0, "20210101"),
        ];
        for (serial, text) in shown {
            assert_eq!(date(serial, false), text);
        }
        assert_eq!(date(42_735.0, true), "2021-01-01");
    }
}
