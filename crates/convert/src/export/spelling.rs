//! Values as text. Arrow's formatter writes some that it cannot spell as others, or as its error.

use arrow::array::timezone::Tz;
use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, Datelike, Offset, SecondsFormat};
use permafrost_format::{Error, ErrorExt, Result};

const FORMAT: FormatOptions = FormatOptions::new().with_display_error(false);
/// A zone's offset must not carry a moment past the calendar's end.
const MOST_YEARS: i32 = 262_000;

/// Appends the value of a valid row to a text.
pub(super) type Speller<'a> = Box<dyn FnMut(usize, &mut String) -> Result<()> + 'a>;

pub(super) fn speller(array: &dyn Array) -> Result<Speller<'_>> {
    let is_duration = matches!(array.data_type(), DataType::Duration(_));
    match array.data_type() {
        DataType::Timestamp(unit, Some(zone)) => zoned(array, *unit, zone.parse()?),
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let (keys, mut spell) = (dictionary.normalized_keys(), speller(dictionary.values())?);
            Ok(Box::new(move |row, text| spell(keys[row], text)))
        }
        _ => {
            let formatter = ArrayFormatter::try_new(array, &FORMAT)?;
            Ok(Box::new(move |row, text| match formatter.value(row).write(text) {
                Ok(()) if !(is_duration && text.ends_with("<invalid>")) => Ok(()),
                _ => Err(out_of_range()),
            }))
        }
    }
}

fn zoned(array: &dyn Array, unit: TimeUnit, zone: Tz) -> Result<Speller<'static>> {
    let ticks = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
    Ok(Box::new(move |row, text| {
        let utc = match unit {
            TimeUnit::Second => DateTime::from_timestamp(ticks.value(row), 0),
            TimeUnit::Millisecond => DateTime::from_timestamp_millis(ticks.value(row)),
            TimeUnit::Microsecond => DateTime::from_timestamp_micros(ticks.value(row)),
            TimeUnit::Nanosecond => Some(DateTime::from_timestamp_nanos(ticks.value(row))),
        };
        let utc = utc.filter(|utc| utc.year().abs() < MOST_YEARS).ok_or_else(out_of_range)?;
        let local = utc.with_timezone(&zone);
        // RFC 3339 has no room for the seconds of an old offset.
        let is_in_minutes = local.offset().fix().local_minus_utc() % 60 == 0;
        let moment = if is_in_minutes { local.fixed_offset() } else { utc.fixed_offset() };
        text.push_str(&moment.to_rfc3339_opts(SecondsFormat::AutoSi, true));
        Ok(())
    }))
}

fn out_of_range() -> Error {
    Error::input("a date, time or duration is too large to spell; unfreeze to .arrow or .parquet")
}
