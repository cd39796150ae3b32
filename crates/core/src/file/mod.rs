//! One archive in a store: opening, reading, writing, checking, mending and rescuing it.
//!
//! What is written here goes straight to its place. [`crate::table`] says where that may be.

mod audit;
mod ends;
mod open;
mod originals;
mod read;
mod repair;
mod row_tally;
mod salvage;
mod verify;
pub(crate) mod write;

pub use audit::{Audit, ChunkAudit, ColumnAudit, SourceAudit};
pub(crate) use ends::Ends;
pub use open::Archive;
pub use originals::{Extracted, Piece, extract, with_originals};
pub use read::{ChunkReader, LoadedChunk};
pub use repair::{RepairJob, RepairReport, Restoration};
pub use salvage::{LostCells, SalvageJob, SalvageReport, salvage};
pub use verify::{Damage, Inspection, VerifyReport, verify};
pub use write::{
    Batches, CsvSize, Environment, Rows, Written, check_options, cut_into_chunks, with_schema,
    write_file,
};
