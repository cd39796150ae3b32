//! Finding columns whose weighted sum predicts another.

use super::Statistics;
use crate::encoding::lane::{Lane, Linear, Prediction, Relation};
use crate::encoding::sample::{Sample, WINDOW};
use crate::limits::MAX_REFERENCES;

/// Fractional weights have this many binary places.
const SHIFT: u8 = 16;
/// An operand must remove this share of the remaining variance, which saves about 0.1 bit.
const MIN_EXPLAINED: f64 = 0.13;

/// A numeric lane on the sample, as its values and as its steps from row to row.
pub(super) struct Moments {
    views: [View; 2],
    mean: f64,
}

/// Centred, and scaled to length 1.
struct View {
    unit: Vec<f32>,
    length: f64,
}

impl Moments {
    pub(super) fn new(lane: &Lane, sample: &Sample) -> Option<Self> {
        if !lane.is_numeric {
            return None;
        }
        let is_valid = |row: usize| lane.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let levels = sample.pick(|row| is_valid(row).then(|| lane.all_rows[row] as f64));
        let steps = levels
            .chunks(WINDOW)
            .flat_map(|window| window.windows(2).map(|pair| Some(pair[1]? - pair[0]?)));
        let (steps, _) = View::new(&steps.collect::<Vec<_>>());
        let (levels, mean) = View::new(&levels);
        Some(Self { views: [levels, steps], mean })
    }
}

impl View {
    /// Also returns the mean. Outliers are clipped, or a few would decide every weight.
    fn new(values: &[Option<f64>]) -> (Self, f64) {
        let mut present: Vec<f64> = values.iter().flatten().copied().collect();
        let count = present.len();
        if count == 0 {
            return (Self { unit: vec![0.0; values.len()], length: 0.0 }, 0.0);
        }
        let low = *present.select_nth_unstable_by(count / 50, f64::total_cmp).1;
        let high = *present.select_nth_unstable_by(count - 1 - count / 50, f64::total_cmp).1;
        let clip = |value: f64| value.clamp(low - (high - low) / 2.0, high + (high - low) / 2.0);
        let mean = present.iter().copied().map(clip).sum::<f64>() / count as f64;
        let centred: Vec<f64> =
            values.iter().map(|value| value.map_or(0.0, |value| clip(value) - mean)).collect();
        let length = centred.iter().map(|value| value * value).sum::<f64>().sqrt();
        let unit =
            centred.iter().map(|value| (value / length.max(f64::MIN_POSITIVE)) as f32).collect();
        (Self { unit, length }, mean)
    }

    fn correlation(&self, other: &Self) -> f64 {
        // Separate sums let the loop vectorise.
        let mut sums = [0f32; 16];
        let ((a, a_rest), (b, b_rest)) =
            (self.unit.as_chunks::<16>(), other.unit.as_chunks::<16>());
        for (a, b) in a.iter().zip(b) {
            (0..16).for_each(|index| sums[index] += a[index] * b[index]);
        }
        let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
        sums.into_iter().chain(rest).map(f64::from).sum()
    }
}

/// A possible operand during forward selection.
struct Operand<'a> {
    column: usize,
    moments: &'a Moments,
    /// Its parts along the chosen operands, once those are made orthogonal.
    parts: Vec<f64>,
    /// Its covariance with what is left of the target, and what is left of its own variance.
    covariance: f64,
    variance: f64,
}

