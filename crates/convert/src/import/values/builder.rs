//! Converts text to the values of one column.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanBuilder, Decimal128Builder, Decimal256Builder, Float64Builder, Int32Builder,
    Int64Builder, StringBuilder, UInt64Builder, make_array,
};
use arrow::datatypes::{DataType, i256};
use permafrost_core::Result;

use super::number::{DecimalMark, Number, parse_non_finite};
use super::temporal::Moment;
use super::temporal_statistics::ticks_per_second;
use super::{ColumnType, NullTokens, parse_boolean};
use crate::import::source::changed;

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
        }
    };
}

pub(in crate::import) struct ColumnBuilder {
    column: ColumnType,
    values: Values,
    scratch: String,
}

impl ColumnBuilder {
    pub(in crate::import) fn new(column: ColumnType) -> Self {
        // Nothing is reserved, because a table may have tens of thousands of columns.
        let values = match column.data_type {
            DataType::Boolean => Values::Boolean(BooleanBuilder::with_capacity(0)),
            DataType::Date32 | DataType::Time32(_) => Values::Int32(Int32Builder::with_capacity(0)),
            DataType::Int64 | DataType::Time64(_) | DataType::Timestamp(..) => {
                Values::Int64(Int64Builder::with_capacity(0))
            }
            DataType::UInt64 => Values::UInt64(UInt64Builder::with_capacity(0)),
            DataType::Float64 => Values::Float(Float64Builder::with_capacity(0)),
            DataType::Decimal128(..) => Values::Decimal128(Decimal128Builder::with_capacity(0)),
            DataType::Decimal256(..) => Values::Decimal256(Decimal256Builder::with_capacity(0)),
            _ => Values::Text(StringBuilder::with_capacity(0, 0)),
        };
        Self { column, values, scratch: String::new() }
    }

    pub(in crate::import) fn data_type(&self) -> &DataType {
        &self.column.data_type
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

    /// Every value fitted in the first pass, so one that does not has been written since.
    pub(in crate::import) fn append(&mut self, text: &str) -> Result<()> {
        self.convert(text).ok_or_else(changed)
    }

    fn convert(&mut self, text: &str) -> Option<()> {
        let Self { column, values, scratch } = self;
        match values {
            Values::Text(values) => values.append_value(text),
            Values::Boolean(values) => values.append_value(parse_boolean(text)?),
            Values::Int32(values) => values.append_value(integer(column, text)?.try_into().ok()?),
            Values::Int64(values) => values.append_value(integer(column, text)?.try_into().ok()?),
            Values::UInt64(values) => values.append_value(integer(column, text)?.try_into().ok()?),
            Values::Float(values) => values.append_value(float(column, text, scratch)?),
            Values::Decimal128(values) => {
                values.append_value(scaled(column, text, scratch)?.parse().ok()?);
            }
            Values::Decimal256(values) => {
                values.append_value(i256::from_string(scaled(column, text, scratch)?)?);
            }
        }
        Some(())
    }

    pub(in crate::import) fn finish(&mut self) -> Result<ArrayRef> {
        let array: ArrayRef = with_builder!(&mut self.values, values => Arc::new(values.finish()));
        if array.data_type() == self.data_type() {
            return Ok(array);
        }
        Ok(make_array(array.to_data().into_builder().data_type(self.data_type().clone()).build()?))
    }
}

fn integer(column: &ColumnType, text: &str) -> Option<i128> {
    match column.data_type {
        DataType::Date32 => Moment::parse(text)?.date?.days(column.order).map(i128::from),
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Timestamp(unit, _) => {
            Moment::parse(text)?.ticks(column.order, ticks_per_second(unit)).map(i128::from)
        }
        _ => Number::parse(text, column.mark)?.to_integer(),
    }
}

fn float(column: &ColumnType, text: &str, scratch: &mut String) -> Option<f64> {
    if column.mark == DecimalMark::Point
        && let Ok(float) = text.parse()
    {
        return Some(float);
    }
    parse_non_finite(text).or_else(|| Number::parse(text, column.mark)?.to_float(scratch))
}

fn scaled<'a>(column: &ColumnType, text: &str, scratch: &'a mut String) -> Option<&'a str> {
    let (DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale)) = column.data_type else {
        return None;
    };
    Number::parse(text, column.mark)?.write_scaled(scale.try_into().ok()?, scratch);
    Some(scratch)
}
