//! What the other crates of the workspace need. Any release may change any of it.

pub use crate::archive::change::{
    Removal, Scope, check_has_file_key, compact, delete, rekey, remove_source,
};
pub use crate::archive::manifest::{Entry, Survey, Transaction, retrying};
pub use crate::archive::read::{ChunkReader, LoadedChunk, OpenChunk, SuspectFile};
pub use crate::archive::write::{
    Batches, CsvSize, Environment, Folder, Written, check_folder_keys, check_options,
    cut_into_chunks, fingerprint_of, new_write_id, with_schema, write_file, write_file_after,
};
pub use crate::archive::{
    Archive, Budget, FolderKey, Inspection, Listed, Location, Object, Output, Place, RepairJob,
    Reservation, SalvageJob, Scratch, TemporaryFile, UploadCondition, Workers, blocking, is_denial,
    repair, salvage, unrepaired, verify, verify_all,
};
pub use crate::compacted::{compacted, compacted_array};
pub use crate::diff::diff;
pub use crate::encoding::{
    Block, ChunkDecoder, Column, Compression, Plan, PlanSchedule, encode_block, text_bytes,
};
#[cfg(feature = "datafusion")]
pub use crate::engine_error::into_engine_error;
pub use crate::error::{ErrorExt, OptionName};
pub use crate::format::v2::parity::Span;
pub use crate::format::v2::schema_json;
pub use crate::format::{
    Description, Hasher, Provenance, RowHistory, XZ_MAGIC, ZSTD_MAGIC, bound_type, is_archive_start,
};
pub use crate::limits::*;
pub use crate::options::{
    KEY_VARIABLE, ReadOptionsExt, WriteOptionsExt, column_index, inheriting, joining, parse_bool,
    unknown_option,
};
