//! Getting a damaged file's original bytes back, from its parity and from other copies.
//!
//! | Module | Job |
//! |---|---|
//! | `source` | Blocking reads of one copy, which go around what cannot be read |
//! | `shards` | One span: which of its shards are damaged, and rebuilding them |
//! | `restored` | The whole file as parity says that it was |
//! | `healer` | What a chunk reader falls back on |
//! | `parts` | Taking each part of a file from wherever it matches its SHA-256 |
//! | `original` | All the parts, from the file, its copies and its parity |
//! | `command`, `writer` | `repair` |
//!
//! Reading an intact file fetches no parity, and only `repair` writes.

mod command;
mod healer;
mod original;
mod parts;
mod restored;
mod shards;
mod source;
mod writer;

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::store::Object;

pub use command::{RepairJob, RepairReport, Restoration};
pub(super) use healer::Healer;
pub(super) use original::{digest_if_repairable, without_surplus};
pub(super) use restored::{Reach, Restored};
pub(super) use source::{Interest, Source, windowed};

/// The files that are remembered as warned of. After that many, each may be named once more.
const REMEMBERED_FILES: usize = 10_000;

/// Warns that `object` was read with the help of its parity, once for each version of a file.
pub(super) fn warn_of_damage(object: &Object) {
    static WARNED: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    let mut warned = WARNED.lock().unwrap_or_else(PoisonError::into_inner);
    if warned.len() >= REMEMBERED_FILES {
        warned.clear();
    }
    if warned.insert(format!("{} {:?}", object.name, object.meta)) {
        log::warn!(
            "{}: the file is damaged, and was read as its parity or its index says that it was; `permafrost repair` mends it",
            object.name
        );
    }
}
