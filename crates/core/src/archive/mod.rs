//! Finding, reading, writing, checking and rescuing files, over `object_store`.

mod audit;
mod budget;
mod folder_keys;
mod links;
mod location;
mod object;
mod open;
mod output;
mod salvage;
mod store_error;
mod verify;
mod workers;
pub(crate) mod write;

pub use audit::{Audit, ChunkAudit, ColumnAudit};
pub(crate) use budget::{Budget, Reservation};
pub(crate) use folder_keys::FolderKey;
pub(crate) use location::{Listed, Location, Place};
pub(crate) use object::{Loaded, Object, Reader};
pub(crate) use open::Archive;
pub(crate) use output::Output;
pub(crate) use salvage::salvage;
pub use salvage::{RowRange, SalvageReport};
pub use verify::{Damage, VerifyReport};
pub(crate) use verify::{Inspection, verify};
pub(crate) use workers::{Workers, blocking};
