//! One archive of a table, and opening it.

use std::fmt::Debug;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use permafrost_format::layout::Description;
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use crate::file::Archive;
use crate::store::{FolderKey, Object};

const PARALLEL_OPENS: usize = 32;

/// Remembers headers and indexes. An encrypted file is only ever given to it locked.
pub trait Cache: Debug + Send + Sync {
    /// What is known of this very version of a file.
    fn get(&self, object: &Object) -> Option<Arc<Description>>;

    /// Takes note of a file that was opened.
    fn put(&self, archive: &Archive);
}

/// An archive that belongs to a table.
#[derive(Clone, Debug)]
pub struct Member {
    /// Where it belongs.
    pub path: Path,
    /// Its bytes, which lie elsewhere while a commit is unfinished.
    pub object: Object,
    /// The `key=value` folders on the way to it.
    pub keys: Vec<FolderKey>,
    /// The digest that a manifest lists it with.
    pub(super) digest: Option<String>,
    pub(super) cache: Option<Arc<dyn Cache>>,
}

impl Member {
    /// Reads its header and index. An encrypted format 2 file stays locked.
    pub async fn open(self) -> Result<Archive> {
        let archive = match &self.cache {
            Some(cache) => open_cached(self.object.clone(), &**cache).await?,
            None => Archive::open_repairing(self.object.clone()).await?,
        };
        self.check_digest(&hex::encode(archive.description.digest)).map(|()| archive)
    }

    /// Whether both are the same file with the same rows.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.path == other.path
            && match self.digest.as_ref().zip(other.digest.as_ref()) {
                Some((own, others)) => own == others,
                None => self.object.is_same_version(&other.object.meta),
            }
    }

    /// Fails if the manifest knows the file by another digest than this one.
    pub(super) fn check_digest(&self, digest: &str) -> Result<()> {
        if self.digest.as_ref().is_none_or(|listed| listed == digest) {
            return Ok(());
        }
        let message = "this is not the file that the folder's manifest lists. If a write was \
                       running, try again; otherwise restore it, or take this one in with \
                       `permafrost add FILE --to FOLDER`";
        Err(Error::new(ErrorKind::Changed, message).in_file(&self.object.name))
    }
}

/// Opens a file that was found as a member elsewhere, as by the scheduler of a cluster.
pub async fn open_cached(object: Object, cache: &dyn Cache) -> Result<Archive> {
    if let Some(description) = cache.get(&object) {
        return Ok(Archive { object, description });
    }
    Archive::open_repairing(object).await.inspect(|archive| cache.put(archive))
}

/// Opens and unlocks each.
pub async fn open_all(members: &[Member], read: &ReadOptions) -> Result<Vec<Archive>> {
    let mut unlocked = Vec::new();
    for archive in open_locked(members).await? {
        unlocked.push(archive.unlock(read).await?);
    }
    Ok(unlocked)
}

/// Like [`open_all`], but encrypted format 2 files stay locked.
pub async fn open_locked(members: &[Member]) -> Result<Vec<Archive>> {
    openings(members).try_collect().await
}

/// Like [`open_locked`], but one that fails does not stop the others.
pub async fn open_each(members: &[Member]) -> Vec<Result<Archive>> {
    openings(members).collect().await
}

fn openings(members: &[Member]) -> BoxStream<'static, Result<Archive>> {
    let each: Vec<_> = members.iter().cloned().map(Member::open).collect();
    futures::stream::iter(each).buffered(PARALLEL_OPENS).boxed()
}
