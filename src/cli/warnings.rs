//! The library's warnings, which it logs, on standard error.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::cli::terminal;

/// What has been said. A table is opened more than once for some commands.
struct Warnings(Mutex<BTreeSet<String>>);

static WARNINGS: Warnings = Warnings(Mutex::new(BTreeSet::new()));

pub fn show() {
    if log::set_logger(&WARNINGS).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

impl Log for Warnings {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Warn && metadata.target().contains("permafrost")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let text = terminal::escape(&record.args().to_string());
            if self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone()) {
                terminal::note(format_args!("warning: {text}"));
            }
        }
    }

    fn flush(&self) {}
}
