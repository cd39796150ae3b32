//! The spelling of one date, time or timestamp.

use arrow::datatypes::{DataType, TimeUnit};
use chrono::NaiveDate;

use super::months::month_named;
use super::number::split_digits;

pub(super) const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
/// Two-digit years from this one on are in the 1900s, as in POSIX.
const CENTURY_PIVOT: u32 = 69;
const LONGEST_MONTH: usize = "septiembre".len();

/// The order of the parts of a date such as `01/02/2021`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::import) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl DateOrder {
    pub(in crate::import) const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];

    pub(in crate::import) fn name(self) -> &'static str {
        match self {
            Self::Dmy => "dmy",
            Self::Mdy => "mdy",
            Self::Ymd => "ymd",
        }
    }
}

/// Three numbers whose meaning may depend on a [`DateOrder`].
#[derive(Clone, Copy)]
pub(super) struct Date {
    parts: [u32; 3],
    /// The order, if the spelling shows it.
    pub(super) order: Option<DateOrder>,
    pub(super) short_year: bool,
}

impl Date {
    /// Days since 1970, if this is a date when read in `order`.
    pub(super) fn days(&self, order: DateOrder) -> Option<i64> {
        let [first, second, third] = self.parts;
        let (mut year, month, day) = match self.order.unwrap_or(order) {
            DateOrder::Dmy => (third, second, first),
            DateOrder::Mdy => (third, first, second),
            DateOrder::Ymd if self.order.is_none() && !self.short_year => return None,
            DateOrder::Ymd => (first, second, third),
        };
        if self.short_year {
            year += if year >= CENTURY_PIVOT { 1900 } else { 2000 };
        }
        let date = NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)?;
        Some(date.signed_duration_since(NaiveDate::default()).num_days())
    }
}

/// A date, a time of day or both.
#[derive(Default)]
pub(super) struct Moment {
    pub(super) date: Option<Date>,
    /// Nanoseconds since midnight.
    pub(super) time: Option<i64>,
    /// Seconds east of Greenwich.
    pub(super) offset: Option<i64>,
}

impl Moment {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text);
        let mut moment = Self::default();
        if split_digits(text).1.starts_with(':') {
            moment.time = Some(cursor.time(true)?);
        } else {
            moment.date = Some(cursor.date()?);
            if cursor.skip("T") || cursor.skip(" ") || cursor.skip(", ") {
                moment.time = Some(cursor.time(false)?);
                if !cursor.0.is_empty() {
                    moment.offset = Some(cursor.offset()?);
                }
            }
        }
        cursor.0.is_empty().then_some(moment)
    }

    /// Whether `data_type` holds this without loss, when it is read in one of the `orders`.
    pub(super) fn fits(&self, data_type: &DataType, orders: &[DateOrder]) -> bool {
        use DataType::*;
        let (is_dated, is_zoned, unit) = match data_type {
            Date32 | Date64 if self.time.unwrap_or_default() == 0 => {
                (true, false, TimeUnit::Second)
            }
            Time32(unit) | Time64(unit) => (false, false, *unit),
            Timestamp(unit, zone) => (true, zone.is_some(), *unit),
            _ => return false,
        };
        let ticks = ticks_per_second(unit);
        (self.date.is_some(), self.offset.is_some()) == (is_dated, is_zoned)
            && self.time.unwrap_or_default() % (NANOS_PER_SECOND / ticks) == 0
            && orders.iter().any(|&order| self.ticks(order, ticks).is_some())
    }

    /// Ticks since 1970 in UTC, or since midnight if there is no date.
    pub(super) fn ticks(&self, order: DateOrder, ticks_per_second: i64) -> Option<i64> {
        let days = self.date.map_or(Some(0), |date| date.days(order))?;
        let midnight = days * SECONDS_PER_DAY - self.offset.unwrap_or_default();
        let time = self.time.unwrap_or_default() / (NANOS_PER_SECOND / ticks_per_second);
        (i128::from(midnight) * i128::from(ticks_per_second) + i128::from(time)).try_into().ok()
    }
}

/// Whether `text` has the shape of a date or a timestamp in ISO 8601, where RFC 3339 allows a space.
pub(super) fn has_iso_shape(text: &str) -> bool {
    let fits = |(byte, shape): (u8, u8)| match shape {
        b'0' => byte.is_ascii_digit(),
        b'T' => matches!(byte, b'T' | b' '),
        _ => byte == shape,
    };
    (text.len() == 10 || text.len() >= 16)
        && text.bytes().zip(*b"0000-00-00T00:00").all(fits)
        && text.bytes().skip(16).all(|byte| b"0123456789:.,+-Z".contains(&byte))
}

