//! Arrays of any type as the few kinds of value that are printed.

use std::borrow::Cow;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type,
    Int64Type, TimeUnit, UInt64Type, i256,
};

use crate::error::Result;
use crate::layout::SECONDS_PER_DAY;

#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Null,
    Boolean(bool),
    Integer {
        is_negative: bool,
        magnitude: u64,
    },
    /// With its scale.
    Decimal(i256, i8),
    Double(f64),
    Single(f32),
    Text(Cow<'a, [u8]>),
    /// Since 1970, or since midnight.
    Moment {
        seconds: i64,
        nanoseconds: u32,
    },
    /// Only a literal gives it.
    Other,
}

impl Value<'_> {
    pub(super) fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(value) => Value::Boolean(value),
            Self::Integer { is_negative, magnitude } => Value::Integer { is_negative, magnitude },
            Self::Decimal(unscaled, scale) => Value::Decimal(unscaled, scale),
            Self::Double(value) => Value::Double(value),
            Self::Single(value) => Value::Single(value),
            Self::Text(text) => Value::Text(Cow::Owned(text.into_owned())),
            Self::Moment { seconds, nanoseconds } => Value::Moment { seconds, nanoseconds },
            Self::Other => Value::Other,
        }
    }
}

pub(super) struct Values {
    nulls: Option<NullBuffer>,
    kind: Kind,
}

enum Kind {
    Boolean(BooleanBuffer),
    Signed(ScalarBuffer<i64>),
    Unsigned(ScalarBuffer<u64>),
    Decimal(ScalarBuffer<i128>, i8),
    WideDecimal(ScalarBuffer<i256>, i8),
    Double(ScalarBuffer<f64>),
    Single(ScalarBuffer<f32>),
    Text(BinaryArray),
    Days(ScalarBuffer<i64>),
    /// With those in a second.
    Ticks(ScalarBuffer<i64>, i64),
    Record(Vec<Values>),
    List(Vec<usize>, Box<Values>),
    Other,
}

impl Values {
    /// A table's rows, each as a record of its columns.
    pub(super) fn of_columns(columns: &[ArrayRef]) -> Result<Self> {
        let children = columns.iter().map(Self::of).collect::<Result<_>>()?;
        Ok(Self { nulls: None, kind: Kind::Record(children) })
    }

    fn of(array: &ArrayRef) -> Result<Self> {
        use DataType::*;
        let ticks = |unit| Ok(Kind::Ticks(integers(array)?, per_second(unit)));
        let kind: Result<Kind> = match *array.data_type() {
            Dictionary(_, ref values) => return Self::of(&cast(array, values)?),
            Boolean => Ok(Kind::Boolean(array.as_boolean().values().clone())),
            UInt64 => Ok(Kind::Unsigned(buffer::<UInt64Type>(array))),
            ref integer if integer.is_integer() => integers(array).map(Kind::Signed),
            Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) => {
                let wide = cast(array, &Decimal128(digits, scale))?;
                Ok(Kind::Decimal(buffer::<Decimal128Type>(&wide), scale))
            }
            Decimal256(_, scale) => Ok(Kind::WideDecimal(buffer::<Decimal256Type>(array), scale)),
            Float64 => Ok(Kind::Double(buffer::<Float64Type>(array))),
            Float32 => Ok(Kind::Single(buffer::<Float32Type>(array))),
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
                Ok(Kind::Text(cast(array, &Binary)?.as_binary().clone()))
            }
            Date32 => integers(array).map(Kind::Days),
            Date64 => ticks(TimeUnit::Millisecond),
            Time32(unit) | Time64(unit) | Timestamp(unit, _) => ticks(unit),
            Struct(_) => Self::of_columns(array.as_struct().columns()).map(|record| record.kind),
            List(_) => list(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
            LargeList(_) => list(array.as_list::<i64>().offsets(), array.as_list::<i64>().values()),
            Map(..) => {
                let entries: ArrayRef = std::sync::Arc::new(array.as_map().entries().clone());
                list(array.as_map().offsets(), &entries)
            }
            _ => Ok(Kind::Other),
        };
        Ok(Self { nulls: array.logical_nulls(), kind: kind? })
    }

    #[inline]
    pub(super) fn is_null(&self, index: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Value<'_> {
        if self.is_null(index) {
            return Value::Null;
        }
        match &self.kind {
            Kind::Boolean(values) => Value::Boolean(values.value(index)),
            Kind::Signed(values) => {
                let value = values[index];
                Value::Integer { is_negative: value < 0, magnitude: value.unsigned_abs() }
            }
            Kind::Unsigned(values) => {
                Value::Integer { is_negative: false, magnitude: values[index] }
            }
            Kind::Decimal(values, scale) => Value::Decimal(i256::from_i128(values[index]), *scale),
            Kind::WideDecimal(values, scale) => Value::Decimal(values[index], *scale),
            Kind::Double(values) => Value::Double(values[index]),
            Kind::Single(values) => Value::Single(values[index]),
            Kind::Text(values) => Value::Text(Cow::Borrowed(values.value(index))),
            Kind::Days(days) => {
                Value::Moment { seconds: days[index] * SECONDS_PER_DAY, nanoseconds: 0 }
            }
            Kind::Ticks(ticks, 1) => Value::Moment { seconds: ticks[index], nanoseconds: 0 },
            Kind::Ticks(ticks, per_second) => Value::Moment {
                seconds: ticks[index].div_euclid(*per_second),
                nanoseconds: (ticks[index].rem_euclid(*per_second) * (1_000_000_000 / per_second))
                    as u32,
            },
            Kind::Record(_) | Kind::List(..) | Kind::Other => Value::Other,
        }
    }

    pub(super) fn children(&self) -> Option<&[Self]> {
        match &self.kind {
            Kind::Record(children) => Some(children),
            _ => None,
        }
    }

    /// The items of all the lists, and where those of one lie.
    pub(super) fn items(&self, index: usize) -> Option<(&Self, Range<usize>)> {
        match &self.kind {
            Kind::List(offsets, items) => Some((items, offsets[index]..offsets[index + 1])),
            _ => None,
        }
    }
}

fn buffer<T: ArrowPrimitiveType>(array: &ArrayRef) -> ScalarBuffer<T::Native> {
    array.as_primitive::<T>().values().clone()
}

fn integers(array: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    let array = match array.data_type() {
        DataType::Time32(_) => &cast(array, &DataType::Int32)?,
        _ => array,
    };
    Ok(buffer::<Int64Type>(&cast(array, &DataType::Int64)?))
}

/// A slice of lists shares the items of all the others, which are not converted.
fn list<T: Copy + Into<i64>>(offsets: &[T], items: &ArrayRef) -> Result<Kind> {
    let first = offsets.first().map_or(0, |&offset| offset.into());
    let offsets = Vec::from_iter(offsets.iter().map(|&offset| (offset.into() - first) as usize));
    let own = items.slice(first as usize, offsets.last().copied().unwrap_or(0));
    Ok(Kind::List(offsets, Box::new(Values::of(&own)?)))
}

fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}
