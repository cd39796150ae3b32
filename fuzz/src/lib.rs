//! The decoders of the main crate, without the layers that need DataFusion.

#![allow(dead_code, unused_imports)]

// Instrumented code calls into libFuzzer, also in a test binary.
use libfuzzer_sys as _;

#[path = "../../crates/core/src/encoding/mod.rs"]
mod encoding;
#[path = "../../crates/core/src/error.rs"]
mod error;
#[path = "../../crates/core/src/format/mod.rs"]
mod format;
#[path = "../../crates/convert/src/import/mod.rs"]
mod ingest;
#[path = "../../crates/core/src/limits.rs"]
mod limits;
#[path = "../../crates/core/src/options/mod.rs"]
mod options;

/// Gives `input` to the target of this name.
#[cfg(fuzzing)]
pub fn run(target: &str, input: &[u8]) {
    format::fuzzing::run(target, input);
}
