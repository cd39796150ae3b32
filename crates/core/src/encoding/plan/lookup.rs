//! Finding columns whose equal values go with equal or near values of another.

use super::Statistics;
use crate::encoding::divisor::common_divisor;
use crate::encoding::lane::{Lane, Lookup, Prediction, Relation};
use crate::encoding::nulls::for_each_valid;

const PAIRS: usize = 400;
const MIN_PAIRS: usize = 24;
/// A key must look like saving this many bits a row before its table is built.
const MIN_SAVING: f64 = 0.3;

type Pair = (u32, u32);

/// A column that could index a table.
pub(super) struct LookupKey {
    /// Scattered rows, each with the last row before it that has the same key.
    pairs: Vec<Pair>,
    /// The share of rows whose key has been seen before.
    repeats: f64,
}

impl LookupKey {
    pub(super) fn new(lane: &Lane) -> Option<Self> {
        let ranks = lane.ranks()?;
        let repeats = ranks.codes.len() - ranks.entries.len();
        let stride = (repeats / PAIRS).max(1) | 1;
        let mut last_rows = vec![u32::MAX; ranks.entries.len()];
        let (mut codes, mut pairs, mut wait) = (ranks.codes.iter(), Vec::new(), 1);
        for_each_valid(lane.all_rows.len(), lane.nulls.as_ref(), |row| {
            let Some(&code) = codes.next() else { return };
            let earlier = std::mem::replace(&mut last_rows[code as usize], row as u32);
            wait -= usize::from(earlier != u32::MAX);
            if wait == 0 {
                pairs.push((row as u32, earlier));
                wait = stride;
            }
        });
        Some(Self { pairs, repeats: repeats as f64 / lane.all_rows.len() as f64 })
    }
}

/// How alike the target is within pairs of rows.
#[derive(Clone, Copy)]
struct Similarity {
    /// The share of pairs that are equal.
    hits: f64,
    /// The mean bits of their difference.
    bits: f64,
    pairs: usize,
}

struct Target<'a> {
    lane: &'a Lane,
    step_bits: u32,
}

impl Target<'_> {
    fn similarity(&self, pairs: impl Iterator<Item = Pair>) -> Option<Similarity> {
        let is_valid =
            |row: u32| self.lane.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row as usize));
        let (mut count, mut hits, mut bits) = (0, 0, 0);
        for (a, b) in pairs.filter(|&(a, b)| is_valid(a) && is_valid(b)) {
            let distance = self.lane.all_rows[a as usize].abs_diff(self.lane.all_rows[b as usize]);
            count += 1;
            hits += usize::from(distance == 0);
            bits += (u64::BITS - distance.leading_zeros()).saturating_sub(self.step_bits);
        }
        let share = |total: f64| total / count as f64;
        let hits = share(hits as f64);
        let bits = match self.lane.is_numeric {
            true => share(bits.into()) + 1.0 - hits,
            false => (1.0 - hits) * (self.lane.own_cost().bits + 1.0),
        };
        (count >= MIN_PAIRS).then_some(Similarity { hits, bits, pairs: count })
    }
}

impl Similarity {
    /// The bits that distances would save over `base`, and those that a list of choices would.
    fn saving(self, base: Self) -> (f64, f64) {
        let chance = base.hits.max(1.0 / base.pairs as f64);
        // Discounting by two standard errors keeps luck from passing for a relation.
        let hits = self.hits - 2.0 * (self.hits * (1.0 - self.hits) / self.pairs as f64).sqrt();
        let luck = 3.0 / (self.pairs as f64).sqrt();
        (base.bits - self.bits - luck, if hits > chance { (hits / chance).log2() } else { 0.0 })
    }

    fn best_saving(self, base: Self) -> f64 {
        let (near, equal) = self.saving(base);
        near.max(equal)
    }
}

pub(super) fn lookups(statistics: &Statistics, column: usize, lane: &Lane) -> Vec<Relation> {
    let steps = lane.valid_rows.iter().take(256).map(|value| value.abs_diff(lane.valid_rows[0]));
    let target = Target { lane, step_bits: common_divisor(steps).max(1).ilog2() };
    let rows = statistics.sample.rows.iter().map(|&row| row as u32);
    let Some(base) = target.similarity(rows.filter(|&row| row > 0).map(|row| (row, row - 1)))
    else {
        return Vec::new();
    };
    let screen = |(other, _)| {
        let key: &LookupKey = statistics.keys.get::<usize>(other)?.as_ref()?;
        let similarity = target.similarity(key.pairs.iter().copied())?;
        let saving = similarity.best_saving(base) * key.repeats;
        (saving > MIN_SAVING).then_some((saving, other, key, similarity))
    };
    let mut candidates: Vec<_> = statistics.neighbours(column).filter_map(screen).collect();
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut relations = Vec::new();
    let mut add = |keys: Vec<usize>, similarity: Similarity| {
        let tables = tables(lane, similarity, base, statistics.thorough);
        relations.extend(
            tables.into_iter().map(|table| Relation::new(Prediction::Lookup(table), keys.clone())),
        );
    };
    let breadth = if statistics.thorough { 4 } else { 2 };
    for (place, &(_, first, key, similarity)) in candidates.iter().take(breadth).enumerate() {
        add(vec![first], similarity);
        if place < breadth / 2
            && let Some((second, joint)) = second_key(statistics, column, &target, key, similarity)
        {
            add(vec![first, second], joint);
        }
    }
    relations
}

/// The column whose agreement, on top of the first key's, makes the target most alike.
fn second_key(
    statistics: &Statistics,
    column: usize,
    target: &Target,
    first: &LookupKey,
    alone: Similarity,
) -> Option<(usize, Similarity)> {
    if alone.hits > 0.97 {
        return None;
    }
    let joint = |(other, lane): (usize, &Lane)| {
        let agreeing = first
            .pairs
            .iter()
            .filter(|&&(a, b)| lane.all_rows[a as usize] == lane.all_rows[b as usize]);
        Some((other, target.similarity(agreeing.copied())?))
    };
    // A second key that seldom agrees would split the table into slots of one row.
    let merit = |joint: &Similarity| {
        joint.best_saving(alone) * (joint.pairs as f64 / alone.pairs as f64).sqrt()
    };
    let best = statistics
        .neighbours(column)
        .filter_map(joint)
        .max_by(|a, b| merit(&a.1).total_cmp(&merit(&b.1)));
    best.filter(|(_, joint)| merit(joint) > 0.1)
}

fn tables(lane: &Lane, similarity: Similarity, base: Similarity, thorough: bool) -> Vec<Lookup> {
    let (near, equal) = similarity.saving(base);
    if similarity.hits == 1.0 {
        return vec![Lookup::Fixed, Lookup::Latest][..1 + usize::from(thorough)].to_vec();
    }
    let worthwhile = [
        (Lookup::Choice, equal > 0.1),
        (Lookup::Latest, near > 0.1 && (lane.is_numeric || similarity.hits > 0.3)),
        (Lookup::Fixed, near > 0.1 && lane.is_numeric && similarity.hits < 0.5),
    ];
    worthwhile
        .into_iter()
        .filter_map(|(table, is_worthwhile)| is_worthwhile.then_some(table))
        .collect()
}
