//! The targets on their seeds, on mutations of those, and on the inputs that once found a fault.

use std::fs;
use std::path::{Path, PathBuf};

use rand::prelude::*;

use super::{run, seeds};
use crate::format::v1;

const TARGETS: [&str; 5] = ["header", "index", "chunk", "block", "text"];

/// A path from the root of the repository. These tests also run in the fuzz package below it.
pub(in crate::format) fn in_repository(path: &str) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().find(|root| root.join("tests/fixtures").is_dir()).unwrap().join(path)
}

fn files_in(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

#[test]
fn inputs_that_found_a_fault_pass() {
    let mut count = 0;
    for target in TARGETS {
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
        run(target, &seed);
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

#[test]
#[ignore = "writes the fuzzers' corpora"]
fn write_seeds() {
    let mut seeds = seeds::all(12);
    for path in std::env::var_os("FORMAT_1_FILES").into_iter().flat_map(files_in) {
        seeds.extend(v1::seeds::of_file(&fs::read(path).unwrap().into()));
    }
    for (number, (target, seed)) in seeds.into_iter().enumerate() {
        let folder = in_repository("fuzz/corpus").join(target);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
    }
}
