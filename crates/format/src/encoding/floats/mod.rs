//! Floats that are really decimals, as integers and powers of ten.
//!
//! A correction to the bits makes every other value exact too: NaN, `-0.0`, `0.1 + 0.2`. This file
//! converts, and `search` finds where the decimal point should stand.

mod search;

use arrow::buffer::Buffer;

use super::Compression;
use super::stream::{pack, take_constant, unpack};
use super::wire::Reader;
use crate::encoding::wire::unknown_tag;
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

pub(super) use search::{Candidate, FLOATING_MARGIN_BITS, candidates};

/// The powers of ten that a float holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
const MAX_EXPONENT: i64 = POWERS.len() as i64 - 1;
/// Up to here, a float holds every integer exactly.
const MAX_INTEGER: f64 = (1u64 << 53) as f64;

/// The precision of a column, and of the decimals that it was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Precision {
    Double,
    /// A 64-bit column whose values have passed through 32 bits.
    Widened,
    Single,
}

impl Precision {
    fn value(self, bits: i64) -> f64 {
        match self {
            Self::Single => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits as u64),
        }
    }

    fn bits(self, value: f64) -> i64 {
        match self {
            Self::Double => value.to_bits() as i64,
            Self::Widened => f64::from(value as f32).to_bits() as i64,
            Self::Single => (value as f32).to_bits().into(),
        }
    }

    /// The integer for a value at `exponent` and its correction. `fallback` stands in where
    /// there is none, so that an infinity does not widen the stream.
    fn split(self, bits: i64, exponent: i64, fallback: i64) -> (i64, i64) {
        let scaled = shift_point(self.value(bits), exponent);
        let integer = if scaled.abs() < MAX_INTEGER {
            (scaled + 0.5f64.copysign(scaled)) as i64
        } else {
            fallback
        };
        let restored = self.bits(shift_point(integer as f64, -exponent));
        (integer, bits.wrapping_sub(restored))
    }
}

/// `value` times ten to the `exponent`, with one rounding.
fn shift_point(value: f64, exponent: i64) -> f64 {
    let power = POWERS[exponent.unsigned_abs() as usize];
    if exponent > 0 { value * power } else { value / power }
}

/// Where the decimal point stands.
#[derive(Clone, Copy, Debug)]
enum DecimalPoint {
    /// The same number of decimals in every row, as in money.
    Decimals(i64),
    /// The same number of significant digits, as instruments and `quant` give.
    Digits(i64),
}

/// What a scaled column holds beside its integers. An empty vector stands for a constant.
#[derive(Debug)]
pub(super) struct Scaling {
    precision: Precision,
    exponent: i64,
    exponents: Vec<i64>,
    corrections: Vec<i64>,
}

impl Scaling {
    /// Splits the bits of floats into integers and the rest.
    fn split(bits: &[i64], precision: Precision, point: DecimalPoint) -> (Vec<i64>, Self) {
        let (exponent, exponents) = match point {
            DecimalPoint::Decimals(decimals) => (decimals, Vec::new()),
            DecimalPoint::Digits(digits) => {
                let exponent = |&bits: &i64| exponent_for(precision.value(bits), digits);
                (0, bits.iter().map(exponent).collect())
            }
        };
        let mut corrections = Vec::new();
        let mut previous = 0;
        let split = |(row, &value): (usize, &i64)| {
            let exponent = exponents.get(row).copied().unwrap_or(exponent);
            let (integer, correction) = precision.split(value, exponent, previous);
            if correction != 0 {
                corrections.resize(bits.len(), 0);
                corrections[row] = correction;
            }
            previous = integer;
            integer
        };
        let integers = bits.iter().enumerate().map(split).collect();
        (integers, Self { precision, exponent, exponents, corrections })
    }

    pub(super) fn write(
        &self,
        count: usize,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        out.push((self.precision == Precision::Widened).into());
        for (stream, constant) in [(&self.exponents, self.exponent), (&self.corrections, 0)] {
            let constant = [constant];
            // A constant stream is the same at any length but zero.
            let values = if stream.is_empty() { &constant[..count.min(1)] } else { stream };
            pack(values, compression, out)?;
        }
        Ok(())
    }

    pub(super) fn read(reader: &mut Reader, width: usize, count: usize) -> Result<Self> {
        let precision = match (width, reader.byte()?) {
            (4, 0) => Precision::Single,
            (8, 0) => Precision::Double,
            (8, 1) => Precision::Widened,
            (_, tag @ 2..) => return Err(unknown_tag("float precision", tag)),
            _ => return Err(Error::damaged("only float64 can be widened")),
        };
        let (exponent, exponents) = match take_constant(reader, count)? {
            Some(exponent) => (exponent, Vec::new()),
            None => (0, unpack(reader, count)?),
        };
        let in_range = |exponent: &i64| (-MAX_EXPONENT..=MAX_EXPONENT).contains(exponent);
        ensure_intact!(
            in_range(&exponent) && exponents.iter().all(in_range),
            "an exponent is too large"
        );
        let corrections = match take_constant(reader, count)? {
            Some(0) => Vec::new(),
            Some(correction) => vec![correction; count],
            None => unpack(reader, count)?,
        };
        Ok(Self { precision, exponent, exponents, corrections })
    }

    /// Whether every row is scaled alike, so that any selection of rows can be converted alone.
    pub(super) fn is_uniform(&self) -> bool {
        self.exponents.is_empty() && self.corrections.is_empty() && self.exponent >= 0
    }

    /// The floats for `integers`, if [`Self::is_uniform`].
    pub(super) fn uniform_floats(&self, integers: &[i64]) -> Buffer {
        let power = POWERS[self.exponent.unsigned_abs() as usize];
        let floats = integers.iter().map(|&integer| integer as f64 / power);
        match self.precision {
            Precision::Double => Buffer::from_vec(floats.collect()),
            Precision::Widened => {
                Buffer::from_vec(floats.map(|float| f64::from(float as f32)).collect())
            }
            Precision::Single => Buffer::from_vec(floats.map(|float| float as f32).collect()),
        }
    }

    /// The bits of the floats for the integers of the valid rows.
    pub(super) fn bits(&self, integers: &[i64]) -> Vec<i64> {
        let restore = |(row, &integer): (usize, &i64)| {
            let exponent = self.exponents.get(row).copied().unwrap_or(self.exponent);
            let bits = self.precision.bits(shift_point(integer as f64, -exponent));
            bits.wrapping_add(self.corrections.get(row).copied().unwrap_or(0))
        };
        integers.iter().enumerate().map(restore).collect()
    }
}

/// The exponent that leaves `digits` digits of `value` before the point.
fn exponent_for(value: f64, digits: i64) -> i64 {
    if !value.is_normal() {
        return 0;
    }
    (digits - 1 - value.abs().log10().floor() as i64).clamp(-MAX_EXPONENT, MAX_EXPONENT)
}
