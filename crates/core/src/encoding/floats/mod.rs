//! Floats that are really decimals, as integers and powers of ten.
//!
//! A correction to the bits makes every other value exact too: NaN, `-0.0`, `0.1 + 0.2`.

use arrow::buffer::Buffer;

use super::Compression;
use super::cost::Cost;
use super::sample::Sample;
use super::stream::{pack, take_constant, unpack};
use super::wire::Reader;
use crate::error::{Error, ErrorExt, Result, ensure_intact};

/// The powers of ten that a float holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
const MAX_EXPONENT: i64 = POWERS.len() as i64 - 1;
const MAX_INTEGER: f64 = (1u64 << 53) as f64;

/// The precision of a column, and of the decimals that it was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Precision {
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
        (integer, bits.wrapping_sub(self.bits(shift_point(integer as f64, -exponent))))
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

/// One way to scale a column, with its cost on a sample.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    precision: Precision,
    point: DecimalPoint,
    /// Bits a value in all.
    pub bits: f64,
    /// Bits a value for exponents and corrections.
    pub side_bits: f64,
    pub is_exact: bool,
}

/// What a scaled column holds beside its integers. An empty vector stands for a constant.
#[derive(Debug)]
pub(super) struct Scaling {
    precision: Precision,
    exponent: i64,
    exponents: Vec<i64>,
    corrections: Vec<i64>,
}

/// The best scaling with fixed decimals, and one with fixed digits if that looks cheaper.
pub(super) fn candidates(bits: &[i64], width: usize) -> (Candidate, Option<Candidate>) {
    let sample = Sample::of(bits.len()).pick(|row| bits[row]);
    let survives_32_bits = |&bits: &i64| {
        let value = f64::from_bits(bits as u64);
        f64::from(value as f32) == value || value.is_nan()
    };
    let estimate = |precision, point| Candidate::estimate(precision, point, &sample);
    let precisions: &[Precision] = match width {
        4 => &[Precision::Single],
        _ if sample.iter().all(survives_32_bits) => &[Precision::Double, Precision::Widened],
        _ => &[Precision::Double],
    };
    let mut fixed = estimate(precisions[0], DecimalPoint::Decimals(0));
    let mut floating: Option<Candidate> = None;
    for &precision in precisions {
        let (decimals, digits) = decimals_and_digits(precision, &sample);
        for candidate in
            decimals.into_iter().map(|count| estimate(precision, DecimalPoint::Decimals(count)))
        {
            // Other columns can only predict an exact scale, so it is worth a little more.
            let merit = |option: &Candidate| option.bits - if option.is_exact { 0.5 } else { 0.0 };
            if merit(&candidate) < merit(&fixed) {
                fixed = candidate;
            }
        }
        let rivals = digits.map(|count| estimate(precision, DecimalPoint::Digits(count)));
        floating = floating.into_iter().chain(rivals).min_by(|a, b| a.bits.total_cmp(&b.bits));
    }
    (fixed, floating.filter(|floating| floating.bits + 1.0 < fixed.bits))
}

/// The numbers of decimals worth judging, and the significant digits that most values fit.
fn decimals_and_digits(precision: Precision, sample: &[i64]) -> (Vec<i64>, Option<i64>) {
    let (mut decimals, mut digits) = (Vec::new(), Vec::new());
    let mut greatest = 0;
    for (position, &bits) in sample.iter().enumerate() {
        // Every fourth value is searched in full; the others only when they need more.
        let least = if position % 4 == 0 { 0 } else { greatest };
        let tolerance = if precision == Precision::Double { 2 } else { 0 };
        let found = (least..=MAX_EXPONENT).find_map(|exponent| {
            let (integer, correction) = precision.split(bits, exponent, 0);
            (correction.unsigned_abs() <= tolerance).then_some((exponent, integer))
        });
        let Some((exponent, integer)) = found else { continue };
        greatest = greatest.max(exponent);
        if position % 4 == 0 {
            decimals.push(exponent);
            let text = integer.unsigned_abs().to_string();
            digits.push(text.trim_end_matches('0').len() as i64);
        }
    }
    decimals.sort_unstable();
    digits.sort_unstable();
    let quantile =
        |sorted: &[i64], percent: usize| sorted.get(sorted.len() * percent / 100).copied();
    let mut worthwhile: Vec<i64> =
        [50, 90, 98].iter().filter_map(|&percent| quantile(&decimals, percent)).collect();
    worthwhile.push(greatest);
    worthwhile.dedup();
    worthwhile.retain(|&count| count > 0);
    (worthwhile, quantile(&digits, 98).filter(|count| (1..=15).contains(count)))
}

impl Candidate {
    fn estimate(precision: Precision, point: DecimalPoint, sample: &[i64]) -> Self {
        let mut candidate = Self { precision, point, bits: 0.0, side_bits: 0.0, is_exact: false };
        let (integers, scaling) = candidate.apply(sample);
        candidate.is_exact = scaling.corrections.is_empty();
        candidate.side_bits =
            Cost::of_windows(&scaling.exponents).bits + Cost::of_windows(&scaling.corrections).bits;
        candidate.bits = Cost::of_windows(&integers).bits + candidate.side_bits;
        candidate
    }

    /// Splits the bits of floats into integers and the rest.
    pub(super) fn apply(&self, bits: &[i64]) -> (Vec<i64>, Scaling) {
        let precision = self.precision;
        let (exponent, exponents) = match self.point {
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
        (integers, Scaling { precision, exponent, exponents, corrections })
    }
}

fn exponent_for(value: f64, digits: i64) -> i64 {
    if !value.is_normal() {
        return 0;
    }
    (digits - 1 - value.abs().log10().floor() as i64).clamp(-MAX_EXPONENT, MAX_EXPONENT)
}

impl Scaling {
    pub(super) fn write(
        &self,
        count: usize,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        out.push((self.precision == Precision::Widened).into());
        for (stream, constant) in [(&self.exponents, self.exponent), (&self.corrections, 0)] {
            let constant = [constant];
            pack(
                if stream.is_empty() { &constant[..count.min(1)] } else { stream },
                compression,
                out,
            )?;
        }
        Ok(())
    }

    pub(super) fn read(reader: &mut Reader, width: usize, count: usize) -> Result<Self> {
        let precision = match (width, reader.byte()?) {
            (4, 0) => Precision::Single,
            (8, 0) => Precision::Double,
            (8, 1) => Precision::Widened,
            _ => return Err(Error::damaged("unknown float precision")),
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
