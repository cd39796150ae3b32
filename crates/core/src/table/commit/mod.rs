//! The one way to commit. Every change is seen whole or not at all, also after a kill.
//!
//! 1. [`Table::change`](super::Table::change) waits for its turn, finishes what was cut short, and
//!    reads the members (`change`).
//! 2. A `transaction` is begun on the one folder that owns the files that it touches.
//! 3. New archives are written as `drafts`, which readers ignore, and copied into the catalog
//!    (`cataloguing`).
//! 4. One step makes them count: the manifest's next version (`publish`), or where a folder is to
//!    stay `plain`, one deletion or one write.
//! 5. The old files go, and with them what killed writes have left (`sweep`).

mod cataloguing;
mod change;
mod drafts;
mod file;
mod plain;
mod publish;
mod sweep;
mod transaction;

use std::time::Duration;

pub use change::Change;
pub(super) use drafts::{Draft, Drafts};
pub use file::{put_file, write_archive};
use permafrost_format::encryption::random;
use permafrost_format::{ErrorKind, Result};
pub(super) use transaction::{Intent, Transaction};

const ATTEMPTS: u64 = 5;

/// Starts `work` again if it fails because another write came first.
pub async fn retrying<T, F: Future<Output = Result<T>>>(mut work: impl FnMut() -> F) -> Result<T> {
    for attempt in 1..ATTEMPTS {
        match Box::pin(work()).await {
            Err(error) if error.kind() == ErrorKind::Changed => back_off(attempt).await?,
            outcome => return outcome,
        }
    }
    Box::pin(work()).await
}

/// Two writers that have each made the other fail must not meet again.
pub(super) async fn back_off(attempt: u64) -> Result<()> {
    let [chance] = random()?;
    tokio::time::sleep(Duration::from_micros(attempt * 100 * u64::from(chance))).await;
    Ok(())
}
