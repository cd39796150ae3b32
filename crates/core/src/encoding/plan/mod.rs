//! Which columns predict which: found on one chunk, and checked again on each that uses it.
//!
//! 1. `statistics` summarises each lane once.
//! 2. Cheap searches suggest relations for each column: `lookup`, `regression`, `sum` and `product`.
//! 3. A [`Fit`] estimates what each suggestion saves.
//! 4. [`Plan::new`] takes them greedily, the largest saving first, as long as no column comes to
//!    need itself or more than [`MAX_REFERENCES`] others.
//!
//! A threshold in a search only decides what is worth estimating. A looser one plans more slowly
//! and may find more; none can make a value wrong. `schedule` says which chunks are planned.

#[cfg(test)]
mod examples;
mod lookup;
mod product;
mod regression;
mod schedule;
mod series;
mod statistics;
mod sum;

use rayon::prelude::*;
pub use schedule::PlanSchedule;
use statistics::Statistics;

use super::lane::{Fit, Lane, Relation};
use super::{Column, Compression, with_references};
use crate::limits::MAX_REFERENCES;

/// Fewer rows cannot repay a relation, nor show one reliably.
const MIN_ROWS: usize = 128;
/// A lane of this few bits a row could hardly pay the price of a reference, and is not searched.
const NEGLIGIBLE_BITS: f64 = 0.15;
/// How often a column whose relation was out of reach is searched again. Each time costs a
/// regression, and they run one after another.
const QUICK_RETRIES: usize = 1;
const THOROUGH_RETRIES: usize = 3;

#[derive(Debug, Default)]
pub struct Plan {
    relations: Vec<Option<Relation>>,
}

struct Proposal {
    target: usize,
    relation: Relation,
    /// Bits over the whole chunk.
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
        let proposals = targets.flat_map_iter(|target| propose(&statistics, target)).collect();
        plan.take_greedily(proposals, &statistics);
        plan
    }

    fn take_greedily(&mut self, mut queue: Vec<Proposal>, statistics: &Statistics) {
        queue.sort_by(|a, b| a.saving.total_cmp(&b.saving));
        let width = self.relations.len();
        let retries = if statistics.thorough { THOROUGH_RETRIES } else { QUICK_RETRIES };
        let mut retries_left = vec![retries; width];
        let mut users = vec![Vec::new(); width];
        while let Some(Proposal { target, relation, .. }) = queue.pop() {
            if self.relations[target].is_some() {
                continue;
            }
            let references = relation.references();
            if self.allows(target, &references, &users) {
                references.into_iter().for_each(|column| users[column].push(target));
                self.relations[target] = Some(relation);
            } else if retries_left[target] > 0 {
                // Its best predictors are out of reach now, but others may do nearly as well.
                retries_left[target] -= 1;
                let allowed = |operands: &[usize]| self.allows(target, operands, &users);
                let relations = regression::regressions(statistics, target, &allowed);
                for proposal in those_that_save(statistics, target, relations) {
                    let place = queue.partition_point(|other| other.saving < proposal.saving);
                    queue.insert(place, proposal);
                }
            }
        }
    }

    pub(super) fn relation(&self, column: usize) -> Option<&Relation> {
        self.relations.get(column)?.as_ref()
    }

    /// Whether `target` can refer to `references` without a cycle or too many columns needed, for
    /// itself and for the columns that already depend on it. `users` inverts the relations.
    fn allows(&self, target: usize, references: &[usize], users: &[Vec<usize>]) -> bool {
        let mut affected = vec![target];
        while let Some(column) = affected.pop() {
            let needed = self.needed_by(column, target, references);
            if needed.len() > MAX_REFERENCES || needed.contains(&column) {
                return false;
            }
            affected.extend(&users[column]);
        }
        true
    }

    /// What `column` would need if `target` referred to `references`.
    fn needed_by(&self, column: usize, target: usize, references: &[usize]) -> Vec<usize> {
        let references_of = |column: usize| match self.relation(column) {
            _ if column == target => references.to_vec(),
            relation => relation.map(Relation::references).unwrap_or_default(),
        };
        with_references(&references_of(column), references_of)
    }
}

/// Runs every search that suits the column.
fn propose(statistics: &Statistics, target: usize) -> Vec<Proposal> {
    let is_costly = |lane: &&Lane| lane.own_cost().bits > NEGLIGIBLE_BITS;
    let Some(lane) = statistics.lanes[target].filter(is_costly) else {
        return Vec::new();
    };
    let mut relations = lookup::lookups(statistics, target, lane);
    if lane.is_numeric {
        let sample = statistics.small_sample(target, lane);
        relations.extend(regression::regressions(statistics, target, &|_| true));
        relations.extend(sum::exact_sums(&sample));
        relations.extend(product::products(&sample));
        relations.extend(product::multiples(statistics, target, lane, &sample));
    }
    those_that_save(statistics, target, relations)
}

fn those_that_save(
    statistics: &Statistics,
    target: usize,
    relations: Vec<Relation>,
) -> Vec<Proposal> {
    let estimate = |relation: Relation| {
        let lanes = |column: usize| statistics.lanes[column];
        let lane = statistics.lanes[target]?;
        let saving_per_row = Fit::new(lane, &relation, &lanes)?.net_saving();
        let saving = saving_per_row * lane.valid_rows.len() as f64;
        (saving > 0.0).then_some(Proposal { target, relation, saving })
    };
    relations.into_iter().filter_map(estimate).collect()
}
