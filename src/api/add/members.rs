//! The archives that a folder has, as a write that is under way sees them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use permafrost_convert::Precedent;
use permafrost_core::internal::{
    self, Archive, Entry, ErrorExt, Inspection, Listed, Location, Object, Place, Transaction,
    WriteOptionsExt,
};
use permafrost_core::{Error, ErrorKind, ReadOptions, Result, WriteOptions};

use super::admission::check_sources_are_new;
use crate::sql::open_all;
use crate::sql::table::{merge, precedent_of};

async fn listed(transaction: &Transaction, entry: &Entry) -> Result<Listed> {
    let object =
        transaction.root.join(entry.staged.as_ref().unwrap_or(&entry.path))?.head().await?;
    // A file that is still staged goes by its source's name, since its own may never exist.
    let source = entry.sources.last().filter(|_| entry.staged.is_some());
    let name =
        source.map_or(transaction.root.join(&entry.path)?.name, |source| source.name.clone());
    Ok(entry.listed(Object { name, ..object }))
}

pub(super) async fn open(
    ctx: &SessionContext,
    transaction: &mut Transaction,
    path: &str,
    read: &ReadOptions,
) -> Result<Archive> {
    let files = transaction.files().await?;
    let entry = files
        .iter()
        .find(|file| file.path == path)
        .ok_or_else(|| Error::internal("a file is not listed"))?;
    open_entry(ctx, transaction, entry, read).await
}

async fn open_entry(
    ctx: &SessionContext,
    transaction: &Transaction,
    entry: &Entry,
    read: &ReadOptions,
) -> Result<Archive> {
    Ok(open_all(&ctx.runtime_env(), &[listed(transaction, entry).await?], read)
        .await?
        .swap_remove(0))
}

/// The folder's files, with the sources that a manifest leaves out for encrypted ones.
pub(super) async fn with_sources(
    ctx: &SessionContext,
    transaction: &mut Transaction,
    read: &ReadOptions,
) -> Result<Vec<Entry>> {
    let mut files = transaction.files().await?;
    for file in files.iter_mut().filter(|file| file.encrypted) {
        file.sources =
            Entry::sources_of(&open_entry(ctx, transaction, file, read).await?.description);
    }
    Ok(files)
}

/// `options`, with the folder's encryption unless they have their own.
pub(super) async fn options_in_folder(
    ctx: &SessionContext,
    transaction: &mut Transaction,
    options: &WriteOptions,
    read: &ReadOptions,
) -> Result<WriteOptions> {
    let mut encrypted = Vec::new();
    for file in transaction.files().await?.iter().filter(|file| file.encrypted) {
        encrypted.push(open_entry(ctx, transaction, file, read).await?);
    }
    let headers = Vec::from_iter(encrypted.iter().map(|archive| &archive.description.header));
    let options = internal::joining(options, &headers, read)?;
    options.check_keys().map(|()| options)
}

pub(super) async fn check_intact(archive: &Archive) -> Result<()> {
    let inspection = Inspection {
        deep: false,
        expected_digest: None,
        read: ReadOptions::new(),
        progress: Arc::new(|_| ()),
    };
    let report = internal::verify(&archive.object, inspection).await;
    report.damage.first().map_or(Ok(()), |damage| {
        let kind = if damage.layer.is_some() { ErrorKind::Damaged } else { ErrorKind::Io };
        Err(Error::new(kind, &damage.message).in_file(&report.path))
    })
}

