//! The stores, files and tables of `datafusion-permafrost`, without the query engine.
//!
//! Applications use that crate, and only what it exports again is stable. Imports point down:
//!
//! | Module | Job |
//! |---|---|
//! | [`diff`] | Comparing two streams of rows |
//! | [`table`] | Many archives as one table: its members, its columns and each kind of change |
//! | [`mod@file`] | One archive in a store: open, read, write, verify, repair, salvage |
//! | [`store`] | Locations, listings, outputs, locks, temporary files and threads |

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod diff;
pub mod file;
pub mod store;
pub mod table;
