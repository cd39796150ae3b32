//! The memory that a write may use.

use permafrost_format::Result;

/// Gives its bytes back when it is dropped.
pub type Reservation = Box<dyn Send + Sync>;

pub trait Budget: Send + Sync {
    /// The size of the whole pool, if it has one.
    fn memory_limit(&self) -> Option<usize>;

    fn reserve(&self, bytes: usize) -> Result<Reservation>;
}