pub(super) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn skip(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn require(&mut self, prefix: &str) -> Option<()> {
        self.skip(prefix).then_some(())
    }

    /// A number of up to nine digits, and how many it has.
    fn number(&mut self) -> Option<(u32, usize)> {
        let (digits, rest) = split_digits(self.0);
        (1..=9).contains(&digits.len()).then(|| {
            self.0 = rest;
            (digits.bytes().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')), digits.len())
        })
    }

    fn below_sixty(&mut self) -> Option<u32> {
        self.number().filter(|&(value, digits)| digits == 2 && value < 60).map(|(value, _)| value)
    }

    fn month_name(&mut self) -> Option<u32> {
        let rest = self.0.trim_start_matches(char::is_alphabetic);
        let month =
            month_named(self.0.strip_suffix(rest).filter(|word| word.len() <= LONGEST_MONTH)?)?;
        self.0 = rest;
        Some(month)
    }

    /// `15 de fevereiro de 2021`, `15. Februar 2021`, `1er févr. 2021`, from after the day.
    fn spelt_out_date(&mut self, day: u32) -> Option<Date> {
        [" de ", ". ", "er ", "º de ", " "].into_iter().find(|link| self.skip(link))?;
        let month = self.month_name()?;
        self.skip(".");
        [" de ", " del ", " "].into_iter().find(|link| self.skip(link))?;
        let (year, _) = self.number().filter(|&(_, digits)| digits == 4)?;
        Some(Date { parts: [year, month, day], order: Some(DateOrder::Ymd), short_year: false })
    }

    fn date(&mut self) -> Option<Date> {
        let Some((first, first_digits)) = self.number() else { return self.month_first_date() };
        let mut ahead = Cursor(self.0);
        if first_digits <= 2
            && let Some(date) = ahead.spelt_out_date(first)
        {
            self.0 = ahead.0;
            return Some(date);
        }
        let separator = ["-", "/", ".", " "].into_iter().find(|mark| self.skip(mark))?;
        let numbered = self.number();
        let (second, second_digits) = numbered.or_else(|| Some((self.month_name()?, 2)))?;
        if numbered.is_none() && separator != "." {
            self.skip(".");
        }
        self.require(separator)?;
        let (third, third_digits) = self.number()?;
        let named = numbered.is_none();
        let digits = (first_digits, second_digits, third_digits);
        // Version numbers and lists look like dates with these separators.
        let plausible = match separator {
            "." => matches!(digits, (2 | 4, 2, 2) | (_, _, 4)),
            " " => named,
            _ => true,
        };
        let order = match digits {
            (4, 1..=2, 1..=2) => Some(DateOrder::Ymd),
            (1..=2, 1..=2, 2 | 4) => named.then_some(DateOrder::Dmy),
            _ => return None,
        };
        let short_year = first_digits != 4 && third_digits != 4;
        plausible.then_some(Date { parts: [first, second, third], order, short_year })
    }

    /// `Jan 31, 2021`.
    fn month_first_date(&mut self) -> Option<Date> {
        let month = self.month_name()?;
        self.skip(".");
        self.require(" ")?;
        let (day, _) = self.number()?;
        self.skip(",");
        self.require(" ")?;
        let (year, _) = self.number().filter(|&(_, digits)| digits == 4)?;
        Some(Date { parts: [year, month, day], order: Some(DateOrder::Ymd), short_year: false })
    }

    fn time(&mut self, alone: bool) -> Option<i64> {
        let (mut hour, hour_digits) = self.number().filter(|&(_, digits)| digits <= 2)?;
        self.require(":")?;
        let minute = self.below_sixty()?;
        let has_seconds = self.skip(":");
        let second = if has_seconds { self.below_sixty()? } else { 0 };
        let mut nanos = 0;
        if has_seconds && (self.skip(".") || self.skip(",")) {
            let (fraction, digits) = self.number()?;
            nanos = (digits..9).fold(i64::from(fraction), |nanos, _| nanos * 10);
        }
        if let Some(afternoon) = self.meridiem() {
            hour = (1..=12).contains(&hour).then(|| hour % 12 + if afternoon { 12 } else { 0 })?;
        } else if alone && hour_digits == 1 && !has_seconds {
            // `1:30` is as likely a score, a ratio or a duration.
            return None;
        }
        let seconds = i64::from(hour * 3600 + minute * 60 + second);
        (hour < 24).then_some(seconds * NANOS_PER_SECOND + nanos)
    }

    /// Whether `AM` or `PM` follows, and if so whether it is `PM`.
    fn meridiem(&mut self) -> Option<bool> {
        let word = self.0.strip_prefix([' ', '\u{202F}']).unwrap_or(self.0);
        let (word, rest) = word.split_at_checked(2)?;
        let afternoon = word.eq_ignore_ascii_case("pm");
        (afternoon || word.eq_ignore_ascii_case("am")).then(|| {
            self.0 = rest;
            afternoon
        })
    }

    fn offset(&mut self) -> Option<i64> {
        self.skip(" ");
        if self.skip("Z") || self.skip("UTC") {
            return Some(0);
        }
        let sign = if self.skip("+") { 1 } else { self.require("-").map(|()| -1)? };
        let (hours, minutes) = match self.number()? {
            (hours, 2) if self.skip(":") => (hours, self.below_sixty()?),
            (hours, 2) => (hours, 0),
            (both, 4) => (both / 100, both % 100),
            _ => return None,
        };
        (hours < 24 && minutes < 60).then(|| sign * i64::from(hours * 3600 + minutes * 60))
    }
}
