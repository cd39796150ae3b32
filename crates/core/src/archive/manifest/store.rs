//! Finding, reading, creating and finishing the documents of a folder.

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectMeta;

use super::{FOLDER, Manifest};
use crate::archive::output::sync_folder;
use crate::archive::publish::{self, Move};
use crate::archive::store_error::is_denied;
use crate::archive::{Output, Place, blocking};
use crate::error::{Error, ErrorExt, ErrorKind, Result};
use crate::limits::MAX_MANIFEST_BYTES;

/// A document can be deleted between its listing and its reading, but hardly this often in a row.
const READ_ATTEMPTS: usize = 10;
const PARALLEL_DELETES: usize = 16;

/// Ascending by number.
async fn documents(root: &Place) -> Result<Vec<(u64, ObjectMeta)>, object_store::Error> {
    if root.local_path.as_ref().is_some_and(|folder| !folder.join(FOLDER).is_dir()) {
        return Ok(Vec::new());
    }
    let listing = root.store.list_with_delimiter(Some(&root.path.clone().join(FOLDER))).await?;
    let numbered = |meta: ObjectMeta| Some((Manifest::number_of(meta.location.filename()?)?, meta));
    let mut documents = Vec::from_iter(listing.objects.into_iter().filter_map(numbered));
    documents.sort_by_key(|(number, _)| *number);
    Ok(documents)
}

async fn named_documents(root: &Place) -> Result<Vec<(u64, ObjectMeta)>> {
    documents(root).await.map_err(|error| Error::from(error).in_file(&root.name))
}

/// The nearest folder with a manifest: `folder` itself, or one above it.
pub async fn enclosing(folder: &Place) -> Result<Option<Place>> {
    let folders = Vec::from_iter(std::iter::successors(Some(folder.clone()), Place::parent));
    let listings = futures::future::join_all(folders.iter().map(documents)).await;
    for (folder, listing) in folders.into_iter().zip(listings) {
        match listing {
            Ok(documents) if documents.is_empty() => {}
            Ok(_) => return Ok(Some(folder)),
            // Credentials may reach only a part of a bucket, or only write. If that hides a manifest,
            // its readers will say that the new file is not listed.
            Err(
                object_store::Error::NotImplemented { .. }
                | object_store::Error::NotSupported { .. },
            ) => {}
            Err(error) if is_denied(&error) || folder.store_url.scheme().starts_with("http") => {}
            Err(error) => return Err(Error::from(error).in_file(&folder.name)),
        }
    }
    Ok(None)
}

/// The newest version, unless the folder is plain.
pub(super) async fn load(root: &Place) -> Result<Option<Manifest>> {
    for _ in 0..READ_ATTEMPTS {
        let Some((number, meta)) = named_documents(root).await?.pop() else {
            return Ok(None);
        };
        let place = root.join(&Manifest::path_of(number))?;
        if meta.size > MAX_MANIFEST_BYTES as u64 {
            return Err(Error::limit("a manifest's size", "256 MiB").in_file(&place.name));
        }
        let bytes = place.object(meta.clone()).fetch(0..meta.size).await;
        match bytes {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Changed) => {}
            bytes => {
                return bytes
                    .and_then(|bytes| Manifest::parse(&bytes, number))
                    .map(Some)
                    .map_err(|error| error.in_file(&place.name));
            }
        }
    }
    Err(Error::conflict().in_file(&root.name))
}

async fn put_if_absent(place: &Place, bytes: Vec<u8>) -> Result<()> {
    let mut output = Output::create(place, false).await?;
    let written = output.write(bytes).await;
    output.commit(written).await
}

/// Some stores accept the condition on a write and ignore it.
pub(super) async fn check_conditional_writes(probe: &Place) -> Result<()> {
    if probe.local_path.is_some() {
        return Ok(());
    }
    put_if_absent(probe, Vec::new()).await?;
    let again = probe
        .store
        .put_opts(&probe.path, Vec::new().into(), object_store::PutMode::Create.into())
        .await;
    probe.delete().await?;
    match again {
        Err(object_store::Error::AlreadyExists { .. }) => Ok(()),
        Err(error) => Err(error.into()),
        Ok(_) => Err(Error::new(
            ErrorKind::Unsupported,
            "a manifest needs a store with conditional writes, and this one ignores them",
        )),
    }
}

