//! The encodings, file formats and archives of `datafusion-permafrost`, without the query engine.
//!
//! Applications use that crate, which exports these types again. The layers, from the bottom:
//!
//! | Folder | Job |
//! |---|---|
//! | `encoding` | Columns to blocks and back |
//! | `format` | Blocks to the bytes of a file and back, without I/O |
//! | `archive` | Finding, reading, writing, checking and rescuing files, over `object_store` |

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(target_endian = "big")]
compile_error!("the encoders read Arrow's buffers as little-endian words");

mod archive;
mod compacted;
mod diff;
mod encoding;
mod encryption;
#[cfg(feature = "datafusion")]
mod engine_error;
mod error;
mod format;
#[doc(hidden)]
pub mod internal;
mod limits;
mod options;

pub use archive::change::CompactReport;
pub use archive::{
    Audit, ChunkAudit, ColumnAudit, Damage, LostCells, RepairReport, SalvageReport, VerifyReport,
};
pub use diff::{ChangedRow, DiffReport};
pub use encoding::quant::ErrorBound;
pub use encryption::Key;
pub use error::{Error, ErrorKind, Layer, Result};
pub use format::{Deletion, Loss, RowRange, SourceRecord};
pub use options::{
    Codec, FormatVersion, Predictor, Quant, ReadOptions, SortKey, WriteOptions, parse_column_names,
};
