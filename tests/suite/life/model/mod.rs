//! Seeded sequences of every change against a list of rows, on a store that fails, dies or pauses.
//!
//! `PERMAFROST_MODEL_ROUNDS=40` runs forty times as many, and `PERMAFROST_MODEL_SEED` others.

mod rows;
mod steps;
mod weather;
mod world;

use std::collections::BTreeSet;
use std::path::Path;

use rand::prelude::*;
use rows::Model;
use steps::{KINDS, Kind, Step};
pub use world::Backend;
use world::{SHAPES, Shape, World};

use crate::support::failing::Failure;

const STEPS: usize = 10;
/// Most changes make fewer calls than this.
const MOST_CALLS: i32 = 70;

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    let first = variable("PERMAFROST_MODEL_SEED", 0);
    first..first + usual * variable("PERMAFROST_MODEL_ROUNDS", 1)
}

/// A change whose answer is an error may have had its effect, if the store is to blame.
async fn run_failing(world: &mut World, step: &Step, failure: Failure, call: isize) -> bool {
    let (lab, store) = world.actor().await;
    *store.failure.lock().unwrap() = failure;
    let (outcome, has_failed) = store.failing_at(call, step.run(&lab, world)).await;
    world.log.push(format!("{step:?}, {failure:?} at {call}: {outcome:?}"));

    let after = world.model.after(step, outcome.as_ref().ok().copied().flatten());
    let allowed = match &outcome {
        Ok(_) => Vec::from_iter(after),
        Err(_) if has_failed => Vec::from_iter(after.into_iter().chain([world.model.clone()])),
        Err(error) => {
            assert!(world.may_refuse(error), "{:#?}", world.log);
            vec![world.model.clone()]
        }
    };
    world.settle_on(allowed).await;
    outcome.is_ok()
}

/// `second` runs while `first` is held at one of its calls. Those that succeed count once, in some
/// order, and those that fail not at all. Says whether `first` got as far as that call.
async fn run_interleaved(world: &mut World, first: &Step, second: &Step, call: isize) -> bool {
    let (lab, store) = world.actor().await;
    let (rival, _) = world.actor().await;
    let (one, other, has_paused) =
        store.pausing_at(call, first.run(&lab, world), second.run(&rival, world)).await;
    world.log.push(format!("{first:?} held at {call}: {one:?}; {second:?}: {other:?}"));

    let (mut done, mut unknown) = (Vec::new(), None);
    for (step, outcome) in [(first, one), (second, other)] {
        match outcome {
            Ok(count) => done.push((step, count)),
            Err(error) if error.to_string().contains("unknown whether") => unknown = Some(step),
            Err(error) => assert!(world.may_lose(&error), "{:#?}", world.log),
        }
    }
    let in_order = |steps: &[(&Step, Option<u64>)]| {
        let apply = |model: Model, &(step, count): &(&Step, _)| model.after(step, count);
        steps.iter().try_fold(world.model.clone(), apply)
    };
    let with_unknown = Vec::from_iter(done.iter().copied().chain(unknown.map(|it| (it, None))));
    let mut allowed = Vec::new();
    for mut steps in [done, with_unknown] {
        allowed.extend(in_order(&steps));
        steps.reverse();
        allowed.extend(in_order(&steps));
    }
    world.settle_on(allowed).await;
    has_paused
}

pub async fn run_sequences(backend: &Backend, usual_seeds: u64) {
    let mut succeeded = BTreeSet::new();
    for seed in seeds(usual_seeds) {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut world = World::new(backend, SHAPES[seed as usize % SHAPES.len()], seed).await;
        let mut weather = StdRng::seed_from_u64(!seed);
        for _ in 0..STEPS {
            world.weather(&mut weather).await;
            let step = world.draw(*KINDS.choose(&mut rng).unwrap(), &mut rng).await;
            let call = rng.random_range(1..MOST_CALLS) as isize;
            let is_done = match rng.random_range(0..8) {
                0 => run_failing(&mut world, &step, Failure::Refusal, call).await,
                1 => run_failing(&mut world, &step, Failure::LostAnswer, call).await,
                2 | 3 => run_failing(&mut world, &step, Failure::Death, call).await,
                4 | 5 => {
                    let rival = world.draw(*KINDS.choose(&mut rng).unwrap(), &mut rng).await;
                    run_interleaved(&mut world, &step, &rival, call).await;
                    false
                }
                _ => run_failing(&mut world, &step, Failure::Refusal, 0).await,
            };
            succeeded.extend(is_done.then_some(step.kind));
        }
        world.check_sources_come_back().await;
        world.check_erasure_leaves_nothing().await;
    }
    assert!(succeeded.len() > KINDS.len() / 2, "{succeeded:?}");
}

