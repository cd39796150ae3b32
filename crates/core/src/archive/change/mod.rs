//! Changing the rows of archives: each is written anew, and takes the old one's place in one step.

mod categories;
mod compact;
mod delete;
mod rekey;

pub use compact::{CompactReport, compact};
pub use delete::{Removal, Scope, delete, remove_source};
pub use rekey::{check_has_file_key, rekey};
