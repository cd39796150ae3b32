//! The moves and deletions that a committed version names. Anyone may do them, any number of times.

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures::{StreamExt, TryStreamExt};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::records::put_if_absent;
use super::{Entry, Manifest, Records};
use crate::file::Archive;
use crate::store::{Object, Output, Place, blocking, conflict, create_folder, sync_folder};

const PARALLEL_DELETES: usize = 16;
const PARALLEL_MOVES: usize = 4;
const MOVED_RANGE_BYTES: u64 = 8 << 20;
/// Others may be making the same move, or repairing the file that it replaces.
const MOVE_ATTEMPTS: usize = 5;

/// Does what `manifest` names, and then leaves only a version that names nothing.
pub(in crate::table) async fn finish(root: &Place, manifest: &Manifest) -> Result<()> {
    if manifest.is_unfinished() {
        let staged: Vec<&Entry> =
            manifest.files.iter().filter(|file| file.staged.is_some()).collect();
        let moved = move_all(root, &staged).await;

        // A later write has done the rest, and may have used one of these paths again.
        let records = Records::of(root.clone()).await?;
        if records.newest_number() > manifest.number {
            return take_back(records, &moved.unwrap_or_default()).await;
        }
        moved?;

        let staged = staged.iter().filter_map(|file| file.staged.as_ref());
        // What lies behind a link is not the folder's, whatever its manifest says.
        let is_inside = |path: &&String| root.link_towards(path).is_none();
        let paths = manifest.removed.iter().chain(staged).filter(is_inside);
        delete(root, paths.cloned().chain(records.older_parts(manifest)).collect()).await?;
        match put_if_absent(root, &manifest.next()).await {
            // Whoever builds on a finished version creates this same one first.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            put => put?,
        }
    }
    delete_older(root, manifest).await
}

/// A move onto a link, or its deletion, would leave the rows behind it where they are.
pub(in crate::table) fn check_no_links(
    root: &Place,
    paths: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<()> {
    let Some(link) = paths.into_iter().find_map(|path| root.link_towards(path.as_ref())) else {
        return Ok(());
    };
    let message =
        "this is a link, and a folder's files are not changed through one; move the real one here";
    Err(Error::new(ErrorKind::Unsupported, message).in_file(link.display()))
}

/// Deletes each document that a newer one is seen to follow, and the parts that `manifest` has given up.
pub(in crate::table) async fn delete_older(root: &Place, manifest: &Manifest) -> Result<()> {
    let records = Records::of(root.clone()).await?;
    delete(root, [records.older_documents(), records.older_parts(manifest)].concat()).await
}

/// A slow move may have brought back a file that a later write has removed.
async fn take_back(mut records: Records, moved: &[&Entry]) -> Result<()> {
    if moved.is_empty() {
        return Ok(());
    }
    let root = records.folder.clone();
    let newest = records.load().await?.unwrap_or_default();
    for file in moved.iter().filter(|file| newest.entry(&file.path).is_none()) {
        let place = root.join(&file.path)?;
        if is_there(place.find().await?, file).await? != Some(false) {
            place.delete().await?;
        }
    }
    Ok(())
}

/// When this succeeds, every file is in place and durable. Returns those that it has uploaded.
async fn move_all<'a>(root: &Place, files: &[&'a Entry]) -> Result<Vec<&'a Entry>> {
    let mut moves = Vec::new();
    for &file in files {
        check_no_links(root, file.staged.iter().chain([&file.path]))?;
        let from = root.join(file.staged.as_ref().unwrap_or(&file.path))?;
        moves.push(Move { from, to: root.join(&file.path)?, file: file.clone() });
    }
    if root.local_path.is_some() {
        let mut renames = Vec::new();
        for one in moves {
            match one.from.find().await? {
                Some(_) => renames.push([one.from, one.to]),
                None => one.check_arrived().await?,
            }
        }
        return rename_all(&renames).await.map(|()| Vec::new());
    }

    // Every upload is awaited, so that none can land after this has failed.
    let uploads = futures::stream::iter(moves).map(Move::upload).buffered(PARALLEL_MOVES);
    let outcomes: Vec<bool> =
        uploads.collect::<Vec<_>>().await.into_iter().collect::<Result<_>>()?;
    Ok(files.iter().zip(outcomes).filter_map(|(&file, is_sent)| is_sent.then_some(file)).collect())
}

