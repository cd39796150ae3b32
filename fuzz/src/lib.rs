//! The decoders of the main crate, without the layers that need DataFusion.

#![allow(dead_code, unused_imports)]

// Instrumented code calls into libFuzzer, also in a test binary.
use libfuzzer_sys as _;

#[path = "../../src/encoding/mod.rs"]
mod encoding;
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/format/mod.rs"]
mod format;
#[path = "../../src/ingest/mod.rs"]
mod ingest;
#[path = "../../src/limits.rs"]
mod limits;
#[path = "../../src/options/mod.rs"]
mod options;

/// Gives `input` to the target of this name.
#[cfg(fuzzing)]
pub fn run(target: &str, input: &[u8]) {
    format::fuzzing::run(target, input);
}
