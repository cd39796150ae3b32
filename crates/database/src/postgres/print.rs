//! Typed arrays as the server's own text.

use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Decimal128Type, Field, Float32Type, Float64Type, Int64Type, IntervalMonthDayNanoType,
    IntervalUnit, TimeUnit,
};
use chrono::DateTime;
use permafrost_convert::texts_of;
use permafrost_format::types::{is_bytes, list_item, value_type};
use permafrost_format::{Error, ErrorExt, Result};

use super::spelling::{
    push_array, push_date, push_float, push_interval, push_time, push_timestamp,
};
use crate::block::Cell;
use crate::session::SHORTEST_KEY;
use crate::{Block, Dialect};

const SECONDS_PER_DAY: i64 = 86_400;

pub(super) struct Postgres;

/// Appends the text of a row that is not NULL.
type Print = Box<dyn Fn(usize, &mut String) -> Result<()>>;

impl Dialect for Postgres {
    fn block_of(&self, batch: &RecordBatch) -> Result<Block> {
        let mut columns = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            columns.push((printer(field, array)?, array.logical_nulls(), field.name()));
        }
        let (mut block, mut text) = (Block::default(), String::new());
        for row in 0..batch.num_rows() {
            for (print, nulls, name) in &columns {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    block.push(Cell::Null);
                    continue;
                }
                text.clear();
                print(row, &mut text).map_err(|error| error.in_column(name))?;
                block.push(Cell::Text(text.as_bytes()));
            }
            block.end_row();
        }
        Ok(block)
    }
}

/// The items of a list that is an array in the database. Any other nested value is JSON there.
pub(super) fn array_item(data_type: &DataType) -> Option<&Field> {
    list_item(data_type).map(AsRef::as_ref).filter(|item| !value_type(item.data_type()).is_nested())
}

fn infallible(print: impl Fn(usize, &mut String) + 'static) -> Result<Print> {
    Ok(Box::new(move |row, text| {
        print(row, text);
        Ok(())
    }))
}

fn printer(field: &Field, array: &ArrayRef) -> Result<Print> {
    use DataType::*;
    let (own, is_shortest) =
        (value_type(field.data_type()), field.metadata().contains_key(SHORTEST_KEY));
    let array = cast(array, own)?;
    match *own {
        Boolean => infallible(move |row, text| {
            text.push(if array.as_boolean().value(row) { 't' } else { 'f' })
        }),
        Float16 | Float32 => {
            let numbers = cast(&array, &Float32)?.as_primitive::<Float32Type>().clone();
            infallible(move |row, text| push_float(numbers.value(row), text))
        }
        Float64 => {
            let numbers = array.as_primitive::<Float64Type>().clone();
            infallible(move |row, text| push_float(numbers.value(row), text))
        }
        Decimal128(_, scale @ 1..) if !is_shortest => {
            let (numbers, scale) = (array.as_primitive::<Decimal128Type>().clone(), scale as usize);
            infallible(move |row, text| {
                text.extend((numbers.value(row) < 0).then_some('-'));
                _ = write!(text, "{:01$}", numbers.value(row).unsigned_abs(), scale + 1);
                text.insert(text.len() - scale, '.');
            })
        }
        Interval(_) => {
            let intervals = cast(&array, &Interval(IntervalUnit::MonthDayNano))?;
            Ok(Box::new(move |row, text| {
                let interval = intervals.as_primitive::<IntervalMonthDayNanoType>().value(row);
                in_micros(interval.nanoseconds.into())
                    .map(|nanos| push_interval(interval.months, interval.days, nanos, text))
            }))
        }
        _ if own.is_temporal() => temporal(&array),
        _ if is_bytes(own) || matches!(own, FixedSizeBinary(_)) => {
            let (all, start) =
                (cast(&array, &LargeBinary)?, if is_uuid(field) { "" } else { "\\x" });
            infallible(move |row, text| {
                text.extend([start, &hex::encode(all.as_binary::<i64>().value(row))])
            })
        }
        _ => match array_item(own) {
            Some(item) => list(&array, item.clone().with_metadata(field.metadata().clone())),
            None => {
                let texts = texts_of(&field.clone().with_data_type(own.clone()).into(), &array)?;
                infallible(move |row, text| match texts.value(row) {
                    number if is_shortest && number.contains('.') => {
                        text.push_str(number.trim_end_matches('0').trim_end_matches('.'));
                    }
                    other => text.push_str(other),
                })
            }
        },
    }
}

pub(super) fn is_uuid(field: &Field) -> bool {
    field.extension_type_name() == Some("arrow.uuid")
}

fn list(array: &ArrayRef, item: Field) -> Result<Print> {
    let plain = Field::new_list_field(item.data_type().clone(), true);
    let lists = cast(array, &DataType::LargeList(plain.into()))?.as_list::<i64>().clone();
    let (print, nulls) = (printer(&item, lists.values())?, lists.values().logical_nulls());
    Ok(Box::new(move |row, text| {
        let item = |place: i64| {
            let mut own = String::new();
            match nulls.as_ref().is_some_and(|nulls| nulls.is_null(place as usize)) {
                true => Ok(None),
                false => print(place as usize, &mut own).map(|()| Some(own)),
            }
        };
        let items = (lists.offsets()[row]..lists.offsets()[row + 1]).map(item);
        items.collect::<Result<Vec<_>>>().map(|items| push_array(items, text))
    }))
}

fn temporal(array: &ArrayRef) -> Result<Print> {
    use DataType::*;
    let own = array.data_type().clone();
    let integers =
        if own.primitive_width() == Some(4) { cast(array, &Int32)? } else { array.clone() };
    let ticks = cast(&integers, &Int64)?.as_primitive::<Int64Type>().clone();
    let per_second: i64 = match own {
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        },
        _ => 1000,
    };
    let out_of_range = || Error::input("a date is too far from today for PostgreSQL");
    Ok(Box::new(move |row, text| {
        let (ticks, tick) = (ticks.value(row), 1_000_000_000 / per_second);
        if own == Date32 {
            let day =
                DateTime::from_timestamp(ticks * SECONDS_PER_DAY, 0).ok_or_else(out_of_range)?;
            let era = push_date(day.date_naive(), text);
            text.push_str(era);
            return Ok(());
        }
        let nanos = in_micros(i128::from(ticks) * i128::from(tick))?;
        match &own {
            Duration(_) => push_interval(0, 0, nanos, text),
            Time32(_) | Time64(_) => push_time(nanos, text),
            _ => {
                let moment = DateTime::from_timestamp(
                    ticks.div_euclid(per_second),
                    (ticks.rem_euclid(per_second) * tick) as u32,
                );
                push_timestamp(
                    moment.ok_or_else(out_of_range)?.naive_utc(),
                    matches!(own, Timestamp(_, Some(_))),
                    text,
                );
            }
        }
        Ok(())
    }))
}

fn in_micros(nanos: i128) -> Result<i128> {
    let message = "a time is finer than a microsecond, which PostgreSQL would round; freeze the column as text first";
    (nanos % 1000 == 0).then_some(nanos).ok_or_else(|| Error::input(message))
}
