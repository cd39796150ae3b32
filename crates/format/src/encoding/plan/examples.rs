//! A table for each search, and the relation that it finds for the last column.

use std::sync::Arc;

use arrow::array::Int64Array;
use rand::prelude::*;

use super::*;
use crate::encoding::lane::{Linear, Lookup, Prediction, Product};
use crate::options::Codec;

fn relation_for_last<const WIDTH: usize>(
    mut row: impl FnMut(&mut StdRng) -> [i64; WIDTH],
) -> Option<Relation> {
    let mut rng = StdRng::seed_from_u64(1);
    let rows: Vec<[i64; WIDTH]> = (0..2000).map(|_| row(&mut rng)).collect();
    let column = |index: usize| {
        let array = Int64Array::from_iter_values(rows.iter().map(|row| row[index]));
        Column::new(Arc::new(array), None).unwrap()
    };
    let columns: Vec<Column> = (0..WIDTH).map(column).collect();
    let others: Vec<usize> = (0..WIDTH - 1).collect();
    Plan::new(&columns, &others, Compression::QUICKEST).unwrap().relation(WIDTH - 1).cloned()
}

fn noise(rng: &mut StdRng) -> i64 {
    rng.random_range(1..100_000)
}

#[test]
fn unrelated_columns_get_no_relation() {
    assert_eq!(relation_for_last(|rng| [noise(rng), rng.random_range(0..9), noise(rng)]), None);
}

#[test]
fn regression_finds_the_weights_and_leaves_other_columns_out() {
    let relation = relation_for_last(|rng| {
        let [a, b, unrelated] = [noise(rng), noise(rng), noise(rng)];
        [a, unrelated, b, 3 * a - 2 * b]
    });
    let linear = Linear { weights: vec![3 << 16, -2 << 16], bias: 0, shift: 16 };
    assert_eq!(relation, Some(Relation::new(Prediction::Linear(linear), vec![0, 2])));
}

#[test]
fn a_sum_is_found_among_wild_rows() {
    let relation = relation_for_last(|rng| {
        let [a, b] = [noise(rng), noise(rng)];
        [a, b, if rng.random_bool(0.8) { a + b } else { 1000 * noise(rng) }]
    });
    let linear = Linear { weights: vec![1, 1], bias: 0, shift: 0 };
    assert_eq!(relation, Some(Relation::new(Prediction::Linear(linear), vec![0, 1])));
}

#[test]
fn a_product_is_found_with_its_power_of_ten() {
    let relation = relation_for_last(|rng| {
        let [cents, percent] = [noise(rng), rng.random_range(1..30)];
        [cents, percent, (cents * percent + 50) / 100]
    });
    let product = Product { multiplier: 1, divisor: 100 };
    assert_eq!(relation, Some(Relation::new(Prediction::Product(product), vec![0, 1])));
}

#[test]
fn a_factor_is_found_with_a_lookup_of_its_quotient() {
    let prices = [1999, 45, 78_250, 310, 9001, 57_777, 123, 4567];
    let relation = relation_for_last(|rng| {
        let [article, quantity] = [rng.random_range(0..8), rng.random_range(1..500)];
        [article, quantity, quantity * prices[article as usize]]
    });
    let prediction = Prediction::Lookup(Lookup::Fixed);
    assert_eq!(relation, Some(Relation { prediction, operands: vec![0], factor: Some(1) }));
}

#[test]
fn interleaved_counters_get_a_latest_lookup() {
    let mut readings = [70_000, 5, 900_000, 31_000];
    let relation = relation_for_last(|rng| {
        let meter = rng.random_range(0..readings.len());
        readings[meter] += rng.random_range(1..4);
        [meter as i64, readings[meter]]
    });
    assert_eq!(relation, Some(Relation::new(Prediction::Lookup(Lookup::Latest), vec![0])));
}

#[test]
fn a_running_sum_is_a_series() {
    let (mut rng, mut balance) = (StdRng::seed_from_u64(1), 1 << 50);
    let amounts: Vec<i64> = (0..2000).map(|_| noise(&mut rng) - 50_000).collect();
    let balances = amounts.iter().map(|amount| {
        balance -= amount;
        balance
    });
    let arrays = [Int64Array::from_iter_values(balances), amounts.into()];
    let columns = arrays.map(|array| Column::new(Arc::new(array), None).unwrap());
    let plan = |level| Plan::new(&columns, &[1], Compression::new(Codec::Zstd, level)).unwrap();
    let Some(Relation { prediction: Prediction::Series(rule), operands, factor: None }) =
        plan(19).relation(0).cloned()
    else {
        panic!("no series was found");
    };
    assert_eq!(operands, [1]);
    let one = 1 << rule.shift;
    assert_eq!((rule.own, &rule.weights[..], rule.bias / one), (one, &[[-one, 0]][..], 0));
    assert_eq!(plan(9).relation(0), None);
}
