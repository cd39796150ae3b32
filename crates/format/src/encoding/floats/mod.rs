//! Floats that are really decimals, as integers and powers of ten.
//!
//! A correction to the bits makes every other value exact too: NaN, `-0.0`, `0.1 + 0.2`. This file
//! converts, and `search` finds where the decimal point should stand.

mod search;

use arrow::array::{AsArray, Int64Array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::FilterPredicate;
use arrow::datatypes::Int64Type;

use super::Compression;
use super::nulls::expand;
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

/// What a scaled column holds beside its integers. An empty buffer stands for a constant.
#[derive(Debug)]
pub(super) struct Scaling {
    precision: Precision,
    exponent: i64,
    exponents: ScalarBuffer<i64>,
    corrections: ScalarBuffer<i64>,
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
        let (exponents, corrections) = (exponents.into(), corrections.into());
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
            let values = if stream.is_empty() { &constant[..count.min(1)] } else { &stream[..] };
            pack(values, compression, out)?;
        }
        Ok(())
    }

    /// For `count` valid rows. The result has the null ones too.
    pub(super) fn read(
        reader: &mut Reader,
        width: usize,
        count: usize,
        nulls: Option<&NullBuffer>,
    ) -> Result<Self> {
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
        let [exponents, corrections] = [exponents, corrections].map(|stream| {
            let nulls = nulls.filter(|_| !stream.is_empty());
            expand(stream, nulls).into()
        });
        Ok(Self { precision, exponent, exponents, corrections })
    }

    /// What differs from row to row beside the integers.
    pub(super) fn side_streams(&self) -> Vec<ScalarBuffer<i64>> {
        let streams = [&self.exponents, &self.corrections].into_iter();
        streams.filter(|stream| !stream.is_empty()).cloned().collect()
    }

    /// The floats for `integers`, which are those of `rows` or else of all.
    pub(super) fn floats(
        &self,
        integers: &[i64],
        rows: Option<&FilterPredicate>,
    ) -> Result<Buffer> {
        let select = |stream: &ScalarBuffer<i64>| -> Result<ScalarBuffer<i64>> {
            let Some(rows) = rows.filter(|_| !stream.is_empty()) else { return Ok(stream.clone()) };
            let selected = rows.filter(&Int64Array::new(stream.clone(), None))?;
            Ok(selected.as_primitive::<Int64Type>().values().clone())
        };
        let (exponents, corrections) = (select(&self.exponents)?, select(&self.corrections)?);
        let power = POWERS[self.exponent.unsigned_abs() as usize];
        let floats = integers.iter().map(|&integer| integer as f64);
        let mut floats: Vec<f64> = match (exponents.is_empty(), self.exponent) {
            (true, 0) => floats.collect(),
            (true, 1..) => floats.map(|float| float / power).collect(),
            (true, _) => floats.map(|float| float * power).collect(),
            _ => floats.zip(&exponents).map(|(float, &own)| shift_point(float, -own)).collect(),
        };

        match self.precision {
            Precision::Double => {}
            Precision::Widened => floats.iter_mut().for_each(|it| *it = f64::from(*it as f32)),
            Precision::Single => {
                let mut bits = Vec::from_iter(floats.iter().map(|&it| (it as f32).to_bits()));
                for (bits, &correction) in bits.iter_mut().zip(&corrections) {
                    *bits = bits.wrapping_add(correction as u32);
                }
                return Ok(Buffer::from_vec(bits));
            }
        }
        if corrections.is_empty() {
            return Ok(Buffer::from_vec(floats));
        }
        // As integers, since a processor may change the bits of a NaN that it moves.
        let correct = |(float, &own): (f64, &i64)| float.to_bits().wrapping_add(own as u64);
        Ok(Buffer::from_vec(floats.into_iter().zip(&corrections).map(correct).collect()))
    }
}

/// The exponent that leaves `digits` digits of `value` before the point.
fn exponent_for(value: f64, digits: i64) -> i64 {
    if !value.is_normal() {
        return 0;
    }
    (digits - 1 - value.abs().log10().floor() as i64).clamp(-MAX_EXPONENT, MAX_EXPONENT)
}
