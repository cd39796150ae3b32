//! Finding columns that multiply to another, or divide it.

use super::{Statistics, lookup};
use crate::encoding::divisor::common_divisor;
use crate::encoding::lane::{Lane, Prediction, Product, Relation};

/// Pairs whose product is the target, give or take a power of ten.
pub(super) fn products(statistics: &Statistics, target: usize, lane: &Lane) -> Vec<Relation> {
    let (values, others) = statistics.small_sample(target, lane);
    // The largest values show the ratio with the least rounding.
    let mut telling: Vec<usize> =
        (0..values.len()).filter(|&row| values[row].unsigned_abs() > 20).collect();
    telling.sort_by_key(|&row| std::cmp::Reverse(values[row].unsigned_abs()));
    telling.truncate(5);
    let mut found = Vec::new();
    for (position, (first, a)) in others.iter().enumerate() {
        for (second, b) in &others[position + 1..] {
            let ratio = |row: &usize| a[*row] as f64 * b[*row] as f64 / values[*row] as f64;
            let agrees = |pair: &&[usize]| (ratio(&pair[0]) / ratio(&pair[1]) - 1.0).abs() < 0.01;
            let mut agreeing = telling.windows(2).filter(agrees);
            if let (Some(pair), Some(_)) = (agreeing.next(), agreeing.next()) {
                let exponent = ratio(&pair[0]).abs().log10();
                if (exponent - exponent.round()).abs() < 0.005 && exponent.abs() < 15.0 {
                    let power = |exponent: f64| 10i64.pow(exponent.round().max(0.0) as u32);
                    let sign = ratio(&pair[0]).signum() as i64;
                    let product =
                        Product { multiplier: sign * power(-exponent), divisor: power(exponent) };
                    found.push(Relation::new(Prediction::Product(product), vec![*first, *second]));
                }
            }
        }
    }
    found.truncate(3);
    found
}

/// Columns that divide the target in every row, as a quantity divides an amount, each with
/// the lookups that predict the quotient.
pub(super) fn multiples(statistics: &Statistics, target: usize, lane: &Lane) -> Vec<Relation> {
    let (values, others) = statistics.small_sample(target, lane);
    let own_unit = common_divisor(values.iter().map(|value| value.unsigned_abs())).max(1);
    let divides = |(_, factors): &&(usize, Vec<i64>)| {
        let unit = common_divisor(factors.iter().map(|factor| factor.unsigned_abs())).max(1);
        let mut surprising = 0;
        let all = values.iter().zip(factors).all(|(value, factor)| {
            let (value, factor) = (value.unsigned_abs(), factor.unsigned_abs() / unit);
            surprising += usize::from(value != 0 && !own_unit.is_multiple_of(factor));
            value.is_multiple_of(factor)
        });
        all && surprising * 3 > values.len()
    };
    let mut found = Vec::new();
    for &(factor, _) in others.iter().filter(divides).take(2) {
        let Some(quotient) = statistics.lanes[factor].and_then(|factor| lane.quotient(factor))
        else {
            continue;
        };
        let lookups = lookup::lookups(statistics, target, &quotient.lane).into_iter();
        let relations = lookups
            .filter(|relation| !relation.operands.contains(&factor))
            .chain([Relation::default()]);
        found.extend(relations.map(|relation| Relation { factor: Some(factor), ..relation }));
    }
    found
}
