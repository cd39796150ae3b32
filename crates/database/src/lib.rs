//! PostgreSQL and SQLite to and from record batches, for `datafusion-permafrost`.
//!
//! Applications use that crate. Nothing here is stable.
//!
//! Rows travel as a [`Block`] of cells, each as the database itself gives it. A [`Reader`] fills an
//! [`Extract`] with them, which chooses a type for each column once it has seen every value. On the
//! way back, a [`Dialect`] turns batches into the very same cells, for a [`Loader`] or for a proof.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]
#![cfg_attr(not(all(feature = "postgres", feature = "sqlite")), allow(dead_code, unused))]

mod address;
mod block;
mod digest;
mod extract;
#[cfg(feature = "postgres")]
mod postgres;
mod session;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use address::Address;
pub use block::Block;
pub use digest::{RowDigest, RowSum};
pub use extract::Extract;
pub use session::{Choice, DELETE_SOURCE, Dialect, Facts, Fetch, Loader, Reader, fold_blocks};
