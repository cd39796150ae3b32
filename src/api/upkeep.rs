//! Keeping a folder in shape: merging its small files, and deleting those that have expired.

use datafusion::prelude::SessionContext;
use permafrost_core::file::Archive;
use permafrost_core::store::Location;
use permafrost_core::table::{CompactReport, Table};
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, Result};
use serde::Serialize;

use super::session_read;
use crate::sql::{environment, table_at};

/// The table of a location that must be a folder, whether it exists yet or not.
pub(super) fn folder_at(ctx: &SessionContext, folder: &str) -> Result<Table> {
    let location = Location::parse(folder)?;
    let table = table_at(&ctx.runtime_env(), &location)?;
    let is_file = table.place().local_path.as_ref().is_some_and(|path| path.is_file());
    if location.has_globs()
        || location.is_http()
        || is_file
        || !location.is_folder() && Location::has_archive_extension(folder)
    {
        return Err(Error::option("this must be a folder, on disk or in a bucket").in_file(folder));
    }
    Ok(table.as_folder())
}

/// Merges a folder's small files where they agree in all but their rows, and gives it a manifest.
///
/// Full chunks are copied as they are. Readers see the folder as it was, or as it is afterwards.
pub async fn compact(ctx: &SessionContext, folder: &str) -> Result<CompactReport> {
    let read = session_read(ctx, &ReadOptions::new());
    let mut report = folder_at(ctx, folder)?.compact(&environment(&ctx.task_ctx())?, &read).await?;
    report.path = folder.to_owned();
    Ok(report)
}

/// The options of [`prune`].
#[derive(Clone, Debug, Default)]
pub struct PruneOptions {
    deletes: bool,
}

impl PruneOptions {
    /// Only lists what has expired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to delete it too.
    pub fn with_delete(mut self, deletes: bool) -> Self {
        self.deletes = deletes;
        self
    }
}

/// What has expired in a folder. Its JSON is what `permafrost prune --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PruneReport {
    /// The folder.
    pub path: String,
    /// The files whose expiry has passed.
    pub expired: Vec<ExpiredFile>,
    /// Whether they were deleted.
    pub deleted: bool,
}

/// An archive whose expiry has passed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExpiredFile {
    /// The file.
    pub path: String,
    /// Its rows.
    pub rows: u64,
    /// Its size.
    pub bytes: u64,
    /// When it expired, in RFC 3339.
    pub expires_at: Option<String>,
}

/// Lists the files of a folder whose expiry has passed, and deletes them if `options` say so.
pub async fn prune(
    ctx: &SessionContext,
    folder: &str,
    options: &PruneOptions,
) -> Result<PruneReport> {
    let table = folder_at(ctx, folder)?;
    let expired = if options.deletes { table.prune().await? } else { table.expired().await? };
    let describe = |archive: &Archive| {
        let audit = archive.audit();
        ExpiredFile {
            path: audit.path,
            rows: audit.orig_rows,
            bytes: audit.file_bytes,
            expires_at: audit.expires_at,
        }
    };
    Ok(PruneReport {
        path: folder.to_owned(),
        expired: expired.iter().map(describe).collect(),
        deleted: options.deletes,
    })
}
