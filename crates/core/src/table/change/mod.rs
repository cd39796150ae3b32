//! Each kind of change. No archive is changed where it lies: a new one takes its place.

mod append;
mod categories;
mod compact;
mod delete;
mod overwrite;
mod prune;
mod rekey;
mod repair;
mod stager;

pub use append::{Append, Appended, check_folder_keys};
pub use compact::CompactReport;
pub use delete::Removal;
pub use overwrite::Overwrite;
pub use rekey::{Rekeyed, rekey_to};
pub use repair::RepairTarget;
