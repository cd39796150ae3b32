//! The lossy step before encoding: fewer digits in floats, whole minutes in timestamps.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type, TimeUnit};
use serde::{Deserialize, Serialize};

use super::fixed::{from_integers, to_integers};
use crate::error::Result;
use crate::options::Quant;

/// The most by which a stored value of a lossy column differs from its source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorBound {
    /// This fraction of the value.
    Relative(f64),
    /// This amount.
    Absolute(f64),
    /// Less than this many seconds, always towards the past.
    Seconds(u32),
}

impl std::fmt::Display for ErrorBound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Relative(fraction) => write!(f, "relative {fraction:e}"),
            Self::Absolute(amount) => write!(f, "absolute {amount}"),
            Self::Seconds(seconds) => write!(f, "under {seconds} s"),
        }
    }
}

/// The significant digits that floats keep, and the relative error that follows.
fn precision(quant: Quant) -> Option<(i32, f64)> {
    match quant {
        Quant::None => None,
        Quant::High => Some((7, 5e-7)),
        Quant::Medium => Some((5, 5e-5)),
        Quant::Low => Some((3, 5e-3)),
    }
}

/// What `quant` may do to a column of this type; `None` if it leaves it alone.
pub fn error_bound(quant: Quant, data_type: &DataType) -> Option<ErrorBound> {
    match data_type {
        DataType::Float32 | DataType::Float64 => {
            precision(quant).map(|(_, error)| ErrorBound::Relative(error))
        }
        DataType::Timestamp(..) if quant >= Quant::Medium => Some(ErrorBound::Seconds(60)),
        _ => None,
    }
}

pub fn apply(quant: Quant, array: &ArrayRef) -> Result<ArrayRef> {
    let Some((digits, error)) = precision(quant) else {
        return Ok(array.clone());
    };
    // A value whose rounding would break the bound, as near the largest float, stays as it is.
    let is_close = |rounded: f64, value: f64| (rounded - value).abs() <= value.abs() * error;
    Ok(match array.data_type() {
        DataType::Float64 => {
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(|value| {
                Some(round(value, digits))
                    .filter(|&rounded| is_close(rounded, value))
                    .unwrap_or(value)
            }))
        }
        DataType::Float32 => {
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float32Type>(|value| {
                let rounded = round(value.into(), digits) as f32;
                if is_close(rounded.into(), value.into()) { rounded } else { value }
            }))
        }
        DataType::Timestamp(unit, _) if quant >= Quant::Medium => {
            let minute = 60 * ticks_per_second(*unit);
            let floor = |&ticks: &i64| ticks.checked_sub(ticks.rem_euclid(minute)).unwrap_or(ticks);
            let floored = to_integers(array).unwrap_or_default().iter().map(floor).collect();
            from_integers(array.data_type(), &floored, array.nulls().cloned())?
        }
        _ => array.clone(),
    })
}

pub fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

fn round(value: f64, digits: i32) -> f64 {
    if value == 0.0 || !value.is_finite() {
        return value;
    }
    let exponent = digits - 1 - value.abs().log10().floor() as i32;
    let power = (0..exponent.abs().min(22)).fold(1.0, |power: f64, _| power * 10.0);
    match exponent {
        0..=22 => (value * power).round() / power,
        -22..0 => (value / power).round() * power,
        // Further out, a power of ten is not exact, so go through the decimal text.
        _ => format!("{value:.*e}", digits as usize - 1).parse().unwrap_or(value),
    }
}
