//! Finding columns that multiply to another, or divide it.

use std::cmp::Reverse;

use super::statistics::{Neighbour, SmallSample};
use super::{Statistics, lookup};
use crate::encoding::divisor::common_divisor;
use crate::encoding::lane::{Lane, Prediction, Product, Relation};

/// A product is tested on this many rows, those where the target is largest and so least rounded.
const TESTED_ROWS: usize = 5;
/// Up to this magnitude, rounding alone can move a ratio by more than [`RATIO_TOLERANCE`].
const TOO_SMALL_TO_TEST: u64 = 20;
/// Two rows agree if their ratios of product to target differ by less than this share.
const RATIO_TOLERANCE: f64 = 0.01;
/// How near a ratio's logarithm must be to a whole number. This is about 1% of the ratio too.
const EXPONENT_TOLERANCE: f64 = 0.005;
/// A larger power of ten would leave next to nothing of 64 bits for the operands.
const MAX_EXPONENT: f64 = 15.0;
/// Only the first products that are found are estimated.
const MAX_PRODUCTS: usize = 3;

/// A factor must divide more than one row in this many that the target's unit does not account for.
const EVIDENCE_ONE_IN: usize = 3;
/// Each factor costs a division of the whole lane, and a search for lookups.
const MAX_FACTORS: usize = 2;

/// Pairs whose product is the target, give or take a power of ten.
pub(super) fn products(sample: &SmallSample) -> Vec<Relation> {
    let magnitude = |row: usize| sample.target[row].unsigned_abs();
    let mut rows: Vec<usize> =
        (0..sample.target.len()).filter(|&row| magnitude(row) > TOO_SMALL_TO_TEST).collect();
    rows.sort_by_key(|&row| Reverse(magnitude(row)));
    rows.truncate(TESTED_ROWS);
    let relation = |(first, second): (&Neighbour, &Neighbour)| {
        let ratio_at = |row: usize| {
            first.values[row] as f64 * second.values[row] as f64 / sample.target[row] as f64
        };
        let product = as_power_of_ten(steady_ratio(&rows, ratio_at)?)?;
        Some(Relation::new(Prediction::Product(product), vec![first.column, second.column]))
    };
    sample.pairs().filter_map(relation).take(MAX_PRODUCTS).collect()
}

/// The ratio, if consecutive `rows` agree on one twice. Once could be chance, and asking for all
/// would let one odd row hide a product.
fn steady_ratio(rows: &[usize], ratio_at: impl Fn(usize) -> f64) -> Option<f64> {
    let ratios = rows.windows(2).map(|pair| (ratio_at(pair[0]), ratio_at(pair[1])));
    let mut agreeing = ratios.filter(|(a, b)| (a / b - 1.0).abs() < RATIO_TOLERANCE);
    let (ratio, _) = agreeing.next()?;
    agreeing.next().map(|_| ratio)
}

/// The product that divides by `ratio`, if that is a power of ten or its negative.
fn as_power_of_ten(ratio: f64) -> Option<Product> {
    let exponent = ratio.abs().log10();
    let is_whole = (exponent - exponent.round()).abs() < EXPONENT_TOLERANCE;
    let power = |exponent: f64| 10i64.pow(exponent.round().max(0.0) as u32);
    let sign = ratio.signum() as i64;
    (is_whole && exponent.abs() < MAX_EXPONENT)
        .then(|| Product { multiplier: sign * power(-exponent), divisor: power(exponent) })
}

/// Columns that divide the target in every row, as a quantity divides an amount, each with
/// the lookups that predict the quotient.
pub(super) fn multiples(
    statistics: &Statistics,
    target: usize,
    lane: &Lane,
    sample: &SmallSample,
) -> Vec<Relation> {
    let target_unit = unit_of(&sample.target);
    let factors = sample
        .neighbours
        .iter()
        .filter(|other| divides(&other.values, &sample.target, target_unit));
    let mut found = Vec::new();
    for factor in factors.take(MAX_FACTORS).map(|factor| factor.column) {
        let Some(quotient) = statistics.lanes[factor].and_then(|factor| lane.quotient(factor))
        else {
            continue;
        };
        let mut relations = lookup::lookups(statistics, target, &quotient.lane);
        relations.retain(|relation| !relation.operands.contains(&factor));
        // The factor may pay without any prediction of the quotient.
        relations.push(Relation::default());
        for relation in relations {
            found.push(Relation { factor: Some(factor), ..relation });
        }
    }
    found
}

fn unit_of(values: &[i64]) -> u64 {
    common_divisor(values.iter().map(|value| value.unsigned_abs())).max(1)
}

/// Whether each factor divides its value, and not merely because it divides `value_unit`.
fn divides(factors: &[i64], values: &[i64], value_unit: u64) -> bool {
    let factor_unit = unit_of(factors);
    let mut evidence = 0;
    for (value, factor) in values.iter().zip(factors) {
        let value = value.unsigned_abs();
        let factor = factor.unsigned_abs() / factor_unit;
        if !value.is_multiple_of(factor) {
            return false;
        }
        evidence += usize::from(value != 0 && !value_unit.is_multiple_of(factor));
    }
    evidence * EVIDENCE_ONE_IN > values.len()
}
