//! Finding columns whose weighted sum predicts another.
//!
//! This is least squares with forward selection: each round adds the operand that explains most of
//! what is left of the target. Gram-Schmidt then takes that operand's part out of the others, and
//! back substitution gives the weights. All of it works on correlations, so every variance starts
//! at 1.

use super::Statistics;
use super::series::{LaneSeries, Variable};
use crate::encoding::lane::{Linear, Prediction, Relation};
use crate::limits::MAX_REFERENCES;

/// Fractional weights have this many binary places. More would leave less of a 64-bit sum for the
/// values.
const SHIFT: u8 = 16;
/// An operand must remove this share of the remaining variance, which saves about 0.1 bit.
const MIN_EXPLAINED: f64 = 0.13;
/// Correlations are summed in `f32`, so less of the target's variance than this is rounding.
const NEGLIGIBLE_VARIANCE: f64 = 1e-6;
/// An operand with less variance of its own is a mix of the chosen ones, and would get a wild weight.
const COLLINEAR_VARIANCE: f64 = 1e-5;
/// Weights this near to whole numbers are also tried as those: an exact relation then leaves no
/// residual, where a fit to a sample would leave noise.
const NEARLY_WHOLE: f64 = 0.12;

/// A possible operand during forward selection.
struct Operand<'a> {
    column: usize,
    series: &'a LaneSeries,
    /// Its parts along the chosen operands, once those are made orthogonal.
    parts: Vec<f64>,
    /// Its covariance with what is left of the target.
    covariance: f64,
    /// What is left of its own variance.
    variance: f64,
}

/// Least-squares fits with one, two and three operands that `allowed` accepts.
pub(super) fn regressions(
    statistics: &Statistics,
    target: usize,
    allowed: &dyn Fn(&[usize]) -> bool,
) -> Vec<Relation> {
    let Some(target_series) = &statistics.series[target] else {
        return Vec::new();
    };
    let mut relations = Vec::new();
    for variable in [Variable::Values, Variable::Differences] {
        let operand = |(column, _): (usize, _)| {
            let series = statistics.series[column].as_ref()?;
            let covariance = series.of(variable).correlation(target_series.of(variable));
            Some(Operand { column, series, parts: Vec::new(), covariance, variance: 1.0 })
        };
        let pool = statistics.neighbours(target).filter_map(operand).collect();
        let chosen = select_forward(pool, variable, allowed);
        for count in 1..=chosen.len() {
            relations.extend(relations_for(target_series, &chosen[..count], variable));
        }
    }
    relations
}

/// The operands, in the order in which they were chosen.
fn select_forward<'a>(
    mut pool: Vec<Operand<'a>>,
    variable: Variable,
    allowed: &dyn Fn(&[usize]) -> bool,
) -> Vec<Operand<'a>> {
    let mut chosen: Vec<Operand> = Vec::new();
    let mut unexplained = 1.0;
    while chosen.len() < MAX_REFERENCES && unexplained > NEGLIGIBLE_VARIANCE {
        pool.retain(|operand| operand.variance > COLLINEAR_VARIANCE);
        pool.sort_by(|a, b| b.explains().total_cmp(&a.explains()));
        let is_useful = |next: &&Operand| next.explains() > unexplained * MIN_EXPLAINED;
        let is_allowed = |next: &Operand| {
            let operands = chosen.iter().chain([next]);
            allowed(&operands.map(|operand| operand.column).collect::<Vec<_>>())
        };
        let Some(position) = pool.iter().take_while(is_useful).position(is_allowed) else {
            break;
        };
        let best = pool.remove(position);
        unexplained -= best.explains();
        pool.iter_mut().for_each(|operand| operand.remove_part_along(&best, variable));
        chosen.push(best);
    }
    chosen
}

impl Operand<'_> {
    /// The variance of the target that choosing it would remove.
    fn explains(&self) -> f64 {
        self.covariance.powi(2) / self.variance
    }

    /// One step of Gram-Schmidt.
    fn remove_part_along(&mut self, chosen: &Self, variable: Variable) {
        let correlation = self.series.of(variable).correlation(chosen.series.of(variable));
        let removed: f64 = self.parts.iter().zip(&chosen.parts).map(|(a, b)| a * b).sum();
        let chosen_length = chosen.variance.sqrt();
        let part = (correlation - removed) / chosen_length;
        self.covariance -= part * chosen.covariance / chosen_length;
        self.variance -= part * part;
        self.parts.push(part);
    }
}

/// The least-squares weights, in the lanes' own units.
fn solve(target: &LaneSeries, chosen: &[Operand], variable: Variable) -> Vec<f64> {
    let mut weights = vec![0.0; chosen.len()];
    for (index, operand) in chosen.iter().enumerate().rev() {
        let later = index + 1..chosen.len();
        let from_later: f64 = later.map(|other| chosen[other].parts[index] * weights[other]).sum();
        let length = operand.variance.sqrt();
        weights[index] = (operand.covariance / length - from_later) / length;
    }
    for (weight, operand) in weights.iter_mut().zip(chosen) {
        *weight *= target.of(variable).length / operand.series.of(variable).length;
    }
    weights
}

/// The fit in whole numbers if its weights are nearly whole, and in fixed point.
fn relations_for(target: &LaneSeries, chosen: &[Operand], variable: Variable) -> Vec<Relation> {
    let weights = solve(target, chosen, variable);
    let is_whole =
        |weight: &f64| weight.round() != 0.0 && (weight - weight.round()).abs() < NEARLY_WHOLE;
    let shifts: &[u8] = if weights.iter().all(is_whole) { &[0, SHIFT] } else { &[SHIFT] };
    let mean = |series: &LaneSeries| series.of(Variable::Values).mean;
    let at_shift = |&shift: &u8| {
        let one = f64::from(1u32 << shift);
        let weights: Vec<i64> =
            weights.iter().map(|weight| (weight * one).round() as i64).collect();
        let terms = weights.iter().zip(chosen);
        let predicted_mean: f64 =
            terms.map(|(&weight, operand)| weight as f64 * mean(operand.series)).sum();
        let bias = (mean(target) * one - predicted_mean) as i64;
        let operands = chosen.iter().map(|operand| operand.column).collect();
        Relation::new(Prediction::Linear(Linear { weights, bias, shift }), operands)
    };
    shifts.iter().map(at_shift).collect()
}
