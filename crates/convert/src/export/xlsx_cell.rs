//! The cell that holds a value so that Excel neither changes it nor shows another.

use arrow::datatypes::DataType;
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

/// Excel keeps no more.
const MOST_DIGITS: usize = 15;
/// Excel shows no more.
const MOST_DECIMALS: i8 = 30;
/// 1 March 1900. Programs disagree on the days before it, since Excel counts a 29 February.
const FIRST_SERIAL: i32 = 61;
/// From the year 1 to 30 December 1899.
const DAYS_BEFORE_SERIALS: i32 = 693_594;
const MILLIS_PER_DAY: f64 = 86_400_000.0;

const LONG: &str = "numbers of over 15 digits are text, since Excel would round them";
const NOT_FINITE: &str = "NaN, infinity, -0 and the tiniest floats are text, since Excel has none";
const OUT_OF_RANGE: &str = "dates before March 1900 or after 9999 are text, since Excel has none";
const FINE: &str = "times that are finer than a millisecond are text, since Excel would round them";
const ZONED: &str = "times with a zone are text, since Excel has no zones";
const EMPTY: &str = "empty text is a blank cell, as NULL is";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell {
    Boolean(bool),
    Number(f64, Look),
    /// With the reason, if the value is of another type.
    Text(Option<&'static str>),
}

/// A cell's number format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Look {
    Text,
    General,
    Decimals(u8),
    Date,
    Time { has_millis: bool },
    Timestamp { has_millis: bool },
}

impl Look {
    pub(super) fn code(self) -> String {
        let time = |has_millis| if has_millis { "hh:mm:ss.000" } else { "hh:mm:ss" };
        match self {
            Self::Text => "@".to_owned(),
            Self::General => "General".to_owned(),
            Self::Decimals(count) => format!("{:.*}", usize::from(count), 0.0),
            Self::Date => "yyyy-mm-dd".to_owned(),
            Self::Time { has_millis } => time(has_millis).to_owned(),
            Self::Timestamp { has_millis } => format!("yyyy-mm-dd {}", time(has_millis)),
        }
    }
}

/// `text` is the value as CSV has it.
pub(super) fn cell_of(text: &str, data_type: &DataType) -> Cell {
    use DataType::*;
    let cell = match data_type {
        Boolean => Ok(Cell::Boolean(text == "true")),
        float if float.is_floating() => self::float(text),
        integer if integer.is_integer() => exact(text, 0),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            exact(text, *scale)
        }
        Timestamp(_, Some(_)) => Err(ZONED),
        Timestamp(_, None) => timestamp(text),
        Date32 | Date64 => match text.strip_suffix("T00:00:00").unwrap_or(text).parse() {
            Ok(date) => serial(date).map(|days| Cell::Number(days, Look::Date)),
            Err(_) => timestamp(text),
        },
        Time32(_) | Time64(_) => (text.parse().map_err(|_| FINE).and_then(fraction))
            .map(|(days, has_millis)| Cell::Number(days, Look::Time { has_millis })),
        _ if text.is_empty() => Err(EMPTY),
        _ => Ok(Cell::Text(None)),
    };
    cell.unwrap_or_else(|note| Cell::Text(Some(note)))
}

fn float(text: &str) -> Result<Cell, &'static str> {
    let is_held = |number: &f64| number.is_normal() || number.to_bits() == 0;
    let number = text.parse().ok().filter(is_held).ok_or(NOT_FINITE)?;
    Ok(Cell::Number(number, Look::General))
}

fn exact(text: &str, scale: i8) -> Result<Cell, &'static str> {
    let needed = if text.contains('.') { text.trim_end_matches('0') } else { text };
    let digits = needed.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit);
    let number = text.parse().ok().filter(|_| digits.count() <= MOST_DIGITS).ok_or(LONG)?;
    let look =
        if scale > MOST_DECIMALS { Look::General } else { Look::Decimals(scale.max(0) as u8) };
    Ok(Cell::Number(number, look))
}

fn timestamp(text: &str) -> Result<Cell, &'static str> {
    let moment: NaiveDateTime = text.parse().map_err(|_| OUT_OF_RANGE)?;
    let (days, (fraction, has_millis)) = (serial(moment.date())?, fraction(moment.time())?);
    Ok(Cell::Number(days + fraction, Look::Timestamp { has_millis }))
}

fn serial(date: NaiveDate) -> Result<f64, &'static str> {
    let days = date.num_days_from_ce() - DAYS_BEFORE_SERIALS;
    (days >= FIRST_SERIAL && date.year() <= 9999).then_some(days.into()).ok_or(OUT_OF_RANGE)
}

/// Of a day, and whether it has a fraction of a second.
fn fraction(time: NaiveTime) -> Result<(f64, bool), &'static str> {
    let millis = time.num_seconds_from_midnight() * 1000 + time.nanosecond() / 1_000_000;
    let fraction = (f64::from(millis) / MILLIS_PER_DAY, time.nanosecond() > 0);
    time.nanosecond().is_multiple_of(1_000_000).then_some(fraction).ok_or(FINE)
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::TimeUnit;

    use super::*;

    #[test]
    fn what_excel_would_change_is_text() {
        let (decimal, moment) =
            (DataType::Decimal128(38, 10), DataType::Timestamp(TimeUnit::Nanosecond, None));
        let cases = [
            (
                "999999999999999",
                &DataType::Int64,
                Cell::Number(999_999_999_999_999.0, Look::Decimals(0)),
            ),
            ("1000000000000000", &DataType::Int64, Cell::Text(Some(LONG))),
            ("-123456789.5000000000", &decimal, Cell::Number(-123_456_789.5, Look::Decimals(10))),
            ("123456.1234567891", &decimal, Cell::Text(Some(LONG))),
            ("-0.0", &DataType::Float64, Cell::Text(Some(NOT_FINITE))),
            ("2021-01-01", &DataType::Date32, Cell::Number(44_197.0, Look::Date)),
            ("1899-12-31", &DataType::Date32, Cell::Text(Some(OUT_OF_RANGE))),
            (
                "2021-01-01T12:00:00",
                &moment,
                Cell::Number(44_197.5, Look::Timestamp { has_millis: false }),
            ),
            ("2021-01-01T12:00:00.000001", &moment, Cell::Text(Some(FINE))),
            ("=1+1", &DataType::Utf8, Cell::Text(None)),
        ];
        for (text, data_type, cell) in cases {
            assert_eq!(cell_of(text, data_type), cell, "{text}");
        }
    }
}
