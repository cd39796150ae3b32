//! The memory and temporary disk space that a write may use.

use std::fs::File;

use crate::error::Result;

/// Gives its bytes back when it is dropped.
pub type Reservation = Box<dyn Send + Sync>;

pub trait Budget: Send + Sync {
    /// The size of the whole pool, if it has one.
    fn memory_limit(&self) -> Option<usize>;

    fn reserve(&self, bytes: usize) -> Result<Reservation>;

    /// A file that vanishes when it is closed, even if the process is killed.
    fn temporary_file(&self) -> Result<File>;

    /// The most bytes that a temporary file may hold.
    fn disk_limit(&self) -> u64;
}
