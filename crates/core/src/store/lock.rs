//! Advisory locks on local files and folders, which end with their process.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(20);

/// Waits for its turn, and holds the lock until the result is dropped.
///
/// Some file systems have no locks, so whoever calls this must also notice a lost race.
pub(crate) async fn lock(path: Option<&Path>) -> Option<File> {
    let file = File::open(path?).ok()?;
    loop {
        match file.try_lock() {
            Ok(()) => return Some(file),
            // Asking again, unlike waiting on a thread, can be interrupted.
            Err(TryLockError::WouldBlock) => tokio::time::sleep(PAUSE).await,
            Err(TryLockError::Error(_)) => return None,
        }
    }
}
