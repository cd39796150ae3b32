//! Finding, on a sample, the scaling that makes a column of floats cheapest.

use super::{DecimalPoint, MAX_EXPONENT, Precision, Scaling};
use crate::encoding::cost::Cost;
use crate::encoding::sample::Sample;

/// Other columns can only predict an exact scaling, so it may cost this many more bits a value.
const EXACT_BONUS_BITS: f64 = 0.5;
/// Other columns predict fixed decimals better, and a reader converts them faster. So a floating
/// point must save this many bits a value.
pub(in crate::encoding) const FLOATING_MARGIN_BITS: f64 = 1.0;
/// One value in this many is searched from no decimals up. The others only show whether any needs
/// more than were seen, which mostly takes one step.
const FULL_SEARCH_ONE_IN: usize = 4;
/// A double this many units in the last place from a decimal counts as one: arithmetic on decimals
/// leaves such errors, and their corrections are cheap.
const DOUBLE_TOLERANCE: u64 = 2;
/// The decimals that suit these percentages of the values are estimated, and those that suit all.
/// Fewer decimals shorten every integer, and leave a long correction in the other rows.
const DECIMALS_PERCENTILES: [usize; 3] = [50, 90, 98];
const DIGITS_PERCENTILE: usize = 98;
/// A double keeps any decimal of this many digits. With more, a value is no short decimal.
const MAX_DIGITS: i64 = f64::DIGITS as i64;

/// One way to scale a column, with its cost on a sample.
#[derive(Clone, Copy, Debug)]
pub(in crate::encoding) struct Candidate {
    precision: Precision,
    point: DecimalPoint,
    /// Bits a value in all.
    pub bits: f64,
    /// Bits a value for exponents and corrections.
    pub side_bits: f64,
    pub is_exact: bool,
}

impl Candidate {
    fn estimate(precision: Precision, point: DecimalPoint, sample: &[i64]) -> Self {
        let (integers, scaling) = Scaling::split(sample, precision, point);
        let side_bits =
            Cost::of_windows(&scaling.exponents).bits + Cost::of_windows(&scaling.corrections).bits;
        let bits = Cost::of_windows(&integers).bits + side_bits;
        Self { precision, point, bits, side_bits, is_exact: scaling.corrections.is_empty() }
    }

    fn bits_less_bonus(&self) -> f64 {
        if self.is_exact { self.bits - EXACT_BONUS_BITS } else { self.bits }
    }

    /// Splits the bits of floats into integers and the rest.
    pub(in crate::encoding) fn apply(&self, bits: &[i64]) -> (Vec<i64>, Scaling) {
        Scaling::split(bits, self.precision, self.point)
    }
}

/// The best scaling with fixed decimals, and one with a floating point if that looks cheaper.
pub(in crate::encoding) fn candidates(
    bits: &[i64],
    width: usize,
) -> (Candidate, Option<Candidate>) {
    let sample = Sample::of(bits.len()).pick(|row| bits[row]);
    let survives_32_bits = |&bits: &i64| {
        let value = f64::from_bits(bits as u64);
        f64::from(value as f32) == value || value.is_nan()
    };
    let precisions: &[Precision] = match width {
        4 => &[Precision::Single],
        _ if sample.iter().all(survives_32_bits) => &[Precision::Double, Precision::Widened],
        _ => &[Precision::Double],
    };
    let estimate = |precision, point| Candidate::estimate(precision, point, &sample);
    let mut fixed = estimate(precisions[0], DecimalPoint::Decimals(0));
    let mut floating: Option<Candidate> = None;
    for &precision in precisions {
        let (decimals, digits) = decimals_and_digits(precision, &sample);
        for count in decimals {
            let candidate = estimate(precision, DecimalPoint::Decimals(count));
            if candidate.bits_less_bonus() < fixed.bits_less_bonus() {
                fixed = candidate;
            }
        }
        if let Some(count) = digits {
            let candidate = estimate(precision, DecimalPoint::Digits(count));
            if floating.is_none_or(|best| candidate.bits < best.bits) {
                floating = Some(candidate);
            }
        }
    }
    (fixed, floating.filter(|floating| floating.bits + FLOATING_MARGIN_BITS < fixed.bits))
}

/// The numbers of decimals worth estimating, and the significant digits that most values fit.
fn decimals_and_digits(precision: Precision, sample: &[i64]) -> (Vec<i64>, Option<i64>) {
    let tolerance = if precision == Precision::Double { DOUBLE_TOLERANCE } else { 0 };
    let (mut decimals, mut digits) = (Vec::new(), Vec::new());
    let mut most_decimals = 0;
    for (position, &bits) in sample.iter().enumerate() {
        let is_full_search = position % FULL_SEARCH_ONE_IN == 0;
        let least = if is_full_search { 0 } else { most_decimals };
        let found = (least..=MAX_EXPONENT).find_map(|exponent| {
            let (integer, correction) = precision.split(bits, exponent, 0);
            (correction.unsigned_abs() <= tolerance).then_some((exponent, integer))
        });
        let Some((exponent, integer)) = found else { continue };
        most_decimals = most_decimals.max(exponent);
        if is_full_search {
            decimals.push(exponent);
            let text = integer.unsigned_abs().to_string();
            digits.push(text.trim_end_matches('0').len() as i64);
        }
    }
    decimals.sort_unstable();
    digits.sort_unstable();
    let mut worthwhile: Vec<i64> =
        DECIMALS_PERCENTILES.iter().filter_map(|&percent| percentile(&decimals, percent)).collect();
    worthwhile.push(most_decimals);
    worthwhile.dedup();
    worthwhile.retain(|&count| count > 0);
    let usual_digits = percentile(&digits, DIGITS_PERCENTILE);
    (worthwhile, usual_digits.filter(|count| (1..=MAX_DIGITS).contains(count)))
}

fn percentile(sorted: &[i64], percent: usize) -> Option<i64> {
    sorted.get(sorted.len() * percent / 100).copied()
}