/// Lists the archives at `members`, which lie in the folder, where the manifest lacks them or knows
/// other bytes. Before `adds_more`, the folder must also be what the manifest says.
pub(super) async fn take_in(
    ctx: &SessionContext,
    transaction: &mut Transaction,
    members: &[Place],
    adds_more: bool,
    read: &ReadOptions,
) -> Result<Vec<String>> {
    let root = transaction.root.clone();
    let (found, mut taken) =
        (Location::of_folder(&root).list_files(&root.store).await?, Vec::new());
    let mut digests = BTreeMap::from_iter(
        transaction.files().await?.into_iter().map(|file| (file.path, file.digest)),
    );
    if !members.is_empty() && !transaction.has_manifest() {
        check_no_source_is_twice(&with_sources(ctx, transaction, read).await?)?;
    }
    for member in members {
        let named = Vec::from_iter(
            found
                .iter()
                .filter(|file| file.object.meta.location.prefix_matches(&member.path))
                .cloned(),
        );
        if named.is_empty() {
            return Err(Error::new(
                ErrorKind::NotFound,
                "no .permafrost or .pf file was found here",
            )
            .in_file(&member.name));
        }
        for archive in open_all(&ctx.runtime_env(), &named, read).await? {
            let (path, digest) = (
                transaction.path_of(&archive.object.meta.location)?,
                hex::encode(archive.description.digest),
            );
            if digests.get(&path) == Some(&digest) {
                taken.extend((!transaction.has_manifest()).then_some(archive.object.name));
                continue;
            }
            if let Some((other, _)) = digests.iter().find(|(_, known)| **known == digest) {
                return Err(Error::new(
                    ErrorKind::AlreadyExists,
                    format!("it is a copy of {other}, which the folder lists"),
                )
                .in_file(&archive.object.name));
            }
            check_intact(&archive).await?;
            transaction.forget(&path);
            let (files, sources) = (
                with_sources(ctx, transaction, read).await?,
                &archive.description.header.provenance.sources,
            );
            check_sources_are_new(&files, sources, &archive.object.name)?;
            transaction.take_in(&archive)?;
            digests.insert(path, digest);
            taken.push(archive.object.name);
        }
    }
    if adds_more {
        transaction.check_against(found).await?;
    }
    Ok(taken)
}

/// One archive of each layout, which together say all that the folder's types depend on.
async fn sample(
    ctx: &SessionContext,
    transaction: &mut Transaction,
    takes_all: bool,
    read: &ReadOptions,
) -> Result<(Vec<Listed>, Vec<Archive>)> {
    let (files, mut seen, mut chosen) = (transaction.files().await?, HashSet::new(), Vec::new());
    for entry in &files {
        // The names of folders add columns too.
        let folder = entry.path.rsplit_once('/').map(|(folder, _)| folder);
        let keys = folder
            .into_iter()
            .flat_map(|folder| folder.split('/'))
            .filter_map(|part| part.split_once('='));
        let keys = Vec::from_iter(keys.map(|(name, value)| {
            (name, value.parse::<i64>().is_ok_and(|number| number.to_string() == value))
        }));
        if seen.insert((&entry.layout, keys)) || takes_all {
            chosen.push(listed(transaction, entry).await?);
        }
    }
    let archives = open_all(&ctx.runtime_env(), &chosen, read).await?;
    Ok((chosen, archives))
}

pub(super) async fn precedent_of_folder(
    ctx: &SessionContext,
    transaction: &mut Transaction,
    read: &ReadOptions,
) -> Result<Option<Precedent>> {
    let (listed, archives) = sample(ctx, transaction, false, read).await?;
    if archives.is_empty() {
        return Ok(None);
    }
    precedent_of(&listed, &archives, read).await.map(Some)
}

/// Fails as a query would after the commit.
pub(super) async fn check_is_one_table(
    ctx: &SessionContext,
    transaction: &mut Transaction,
    read: &ReadOptions,
) -> Result<()> {
    let (listed, archives) = sample(ctx, transaction, false, read).await?;
    if merge(&listed, &archives, read).await?.depends_on_values {
        let (listed, archives) = sample(ctx, transaction, true, read).await?;
        merge(&listed, &archives, read).await?;
    }
    Ok(())
}

/// A killed `compact` leaves rows both merged and in their old file, and only its manifest knew.
fn check_no_source_is_twice(files: &[Entry]) -> Result<()> {
    let mut holders = BTreeMap::new();
    for file in files.iter().filter(|file| file.rows > 0) {
        for source in &file.sources {
            if let Some(other) =
                holders.insert(&source.sha256, &file.path).filter(|other| **other != file.path)
            {
                let message = format!(
                    "it holds the rows of {:?}, which the folder has in {other} already; move one of them out",
                    source.name
                );
                return Err(Error::new(ErrorKind::AlreadyExists, message).in_file(&file.path));
            }
        }
    }
    Ok(())
}
