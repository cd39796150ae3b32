//! Which columns predict which: found on one chunk, and checked again on each that uses it.

mod linear;
mod lookup;
mod product;
mod schedule;

use rayon::prelude::*;
pub use schedule::PlanSchedule;

use super::lane::{Fit, Lane, Relation};
use super::sample::Sample;
use super::{Column, Compression};
use crate::limits::MAX_REFERENCES;

/// A column is compared with this many others, the nearest, so planning is linear in the width.
const NEIGHBOURS: usize = 48;
/// Fewer rows cannot repay a relation, nor show one reliably.
const MIN_ROWS: usize = 128;
/// A lane this cheap has nothing to gain.
const NEGLIGIBLE_BITS: f64 = 0.15;

#[derive(Debug, Default)]
pub struct Plan {
    relations: Vec<Option<Relation>>,
}

/// The chunk, as the searches see it.
struct Statistics<'a> {
    lanes: Vec<Option<&'a Lane>>,
    keys: Vec<Option<lookup::LookupKey>>,
    sample: Sample,
    moments: Vec<Option<linear::Moments>>,
    thorough: bool,
}

struct Proposal {
    target: usize,
    relation: Relation,
    /// Bits saved over the whole chunk.
    saving: f64,
}

impl Plan {
    /// `independent` columns may predict others, but are never predicted.
    pub fn new(columns: &[Column], independent: &[usize], compression: Compression) -> Self {
        let mut plan = Self { relations: vec![None; columns.len()] };
        let rows = columns.first().map_or(0, |column| column.array.len());
        if rows < MIN_ROWS || columns.len() < 2 {
            return plan;
        }
        let statistics = Statistics::new(columns, rows, compression.is_thorough());
        let is_free =
            |&target: &usize| columns[target].forced.is_none() && !independent.contains(&target);
        let targets = (0..columns.len()).into_par_iter().filter(is_free);
        let mut queue: Vec<Proposal> =
            targets.flat_map_iter(|target| statistics.propose(target)).collect();
        queue.sort_by(|a, b| a.saving.total_cmp(&b.saving));
        let mut users = vec![Vec::new(); columns.len()];
        let mut retried = vec![0; columns.len()];
        while let Some(Proposal { target, relation, .. }) = queue.pop() {
            if plan.relations[target].is_some() {
                continue;
            }
            if plan.allows(target, &relation.references(), &users) {
                relation.references().into_iter().for_each(|column| users[column].push(target));
                plan.relations[target] = Some(relation);
            } else if retried[target] < if statistics.thorough { 3 } else { 1 } {
                // Its best predictors are out of reach now, but others may do nearly as well.
                retried[target] += 1;
                let allowed = |operands: &[usize]| plan.allows(target, operands, &users);
                for proposal in
                    statistics.judge(target, linear::regressions(&statistics, target, &allowed))
                {
                    queue.insert(
                        queue.partition_point(|other| other.saving < proposal.saving),
                        proposal,
                    );
                }
            }
        }
        plan
    }

    pub(super) fn relation(&self, column: usize) -> Option<&Relation> {
        self.relations.get(column)?.as_ref()
    }

    /// Whether `target` can refer to `references` without a cycle or too long a reach, for
    /// itself and for the columns that already lean on it. `users` inverts the relations.
    fn allows(&self, target: usize, references: &[usize], users: &[Vec<usize>]) -> bool {
        let mut affected = vec![target];
        while let Some(column) = affected.pop() {
            let mut needed = Vec::new();
            let mut pending = vec![column];
            while let Some(next) = pending.pop() {
                let direct = if next == target {
                    Some(references.to_vec())
                } else {
                    self.relation(next).map(Relation::references)
                };
                for other in direct.into_iter().flatten() {
                    if !needed.contains(&other) {
                        needed.push(other);
                        pending.push(other);
                    }
                }
            }
            if needed.len() > MAX_REFERENCES || needed.contains(&column) {
                return false;
            }
            affected.extend(&users[column]);
        }
        true
    }
}

impl<'a> Statistics<'a> {
    fn new(columns: &'a [Column], rows: usize, thorough: bool) -> Self {
        let lanes: Vec<Option<&Lane>> =
            columns.iter().map(|column| column.lane().filter(|lane| !lane.is_constant())).collect();
        let sample = Sample::of(rows);
        let describe = |lane: &Option<&Lane>| {
            (
                lane.and_then(lookup::LookupKey::new),
                lane.and_then(|lane| linear::Moments::new(lane, &sample)),
            )
        };
        let (keys, moments) = lanes.par_iter().map(describe).unzip();
        Self { lanes, keys, sample, moments, thorough }
    }

    /// The other columns with a lane, among those nearest to `target`.
    fn neighbours(&self, target: usize) -> impl Iterator<Item = (usize, &'a Lane)> {
        let width = self.lanes.len();
        let start = target.saturating_sub(NEIGHBOURS / 2).min(width.saturating_sub(NEIGHBOURS + 1));
        (start..width.min(start + NEIGHBOURS + 1))
            .filter(move |&column| column != target)
            .filter_map(|column| Some((column, self.lanes[column]?)))
    }

    fn propose(&self, target: usize) -> Vec<Proposal> {
        let Some(lane) = self.lanes[target].filter(|lane| lane.own_cost().bits > NEGLIGIBLE_BITS)
        else {
            return Vec::new();
        };
        let mut relations = lookup::lookups(self, target, lane);
        if lane.is_numeric {
            relations.extend(linear::regressions(self, target, &|_| true));
            relations.extend(linear::exact_sums(self, target, lane));
            relations.extend(product::products(self, target, lane));
            relations.extend(product::multiples(self, target, lane));
        }
        self.judge(target, relations)
    }

    fn judge(&self, target: usize, relations: Vec<Relation>) -> Vec<Proposal> {
        let judge = |relation: Relation| {
            let lanes = |column: usize| self.lanes[column];
            let lane = self.lanes[target]?;
            let saving =
                Fit::new(lane, &relation, &lanes)?.net_saving() * lane.valid_rows.len() as f64;
            (saving > 0.0).then_some(Proposal { target, relation, saving })
        };
        relations.into_iter().filter_map(judge).collect()
    }

    /// A few scattered valid rows of `lane`, and the numeric neighbours' values in them.
    fn small_sample(&self, target: usize, lane: &Lane) -> (Vec<i64>, Vec<(usize, Vec<i64>)>) {
        let valid = self
            .sample
            .rows
            .iter()
            .filter(|&&row| lane.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        let stride = (self.sample.rows.len() / 24).max(1) | 1;
        let rows: Vec<usize> = valid.step_by(stride).copied().collect();
        let pick = |lane: &Lane| rows.iter().map(|&row| lane.all_rows[row]).collect();
        let numeric = self.neighbours(target).filter(|(_, other)| other.is_numeric);
        (pick(lane), numeric.map(|(column, other)| (column, pick(other))).collect())
    }
}
