//! Converts text to the values of one column.

use std::mem;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanBuilder, Decimal128Builder, Decimal256Builder, Float64Builder,
    Int32Builder, Int64Builder, NullBuilder, StringArray, StringBuilder, UInt64Builder, make_array,
    new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, i256};
use permafrost_format::types::{digits, value_type};
use permafrost_format::{Error, ErrorExt, Result};

use super::declared::respelt;
use super::duration::parse_duration;
use super::number::{DecimalMark, Number, parse_non_finite};
use super::temporal::{Moment, ticks_per_second};
use super::{ColumnType, DateOrder, NullTokens, parse_boolean};
use crate::import::source::changed;
use crate::import::summary::excerpt;

/// Values by their physical type. Dates and times are integers until the batch is finished.
enum Values {
    Text(StringBuilder),
    Boolean(BooleanBuilder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    UInt64(UInt64Builder),
    Float(Float64Builder),
    Decimal128(Decimal128Builder),
    Decimal256(Decimal256Builder),
    /// Of a type that is not read from text.
    OnlyNulls(NullBuilder),
}

macro_rules! with_builder {
    ($values:expr, $builder:ident => $body:expr) => {
        match $values {
            Values::Text($builder) => $body,
            Values::Boolean($builder) => $body,
            Values::Int32($builder) => $body,
            Values::Int64($builder) => $body,
            Values::UInt64($builder) => $body,
            Values::Float($builder) => $body,
            Values::Decimal128($builder) => $body,
            Values::Decimal256($builder) => $body,
            Values::OnlyNulls($builder) => $body,
        }
    };
}

pub(in crate::import) struct ColumnBuilder {
    data_type: DataType,
    /// The widest type of the same kind, which is built and then cast.
    built_type: DataType,
    mark: DecimalMark,
    order: DateOrder,
    values: Values,
    scratch: String,
}

impl ColumnBuilder {
    pub(in crate::import) fn new(column: ColumnType) -> Self {
        use DataType::*;
        let built_type = match *value_type(&column.data_type) {
            Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32 => Int64,
            Float32 => Float64,
            Decimal32(precision, scale) | Decimal64(precision, scale) => {
                Decimal128(precision, scale)
            }
            Date64 => Date32,
            LargeUtf8 | Utf8View => Utf8,
            ref other => other.clone(),
        };
        // Nothing is reserved, because a table may have tens of thousands of columns.
        let values = match built_type {
            Utf8 => Values::Text(StringBuilder::with_capacity(0, 0)),
            Boolean => Values::Boolean(BooleanBuilder::with_capacity(0)),
            Date32 | Time32(_) => Values::Int32(Int32Builder::with_capacity(0)),
            Int64 | Time64(_) | Timestamp(..) | Duration(_) => {
                Values::Int64(Int64Builder::with_capacity(0))
            }
            UInt64 => Values::UInt64(UInt64Builder::with_capacity(0)),
            Float64 => Values::Float(Float64Builder::with_capacity(0)),
            Decimal128(..) => Values::Decimal128(Decimal128Builder::with_capacity(0)),
            Decimal256(..) => Values::Decimal256(Decimal256Builder::with_capacity(0)),
            _ => Values::OnlyNulls(NullBuilder::new()),
        };
        Self {
            data_type: column.data_type,
            built_type,
            // Where these are not known, no value depends on them.
            mark: column.conventions.mark.unwrap_or(DecimalMark::Point),
            order: column.conventions.order.unwrap_or(DateOrder::Dmy),
            values,
            scratch: String::new(),
        }
    }

    pub(in crate::import) fn append_null(&mut self) {
        with_builder!(&mut self.values, builder => builder.append_null());
    }

    /// Appends a CSV field, which in a typed column may be padded or stand for NULL.
    pub(in crate::import) fn append_field(&mut self, text: &str, nulls: &NullTokens) -> Result<()> {
        if matches!(self.values, Values::Text(_)) {
            return self.append(text);
        }
        let text = text.trim_ascii();
        if nulls.contains(text) {
            self.append_null();
            return Ok(());
        }
        self.append(text)
    }

    /// Appends a value whose decimal mark is the point, whatever the column's is.
    pub(in crate::import) fn append_plain(&mut self, text: &str) -> Result<()> {
        let own = mem::replace(&mut self.mark, DecimalMark::Point);
        let appended = self.append(text);
        self.mark = own;
        appended
    }

