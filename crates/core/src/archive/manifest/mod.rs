//! A folder's list of its archives, as `docs/manifest.md` specifies it.
//!
//! A write stages its files under names that readers ignore, and commits by creating the next
//! numbered `document`. That names the staged files and those to remove, so whoever comes next can
//! finish the moves. Readers follow it either way (`members`); writers use a [`Transaction`].

mod document;
mod members;
mod store;
mod transaction;

pub use document::{Entry, Manifest};
pub use members::Survey;
pub use store::enclosing;
pub use transaction::{Transaction, retrying};

/// The folder, inside the table's, that holds the documents.
pub(super) const FOLDER: &str = "_permafrost";
/// Starts the name of a folder in which a write stages its files.
pub(super) const STAGING: &str = "_staging-";

/// What to do about a manifest that cannot be followed.
const HOW_TO_REBUILD: &str = "To list the files as they are now, delete the folder `_permafrost` \
                              and run `permafrost add FOLDER --to FOLDER`";
