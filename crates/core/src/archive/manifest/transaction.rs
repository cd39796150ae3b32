//! One change to a folder, which readers see whole or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use futures::{StreamExt, TryStreamExt};

use super::document::is_leftover;
use super::store::{self, Creation};
use super::{Entry, FOLDER, Manifest, STAGING, enclosing};
use crate::archive::lock::lock;
use crate::archive::output::{NewFolders, create_folder};
use crate::archive::write::{Staging, Written, new_write_id};
use crate::archive::{Archive, Listed, Location, Place};
use crate::error::{Error, ErrorExt, ErrorKind, Result};

const PARALLEL_REQUESTS: usize = 32;
const ATTEMPTS: usize = 5;

/// Starts `work` again if it fails because another write came first.
pub async fn retrying<T, F: Future<Output = Result<T>>>(mut work: impl FnMut() -> F) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match work().await {
            Err(error) if error.kind() == ErrorKind::Changed => {}
            outcome => return outcome,
        }
    }
    work().await
}

/// Dropping it before it commits changes nothing.
pub struct Transaction {
    /// The folder that has the manifest, or will have it.
    pub root: Place,
    pub id: String,
    /// The version to build on. Its number is 0 in a plain folder.
    base: Manifest,
    /// Whether `base` has the files of a plain folder yet.
    knows_files: bool,
    /// By path: the new entry, or nothing for a file that goes.
    changes: BTreeMap<String, Option<Entry>>,
    /// The digests that files had when the changes were worked out from them.
    expected: Vec<(String, String)>,
    is_wanted: bool,
    erases: bool,
    staging: Staging,
    staged_files: usize,
    /// The version that was committed, and is still to be finished.
    committed: Option<Manifest>,
    may_have_committed: bool,
    new_folders: NewFolders,
    /// Writers on one machine take turns. Elsewhere, the loser of a race fails at its commit.
    _turn: Option<File>,
}

impl Transaction {
    /// Starts on the manifest of `folder` or of one above it, and finishes a write that was cut short.
    pub async fn begin(folder: &Place) -> Result<Self> {
        Self::begin_at(enclosing(folder).await?.unwrap_or_else(|| folder.clone())).await
    }

    pub(in crate::archive) async fn begin_at(root: Place) -> Result<Self> {
        let named = |error: Error| error.in_file(&root.name);
        let new_folders =
            root.local_path.as_deref().map(create_folder).transpose().map_err(named)?;
        let turn = lock(root.local_path.as_deref()).await;
        let mut base = Manifest::default();
        if let Some(found) = store::load(&root).await? {
            base = store::finish(&root, found).await.map_err(named)?;
        }
        let id = new_write_id();
        Ok(Self {
            staging: Staging::new(root.join(&format!("{FOLDER}/{STAGING}{id}"))?),
            knows_files: base.number > 0,
            root,
            id,
            base,
            changes: BTreeMap::new(),
            expected: Vec::new(),
            is_wanted: false,
            erases: false,
            staged_files: 0,
            committed: None,
            may_have_committed: false,
            new_folders: new_folders.unwrap_or_default(),
            _turn: turn,
        })
    }

    pub fn has_manifest(&self) -> bool {
        self.base.number > 0
    }

    /// Whether a write with this id is in the folder already.
    pub(in crate::archive) fn has_seen(&self, id: &str) -> bool {
        self.base.writes.iter().any(|write| write == id)
    }

    pub(in crate::archive) fn may_have_committed(&self) -> bool {
        self.may_have_committed
    }

    /// Gives a plain folder a manifest, even if nothing else changes.
    pub fn want_manifest(&mut self) {
        self.is_wanted = true;
    }

    /// Also removes what other writes have staged anywhere, since it may hold the rows that go.
    pub fn erase_leftovers(&mut self) {
        self.erases = true;
    }

