//! The server's text as typed arrays. Every value has been found to fit.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, ListArray, PrimitiveArray, StringArray, StringBuilder,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type,
    IntervalMonthDayNanoType,
};
use permafrost_format::{Error, ErrorExt, Result};

use super::spelling::{parse_interval, split_array};

pub(super) fn array_of(texts: StringArray, data_type: &DataType) -> Result<ArrayRef> {
    match *data_type {
        DataType::Utf8 => Ok(Arc::new(texts)),
        DataType::Float32 => each::<Float32Type>(&texts, data_type, |text| text.parse().ok()),
        DataType::Float64 => each::<Float64Type>(&texts, data_type, |text| text.parse().ok()),
        DataType::Interval(_) => {
            each::<IntervalMonthDayNanoType>(&texts, data_type, parse_interval)
        }
        DataType::Decimal128(precision, scale) => {
            each::<Decimal128Type>(&texts, data_type, |text| {
                parse_decimal::<Decimal128Type>(text, precision, scale).ok()
            })
        }
        DataType::Decimal256(precision, scale) => {
            each::<Decimal256Type>(&texts, data_type, |text| {
                parse_decimal::<Decimal256Type>(text, precision, scale).ok()
            })
        }
        DataType::Binary => {
            let bytes = |text: &str| {
                text.strip_prefix("\\x").and_then(|it| hex::decode(it).ok()).ok_or_else(unexpected)
            };
            Ok(Arc::new(
                texts
                    .iter()
                    .map(|text| text.map(bytes).transpose())
                    .collect::<Result<BinaryArray>>()?,
            ))
        }
        DataType::List(ref item) => {
            let (mut items, mut lengths) = (StringBuilder::new(), Vec::new());
            for text in &texts {
                let own = text.map_or(Some(Vec::new()), split_array).ok_or_else(unexpected)?;
                lengths.push(own.len());
                items.extend(own);
            }
            let (offsets, items) =
                (OffsetBuffer::from_lengths(lengths), array_of(items.finish(), item.data_type())?);
            Ok(Arc::new(ListArray::try_new(item.clone(), offsets, items, texts.nulls().cloned())?))
        }
        _ => Ok(cast_with_options(
            &texts,
            data_type,
            &CastOptions { safe: false, ..CastOptions::default() },
        )?),
    }
}

fn each<T: ArrowPrimitiveType>(
    texts: &StringArray,
    data_type: &DataType,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let values = texts.iter().map(|text| text.map_or(Some(T::default_value()), &parse));
    let values = values.collect::<Option<Vec<_>>>().ok_or_else(unexpected)?;
    Ok(Arc::new(
        PrimitiveArray::<T>::new(values.into(), texts.nulls().cloned())
            .with_data_type(data_type.clone()),
    ))
}

fn unexpected() -> Error {
    Error::input("the server has spelt a value in an unknown way")
}
