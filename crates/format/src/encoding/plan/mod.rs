//! Which columns predict which: found on one chunk, and checked again on each that uses it.
//!
//! 1. `statistics` summarises each lane once.
//! 2. Cheap searches suggest relations for each column: `lookup`, `regression`, `sum`, `product` and
//!    `previous`.
//! 3. A [`Fit`] estimates what each suggestion saves.
//! 4. [`Plan::new`] takes them greedily, the largest saving first, as long as no column comes to
//!    need itself or more than [`MAX_REFERENCES`] others.
//!
//! A threshold in a search only decides what is worth estimating. A looser one plans more slowly
//! and may find more; none can make a value wrong. `schedule` says which chunks are planned.

#[cfg(test)]
mod examples;
mod lookup;
mod previous;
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
use super::text::TextCopy;
use super::{Class, Column, Compression, with_references};
use crate::error::Result;
use crate::limits::MAX_REFERENCES;

/// Fewer rows cannot repay a relation, nor show one reliably.
const MIN_ROWS: usize = 128;
/// A lane of this few bits a row could hardly pay the price of a reference, and is not searched.
const NEGLIGIBLE_BITS: f64 = 0.15;
/// How often a column whose relation was out of reach is searched again. Each time costs a
/// regression, and they run one after another, so a quick plan does without.
const THOROUGH_RETRIES: usize = 3;
/// How many of the relations that a greedy plan takes are questioned, each by planning again.
const SECOND_THOUGHTS: usize = 24;

#[derive(Debug, Default)]
pub struct Plan {
    relations: Vec<Option<Relation>>,
    copies: Vec<Option<TextCopy>>,
}

struct Proposal {
    target: usize,
    relation: Relation,
    /// Bits over the whole chunk.
    saving: f64,
}

impl Plan {
    /// `independent` columns may predict others, but are never predicted.
    pub fn new(
        columns: &[Column],
        independent: &[usize],
        compression: Compression,
    ) -> Result<Self> {
        let mut plan = Self::empty(columns.len());
        let rows = columns.first().map_or(0, |column| column.array.len());
        if rows < MIN_ROWS || columns.len() < 2 && !compression.has_techniques() {
            return Ok(plan);
        }
        let statistics = Statistics::new(columns, rows, compression.is_thorough());
        let is_free =
            |&target: &usize| columns[target].forced.is_none() && !independent.contains(&target);
        let targets = (0..columns.len()).into_par_iter().filter(is_free);
        let propose = |target| propose(&statistics, target, compression.has_techniques());
        let mut proposals: Vec<Proposal> = targets.clone().flat_map_iter(propose).collect();
        proposals.sort_by(|a, b| a.saving.total_cmp(&b.saving));
        if compression.has_techniques() {
            proposals = without_obstacles(proposals, columns.len());
        }
        plan.take_greedily(proposals, &statistics);
        if compression.has_techniques() {
            let copies = targets.map(|target| copy_for(columns, &statistics, target));
            plan.take_copies(copies.filter_map(Result::transpose).collect::<Result<_>>()?);
        }
        Ok(plan)
    }

    fn empty(width: usize) -> Self {
        Self { relations: vec![None; width], copies: vec![None; width] }
    }

    /// Takes the largest savings first. No copy is made of a copy.
    fn take_copies(&mut self, mut copies: Vec<(usize, TextCopy, f64)>) {
        copies.sort_by(|a, b| b.2.total_cmp(&a.2));
        for (target, copy, _) in copies {
            let fits = self.needed_by(target, target, &[copy.source]).len() <= MAX_REFERENCES;
            if fits && self.copy(copy.source).is_none() && !self.is_referenced(target) {
                self.copies[target] = Some(copy);
            }
        }
    }

    pub(super) fn copy(&self, column: usize) -> Option<&TextCopy> {
        self.copies.get(column)?.as_ref()
    }

    pub(super) fn is_referenced(&self, column: usize) -> bool {
        self.relations.iter().flatten().any(|relation| relation.references().contains(&column))
            || self.copies.iter().flatten().any(|copy| copy.source == column)
    }

