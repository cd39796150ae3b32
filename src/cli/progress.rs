//! A progress bar on standard error, drawn only on a terminal.

use std::sync::{Mutex, PoisonError};

use crate::{Progress, Stage};
use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};

/// Clears itself when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        Self(ProgressBar::no_length())
    }

    pub fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    pub fn observer(&self) -> impl Fn(Progress) + Send + Sync + 'static {
        let (bar, current) = (self.0.clone(), Mutex::new(None));
        move |progress: Progress| {
            if current.lock().unwrap_or_else(PoisonError::into_inner).replace(progress.stage)
                != Some(progress.stage)
            {
                bar.set_style(style(progress));
                bar.reset();
            }
            bar.update(|state| {
                state.set_len(progress.total.unwrap_or(progress.done));
                state.set_pos(progress.done);
            });
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn style(progress: Progress) -> ProgressStyle {
    let (bytes, rows) =
        ("{decimal_bytes}  {decimal_bytes_per_sec}", "{human_pos} rows  {rate} rows/s");
    let (label, amount) = match progress.stage {
        Stage::Scanning => ("Scanning", bytes),
        Stage::Verifying => ("Verifying", bytes),
        Stage::Comparing => ("Comparing", rows),
        Stage::Repairing => ("Repairing", bytes),
        Stage::Reading => ("Reading", rows),
        Stage::Deleting => ("Deleting", rows),
        Stage::Restoring => ("Restoring", "{human_pos} files"),
        Stage::Grouping => ("Grouping", rows),
        _ => ("Writing", rows),
    };
    let template = match progress.total {
        Some(_) => format!("{label} {{wide_bar}} {{percent}}%  {amount}  {{eta}} left"),
        None => format!("{label} {{spinner}} {amount}"),
    };
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        _ = write!(out, "{}", HumanCount(state.per_sec() as u64))
    };
    ProgressStyle::with_template(&template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .with_key("rate", rate)
}
