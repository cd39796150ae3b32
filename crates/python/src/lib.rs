//! `datafusion_permafrost._native`: what the Python package needs of the library.
//!
//! The package checks arguments and converts data frames. Options arrive here by their SQL names,
//! rows cross as Arrow, and reports go back as JSON.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod engine;
mod errors;
mod life;
mod options;
mod predicate;
mod provider;
mod reading;
mod threads;
mod writing;

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `permafrost` command, and returns its exit status.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| datafusion_permafrost::cli::main(arguments));
    // An `ExitCode` does not tell its number.
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).unwrap_or(1)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::engine::{after_fork_in_parent, before_fork, finish_cleanup};
    #[pymodule_export]
    use super::life::{
        add, audit, check, compact, diff, extract, prune, repair, retrieve, salvage, verify,
    };
    #[pymodule_export]
    use super::options::Options;
    #[pymodule_export]
    use super::predicate::expression_steps;
    #[pymodule_export]
    use super::provider::table_provider;
    #[pymodule_export]
    use super::reading::{Query, Rows, Table, export, read, sql};
    #[pymodule_export]
    use super::run_command;
    #[pymodule_export]
    use super::writing::{Frames, freeze_files, freeze_stream};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const DATAFUSION_VERSION: &str = datafusion::DATAFUSION_VERSION;
}
