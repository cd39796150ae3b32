//! How the server spells arrays, intervals and times.

use std::borrow::Cow;
use std::fmt::Write;

use arrow::datatypes::IntervalMonthDayNano;
use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The items of an array that has one dimension and starts at 1.
pub(super) fn split_array(text: &str) -> Option<Vec<Option<Cow<'_, str>>>> {
    let (mut rest, mut items) = (text.strip_prefix('{')?.strip_suffix('}')?, Vec::new());
    while !rest.is_empty() {
        let item;
        if let Some(quoted) = rest.strip_prefix('"') {
            let (mut own, mut characters) = (String::new(), quoted.chars());
            loop {
                match characters.next()? {
                    '"' => break,
                    '\\' => own.push(characters.next()?),
                    other => own.push(other),
                }
            }
            (item, rest) = (Some(own.into()), characters.as_str());
        } else {
            let own;
            (own, rest) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
            item = (!own.starts_with('{')).then_some((own != "NULL").then_some(own.into()))?;
        }
        items.push(item);
        rest = rest.strip_prefix(',').unwrap_or(rest);
    }
    Some(items)
}

pub(super) fn push_array(
    items: impl IntoIterator<Item = Option<impl AsRef<str>>>,
    text: &mut String,
) {
    text.push('{');
    for (place, item) in items.into_iter().enumerate() {
        text.extend((place > 0).then_some(','));
        let is_special = |mark| "\"\\{}, \t\n\r\x0B\x0C".contains(mark);
        match item.as_ref().map(AsRef::as_ref) {
            None => text.push_str("NULL"),
            Some(own)
                if own.is_empty()
                    || own.eq_ignore_ascii_case("null")
                    || own.contains(is_special) =>
            {
                _ = write!(text, "\"{}\"", own.replace('\\', "\\\\").replace('"', "\\\""));
            }
            Some(own) => text.push_str(own),
        }
    }
    text.push('}');
}

/// For `1 year 2 mons -3 days +04:05:06.7`. `None` if it is infinite, or its time overflows.
pub(super) fn parse_interval(text: &str) -> Option<IntervalMonthDayNano> {
    let (mut words, mut months, mut days, mut nanos) = (text.split(' '), 0i64, 0, 0);
    while let Some(word) = words.next() {
        if let Some((hours, rest)) = word.split_once(':') {
            let (minutes, seconds) = rest.split_once(':')?;
            let (seconds, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
            let [hours, minutes, seconds, fraction] =
                [hours, minutes, seconds, &format!("{fraction:0<9}")]
                    .map(|it| it.parse::<i64>().ok().map(i128::from));
            nanos = (hours?.abs() * 3600 + minutes? * 60 + seconds?) * NANOS_PER_SECOND + fraction?;
            nanos *= if word.starts_with('-') { -1 } else { 1 };
            continue;
        }
        let count: i32 = word.parse().ok()?;
        match words.next()?.trim_end_matches('s') {
            "year" => months += 12 * i64::from(count),
            "mon" => months += i64::from(count),
            "day" => days = count,
            _ => return None,
        }
    }
    Some(IntervalMonthDayNano::new(months.try_into().ok()?, days, nanos.try_into().ok()?))
}

pub(super) fn push_interval(months: i32, days: i32, nanos: i128, text: &mut String) {
    let (start, mut follows_minus) = (text.len(), false);
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            text.extend((text.len() > start).then_some(' '));
            text.extend((follows_minus && count > 0).then_some('+'));
            _ = write!(text, "{count} {unit}{}", if count == 1 { "" } else { "s" });
            follows_minus = count < 0;
        }
    }
    if nanos != 0 || text.len() == start {
        text.extend((text.len() > start).then_some(' '));
        text.extend(if nanos < 0 { Some('-') } else { follows_minus.then_some('+') });
        push_time(nanos.abs(), text);
    }
}

pub(super) fn push_time(nanos: i128, text: &mut String) {
    let (seconds, fraction) =
        ((nanos / NANOS_PER_SECOND) as u64, (nanos % NANOS_PER_SECOND) as u32);
    _ = write!(text, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if fraction > 0 {
        _ = write!(text, ".{fraction:09}");
        text.truncate(text.trim_end_matches('0').len());
    }
}

/// Returns what must follow the whole value: the era, for a year before the first.
pub(super) fn push_date(date: NaiveDate, text: &mut String) -> &'static str {
    let (is_common_era, year) = date.year_ce();
    let digits = |number: u32, unit: u32| char::from(b'0' + (number / unit % 10) as u8);
    if year > 9999 {
        _ = write!(text, "{}", year / 10_000);
    }
    text.extend([1000, 100, 10, 1].map(|unit| digits(year, unit)));
    text.extend(
        [date.month(), date.day()].into_iter().flat_map(|it| ['-', digits(it, 10), digits(it, 1)]),
    );
    if is_common_era { "" } else { " BC" }
}

pub(super) fn push_timestamp(moment: NaiveDateTime, is_utc: bool, text: &mut String) {
    let era = push_date(moment.date(), text);
    text.push(' ');
    let seconds = i128::from(moment.num_seconds_from_midnight());
    push_time(seconds * NANOS_PER_SECOND + i128::from(moment.nanosecond()), text);
    text.push_str(if is_utc { "+00" } else { "" });
    text.push_str(era);
}

/// The same instant in UTC, if `text` has an offset such as `-03` or `-03:06:28` and an ordinary year.
pub(super) fn in_utc(text: &str) -> Option<String> {
    let (local, offset) = text.split_at(text.rfind(['+', '-']).filter(|_| !text.ends_with("+00"))?);
    let parts = offset[1..]
        .split(':')
        .zip([3600, 60, 1])
        .map(|(part, unit)| Some(part.parse::<i64>().ok()? * unit));
    let seconds = parts.sum::<Option<i64>>()? * if offset.starts_with('-') { -1 } else { 1 };
    let local: NaiveDateTime = local.replacen(' ', "T", 1).parse().ok()?;
    let mut utc = String::new();
    push_timestamp(
        local.checked_sub_signed(chrono::TimeDelta::try_seconds(seconds)?)?,
        true,
        &mut utc,
    );
    Some(utc)
}

pub(super) fn push_float(number: impl std::fmt::Debug, text: &mut String) {
    _ = write!(text, "{number:?}");
    if text.ends_with("inf") {
        text.replace_range(text.len() - "inf".len().., "Infinity");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_parsed_is_printed_alike() {
        for text in
            ["00:00:00", "1 year 2 mons -3 days +04:05:06.7", "-1 mons +1 day", "-00:00:00.000001"]
        {
            let (interval, mut printed) = (parse_interval(text).unwrap(), String::new());
            push_interval(
                interval.months,
                interval.days,
                interval.nanoseconds.into(),
                &mut printed,
            );
            assert_eq!(printed, text);
        }
        for text in ["{}", r#"{a,NULL,"NULL","","b \"\\,"}"#] {
            let mut printed = String::new();
            push_array(split_array(text).unwrap(), &mut printed);
            assert_eq!(printed, text);
        }
        assert_eq!([split_array("{{1},{2}}"), split_array("[0:0]={1}")], [None, None]);
        assert_eq!(in_utc("1900-01-01 00:00:00.5-03:06:28").unwrap(), "1900-01-01 03:06:28.5+00");
    }
}