    /// The folder's files with the changes so far, in the order of their paths.
    pub async fn files(&mut self) -> Result<Vec<Entry>> {
        if !self.knows_files {
            self.base.files = self.plain_files().await?;
            self.knows_files = true;
        }
        let kept = self.base.files.iter().filter(|file| !self.changes.contains_key(&file.path));
        let mut files = Vec::from_iter(kept.chain(self.changes.values().flatten()).cloned());
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    async fn plain_files(&self) -> Result<Vec<Entry>> {
        let is_document = |path: &&String| {
            path.rsplit_once('/').is_some_and(|(folder, name)| {
                folder.ends_with(&format!("/{FOLDER}")) && Manifest::number_of(name).is_some()
            })
        };
        if let Some(inner) = self.paths_in(&self.root).await?.iter().find(is_document) {
            let message = "a folder inside this one has a manifest of its own; name that folder";
            return Err(Error::option(message).in_file(self.root.join(inner)?.name));
        }
        let listed = Location::of_folder(&self.root).list_files(&self.root.store).await?;
        let openings = Vec::from_iter(listed.into_iter().map(|file| Archive::open(file.object)));
        let archives = futures::stream::iter(openings).buffered(PARALLEL_REQUESTS);
        archives.map(|archive| self.entry_of(&archive?)).try_collect().await
    }

    async fn paths_in(&self, folder: &Place) -> Result<Vec<String>> {
        let listing: Vec<_> = self.root.store.list(Some(&folder.path)).try_collect().await?;
        Ok(listing.iter().filter_map(|meta| self.root.relative(&meta.location)).collect())
    }

    /// What other writes have staged, whether they were killed or are still running.
    pub(in crate::archive) async fn leftovers(&self) -> Result<Vec<String>> {
        let folder = if self.erases { self.root.clone() } else { self.root.join(FOLDER)? };
        let own = BTreeSet::from_iter(
            self.changes.values().flatten().filter_map(|file| file.staged.as_ref()),
        );
        let mut paths = self.paths_in(&folder).await?;
        paths.retain(|path| is_leftover(path) && !own.contains(path));
        Ok(paths)
    }

    /// The way from the root to a file.
    pub fn path_of(&self, path: &object_store::path::Path) -> Result<String> {
        self.root.relative(path).ok_or_else(|| Error::internal("a file lies outside its folder"))
    }

    fn entry_of(&self, archive: &Archive) -> Result<Entry> {
        let meta = &archive.object.meta;
        Entry::new(self.path_of(&meta.location)?, meta.size, &archive.description)
    }

    /// Lists an archive that lies in the folder already.
    pub fn take_in(&mut self, archive: &Archive) -> Result<()> {
        self.put_entry(self.entry_of(archive)?);
        Ok(())
    }

    /// Has whatever is at `path` go, also if this transaction has put it there.
    pub fn forget(&mut self, path: &str) {
        self.changes.insert(path.to_owned(), None);
    }

    /// Fails if the archives that were `found` in the folder are not those that it lists.
    pub async fn check_against(&mut self, found: Vec<Listed>) -> Result<()> {
        let mut manifest = Manifest::default();
        manifest.files = self.files().await?;
        manifest.compare(&self.root, found).await?.faults.into_iter().next().map_or(Ok(()), Err)
    }

    /// A new place to write a file to.
    pub fn stage(&mut self) -> Result<Place> {
        self.staged_files += 1;
        self.staging.place.join(&format!("{}.staged", self.staged_files))
    }

    /// Has what was `written` at `staged` take the place `path`, whatever is there.
    pub fn put(&mut self, path: String, staged: &Place, written: &Written) -> Result<()> {
        let staged = Some(self.path_of(&staged.path)?);
        self.put_entry(Entry { staged, ..Entry::new(path, written.bytes, &written.description)? });
        Ok(())
    }

    pub(in crate::archive) fn put_entry(&mut self, entry: Entry) {
        self.changes.insert(entry.path.clone(), Some(entry));
    }

    /// Has this version of a file go, unless another is put in its place. Returns its path.
    pub fn remove(&mut self, archive: &Archive) -> Result<String> {
        let path = self.path_of(&archive.object.meta.location)?;
        self.expected.push((path.clone(), hex::encode(archive.description.digest)));
        self.forget(&path);
        Ok(path)
    }

    /// Commits and finishes if `outcome` is a success, and changes nothing otherwise.
    pub async fn conclude<T>(mut self, outcome: Result<T>) -> Result<T> {
        let committed = match outcome {
            Ok(value) => self.commit().await.map(|()| value),
            failure => failure,
        };
        let finished = self.finish().await;
        committed.and_then(|value| finished.map(|()| value))
    }

    /// After this, readers see the change.
    pub(in crate::archive) async fn commit(&mut self) -> Result<()> {
        let name = self.root.name.clone();
        self.try_commit().await.map_err(|error| error.in_file(name))
    }

    async fn try_commit(&mut self) -> Result<()> {
        let needs_manifest = self.is_wanted && !self.has_manifest();
        if self.changes.is_empty() && !needs_manifest && !self.erases {
            return Ok(());
        }
        let mut removed = self.leftovers().await?;
        self.check_no_links()?;
        if removed.is_empty() && !needs_manifest {
            if self.changes.is_empty() {
                return Ok(());
            }
            // One deletion is whole by itself, so a plain folder can stay plain.
            if !self.has_manifest()
                && self.changes.len() == 1
                && self.changes.values().all(Option::is_none)
            {
                return store::delete(&self.root, self.changes.keys().cloned().collect()).await;
            }
        }
        let files = self.files().await?;
        self.check_nothing_moved().await?;
        if !self.has_manifest() {
            store::check_conditional_writes(&self.stage()?).await?;
        }
        removed.extend(
            self.changes.iter().filter(|(_, entry)| entry.is_none()).map(|(path, _)| path.clone()),
        );
        let mut next = self.base.next();
        (next.files, next.removed) = (files, removed);
        next.writes.push(self.id.clone());
        // From here on, the staged files may be the table's.
        self.may_have_committed = true;
        self.staging.keep();
        self.new_folders.keep()?;
        match store::create(&self.root, &next, &self.id).await? {
            Creation::Newest => self.committed = Some(next),
            Creation::Superseded => {}
            Creation::Lost => {
                self.may_have_committed = false;
                return Err(Error::conflict());
            }
        }
        Ok(())
    }

    /// Another write may have replaced a file that this one has read, or removed what it has staged.
    async fn check_nothing_moved(&self) -> Result<()> {
        let digests =
            BTreeMap::from_iter(self.base.files.iter().map(|file| (&file.path, &file.digest)));
        if self.expected.iter().any(|(path, digest)| digests.get(path) != Some(&digest)) {
            return Err(Error::conflict());
        }
        let staged = self.changes.values().flatten().filter_map(|file| file.staged.as_ref());
        let places: Vec<Place> = staged.map(|path| self.root.join(path)).collect::<Result<_>>()?;
        let heads =
            futures::stream::iter(places).map(|place| async move { place.head().await.map(drop) });
        match heads.buffer_unordered(PARALLEL_REQUESTS).try_collect().await {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::conflict()),
            outcome => outcome,
        }
    }

