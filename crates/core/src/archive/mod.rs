//! Finding, reading, writing, checking and rescuing files, over `object_store`.

mod audit;
mod budget;
pub mod change;
mod folder_keys;
mod links;
mod listing;
mod location;
mod lock;
pub mod manifest;
mod object;
mod open;
mod output;
mod place;
mod publish;
pub mod read;
mod salvage;
mod scratch;
mod store_error;
mod verify;
mod verify_all;
mod workers;
pub mod write;

pub use audit::{Audit, ChunkAudit, ColumnAudit};
pub use budget::{Budget, Reservation};
pub use folder_keys::FolderKey;
pub use listing::Listed;
pub use location::Location;
pub use object::{Loaded, Object, Reader};
pub use open::Archive;
pub use output::{Output, UploadCondition};
pub use place::Place;
pub use salvage::{SalvageReport, salvage};
pub use scratch::{Scratch, TemporaryFile};
pub use verify::{Damage, Inspection, VerifyReport, verify};
pub use verify_all::verify_all;
pub use workers::{Workers, blocking};
