//! Keeping a folder in shape: merging its small files, and deleting those that have expired.

use datafusion::prelude::SessionContext;
use permafrost_core::internal::{self, Archive, ErrorExt, Location, Place, Transaction, retrying};
use permafrost_core::{CompactReport, Error, ReadOptions, Result};
use serde::Serialize;

use crate::sql::{environment, list_some, open_all, open_without_key, place, read_options};

/// The place of a location that must be a folder, whether it exists yet or not.
pub(super) fn folder_place(ctx: &SessionContext, folder: &str) -> Result<Place> {
    let location = Location::parse(folder)?;
    let place = place(&ctx.runtime_env(), &location)?;
    let is_file = place.local_path.as_ref().is_some_and(|path| path.is_file());
    if location.has_globs()
        || location.is_http()
        || is_file
        || !location.is_folder() && Location::has_archive_extension(folder)
    {
        return Err(Error::option("this must be a folder, on disk or in a bucket").in_file(folder));
    }
    Ok(place)
}

async fn archives_in(
    ctx: &SessionContext,
    folder: &Place,
    read: &ReadOptions,
) -> Result<Vec<Archive>> {
    let runtime = ctx.runtime_env();
    open_all(&runtime, &list_some(&runtime, &Location::of_folder(folder)).await?, read).await
}

/// Merges a folder's small files where they agree in all but their rows, and gives it a manifest.
///
/// Full chunks are copied as they are. Readers see the folder as it was, or as it is afterwards.
pub async fn compact(ctx: &SessionContext, folder: &str) -> Result<CompactReport> {
    let place = folder_place(ctx, folder)?;
    let read = read_options(ctx.copied_config().options(), &ReadOptions::new());
    let report = retrying(|| async {
        let mut transaction = Transaction::begin(&place).await?;
        let merged = async {
            let archives = archives_in(ctx, &place, &read).await?;
            internal::compact(&environment(&ctx.task_ctx())?, &mut transaction, archives, &read)
                .await
        };
        let merged = merged.await;
        transaction.conclude(merged).await
    });
    let mut report = report.await?;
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
    let place = folder_place(ctx, folder)?;
    let expired = match options.deletes {
        true => retrying(|| delete_expired(ctx, &place)).await?,
        false => expired_in(ctx, &place).await?,
    };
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

async fn expired_in(ctx: &SessionContext, folder: &Place) -> Result<Vec<Archive>> {
    let (runtime, now) = (ctx.runtime_env(), chrono::Utc::now().timestamp());
    // A folder may have lost its last file to an earlier run.
    let listed = match folder.local_path.as_ref().is_some_and(|path| !path.exists()) {
        true => list_some(&runtime, &Location::of_folder(folder)).await?,
        false => crate::sql::list(&runtime, &Location::of_folder(folder)).await?,
    };
    let mut archives = open_without_key(&runtime, &listed).await?;
    archives.retain(|archive| archive.description.header.expiry().is_some_and(|last| last < now));
    Ok(archives)
}

async fn delete_expired(ctx: &SessionContext, folder: &Place) -> Result<Vec<Archive>> {
    let mut transaction = Transaction::begin(folder).await?;
    let removed = expired_in(ctx, folder).await.and_then(|expired| {
        for archive in &expired {
            transaction.remove(archive)?;
            transaction.erase_leftovers();
        }
        Ok(expired)
    });
    transaction.conclude(removed).await
}