    /// `queue` ascends by saving.
    fn take_greedily(&mut self, mut queue: Vec<Proposal>, statistics: &Statistics) {
        let width = self.relations.len();
        let retries = if statistics.thorough { THOROUGH_RETRIES } else { 0 };
        let mut retries_left = vec![retries; width];
        let mut users = vec![Vec::new(); width];
        while let Some(Proposal { target, relation, .. }) = queue.pop() {
            if self.relations[target].is_some() {
                continue;
            }
            if !self.try_take(target, &relation, &mut users) && retries_left[target] > 0 {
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

    fn try_take(&mut self, target: usize, relation: &Relation, users: &mut [Vec<usize>]) -> bool {
        let references = relation.references();
        let is_allowed = self.allows(target, &references, users);
        if is_allowed {
            references.into_iter().for_each(|column| users[column].push(target));
            self.relations[target] = Some(relation.clone());
        }
        is_allowed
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

/// Drops those of the best proposals that stand in the way of others, which together save more.
/// `proposals` ascend by saving.
fn without_obstacles(proposals: Vec<Proposal>, width: usize) -> Vec<Proposal> {
    // What a greedy plan saves, and the proposals that it takes.
    let outcome = |dropped: &[usize]| {
        let (mut plan, mut users) = (Plan::empty(width), vec![Vec::new(); width]);
        let is_taken = |&place: &usize| {
            let Proposal { target, relation, .. } = &proposals[place];
            plan.relations[*target].is_none()
                && !dropped.contains(&place)
                && plan.try_take(*target, relation, &mut users)
        };
        let taken: Vec<usize> = (0..proposals.len()).rev().filter(is_taken).collect();
        (taken.iter().map(|&place| proposals[place].saving).sum::<f64>(), taken)
    };
    let (mut dropped, mut tried) = (Vec::new(), Vec::new());
    let (mut most, mut taken) = outcome(&dropped);
    while tried.len() < SECOND_THOUGHTS
        && let Some(&place) = taken.iter().find(|place| !tried.contains(*place))
    {
        tried.push(place);
        // Its column's other proposals with the same references would be in the way as much.
        let needs = |place: usize| (proposals[place].target, &proposals[place].relation.operands);
        let alike = (0..proposals.len()).filter(|&other| needs(other) == needs(place));
        let more: Vec<usize> = dropped.iter().copied().chain(alike).collect();
        let (saving, instead) = outcome(&more);
        if saving > most {
            (most, taken, dropped) = (saving, instead, more);
        }
    }
    let kept = proposals.into_iter().enumerate().filter(|(place, _)| !dropped.contains(place));
    kept.map(|(_, proposal)| proposal).collect()
}

/// The text column that the free text of `target` is best made from, and what that saves.
fn copy_for(
    columns: &[Column],
    statistics: &Statistics,
    target: usize,
) -> Result<Option<(usize, TextCopy, f64)>> {
    let is_text = |&column: &usize| Class::of(columns[column].array.data_type()) == Class::Bytes;
    if !is_text(&target) || columns[target].lane().is_some() {
        return Ok(None);
    }
    let sources =
        statistics.near(target).filter(is_text).map(|column| (column, &columns[column].array));
    Ok(TextCopy::find(&columns[target].array, sources)?.map(|(copy, saved)| (target, copy, saved)))
}

/// Runs every search that suits the column.
fn propose(statistics: &Statistics, target: usize, has_series: bool) -> Vec<Proposal> {
    let is_costly = |lane: &&Lane| lane.own_cost().bits > NEGLIGIBLE_BITS;
    let Some(lane) = statistics.lanes[target].filter(is_costly) else {
        return Vec::new();
    };
    let mut relations = lookup::lookups(statistics, target, lane);
    if lane.is_numeric {
        let sample = statistics.small_sample(target, lane);
        let regressions = regression::regressions(statistics, target, &|_| true);
        if has_series {
            relations.extend(previous::recurrences(statistics, target, lane, &regressions));
        }
        relations.extend(regressions);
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