#[tokio::test]
async fn folders_in_a_bucket_follow_a_list_of_rows() {
    run_sequences(&Backend::memory(), 15).await;
}

#[tokio::test]
async fn folders_on_a_disk_follow_a_list_of_rows() {
    let folder = tempfile::tempdir().unwrap();
    run_sequences(&Backend::disk(folder.path()), 5).await;
}

/// Each pair meets on a plain folder, where either may give it its first manifest, and on another.
async fn interleave_each_pair(shape_of: fn(u64) -> Shape) {
    let pairs = KINDS.iter().flat_map(|&first| KINDS.map(|second| [first, second]));
    let pairs: Vec<[Kind; 2]> = pairs.collect();
    let mut held = 0;
    for seed in seeds(pairs.len() as u64) {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut world = World::new(&Backend::memory(), shape_of(rng.random()), seed).await;
        let [first, second] = pairs[seed as usize % pairs.len()];
        let first = world.draw(first, &mut rng).await;
        let second = world.draw(second, &mut rng).await;
        let call = rng.random_range(1..=world.calls_of(&first).await as i32) as isize;
        held += usize::from(run_interleaved(&mut world, &first, &second, call).await);
    }
    assert!(held > pairs.len() / 2);
}

#[tokio::test]
async fn each_pair_of_changes_may_meet_in_a_plain_folder() {
    interleave_each_pair(|choice| [Shape::Plain, Shape::Partitioned][choice as usize % 2]).await;
}

#[tokio::test]
async fn each_pair_of_changes_may_meet_under_a_manifest() {
    let shape_of = |choice| [Shape::Listed, Shape::Nested, Shape::Encrypted][choice as usize % 3];
    interleave_each_pair(shape_of).await;
}

/// For one race: `second` runs at each call of `first` in turn.
async fn interleave_at_each_call(shape: Shape, kinds: [Kind; 2], adjust: fn(&mut Step)) {
    interleave_on(|_| Backend::memory(), shape, kinds, adjust).await;
}

async fn interleave_on(
    backend: fn(&Path) -> Backend,
    shape: Shape,
    kinds: [Kind; 2],
    adjust: fn(&mut Step),
) {
    for call in 1.. {
        let folder = tempfile::tempdir().unwrap();
        let mut rng = StdRng::seed_from_u64(0);
        let mut world = World::new(&backend(folder.path()), shape, 0).await;
        let mut steps =
            [world.draw(kinds[0], &mut rng).await, world.draw(kinds[1], &mut rng).await];
        for step in &mut steps {
            step.location = step.folder.clone();
            adjust(step);
        }
        if !run_interleaved(&mut world, &steps[0], &steps[1], call).await {
            return assert!(call > 5);
        }
    }
}

#[tokio::test]
async fn an_overwrite_loses_no_rows_that_are_added_meanwhile() {
    interleave_at_each_call(Shape::Listed, [Kind::Overwrite, Kind::Add], |_| ()).await;
}

#[tokio::test]
async fn a_repair_does_not_undo_a_compaction() {
    interleave_at_each_call(Shape::Listed, [Kind::Repair, Kind::Compact], |_| ()).await;
    interleave_on(Backend::disk, Shape::Listed, [Kind::Repair, Kind::Compact], |_| ()).await;
}

#[tokio::test]
async fn an_insert_may_meet_a_first_add() {
    interleave_at_each_call(Shape::Plain, [Kind::Insert, Kind::Add], |_| ()).await;
    interleave_at_each_call(Shape::Plain, [Kind::Add, Kind::Insert], |_| ()).await;
}

#[tokio::test]
async fn a_delete_in_place_may_meet_a_first_manifest() {
    let of_one_file = |step: &mut Step| step.modulus = 11;
    interleave_at_each_call(Shape::Plain, [Kind::Delete, Kind::Compact], of_one_file).await;
    interleave_at_each_call(Shape::Plain, [Kind::Compact, Kind::Delete], of_one_file).await;
}

#[tokio::test]
async fn a_rekey_in_place_may_meet_a_first_manifest() {
    let of_one_file = |step: &mut Step| {
        if step.kind == Kind::Rekey {
            step.location += "1.permafrost";
        }
    };
    interleave_at_each_call(Shape::PlainEncrypted, [Kind::Compact, Kind::Rekey], of_one_file).await;
    interleave_at_each_call(Shape::PlainEncrypted, [Kind::Rekey, Kind::Compact], of_one_file).await;
}