/// Least-squares fits with one, two and three operands that `allowed` accepts.
pub(super) fn regressions(
    statistics: &Statistics,
    target: usize,
    allowed: &dyn Fn(&[usize]) -> bool,
) -> Vec<Relation> {
    let Some(moments) = &statistics.moments[target] else {
        return Vec::new();
    };
    let mut relations = Vec::new();
    for view in 0..2 {
        let operand = |(column, _)| {
            let other: &Moments = statistics.moments.get::<usize>(column)?.as_ref()?;
            let covariance = other.views[view].correlation(&moments.views[view]);
            Some(Operand { column, moments: other, parts: Vec::new(), covariance, variance: 1.0 })
        };
        let mut pool: Vec<Operand> = statistics.neighbours(target).filter_map(operand).collect();
        let mut chosen: Vec<Operand> = Vec::new();
        let mut unexplained = 1.0;
        while chosen.len() < MAX_REFERENCES && unexplained > 1e-6 {
            let explains = |operand: &Operand| operand.covariance.powi(2) / operand.variance;
            pool.retain(|operand| operand.variance > 1e-5);
            pool.sort_by(|a, b| explains(b).total_cmp(&explains(a)));
            let columns = |next: &Operand| {
                chosen.iter().chain([next]).map(|operand| operand.column).collect::<Vec<_>>()
            };
            let mut useful =
                pool.iter().take_while(|operand| explains(operand) > unexplained * MIN_EXPLAINED);
            let Some(position) = useful.position(|operand| allowed(&columns(operand))) else {
                break;
            };
            let best = pool.remove(position);
            unexplained -= explains(&best);
            pool.iter_mut().for_each(|operand| operand.remove_part_along(&best, view));
            chosen.push(best);
            relations.extend(solve(moments, &chosen, view));
        }
    }
    relations
}

impl Operand<'_> {
    fn remove_part_along(&mut self, chosen: &Self, view: usize) {
        let shared: f64 = self.parts.iter().zip(&chosen.parts).map(|(a, b)| a * b).sum();
        let correlation = self.moments.views[view].correlation(&chosen.moments.views[view]);
        let part = (correlation - shared) / chosen.variance.sqrt();
        self.covariance -= part * chosen.covariance / chosen.variance.sqrt();
        self.variance -= part * part;
        self.parts.push(part);
    }
}

/// The fit in fixed point, and in whole numbers if its weights are nearly whole.
fn solve(target: &Moments, chosen: &[Operand], view: usize) -> Vec<Relation> {
    let mut weights = vec![0.0; chosen.len()];
    for (index, operand) in chosen.iter().enumerate().rev() {
        let later: f64 = (index + 1..chosen.len())
            .map(|other| chosen[other].parts[index] * weights[other])
            .sum();
        weights[index] =
            (operand.covariance / operand.variance.sqrt() - later) / operand.variance.sqrt();
    }
    for (weight, operand) in weights.iter_mut().zip(chosen) {
        *weight *= target.views[view].length / operand.moments.views[view].length;
    }
    let is_whole = |weight: &f64| weight.round() != 0.0 && (weight - weight.round()).abs() < 0.12;
    let shifts = weights.iter().all(is_whole).then_some(0).into_iter().chain([SHIFT]);
    let at_shift = |shift: u8| {
        let one = f64::from(1u32 << shift);
        let weights: Vec<i64> =
            weights.iter().map(|weight| (weight * one).round() as i64).collect();
        let predicted: f64 = weights
            .iter()
            .zip(chosen)
            .map(|(&weight, operand)| weight as f64 * operand.moments.mean)
            .sum();
        let linear = Linear { weights, bias: (target.mean * one - predicted) as i64, shift };
        Relation::new(
            Prediction::Linear(linear),
            chosen.iter().map(|operand| operand.column).collect(),
        )
    };
    shifts.map(at_shift).collect()
}

/// Sums and differences of two columns that are exact in many rows, however wild in the others.
pub(super) fn exact_sums(statistics: &Statistics, target: usize, lane: &Lane) -> Vec<Relation> {
    let (values, others) = statistics.small_sample(target, lane);
    let mut found = Vec::new();
    for (position, (first, a)) in others.iter().enumerate() {
        for (second, b) in &others[position + 1..] {
            for [x, y] in [[1i64, 1], [1, -1], [-1, 1]] {
                let rows = values.iter().zip(a).zip(b);
                let is_exact = |&((&value, &a), &b): &((&i64, &i64), &i64)| {
                    a != 0 && b != 0 && value == a.wrapping_mul(x).wrapping_add(b.wrapping_mul(y))
                };
                let hits = rows.filter(is_exact).count();
                if hits * 3 > values.len() {
                    let linear = Linear { weights: vec![x, y], bias: 0, shift: 0 };
                    found.push((
                        hits,
                        Relation::new(Prediction::Linear(linear), vec![*first, *second]),
                    ));
                }
            }
        }
    }
    found.sort_by_key(|&(hits, _)| std::cmp::Reverse(hits));
    found.into_iter().take(2).map(|(_, relation)| relation).collect()
}
