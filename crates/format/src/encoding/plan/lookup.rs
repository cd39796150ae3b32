//! Finding columns whose equal values go with equal or near values of another.
//!
//! Building a table takes a pass over the chunk, so keys are screened first. A key is worth trying
//! if the target is more alike in two rows that share the key than in two consecutive rows.

use super::Statistics;
use crate::encoding::divisor::common_divisor;
use crate::encoding::lane::{Lane, Lookup, Prediction, Relation};
use crate::encoding::nulls::for_each_valid;

/// A key is screened on about this many pairs of rows. More would be surer, and slower.
const PAIRS: usize = 400;
/// Fewer pairs than this show nothing.
const MIN_PAIRS: usize = 24;
/// The target's step is taken from this many of its first rows.
const STEP_ROWS: usize = 256;
/// The share of equal pairs is lowered by this many standard errors, so that chance does not pass
/// for a relation.
const STANDARD_ERRORS: f64 = 2.0;
/// For the same reason, the bits of a distance are raised by this over the root of the pairs.
const DISTANCE_ERROR_BITS: f64 = 3.0;

/// A key must look like saving this many bits a row before its table is built.
const THOROUGH_KEY_SAVING: f64 = 0.3;
const QUICK_KEY_SAVING: f64 = 2.0;
/// A second key must look like saving this many more.
const MIN_SECOND_KEY_SAVING: f64 = 0.1;
/// A kind of lookup is built only if it looks like saving this many.
const MIN_KIND_SAVING: f64 = 0.1;
/// How many keys have their tables built. The better half are also tried with a second key.
const QUICK_KEYS: usize = 1;
const THOROUGH_KEYS: usize = 4;

/// Above this share of equal pairs, a second key has too little left to explain.
const SECOND_KEY_MAX_EQUAL: f64 = 0.97;
/// The distance between codes means nothing, so their latest value helps only if it often recurs.
const LATEST_CODE_MIN_EQUAL: f64 = 0.3;
/// Where most pairs are equal but not all, a mean would miss the value that recurs.
const MEAN_MAX_EQUAL: f64 = 0.5;

/// A row, and an earlier one.
type Pair = (u32, u32);

/// A column that could index a table.
pub(super) struct LookupKey {
    /// Scattered rows, each with the last row before it that has the same key.
    pairs: Vec<Pair>,
    /// The share of rows whose key has been seen before. Only they can gain from a table.
    repeats: f64,
}

impl LookupKey {
    pub(super) fn new(lane: &Lane) -> Option<Self> {
        const UNSEEN: u32 = u32::MAX;
        let ranks = lane.ranks()?;
        let rows = lane.all_rows.len();
        let repeats = ranks.codes.len() - ranks.entries.len();
        // An odd stride does not fall in step with keys that alternate.
        let stride = (repeats / PAIRS) | 1;
        let mut last_rows = vec![UNSEEN; ranks.entries.len()];
        let mut codes = ranks.codes.iter();
        let mut pairs = Vec::new();
        let mut repeats_until_pair = 1;
        for_each_valid(rows, lane.nulls.as_ref(), |row| {
            let Some(&code) = codes.next() else { return };
            let earlier = std::mem::replace(&mut last_rows[code as usize], row as u32);
            repeats_until_pair -= usize::from(earlier != UNSEEN);
            if repeats_until_pair == 0 {
                pairs.push((row as u32, earlier));
                repeats_until_pair = stride;
            }
        });
        Some(Self { pairs, repeats: repeats as f64 / rows as f64 })
    }
}

/// How alike the target is within pairs of rows.
#[derive(Clone, Copy)]
struct Similarity {
    /// The share of pairs that are equal.
    equal: f64,
    /// The mean bits that one row takes, given the other.
    bits: f64,
    pairs: usize,
}

/// The bits a row that a lookup looks like saving.
struct Saving {
    /// By storing distances: a fixed or latest lookup.
    by_distance: f64,
    /// By storing places in a list: a choice lookup.
    by_choice: f64,
}

impl Saving {
    fn best(&self) -> f64 {
        self.by_distance.max(self.by_choice)
    }
}

impl Similarity {
    fn saving_over(self, base: Self) -> Saving {
        let pairs = self.pairs as f64;
        let by_distance = base.bits - self.bits - DISTANCE_ERROR_BITS / pairs.sqrt();
        let standard_error = (self.equal * (1.0 - self.equal) / pairs).sqrt();
        let equal = self.equal - STANDARD_ERRORS * standard_error;
        let base_equal = base.equal.max(1.0 / base.pairs as f64);
        // Two draws from n choices are equal once in n, so this compares the numbers of choices.
        let by_choice = if equal > base_equal { (equal / base_equal).log2() } else { 0.0 };
        Saving { by_distance, by_choice }
    }
}

struct Target<'a> {
    column: usize,
    lane: &'a Lane,
    /// The bits of a distance that the stream's step would take out.
    step_bits: u32,
}

impl<'a> Target<'a> {
    fn new(column: usize, lane: &'a Lane) -> Self {
        let values = &lane.valid_rows;
        let distances = values.iter().take(STEP_ROWS).map(|value| value.abs_diff(values[0]));
        Self { column, lane, step_bits: common_divisor(distances).max(1).ilog2() }
    }

