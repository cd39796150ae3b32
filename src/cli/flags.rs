//! Spelling the options that the library's errors name as this program's flags.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::Error;

static RUNS_SQL: AtomicBool = AtomicBool::new(false);

/// In SQL, a statement's options go by their own names, and only the session's are flags.
pub fn set_runs_sql(runs_sql: bool) {
    RUNS_SQL.store(runs_sql, Ordering::Relaxed);
}

pub fn describe(error: &Error) -> String {
    error.clone().spelling_options(spell).to_string()
}

fn spell(option: &str) -> String {
    match option {
        "memory_limit" => "-m".to_owned(),
        "disk_limit" => "--disk-limit".to_owned(),
        _ if RUNS_SQL.load(Ordering::Relaxed) => option.to_owned(),
        "overwrite" => "--force".to_owned(),
        "expected_digest" => "--expect-digest".to_owned(),
        "recipients" => "--recipient".to_owned(),
        "filter" => "--filter-col".to_owned(),
        _ => format!("--{}", option.replace('_', "-")),
    }
}
