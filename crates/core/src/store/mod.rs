//! Where bytes are kept, on a disk or in a bucket. Nothing here knows what an archive holds.
//!
//! A [`Location`] is what a user wrote. With its store it gives a [`Place`], which can be read as an
//! [`Object`] and written through an [`Output`].

mod access;
mod budget;
mod class;
mod cold;
mod error;
mod folder_keys;
mod listing;
mod location;
mod lock;
mod object;
mod output;
mod place;
mod scratch;
mod sync;
mod workers;

pub use access::Access;
pub use budget::{Budget, Reservation};
pub use class::{FileState, Inquiry, Restore, RestoreTier, Standing, standings};
pub(crate) use cold::cold;
pub use cold::{Need, explain_cold, retrieve_command};
pub(crate) use error::{already_exists, changed, conflict, insist, not_found};
pub use error::{is_denial, store_error};
pub use folder_keys::FolderKey;
pub(crate) use listing::{Listing, RECORDS, Selector};
pub use location::Location;
pub(crate) use lock::lock;
pub use object::Object;
pub(crate) use object::{Loaded, Reader};
pub(crate) use output::{NewFolders, create_folder, unknown_outcome};
pub use output::{Output, UploadCondition, UploadDoubt};
pub use place::Place;
pub(crate) use place::joined;
pub use scratch::{Scratch, TemporaryFile};
pub use sync::{sync_file, sync_folder};
pub(crate) use workers::{Job, guarded};
pub use workers::{Workers, blocking};