    fn similarity(&self, pairs: impl Iterator<Item = Pair>) -> Option<Similarity> {
        let lane = self.lane;
        let (mut count, mut equal_pairs, mut distance_bits) = (0, 0, 0);
        let pairs = pairs.map(|(a, b)| (a as usize, b as usize));
        for (a, b) in pairs.filter(|&(a, b)| lane.is_valid(a) && lane.is_valid(b)) {
            let distance = lane.all_rows[a].abs_diff(lane.all_rows[b]);
            count += 1;
            equal_pairs += usize::from(distance == 0);
            distance_bits += (u64::BITS - distance.leading_zeros()).saturating_sub(self.step_bits);
        }
        let equal = equal_pairs as f64 / count as f64;
        let bits = if lane.is_numeric {
            // A distance that is not zero also has a sign.
            f64::from(distance_bits) / count as f64 + 1.0 - equal
        } else {
            // A code that differs takes a bit to say so, and then all its own.
            (1.0 - equal) * (lane.own_cost().bits + 1.0)
        };
        (count >= MIN_PAIRS).then_some(Similarity { equal, bits, pairs: count })
    }
}

/// A key that has passed the screen.
struct Candidate<'a> {
    column: usize,
    key: &'a LookupKey,
    similarity: Similarity,
    saving: f64,
}

pub(super) fn lookups(statistics: &Statistics, column: usize, lane: &Lane) -> Vec<Relation> {
    let target = Target::new(column, lane);
    let rows = statistics.sample.rows.iter().map(|&row| row as u32);
    let consecutive = rows.filter(|&row| row > 0).map(|row| (row, row - 1));
    let Some(base) = target.similarity(consecutive) else {
        return Vec::new();
    };
    let (most_keys, least_saving) = match statistics.thorough {
        true => (THOROUGH_KEYS, THOROUGH_KEY_SAVING),
        false => (QUICK_KEYS, QUICK_KEY_SAVING),
    };
    let screen = |(column, _): (usize, _)| {
        let key = statistics.keys[column].as_ref()?;
        let similarity = target.similarity(key.pairs.iter().copied())?;
        let saving = similarity.saving_over(base).best() * key.repeats;
        (saving > least_saving).then_some(Candidate { column, key, similarity, saving })
    };
    let mut candidates: Vec<_> = statistics.neighbours(column).filter_map(screen).collect();
    candidates.sort_by(|a, b| b.saving.total_cmp(&a.saving));

    let mut relations = Vec::new();
    let mut add = |keys: &[usize], similarity: Similarity| {
        for lookup in worthwhile_kinds(lane, similarity, base, statistics.thorough) {
            relations.push(Relation::new(Prediction::Lookup(lookup), keys.to_vec()));
        }
    };
    for (place, first) in candidates.iter().take(most_keys).enumerate() {
        add(&[first.column], first.similarity);
        if place < most_keys / 2
            && let Some((second, joint)) = second_key(statistics, &target, first)
        {
            add(&[first.column, second], joint);
        }
    }
    relations
}

/// The column whose agreement, on top of the first key's, makes the target most alike.
fn second_key(
    statistics: &Statistics,
    target: &Target,
    first: &Candidate,
) -> Option<(usize, Similarity)> {
    let alone = first.similarity;
    if alone.equal > SECOND_KEY_MAX_EQUAL {
        return None;
    }
    let with_key = |(column, lane): (usize, &Lane)| {
        let agrees = |&(a, b): &Pair| lane.all_rows[a as usize] == lane.all_rows[b as usize];
        let agreeing = first.key.pairs.iter().copied().filter(agrees);
        Some((column, target.similarity(agreeing)?))
    };
    // A second key that seldom agrees would split the table into slots of one row.
    let saving = |joint: &Similarity| {
        let agreement = joint.pairs as f64 / alone.pairs as f64;
        joint.saving_over(alone).best() * agreement.sqrt()
    };
    let joints = statistics.neighbours(target.column).filter_map(with_key);
    let best = joints.max_by(|(_, a), (_, b)| saving(a).total_cmp(&saving(b)));
    best.filter(|(_, joint)| saving(joint) > MIN_SECOND_KEY_SAVING)
}

fn worthwhile_kinds(
    lane: &Lane,
    similarity: Similarity,
    base: Similarity,
    thorough: bool,
) -> Vec<Lookup> {
    let mut kinds = Vec::new();
    if similarity.equal == 1.0 {
        kinds.push(Lookup::Fixed);
        // The pairs may have missed a rare change, which would spoil a slot's mean.
        if thorough {
            kinds.push(Lookup::Latest);
        }
        return kinds;
    }
    let saving = similarity.saving_over(base);
    if saving.by_choice > MIN_KIND_SAVING {
        kinds.push(Lookup::Choice);
    }
    if saving.by_distance > MIN_KIND_SAVING {
        if lane.is_numeric || similarity.equal > LATEST_CODE_MIN_EQUAL {
            kinds.push(Lookup::Latest);
        }
        if lane.is_numeric && similarity.equal < MEAN_MAX_EQUAL {
            kinds.push(Lookup::Fixed);
        }
    }
    kinds
}
