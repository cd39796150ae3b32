//! How much damage of each kind is repaired, found by bisection on real files.

use std::fs;

use rand::prelude::*;

use crate::Result;
use crate::archives::Lab;

const FLIP_TRIALS: u64 = 5;
/// Bisection stops within this share of the answer.
const PRECISION: f64 = 0.03;

/// The most that `survives`, given that 1 does and `too_much` does not.
fn most(mut too_much: usize, mut survives: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let mut enough = 1;
    while (too_much - enough) as f64 > (enough as f64 * PRECISION).max(1.0) {
        let middle = ((enough as f64 * too_much as f64).sqrt() as usize).max(enough + 1);
        if survives(middle)? { enough = middle } else { too_much = middle }
    }
    Ok(enough)
}

pub fn table(lab: &Lab) -> Result<()> {
    let path = lab.path("damaged.pf");
    println!("| Rows as stored | `parity` | Size | Random flips | Burst | Lost end |");
    for megabytes in [1, 20] {
        for percent in [2, 5, 10] {
            lab.freeze_noise(megabytes, percent, &path)?;
            let original = fs::read(&path)?;
            let size = original.len();
            let survives = |harm: &dyn Fn(&mut Vec<u8>)| {
                let mut damaged = original.clone();
                harm(&mut damaged);
                fs::write(&path, damaged)?;
                Ok(lab.repair(&path)? && fs::read(&path)? == original)
            };
            let mut flips = Vec::new();
            for seed in 0..FLIP_TRIALS {
                flips.push(most(size / 4096, |count| {
                    survives(&|file| {
                        let mut rng = StdRng::seed_from_u64(seed);
                        (0..count).for_each(|_| {
                            file[rng.random_range(0..size)] ^= 1 << rng.random_range(0..8)
                        });
                    })
                })?);
            }
            flips.sort_unstable();
            let burst =
                most(size / 4, |length| survives(&|file| file[size / 3..][..length].fill(0)))?;
            let end = most(size / 4, |length| survives(&|file| file.truncate(size - length)))?;
            println!(
                "| {megabytes} MB | {percent} | {:.2} MB | {} ({} to {}) | {} kB | {} kB |",
                size as f64 / 1e6,
                flips[flips.len() / 2],
                flips[0],
                flips[flips.len() - 1],
                burst / 1000,
                end / 1000
            );
        }
    }
    Ok(())
}
