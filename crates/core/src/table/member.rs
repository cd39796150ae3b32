//! One archive of a table, and opening it.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;

use futures::StreamExt;
use object_store::path::Path;
use permafrost_format::layout::{Description, Digest};
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use rayon::prelude::*;

use super::catalog::{Catalog, Copied, digest_in};
use crate::file::Archive;
use crate::store::{FolderKey, Object, Workers, cold};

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
    pub(super) listed: Option<Listed>,
    /// Set for a file that was just written, and may be cold already.
    pub(super) known: Option<Arc<Description>>,
    pub(super) cache: Option<Arc<dyn Cache>>,
}

/// What else a manifest has for a member.
#[derive(Clone, Debug)]
pub(super) struct Listed {
    pub bytes: u64,
    pub rows: u64,
    pub catalog: Arc<Catalog>,
}

impl Member {
    /// Reads its header and index, or their copies. An encrypted format 2 file stays locked.
    pub async fn open(self) -> Result<Archive> {
        open_each(&[self]).await.pop().ok_or_else(|| Error::internal("a file was not opened"))?
    }

    /// The rows that a manifest lists it with.
    pub fn listed_rows(&self) -> Option<u64> {
        self.listed.as_ref().map(|listed| listed.rows)
    }

    /// Where its copy would be, unless its size shows that the file is not as it was.
    fn copy_in(&self) -> Option<(&Arc<Catalog>, Digest)> {
        let listed = self.listed.as_ref().filter(|listed| listed.bytes == self.object.meta.size)?;
        Some((&listed.catalog, digest_in(self.digest.as_ref()?)?))
    }

    fn remembered(&self) -> Option<Archive> {
        let description = self.known.clone().or_else(|| self.cache.as_ref()?.get(&self.object))?;
        Some(Archive { object: self.object.clone(), description })
    }

    fn remember(&self, description: Arc<Description>) -> Archive {
        let archive = Archive { object: self.object.clone(), description };
        self.cache.iter().for_each(|cache| cache.put(&archive));
        archive
    }

    /// A file that may have been written since its `copy` was taken has the last word, if it can be read.
    async fn open_itself(&self, copy: Option<Arc<Description>>) -> Result<Archive> {
        match (Archive::open_repairing(self.object.clone()).await, copy) {
            (Err(error), Some(copy)) if error.kind() == ErrorKind::Cold => Ok(self.remember(copy)),
            (opened, _) => Ok(self.remember(opened?.description)),
        }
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
        Err(self.swapped())
    }

    /// The same by its size, which is all that a cold file tells.
    pub(super) fn check_size(&self) -> Result<()> {
        let fits = self.listed.as_ref().is_none_or(|listed| listed.bytes == self.object.meta.size);
        if fits { Ok(()) } else { Err(self.swapped()) }
    }

    fn swapped(&self) -> Error {
        let message = "this is not the file that the folder's manifest lists. If a write was \
                       running, try again; otherwise restore it, or take this one in with \
                       `permafrost add FILE --to FOLDER`";
        Error::new(ErrorKind::Changed, message).in_file(&self.object.name)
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
    let opened = open_each(members).await;
    let is_cold = |it: &Result<Archive>| it.as_ref().is_err_and(|it| it.kind() == ErrorKind::Cold);
    let unread = members.iter().zip(&opened).filter(|(_, opened)| is_cold(opened));
    match Vec::from_iter(unread.map(|(member, _)| member.object.clone())).as_slice() {
        [] => opened.into_iter().collect(),
        files => Err(cold(files)),
    }
}

/// Like [`open_locked`], but one that fails does not stop the others.
pub async fn open_each(members: &[Member]) -> Vec<Result<Archive>> {
    let mut opened = Vec::from_iter(members.iter().map(|member| member.remembered().map(Ok)));
    let pending = Vec::from_iter((0..members.len()).filter(|&at| opened[at].is_none()));
    let copies = copies_of(Vec::from_iter(pending.iter().map(|&at| &members[at]))).await;

    let mut openings = Vec::new();
    for (at, copy) in pending.into_iter().zip(copies) {
        match copy {
            Some((copy, true)) => opened[at] = Some(Ok(members[at].remember(copy))),
            copy => openings.push(Box::pin(async move {
                (at, members[at].open_itself(copy.map(|(copy, _)| copy)).await)
            })),
        }
    }
    let mut openings = futures::stream::iter(openings).buffer_unordered(PARALLEL_OPENS);
    while let Some((at, archive)) = openings.next().await {
        opened[at] = Some(archive);
    }

    let checked = |(member, archive): (&Member, Result<Archive>)| match archive {
        Ok(it) => member.check_digest(&hex::encode(it.description.digest)).map(|()| it),
        Err(error) if error.kind() == ErrorKind::Cold => member.check_size().and(Err(error)),
        failure => failure,
    };
    members.iter().zip(opened.into_iter().flatten()).map(checked).collect()
}

/// For each member, what its catalog says, and whether the file is still the one that this was taken from.
async fn copies_of(members: Vec<&Member>) -> Vec<Option<(Arc<Description>, bool)>> {
    let wanted = Vec::from_iter(members.iter().map(|member| member.copy_in()));
    let mut by_catalog: HashMap<usize, (&Catalog, HashSet<Digest>)> = HashMap::new();
    let key = |catalog: &Arc<Catalog>| Arc::as_ptr(catalog).addr();
    for &(catalog, digest) in wanted.iter().flatten() {
        by_catalog.entry(key(catalog)).or_insert((catalog, HashSet::new())).1.insert(digest);
    }
    if by_catalog.is_empty() {
        return vec![None; members.len()];
    }
    let reads = by_catalog
        .iter()
        .map(|(&key, (catalog, digests))| async move { (key, catalog.copies(digests).await) });
    let reads = futures::stream::iter(Vec::from_iter(reads)).buffer_unordered(PARALLEL_OPENS);
    let copies: HashMap<_, _> = reads.collect().await;

    let job = |(member, wanted): (&&Member, &Option<(&Arc<Catalog>, Digest)>)| {
        let (catalog, digest) = wanted.as_ref()?;
        let copy = copies.get(&key(catalog))?.get(digest)?;
        Some((copy.clone(), member.object.meta.size, copy.stamp.fits(&member.object)))
    };
    let jobs = Vec::from_iter(members.iter().zip(&wanted).map(job));
    let describe = |job: Option<(Copied, u64, bool)>| {
        let (copy, size, is_current) = job?;
        let description = copy.ends.describe(size).ok().filter(|it| it.digest == copy.digest)?;
        Some((Arc::new(description), is_current))
    };
    let described = match Workers::shared() {
        Ok(workers) => {
            workers.spawn(move || Ok(jobs.into_par_iter().map(describe).collect())).finish().await
        }
        Err(error) => Err(error),
    };
    described.unwrap_or_else(|_| vec![None; members.len()])
}
