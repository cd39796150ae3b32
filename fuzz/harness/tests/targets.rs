//! The targets on their seeds, on mutations of those, and on the inputs that once found a fault.

use std::fs;
use std::path::{Path, PathBuf};

use permafrost_convert::{InputOptions, InputTable, SourceFile};
use permafrost_core::store::Scratch;
use permafrost_harness::targets::{NAMES, run};
use permafrost_harness::{in_repository, seeds};
use rand::prelude::*;

fn files_in(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

#[test]
fn inputs_that_found_a_fault_pass() {
    let mut count = 0;
    for target in NAMES {
        for path in files_in(in_repository("tests/fixtures/fuzz").join(target)) {
            println!("{}", path.display());
            run(target, &fs::read(path).unwrap());
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn seeds_and_their_mutations_pass() {
    let mut rng = StdRng::seed_from_u64(2);
    for (target, seed) in seeds::all(2) {
        assert!(run(target, &seed), "{target} refuses the seed {}", seed.escape_ascii());
        for _ in 0..8 {
            let (mut input, position) = (seed.clone(), rng.random_range(1..seed.len()));
            match rng.random_range(0..4) {
                0 => input[position] ^= 1 << rng.random_range(0..8),
                1 => input[position] = *b"\0\x01\x7f\xff-9".choose(&mut rng).unwrap(),
                2 => input.insert(position, rng.random()),
                _ => drop(input.remove(position)),
            }
            run(target, &input);
        }
    }
}

/// The target itself cannot tell, because it discards what it converts.
#[test]
fn text_seeds_are_tables() {
    for (_, seed) in seeds::all(0).into_iter().filter(|(target, _)| *target == "text") {
        let scratch = Scratch::default();
        let copy = scratch.copy_of(&mut seed.as_slice()).unwrap();
        let files = vec![SourceFile::of_copy(copy, "seed").unwrap()];
        let table = InputTable::open(files, &InputOptions::new(), None, &scratch, |_, _| ());
        let table = table.unwrap_or_else(|error| panic!("{}: {error}", seed.escape_ascii()));
        assert!(table.map(|batch| batch.unwrap().num_rows()).sum::<usize>() > 0);
    }
}

#[test]
#[ignore = "writes the fuzzers' corpora"]
fn write_seeds() {
    let mut seeds = seeds::all(12);
    for path in std::env::var_os("FORMAT_1_FILES").into_iter().flat_map(files_in) {
        seeds.extend(seeds::format1::of_file(&fs::read(path).unwrap().into()));
    }
    for (number, (target, seed)) in seeds.into_iter().enumerate() {
        let folder = in_repository("fuzz/corpus").join(target);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
    }
}
