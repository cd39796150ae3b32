//! A table's columns, by the one rule of [`permafrost_format::types`] and what its files show.

mod evidence;
mod merge;
mod precedent;
mod spool;

pub use merge::{Columns, columns_of};
pub use precedent::precedent_of;
pub use spool::Spool;