    /// Every value fitted in the first pass, so one that does not has been written since.
    pub(in crate::import) fn append(&mut self, text: &str) -> Result<()> {
        let converted = self.convert(text).or_else(|| {
            let plain = respelt(text, &self.built_type)?;
            self.convert(&plain.text)
        });
        converted.ok_or_else(|| match self.built_type {
            // Those alone are not looked at in the first pass.
            DataType::Duration(_) => {
                Error::input(format!("{} is no {} in ISO 8601", excerpt(text), self.built_type))
            }
            _ => changed(),
        })
    }

    fn convert(&mut self, text: &str) -> Option<()> {
        let Self { built_type, mark, order, values, scratch, .. } = self;
        let mut integer = || integer(built_type, text, *mark, *order, scratch);
        match values {
            Values::Text(values) => values.append_value(text),
            Values::Boolean(values) => values.append_value(parse_boolean(text)?),
            Values::Int32(values) => values.append_value(integer()?.try_into().ok()?),
            Values::Int64(values) => values.append_value(integer()?.try_into().ok()?),
            Values::UInt64(values) => values.append_value(integer()?.try_into().ok()?),
            Values::Float(values) => values.append_value(float(text, *mark, scratch)?),
            Values::Decimal128(values) => {
                values.append_value(scaled(built_type, text, *mark, scratch)?.parse().ok()?);
            }
            Values::Decimal256(values) => {
                values.append_value(i256::from_string(scaled(built_type, text, *mark, scratch)?)?);
            }
            Values::OnlyNulls(_) => return None,
        }
        Some(())
    }

    pub(in crate::import) fn finish(&mut self) -> Result<ArrayRef> {
        if let Values::OnlyNulls(nulls) = &mut self.values {
            return Ok(new_null_array(&self.data_type, mem::take(nulls).finish().len()));
        }
        let mut array: ArrayRef =
            with_builder!(&mut self.values, values => Arc::new(values.finish()));
        if array.data_type() != &self.built_type {
            let data = array.to_data().into_builder().data_type(self.built_type.clone());
            array = make_array(data.build()?);
        }
        if self.built_type == self.data_type {
            return Ok(array);
        }
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        Ok(cast_with_options(&array, &self.data_type, &strict)?)
    }
}

/// Converts text as programs write it, with a decimal point and dates that show their order.
/// `None` if `data_type` cannot hold some value without loss.
pub(in crate::import) fn convert_plain_text(
    texts: &StringArray,
    data_type: &DataType,
) -> Option<ArrayRef> {
    let mut builder = ColumnBuilder::new(ColumnType::plain(data_type.clone()));
    let mut scratch = String::new();
    let mut fits = |text: &str| match data_type {
        number if number.is_numeric() => match Number::parse(text, DecimalMark::Point) {
            Some(parsed) => parsed.thousands.is_none() && parsed.fits(number, &mut scratch),
            None => number.is_floating() && parse_non_finite(text).is_some(),
        },
        DataType::Boolean | DataType::Duration(_) => true,
        other => Moment::parse(text).is_some_and(|moment| {
            let is_clear = moment.date.is_none_or(|date| date.order.is_some() && !date.short_year);
            is_clear && moment.fits(other, &DateOrder::ALL)
        }),
    };
    for text in texts {
        let plain = text.filter(|_| data_type.is_temporal()).and_then(|it| respelt(it, data_type));
        match plain.as_ref().map(|plain| plain.text.as_str()).or(text) {
            Some(text) if fits(text) => builder.convert(text)?,
            Some(_) => return None,
            None => builder.append_null(),
        }
    }
    builder.finish().ok()
}

fn integer(
    data_type: &DataType,
    text: &str,
    mark: DecimalMark,
    order: DateOrder,
    scratch: &mut String,
) -> Option<i128> {
    match *data_type {
        DataType::Date32 => Moment::parse(text)?.date?.days(order).map(i128::from),
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Timestamp(unit, _) => {
            Moment::parse(text)?.ticks(order, ticks_per_second(unit)).map(i128::from)
        }
        DataType::Duration(unit) => parse_duration(text, ticks_per_second(unit)),
        _ => Number::parse(text, mark)?.to_exact_integer(scratch),
    }
}

fn float(text: &str, mark: DecimalMark, scratch: &mut String) -> Option<f64> {
    if mark == DecimalMark::Point
        && let Ok(float) = text.parse()
    {
        return Some(float);
    }
    parse_non_finite(text).or_else(|| Number::parse(text, mark)?.to_float(scratch))
}

fn scaled<'a>(
    data_type: &DataType,
    text: &str,
    mark: DecimalMark,
    scratch: &'a mut String,
) -> Option<&'a str> {
    let (_, scale) = digits(data_type)?;
    Number::parse(text, mark)?.write_scaled(scale, scratch)?;
    Some(scratch)
}