/// What became of a try to create a version.
pub(super) enum Creation {
    Newest,
    /// A later write has built on it, and so has finished it.
    Superseded,
    /// Another write took its number.
    Lost,
}

/// Creates the version that `write` commits with. After an error, it may or may not exist.
pub(super) async fn create(root: &Place, manifest: &Manifest, write: &str) -> Result<Creation> {
    let (place, bytes) = (root.join(&Manifest::path_of(manifest.number))?, manifest.to_bytes()?);
    if bytes.len() > MAX_MANIFEST_BYTES {
        return Err(Error::limit("a manifest's size", "256 MiB; compact the folder"));
    }
    let put = put_if_absent(&place, bytes).await;
    // Old numbers are deleted, so a slow writer may have created one that was taken before.
    if put.is_ok()
        && named_documents(root).await?.last().is_some_and(|(number, _)| *number == manifest.number)
    {
        return Ok(Creation::Newest);
    }
    // A request may also fail, or be repeated, after it has had its effect.
    let newest = load(root).await?.unwrap_or_default();
    if newest.writes.iter().any(|id| id == write) {
        return Ok(if newest.number == manifest.number {
            Creation::Newest
        } else {
            Creation::Superseded
        });
    }
    match put {
        _ if newest.is_long_after(manifest.number) => {
            let message =
                "so many writes have followed that it is unknown whether this one took effect";
            Err(Error::new(ErrorKind::Io, message).in_file(&root.name))
        }
        Ok(()) => place.delete().await.map(|()| Creation::Lost),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Creation::Lost),
        Err(error) => Err(error),
    }
}

/// Moves and deletes what `manifest` names, and then leaves only a version that names neither.
/// Anyone may do this, any number of times.
pub(super) async fn finish(root: &Place, manifest: Manifest) -> Result<Manifest> {
    let mut manifest = manifest;
    if manifest.is_unfinished() {
        let staged = manifest.files.iter().filter(|file| file.staged.is_some());
        publish::all(staged.map(|file| Move::of(root, file)).collect::<Result<_>>()?).await?;
        // A later write has done the rest, and may have used one of these paths again.
        if named_documents(root).await?.last().is_some_and(|(number, _)| *number > manifest.number)
        {
            return Ok(manifest.next());
        }
        let staged = manifest.files.iter().filter_map(|file| file.staged.as_ref());
        delete(root, manifest.removed.iter().chain(staged).cloned().collect()).await?;
        manifest = manifest.next();
        match put_if_absent(&root.join(&Manifest::path_of(manifest.number))?, manifest.to_bytes()?)
            .await
        {
            // Whoever builds on a finished version creates this same one first.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            put => put?,
        }
    }
    let older =
        named_documents(root).await?.into_iter().filter(|(number, _)| *number < manifest.number);
    delete(root, older.map(|(number, _)| Manifest::path_of(number)).collect()).await?;
    Ok(manifest)
}

/// Deletes files, and the local folders that this empties: the name of one may hold an erased key.
pub(super) async fn delete(root: &Place, paths: Vec<String>) -> Result<()> {
    let places: Vec<Place> = paths.iter().map(|path| root.join(path)).collect::<Result<_>>()?;
    let folders = BTreeSet::from_iter(
        places.iter().filter_map(|place| Some(place.local_path.as_ref()?.parent()?.to_owned())),
    );
    let deletions = futures::stream::iter(places).map(|place| async move { place.delete().await });
    deletions.buffer_unordered(PARALLEL_DELETES).try_collect::<()>().await?;
    match root.local_path.clone().filter(|_| !folders.is_empty()) {
        Some(root) => blocking(move || remove_if_empty(&root, folders)).await,
        None => Ok(()),
    }
}

fn remove_if_empty(root: &std::path::Path, folders: BTreeSet<PathBuf>) -> Result<()> {
    for folder in folders {
        let stays = |folder: &&std::path::Path| {
            *folder == root || std::fs::remove_dir(folder).is_err() && folder.exists()
        };
        folder.ancestors().find(stays).map_or(Ok(()), sync_folder)?;
    }
    Ok(())
}
