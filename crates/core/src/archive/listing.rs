//! The archives that a location names.

use std::sync::Arc;

use futures::TryStreamExt;
use glob::Pattern;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::place::joined;
use super::{FolderKey, Location, Object, blocking, links};
use crate::error::{Error, ErrorExt, ErrorKind, Result};

/// An archive that a location names, with the `key=value` folders on the way to it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub object: Object,
    pub keys: Vec<FolderKey>,
    /// The digest that a manifest lists it with.
    pub digest: Option<String>,
}

impl Location {
    /// The archives that lie here, whatever a manifest says, in order of their paths.
    pub async fn list_files(&self, store: &Arc<dyn ObjectStore>) -> Result<Vec<Listed>> {
        let listing = async {
            let is_many = self.is_folder || self.has_globs();
            if is_many && self.is_http() {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    "a web server cannot list a folder; name one file",
                ));
            }
            // In a bucket, only a listing tells a folder without its slash from a file.
            let is_bucket = !self.is_http() && self.store_url.scheme() != "file";
            if is_many || is_bucket && self.names_a_folder() {
                let found = self.walk(store).await?;
                if is_many || !found.is_empty() {
                    return Ok(found);
                }
            }
            let local = self.place(store.clone()).local_path.and_then(|path| path.metadata().ok());
            if local.is_some_and(|found| !found.is_file() && !found.is_dir()) {
                let message =
                    "an archive cannot be read from a pipe or a device; save it to a file";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            match store.head(&self.path).await {
                Err(object_store::Error::NotFound { .. }) if self.names_a_folder() => {
                    Ok(Vec::new())
                }
                meta => Ok(vec![meta?]),
            }
        };
        let mut metas = listing.await.map_err(|error| error.in_file(self))?;
        metas.sort_by(|a, b| a.location.cmp(&b.location));
        metas.dedup_by(|a, b| a.location == b.location);
        Ok(metas.into_iter().map(|meta| self.listed(store, meta)).collect())
    }

    /// Descends only into the folders that the globs can match.
    async fn walk(&self, store: &Arc<dyn ObjectStore>) -> Result<Vec<ObjectMeta>> {
        let compile = |glob: &String| {
            Pattern::new(glob).map_err(|error| Error::option(format!("not a valid glob: {error}")))
        };
        let patterns: Vec<Pattern> = self.globs.iter().map(compile).collect::<Result<_>>()?;
        let mut found = Vec::new();
        let mut pending = vec![(self.path.clone(), 0)];
        while let Some((folder, depth)) = pending.pop() {
            let Some(pattern) = patterns.get(depth) else {
                found.extend(store.list(Some(&folder)).try_collect::<Vec<_>>().await?);
                self.check_links(store, folder, None).await?;
                continue;
            };
            let (is_last, is_recursive) = (depth + 1 == patterns.len(), pattern.as_str() == "**");
            let matches = |path: &Path| path.filename().is_some_and(|name| pattern.matches(name));
            let listing = store.list_with_delimiter(Some(&folder)).await?;
            self.check_links(store, folder.clone(), Some(pattern.clone())).await?;
            found.extend(
                listing.objects.into_iter().filter(|meta| is_last && matches(&meta.location)),
            );
            for child in listing.common_prefixes {
                let is_key = child.filename().and_then(FolderKey::parse).is_some();
                if matches(&child) && !is_recursive {
                    pending.push((child, depth + 1));
                } else if is_recursive || is_last && is_key {
                    pending.push((child, depth));
                }
            }
            if is_recursive && !is_last {
                pending.push((folder, depth + 1));
            }
        }
        // macOS puts a `._` companion, which is no archive, beside each file on a foreign disk.
        let is_archive = |name: &str| Self::has_archive_extension(name) && !name.starts_with("._");
        found.retain(|meta| meta.location.filename().is_some_and(is_archive));
        Ok(found)
    }

    async fn check_links(
        &self,
        store: &Arc<dyn ObjectStore>,
        path: Path,
        pattern: Option<Pattern>,
    ) -> Result<()> {
        match (Self { path, ..self.clone() }).place(store.clone()).local_path {
            Some(folder) => blocking(move || links::refuse_broken(&folder, pattern.as_ref())).await,
            None => Ok(()),
        }
    }

    fn listed(&self, store: &Arc<dyn ObjectStore>, meta: ObjectMeta) -> Listed {
        let below = meta
            .location
            .as_ref()
            .get(self.path.as_ref().len()..)
            .unwrap_or_default()
            .trim_start_matches('/');
        let (name, keys) = (joined(&self.name, below), FolderKey::of_file(below));
        Listed {
            object: Object {
                store: store.clone(),
                meta,
                name,
                is_local: self.store_url.scheme() == "file",
            },
            keys,
            digest: None,
        }
    }
}