struct Move {
    from: Place,
    to: Place,
    file: Entry,
}

impl Move {
    /// A store's own copy is limited in size on S3, replaces nothing on GCS, and has no condition
    /// anywhere. So the bytes pass through here. Says whether they had to.
    async fn upload(self) -> Result<bool> {
        for _ in 0..MOVE_ATTEMPTS {
            // The target comes first. If the staged file is still there, no later write has made it.
            let target = self.to.find().await?;
            if is_there(target.clone(), &self.file).await? == Some(true) {
                return Ok(false);
            }
            let Some(staged) = self.from.find().await? else {
                return self.check_arrived().await.map(|()| false);
            };
            let (replaces, storage_class) =
                (target.map(|old| old.meta), self.file.storage_class.clone());
            let place = Place { replaces, storage_class, ..self.to.clone() };
            match send(&staged, &place).await {
                Err(error)
                    if matches!(error.kind(), ErrorKind::Changed | ErrorKind::AlreadyExists) => {}
                sent => return sent.map(|()| true),
            }
        }
        Err(conflict().in_file(&self.to.name))
    }

    /// What is at the target may be the file that was to be replaced.
    async fn check_arrived(&self) -> Result<()> {
        if is_there(self.to.find().await?, &self.file).await? != Some(false) {
            return Ok(());
        }
        let message =
            format!("this staged file is missing, and is not at {}; restore it", self.to.name);
        Err(Error::new(ErrorKind::Io, message).in_file(&self.from.name))
    }
}

async fn send(staged: &Object, place: &Place) -> Result<()> {
    let mut output = Output::create(place, false).await?;
    let size = staged.meta.size;
    let sent = async {
        for start in (0..size).step_by(MOVED_RANGE_BYTES as usize) {
            let bytes = staged.fetch(start..size.min(start + MOVED_RANGE_BYTES)).await?;
            output.write(bytes.into()).await?;
        }
        Ok(())
    };
    let sent = sent.await;
    output.commit(sent).await
}

/// `None` for a cold object of the right size.
async fn is_there(found: Option<Object>, file: &Entry) -> Result<Option<bool>> {
    let Some(object) = found.filter(|object| object.meta.size == file.bytes) else {
        return Ok(Some(false));
    };
    match Archive::open(object).await {
        Err(error) if error.kind() == ErrorKind::Cold => Ok(None),
        Err(error) if error.is_fault_of_file() || error.kind() == ErrorKind::Changed => {
            Ok(Some(false))
        }
        archive => Ok(Some(hex::encode(archive?.description.digest) == file.digest)),
    }
}

/// Renames local files, durably. One that is in place already is passed over.
pub(in crate::table) async fn rename_all(moves: &[[Place; 2]]) -> Result<()> {
    let paths = |[from, to]: &[Place; 2]| from.local_path.clone().zip(to.local_path.clone());
    let moves: Vec<(PathBuf, PathBuf)> = moves.iter().filter_map(paths).collect();
    blocking(move || {
        let folders: BTreeSet<_> = moves.iter().filter_map(|(_, to)| to.parent()).collect();
        let mut new_folders: Vec<_> =
            folders.iter().map(|folder| create_folder(folder)).collect::<Result<_>>()?;
        // Those that stay empty go again, the last one first.
        new_folders.reverse();
        for (from, to) in &moves {
            match std::fs::rename(from, to) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound && to.exists() => {}
                renamed => renamed?,
            }
        }
        folders.iter().try_for_each(|folder| sync_folder(folder))?;
        new_folders.iter_mut().try_for_each(|folders| folders.keep())
    })
    .await
}

/// Deletes files, and the local folders that this empties: the name of one may hold an erased key.
pub(in crate::table) async fn delete(root: &Place, paths: Vec<String>) -> Result<()> {
    let places: Vec<Place> = paths.iter().map(|path| root.join(path)).collect::<Result<_>>()?;
    let folder_of = |place: &Place| Some(place.local_path.as_ref()?.parent()?.to_owned());
    let folders: BTreeSet<PathBuf> = places.iter().filter_map(folder_of).collect();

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
