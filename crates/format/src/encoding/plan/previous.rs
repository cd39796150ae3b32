//! Finding series: columns that the previous row predicts, their own or that of others.

use super::Statistics;
use crate::encoding::lane::{Lane, Prediction, Recurrence, Relation};

/// As in `regression`.
const SHIFT: u8 = 16;
/// An exact rule is looked for in one sampled row in this many, and must hold in a third of them.
const EXACT_STRIDE: usize = 31;
/// Each fit after the first weighs down the rows that the last one missed by much.
const FITS: usize = 3;
/// Added to the diagonal, as a share of it, so that operands that move together get tame weights.
const RIDGE: f64 = 1e-9;

/// The weights of the own previous value, and of an operand's present and previous ones: a copy of
/// the row above, and running sums.
const EXACT_RULES: [(i64, [i64; 2]); 5] =
    [(0, [0, 1]), (1, [1, 0]), (1, [-1, 0]), (1, [0, 1]), (1, [0, -1])];

/// `regressions` suggest which operands are worth a fit with their previous rows.
pub(super) fn recurrences(
    statistics: &Statistics,
    target: usize,
    lane: &Lane,
    regressions: &[Relation],
) -> Vec<Relation> {
    let has_previous = |&row: &usize| row > 0 && lane.is_valid(row) && lane.is_valid(row - 1);
    let rows: Vec<usize> = statistics.sample.rows.iter().copied().filter(has_previous).collect();
    let mut relations = exact_rules(statistics, target, lane, &rows);
    let mut operand_sets: Vec<&[usize]> =
        regressions.iter().map(|relation| &relation.operands[..]).collect();
    operand_sets.push(&[]);
    operand_sets.sort_unstable();
    operand_sets.dedup();
    for operands in operand_sets {
        let lanes: Vec<&Lane> =
            operands.iter().filter_map(|&column| statistics.lanes[column]).collect();
        let recurrence = fit(lane, &lanes, &rows).map(Prediction::Series);
        relations.extend(recurrence.map(|prediction| Relation::new(prediction, operands.to_vec())));
    }
    relations
}

fn exact_rules(
    statistics: &Statistics,
    target: usize,
    lane: &Lane,
    rows: &[usize],
) -> Vec<Relation> {
    let mut relations = Vec::new();
    let (values, rows) = (&lane.all_rows, rows.iter().step_by(EXACT_STRIDE));
    for (column, other) in statistics.neighbours(target).filter(|(_, other)| other.is_numeric) {
        for (own, [present, previous]) in EXACT_RULES {
            let holds = |&&row: &&usize| {
                let terms = [
                    (own, values[row - 1]),
                    (present, other.all_rows[row]),
                    (previous, other.all_rows[row - 1]),
                ];
                let sum = terms.iter().fold(0i64, |sum, (weight, value)| {
                    sum.wrapping_add(weight.wrapping_mul(*value))
                });
                sum == values[row] && sum != values[row - 1]
            };
            if 3 * rows.clone().filter(holds).count() > rows.len() {
                let recurrence =
                    Recurrence { own, weights: vec![[present, previous]], bias: 0, shift: 0 };
                relations.push(Relation::new(Prediction::Series(recurrence), vec![column]));
            }
        }
    }
    relations
}

/// Iteratively reweighted least squares.
fn fit(lane: &Lane, operands: &[&Lane], rows: &[usize]) -> Option<Recurrence> {
    let column = |lane: &Lane, back: usize| {
        Vec::from_iter(rows.iter().map(|row| lane.all_rows[row - back] as f64))
    };
    let mut columns = vec![column(lane, 1)];
    columns.extend(operands.iter().flat_map(|operand| [column(operand, 0), column(operand, 1)]));
    let count = columns.len();
    columns.push(column(lane, 0));
    if rows.len() < 8 * count {
        return None;
    }
    let (mut trust, mut weights, mut bias) = (vec![1.0; rows.len()], Vec::new(), 0.0);
    for _ in 0..FITS {
        let total: f64 = trust.iter().sum();
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let means: Vec<f64> = columns.iter().map(|column| dot(column, &trust) / total).collect();
        let centre = |(column, mean): (&Vec<f64>, &f64)| {
            Vec::from_iter(
                column.iter().zip(&trust).map(|(value, trust)| (value - mean) * trust.sqrt()),
            )
        };
        let centred: Vec<Vec<f64>> = columns.iter().zip(&means).map(centre).collect();
        weights = solve(
            centred[..count].iter().map(|a| centred.iter().map(|b| dot(a, b)).collect()).collect(),
        )?;
        // The bias must make up for the weights as they are stored.
        weights
            .iter_mut()
            .for_each(|weight| *weight = fixed(*weight) as f64 / f64::from(1 << SHIFT));
        bias = means[count] - dot(&weights, &means);
        let miss = |row: usize| {
            let predicted: f64 =
                weights.iter().zip(&columns).map(|(weight, column)| weight * column[row]).sum();
            (columns[count][row] - bias - predicted).abs()
        };
        let mut misses: Vec<f64> = (0..rows.len()).map(miss).collect();
        trust.clone_from(&misses);
        let usual = misses.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1.max(0.5);
        trust.iter_mut().for_each(|miss| *miss = 1.0 / (1.0 + (*miss / (2.0 * usual)).powi(2)));
    }
    let pairs = weights[1..].chunks(2).map(|pair| [fixed(pair[0]), fixed(pair[1])]);
    Some(Recurrence {
        own: fixed(weights[0]),
        weights: pairs.collect(),
        bias: fixed(bias + 0.5),
        shift: SHIFT,
    })
}

fn fixed(value: f64) -> i64 {
    (value * f64::from(1 << SHIFT)).round() as i64
}

/// Gauss-Jordan elimination on the normal equations, each of which ends in its right-hand side.
fn solve(mut equations: Vec<Vec<f64>>) -> Option<Vec<f64>> {
    let count = equations.len();
    (0..count).for_each(|at| equations[at][at] *= 1.0 + RIDGE);
    for at in 0..count {
        let pivot = Some(equations[at].clone()).filter(|pivot| pivot[at] > 0.0)?;
        for (_, equation) in equations.iter_mut().enumerate().filter(|&(other, _)| other != at) {
            let factor = equation[at] / pivot[at];
            equation.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
    }
    Some((0..count).map(|at| equations[at][count] / equations[at][at]).collect())
}