    /// A move onto a link, or its deletion, would leave the rows behind it where they are.
    fn check_no_links(&self) -> Result<()> {
        let Some(root) = &self.root.local_path else {
            return Ok(());
        };
        let is_taken_in =
            |entry: &Option<Entry>| entry.as_ref().is_some_and(|entry| entry.staged.is_none());
        for (path, _) in self.changes.iter().filter(|(_, entry)| !is_taken_in(entry)) {
            let file = root.join(path);
            if let Some(link) =
                file.ancestors().take_while(|part| part != root).find(|part| part.is_symlink())
            {
                let message = "this is a link, and a folder's files are not changed through one; move the real one here";
                return Err(Error::new(ErrorKind::Unsupported, message).in_file(link.display()));
            }
        }
        Ok(())
    }

    /// Moves and deletes what the commit has named, or discards what was staged in vain.
    pub(in crate::archive) async fn finish(mut self) -> Result<()> {
        if !self.may_have_committed {
            self.staging.discard().await;
        }
        let Some(committed) = self.committed.take() else {
            return Ok(());
        };
        store::finish(&self.root, committed).await.map(drop).map_err(|error| {
            let message = format!(
                "the change is committed, but its old files are not cleared away yet ({}); the next write to the folder does that",
                error.message()
            );
            Error::new(ErrorKind::Io, message).in_file(&self.root.name).caused_by(error)
        })
    }
}
