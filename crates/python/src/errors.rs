//! The library's errors as exceptions, and its log as warnings.

use std::sync::{Mutex, PoisonError};

use datafusion_permafrost::Error;
use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

const MODULE: &str = "datafusion_permafrost._errors";

pub fn to_python(py: Python<'_>, error: &Error) -> PyErr {
    let arguments = (format!("{:?}", error.kind()), error.to_string());
    let exception =
        py.import(MODULE).and_then(|module| module.call_method1("exception", arguments));
    exception.map_or_else(|failure| failure, PyErr::from_value)
}

pub fn from_before_a_fork() -> PyErr {
    PyRuntimeError::new_err("these rows were being read before the process forked; read them again")
}

/// Workers log without the GIL, so their warnings wait here for the caller's thread.
struct Pending(Mutex<Vec<String>>);

static PENDING: Pending = Pending(Mutex::new(Vec::new()));

impl Log for Pending {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Warn && metadata.target().contains("permafrost")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let text = record.args().to_string();
            let mut pending = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if !pending.contains(&text) {
                pending.push(text);
            }
        }
    }

    fn flush(&self) {}
}

pub fn collect_warnings() {
    if log::set_logger(&PENDING).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

pub fn issue_warnings(py: Python<'_>) -> PyResult<()> {
    // A fork may have left the lock held for ever. Otherwise the next call issues them.
    let pending = PENDING.0.try_lock().map(|mut pending| std::mem::take(&mut *pending));
    for text in pending.unwrap_or_default() {
        py.import(MODULE)?.call_method1("warn", (text,))?;
    }
    Ok(())
}
