//! Finding sums and differences that are exact in many rows, however wild in the others.
//!
//! Least squares would miss them, since it is drawn to the wild rows.

use std::cmp::Reverse;

use super::statistics::SmallSample;
use crate::encoding::lane::{Linear, Prediction, Relation};

/// A sum must be exact in more than one row in this many.
const EXACT_ONE_IN: usize = 3;
/// Only the most often exact are estimated.
const MAX_SUMS: usize = 2;

pub(super) fn exact_sums(sample: &SmallSample) -> Vec<Relation> {
    let mut found = Vec::new();
    for (first, second) in sample.pairs() {
        for weights in [[1i64, 1], [1, -1], [-1, 1]] {
            // With a zero, a mere copy of the other operand would pass for a sum.
            let is_exact = |&((&value, &a), &b): &((&i64, &i64), &i64)| {
                let sum = a.wrapping_mul(weights[0]).wrapping_add(b.wrapping_mul(weights[1]));
                a != 0 && b != 0 && value == sum
            };
            let rows = sample.target.iter().zip(&first.values).zip(&second.values);
            let exact_rows = rows.filter(is_exact).count();
            if exact_rows * EXACT_ONE_IN > sample.target.len() {
                let linear = Linear { weights: weights.to_vec(), bias: 0, shift: 0 };
                let operands = vec![first.column, second.column];
                found.push((exact_rows, Relation::new(Prediction::Linear(linear), operands)));
            }
        }
    }
    found.sort_by_key(|&(exact_rows, _)| Reverse(exact_rows));
    found.into_iter().take(MAX_SUMS).map(|(_, relation)| relation).collect()
}
