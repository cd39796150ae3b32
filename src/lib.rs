//! An archive format for tables that is smaller than Parquet, checks every byte that it reads,
//! and is queried in place with [DataFusion](datafusion).
//!
//! | To | Use |
//! |---|---|
//! | Query and write archives with SQL | [`register_permafrost`] |
//! | Get a `TableProvider` for a path | [`PermafrostTable`] |
//! | Write an archive | [`freeze`], [`freeze_stream`], [`freeze_file`], [`freeze_files`] |
//! | Read its rows in order | [`unfreeze`], [`unfreeze_to`] |
//! | Read its metadata | [`audit`], [`audit_all`], [`audit_each`] |
//! | Prove that it holds some files, or get them back | [`check`], [`extract`] |
//! | Compare rows | [`diff`] |
//! | Keep a folder of archives | [`add`], [`compact`], [`prune`], [`retrieve`] |
//! | Check, mend or rescue it | [`verify`], [`repair`], [`salvage`] |
//!
//! Every function takes paths and URLs, streams its rows, and returns one [`Error`] type.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` (default) | The `permafrost` binary. Implies all of these but `ballista` |
//! | `age` | Encryption to age recipients |
//! | `aws-lc` | A quicker SHA-256 on processors without SHA instructions |
//! | `cloud` | `s3://`, `gs://`, `az://` and `http(s)://` from the environment. Stores that you register work without it |
//! | `workbooks` | Excel and OpenDocument workbooks |
//! | `postgres`, `sqlite` | These databases, as inputs and outputs |
//! | `ballista` | The `cluster` module. Implies `cloud` |

#![deny(missing_docs)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod api;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "ballista")]
pub mod cluster;
mod sql;
mod terminal;

pub use api::{
    AddOptions, AddReport, AddedFile, CheckOptions, CheckedFile, DiffOptions, ExpiredFile,
    ExportOptions, ExtractOptions, ExtractedFile, Filter, FreezeFileOptions, FreezeReport, Held,
    Progress, PruneOptions, PruneReport, RekeyOptions, RekeyReport, RepairOptions, RetrieveOptions,
    RetrieveReport, RetrievedFile, SalvageOptions, Stage, UnfreezeOptions, VerifyOptions, add,
    audit, audit_all, audit_each, check, compact, diff, extract, freeze, freeze_file, freeze_files,
    freeze_stream, prune, rekey, repair, retrieve, salvage, unfreeze, unfreeze_to, verify,
};
pub use permafrost_convert::{DroppedRows, ExportFormat, InputOptions, InputSummary};
pub use permafrost_core::diff::{ChangedRow, DiffReport};
pub use permafrost_core::file::{
    Audit, ChunkAudit, ColumnAudit, Damage, LostCells, RepairReport, SalvageReport, VerifyReport,
};
pub use permafrost_core::store::{FileState, RestoreTier};
pub use permafrost_core::table::{CompactReport, SameContent};
pub use permafrost_format::encoding::quant::ErrorBound;
pub use permafrost_format::encryption::Key;
pub use permafrost_format::layout::{Deletion, Loss, RowRange, SourceRecord};
pub use permafrost_format::options::{
    Codec, FormatVersion, Predictor, Quant, ReadOptions, SortKey, WriteOptions, parse_column_names,
};
pub use permafrost_format::{Error, ErrorKind, Layer, Result};
pub use sql::{PermafrostTable, parse_column_types, prepare_statement, register_permafrost};
#[cfg(feature = "cloud")]
pub use sql::{StoresFromEnvironment, register_store};
pub use terminal::escape_for_terminal;
