//! What a folder records in `_permafrost/`, as `docs/manifest.md` specifies it.
//!
//! | Module | Job |
//! |---|---|
//! | `document`, `entry` | One numbered version of the manifest, and one archive in it |
//! | `marker` | The sign of a write that is under way, and the ids that tie files to it |
//! | `records` | Finding and reading both, and creating the next version |
//! | `finish` | The moves and deletions that a version names |

mod document;
mod entry;
mod finish;
mod marker;
mod records;

pub(super) use document::Manifest;
pub(super) use entry::{Entry, ListedSource};
pub(super) use finish::{check_no_links, delete, delete_older, finish, rename_all};
pub(super) use marker::{
    Marker, Purpose, append_id_in, append_id_of, is_leftover, is_running_append, new_append_id,
    new_change_id, staging_id_in, staging_of, without_change_id,
};
pub(super) use records::{Creation, Records, create};

/// What to do about a manifest that cannot be followed.
pub(super) const HOW_TO_REBUILD: &str = "To list the files as they are now, delete the folder \
                                         `_permafrost` and run `permafrost add FOLDER --to FOLDER`, \
                                         for which none may be in cold storage";
