//! Crafted and fuzzed input for the real readers. See `fuzz/README.md`.
//!
//! | Module | Job |
//! |---|---|
//! | [`draft`] | Puts files together from any parts, with valid lengths and digests |
//! | [`archives`] | Writes, opens, scans, verifies and salvages files in memory, with the product's code |
//! | [`targets`] | Turns a fuzzer's bytes into a file, reads it, and checks what comes back |
//! | [`samples`] | Real archives to damage |
//! | [`seeds`] | Valid input for each target |

pub mod archives;
pub mod draft;
mod reading;
pub mod samples;
pub mod seeds;
pub mod targets;
mod types;

use std::path::{Path, PathBuf};

/// A path from the root of the repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
