//! Crafted files whose digests are all valid, and what a reader must make of each.

mod blocks;
mod bombs;
mod format1;
mod format2;
mod searches;

use bytes::Bytes;
use permafrost_format::{ErrorExt, ErrorKind};
use permafrost_harness::{archives, in_repository};

/// The rows of every file that can be read.
const VALUES: [i64; 3] = [10, 20, 30];
const MAX_SAVED_BYTES: usize = 100_000;

#[derive(Clone, Copy, Debug)]
enum Outcome {
    Readable,
    /// It reads, and only deep verification shows that its index is wrong.
    Lying,
    /// The kind of the error, and words of its message that show which check refused it.
    Refused(ErrorKind, &'static str),
}

fn damaged(words: &'static str) -> Outcome {
    Outcome::Refused(ErrorKind::Damaged, words)
}

fn too_large(words: &'static str) -> Outcome {
    Outcome::Refused(ErrorKind::LimitExceeded, words)
}

fn newer(words: &'static str) -> Outcome {
    Outcome::Refused(ErrorKind::NewerVersion, words)
}

/// Also saves a small file as a fixture, if `WRITE_HOSTILE_FILES` is set.
#[track_caller]
fn check(name: &str, file: Vec<u8>, outcome: Outcome) {
    let file = Bytes::from(file);
    for verify in [true, false] {
        match (archives::scan(&file, verify), outcome) {
            (Err(error), Outcome::Refused(kind, words)) => {
                assert!(
                    error.kind() == kind && error.message().contains(words),
                    "{name}: {error:?}"
                )
            }
            (Ok(batches), Outcome::Readable | Outcome::Lying) => {
                assert_eq!(batches[0].column(0).to_data().buffers()[0].typed_data::<i64>(), VALUES);
                assert!(archives::verify(&file, false).ok, "{name}");
                let is_true = matches!(outcome, Outcome::Readable);
                assert_eq!(archives::verify(&file, true).ok, is_true, "{name}");
                assert_eq!(
                    archives::salvage(&file).unwrap().0.rows_saved,
                    VALUES.len() as u64,
                    "{name}"
                );
            }
            (result, _) => panic!("{name}: {:?} instead of {outcome:?}", result.map(drop)),
        }
    }
    if matches!(outcome, Outcome::Refused(..)) {
        assert!(!archives::verify(&file, true).ok, "{name}");
    }
    if std::env::var_os("WRITE_HOSTILE_FILES").is_some() && file.len() < MAX_SAVED_BYTES {
        let prefix = match outcome {
            Outcome::Readable => "readable",
            Outcome::Lying => "lying",
            Outcome::Refused(..) => "refused",
        };
        let path = format!("tests/fixtures/hostile/{prefix}_{name}.permafrost");
        std::fs::write(in_repository(&path), file).unwrap();
    }
}
