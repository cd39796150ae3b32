//! The files that lie at a location, whatever a manifest says of them.

pub(super) mod local;
mod selector;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
pub(crate) use selector::Selector;

use super::{Location, Place, blocking, store_error};

/// The folder, inside a table's, that holds its manifest and its writes under way.
pub(crate) const RECORDS: &str = "_permafrost";

#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub archives: Vec<ObjectMeta>,
    /// The folders on the way that hold a [`RECORDS`].
    pub with_records: Vec<Path>,
    /// Whether the location has turned out to name one file, which may be missing.
    pub is_one_file: bool,
}

/// macOS puts a `._` companion, which is no archive, beside each file on a foreign disk.
fn is_archive(name: &str) -> bool {
    Location::has_archive_extension(name) && !name.starts_with("._")
}

impl Location {
    pub(crate) async fn list(&self, store: &Arc<dyn ObjectStore>) -> Result<Listing> {
        self.list_at(self.place(store.clone())).await.map_err(|error| error.in_file(self))
    }

    async fn list_at(&self, place: Place) -> Result<Listing> {
        let is_many = self.is_folder || self.has_globs();
        if is_many && self.is_http() {
            let message = "a web server cannot list a folder; name one file";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }

        // Only a listing tells a bucket's folder without its slash from a file.
        let may_be_folder = self.names_a_folder() && !self.is_http();
        let mut as_folder = Listing::default();
        if is_many || may_be_folder {
            as_folder = place.archives(&self.selector()?).await?;
            if is_many || !as_folder.archives.is_empty() {
                return Ok(as_folder);
            }
        }

        let local = place.local_path.as_ref().and_then(|path| path.metadata().ok());
        if local.is_some_and(|found| !found.is_file() && !found.is_dir()) {
            let message = "an archive cannot be read from a pipe or a device; save it to a file";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        match place.find().await? {
            None if self.names_a_folder() => Ok(as_folder),
            file => {
                let archives = file.into_iter().map(|file| file.meta).collect();
                Ok(Listing { archives, with_records: Vec::new(), is_one_file: true })
            }
        }
    }

    /// The files of any kind that a folder or a glob names, in the order of their paths, but for
    /// those that other programs hide: `_SUCCESS`, `.crc` and the like.
    pub async fn files(&self, store: &Arc<dyn ObjectStore>) -> Result<Vec<Place>> {
        let is_hidden = |part: &str| {
            !part.contains('=') && (part.starts_with(['.', '_']) || part.starts_with("~$"))
        };
        self.files_unless(store, is_hidden).await
    }

    /// The same, but for those with a part of their path that `is_hidden`.
    pub async fn files_unless(
        &self,
        store: &Arc<dyn ObjectStore>,
        is_hidden: fn(&str) -> bool,
    ) -> Result<Vec<Place>> {
        let folder = self.place(store.clone());
        let mut paths =
            folder.paths(&self.selector()?).await.map_err(|error| error.in_file(self))?;
        paths.retain(|path| folder.relative(path).is_some_and(|it| !it.split('/').any(is_hidden)));
        paths.sort();
        paths.iter().map(|path| folder.at(path)).collect()
    }

    pub(crate) fn selector(&self) -> Result<Selector> {
        Selector::new(&self.globs)
    }
}

impl Place {
    async fn archives(&self, selector: &Selector) -> Result<Listing> {
        if let Some(folder) = self.local_path.clone() {
            let path = self.path.clone();
            let selector = selector.clone();
            return blocking(move || local::archives(&folder, &path, &selector)).await;
        }
        let mut listing = self.walk_store(selector).await?;
        listing.archives.retain(|meta| meta.location.filename().is_some_and(is_archive));
        Ok(listing)
    }

    /// The paths of the files of any kind that `selector` takes beneath this folder.
    pub(crate) async fn paths(&self, selector: &Selector) -> Result<Vec<Path>> {
        if let Some(folder) = self.local_path.clone() {
            let path = self.path.clone();
            let selector = selector.clone();
            return blocking(move || local::paths(&folder, &path, &selector)).await;
        }
        let files = self.walk_store(selector).await?.archives;
        Ok(files.into_iter().map(|meta| meta.location).collect())
    }

    /// The files directly in this folder.
    pub(crate) async fn children(&self) -> Result<Vec<ObjectMeta>> {
        match self.local_path.clone() {
            // Each query asks this of every folder above it, so the usual answer takes no thread.
            Some(folder) if !folder.is_dir() => Ok(Vec::new()),
            Some(folder) => {
                let path = self.path.clone();
                blocking(move || local::children(&folder, &path)).await
            }
            None => {
                let listing = self.store.list_with_delimiter(Some(&self.path)).await;
                Ok(listing.map_err(store_error)?.objects)
            }
        }
    }

    /// Files of any kind. It descends only into the folders that `selector` can match.
    async fn walk_store(&self, selector: &Selector) -> Result<Listing> {
        let mut files = Vec::new();
        let mut with_records = BTreeSet::new();
        let mut pending = vec![(self.path.clone(), selector.start())];
        while let Some((folder, positions)) = pending.pop() {
            if selector.takes_all(&positions) {
                let all: Vec<ObjectMeta> =
                    self.store.list(Some(&folder)).try_collect().await.map_err(store_error)?;
                with_records.extend(all.iter().filter_map(|meta| holder_of_record(&meta.location)));
                files.extend(all);
                continue;
            }

            let listing =
                self.store.list_with_delimiter(Some(&folder)).await.map_err(store_error)?;
            let is_taken = |meta: &ObjectMeta| {
                meta.location.filename().is_some_and(|name| selector.takes(&positions, name))
            };
            files.extend(listing.objects.into_iter().filter(is_taken));
            for child in listing.common_prefixes {
                let name = child.filename().unwrap_or_default();
                with_records.extend((name == RECORDS).then(|| folder.clone()));
                let inside = selector.enter(&positions, name);
                pending.extend((!inside.is_empty()).then_some((child, inside)));
            }
        }
        let with_records = with_records.into_iter().collect();
        Ok(Listing { archives: files, with_records, is_one_file: false })
    }
}

fn holder_of_record(file: &Path) -> Option<Path> {
    file.parent().filter(|folder| folder.filename() == Some(RECORDS))?.parent()
}
