//! Arrow types, sorted by how they are encoded.

use arrow::datatypes::{DataType, Field};

use crate::error::{Error, ErrorExt, Result};
use crate::options::Predictor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Boolean,
    /// Integers, dates, times, decimals and intervals, `width` bytes wide.
    Integer {
        width: usize,
        signed: bool,
    },
    Float {
        width: usize,
    },
    /// Text and binary values.
    Bytes,
    Dictionary,
    /// Types that are made of child arrays, and the null type.
    Nested,
}

impl Class {
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match (data_type, data_type.primitive_width()) {
            (Boolean, _) => Self::Boolean,
            (Float16 | Float32 | Float64, Some(width)) => Self::Float { width },
            (_, Some(width)) => Self::Integer { width, signed: !data_type.is_unsigned_integer() },
            (Utf8 | LargeUtf8 | Utf8View, _) => Self::Bytes,
            (Binary | LargeBinary | BinaryView | FixedSizeBinary(_), _) => Self::Bytes,
            (Dictionary(..), _) => Self::Dictionary,
            _ => Self::Nested,
        }
    }
}

/// Refuses a forced predictor that cannot encode the field's type.
pub fn check_forced(field: &Field, predictor: Predictor) -> Result<()> {
    let class = Class::of(field.data_type());
    let suits = match predictor {
        Predictor::DeltaZigzag | Predictor::Offset => {
            matches!(class, Class::Integer { .. } | Class::Boolean)
        }
        Predictor::TsDeltaS => matches!(field.data_type(), DataType::Timestamp(..)),
        Predictor::Lag1Zigzag | Predictor::Scaled => matches!(class, Class::Float { width: 4 | 8 }),
        Predictor::FloatBits => matches!(class, Class::Float { .. }),
        Predictor::RawText => class == Class::Bytes,
        Predictor::CategoryU8 | Predictor::Dictionary => class != Class::Nested,
        _ => {
            return Err(Error::option(format!(
                "predictor {predictor} cannot be forced; it is used where the data allows it"
            )));
        }
    };
    if suits {
        return Ok(());
    }
    let message = format!("predictor {predictor} does not suit the type {}", field.data_type());
    Err(Error::option(message).in_column(field.name()))
}
