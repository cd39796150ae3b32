//! Moving staged archives to where readers see them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use futures::StreamExt;
use object_store::ObjectStoreExt;
use tokio::time::{Instant, sleep};

use super::manifest::Entry;
use super::output::{create_folder, sync_folder};
use super::{Archive, Place, blocking};
use crate::error::{Error, ErrorExt, ErrorKind, Result};

const PARALLEL_COPIES: usize = 16;
/// A copy that goes on after its answer, as Azure's may, gets this long, and a second for each MB.
const LEAST_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub(super) struct Move {
    pub from: Place,
    pub to: Place,
    pub bytes: u64,
    pub digest: String,
}

impl Move {
    pub(super) fn of(folder: &Place, file: &Entry) -> Result<Self> {
        let (from, to) =
            (folder.join(file.staged.as_ref().unwrap_or(&file.path))?, folder.join(&file.path)?);
        Ok(Self { from, to, bytes: file.bytes, digest: file.digest.clone() })
    }

    /// The answer to a copy proves nothing: S3 may send an error under a status of 200.
    async fn copy(self) -> Result<()> {
        let may_be_pending = match self.from.store.copy(&self.from.path, &self.to.path).await {
            Ok(()) => true,
            // A repeated commit finds some of its files already in place.
            Err(object_store::Error::NotFound { .. }) => false,
            Err(error) => return Err(error.into()),
        };
        let deadline = Instant::now() + LEAST_WAIT + Duration::from_micros(self.bytes);
        let mut pause = Duration::from_millis(100);
        while !self.has_arrived().await? {
            if !may_be_pending || Instant::now() > deadline {
                let message =
                    "the store took the request to copy it into place, but it has not arrived";
                return Err(Error::new(ErrorKind::Io, message).in_file(&self.to.name));
            }
            sleep(pause).await;
            pause = (2 * pause).min(LEAST_WAIT);
        }
        Ok(())
    }

    async fn has_arrived(&self) -> Result<bool> {
        let meta = match self.to.store.head(&self.to.path).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(false),
            meta => meta?,
        };
        if meta.size != self.bytes {
            return Ok(false);
        }
        match Archive::open(self.to.object(meta)).await {
            Err(error) if error.is_fault_of_file() || error.kind() == ErrorKind::Changed => {
                Ok(false)
            }
            archive => Ok(hex::encode(archive?.description.digest) == self.digest),
        }
    }
}

/// When this succeeds, every target is in place and durable. On a store, what was staged remains.
pub(super) async fn all(moves: Vec<Move>) -> Result<()> {
    let local = moves
        .iter()
        .map(|Move { from, to, .. }| from.local_path.clone().zip(to.local_path.clone()));
    if let Some(paths) = local.collect::<Option<Vec<_>>>() {
        // What is there may be the file that was to be replaced.
        for (gone, _) in moves.iter().zip(&paths).filter(|(_, (from, _))| !from.exists()) {
            if !gone.has_arrived().await? {
                let message = format!(
                    "this staged file is missing, and is not at {}; restore it",
                    gone.to.name
                );
                return Err(Error::new(ErrorKind::Io, message).in_file(&gone.from.name));
            }
        }
        return blocking(move || rename_files(&paths)).await;
    }
    // Every copy is awaited, so that none can land after the others were taken back.
    let copies = futures::stream::iter(moves).map(Move::copy).buffer_unordered(PARALLEL_COPIES);
    copies.collect::<Vec<_>>().await.into_iter().collect()
}

/// Like [`all`], for targets that are new. After a failure they are removed again.
pub(super) async fn all_or_none(moves: Vec<Move>) -> Result<()> {
    let outcome = all(moves.clone()).await;
    if outcome.is_err() {
        for Move { to, .. } in &moves {
            let _ = to.store.delete(&to.path).await;
        }
    }
    outcome
}

fn rename_files(moves: &[(PathBuf, PathBuf)]) -> Result<()> {
    let folders: BTreeSet<_> = moves.iter().filter_map(|(_, to)| to.parent()).collect();
    let mut new_folders: Vec<_> =
        folders.iter().map(|folder| create_folder(folder)).collect::<Result<_>>()?;
    // Those that stay empty go again, the last one first.
    new_folders.reverse();
    for (from, to) in moves {
        match std::fs::rename(from, to) {
            // A repeated commit finds some of its files already in place.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && to.exists() => {}
            renamed => renamed?,
        }
    }
    folders.iter().try_for_each(|folder| sync_folder(folder))?;
    new_folders.iter_mut().try_for_each(|folders| folders.keep())
}
