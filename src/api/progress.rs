//! Telling a caller how far long work has come.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// What is being done, which also gives the unit of a [`Progress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Finding the types of a text file, in bytes.
    Scanning,
    /// Grouping by partition, in rows.
    Grouping,
    /// Writing the output, in rows.
    Writing,
    /// Checking digests, in bytes.
    Verifying,
    /// Comparing two tables, in rows.
    Comparing,
    /// Checking and restoring a file, in bytes.
    Repairing,
    /// Reading from a database, in rows.
    Reading,
    /// Deleting from a database, in rows.
    Deleting,
    /// Waiting for cold files, in files.
    Restoring,
}

/// How far one stage has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The stage.
    pub stage: Stage,
    /// The rows or bytes that are done.
    pub done: u64,
    /// Those that there are, if known.
    pub total: Option<u64>,
}

#[derive(Clone, Default)]
pub(super) struct Observer(Option<Arc<dyn Fn(Progress) + Send + Sync>>);

impl Observer {
    pub(super) fn new(observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(observe)))
    }

    pub(super) fn report(&self, stage: Stage, done: u64, total: Option<u64>) {
        if let Some(observe) = &self.0 {
            observe(Progress { stage, done, total });
        }
    }

    /// A function that adds rows to a running count and reports it.
    pub(super) fn counter(
        &self,
        stage: Stage,
        total: Option<u64>,
    ) -> impl Fn(usize) + Send + Sync + 'static {
        let (observer, done) = (self.clone(), AtomicU64::new(0));
        move |rows| {
            observer.report(
                stage,
                done.fetch_add(rows as u64, Ordering::Relaxed) + rows as u64,
                total,
            )
        }
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}
