//! Paths, URLs, folders and globs, and the archives that they name.

use std::path::{Component, PathBuf};
use std::sync::Arc;

use futures::TryStreamExt;
use glob::Pattern;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{FolderKey, Object, blocking, links};
use crate::error::{Error, ErrorExt, ErrorKind, Result};

/// A location as a user wrote it, taken apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Portable", into = "Portable")]
pub struct Location {
    /// The scheme and host.
    pub store_url: Url,
    /// Up to the first segment with a wildcard.
    path: Path,
    /// How messages spell `path`.
    name: String,
    globs: Vec<String>,
    is_folder: bool,
}

/// A location as it travels to another process, whose working directory may differ.
#[derive(Serialize, Deserialize)]
struct Portable(String, String, String, Vec<String>, bool);

impl From<Location> for Portable {
    fn from(Location { store_url, path, name, globs, is_folder }: Location) -> Self {
        Self(store_url.into(), path.into(), name, globs, is_folder)
    }
}

impl TryFrom<Portable> for Location {
    type Error = Error;

    fn try_from(Portable(store_url, path, name, globs, is_folder): Portable) -> Result<Self> {
        let (store_url, path) = (
            store_url.parse().map_err(Error::internal)?,
            Path::parse(path).map_err(Error::internal)?,
        );
        Ok(Self { store_url, path, name, globs, is_folder })
    }
}

/// A file or folder in a store.
#[derive(Clone, Debug)]
pub struct Place {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    /// How messages spell it.
    pub name: String,
    /// Set if the store is plainly this machine's file system.
    pub local_path: Option<PathBuf>,
}

/// An archive that a location names, with the `key=value` folders on the way to it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub object: Object,
    pub keys: Vec<FolderKey>,
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, true)
    }

    /// For an output, whose name is never a pattern.
    pub fn parse_literal(text: &str) -> Result<Self> {
        Self::parse_with(text, false)
    }

    fn parse_with(text: &str, allows_globs: bool) -> Result<Self> {
        let invalid = |error: &dyn std::fmt::Display| {
            Error::option(format!("not a valid path or URL: {error}"))
        };
        let scheme =
            text.split_once("://").map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains('/'));
        if text.is_empty() {
            return Err(invalid(&"it is empty"));
        }
        let is_literal = !allows_globs || scheme.is_none() && std::path::Path::new(text).exists();
        let wildcard = text.match_indices(['*', '?', '[']).map(|(at, _)| at).find(|&at| {
            !is_literal
                && scheme.is_none_or(|scheme| {
                    !scheme.starts_with("http") && text[scheme.len() + 3..at].contains('/')
                })
        });
        let (literal, globs) = text.split_at(
            wildcard.map_or(text.len(), |at| text[..at].rfind('/').map_or(0, |slash| slash + 1)),
        );
        let mut url = match scheme {
            Some(_) => Url::parse(literal).map_err(|error| invalid(&error))?,
            None => Url::from_file_path(absolute(literal)?)
                .map_err(|()| invalid(&"it cannot be made absolute"))?,
        };
        if url.query().is_some() || url.password().is_some() {
            return Err(Error::option(
                "a URL with a query string or a password is not supported; download the file",
            ));
        }
        let path =
            Path::from_url_path(url.path()).map_err(|error| invalid(&error).in_file(text))?;
        let is_folder = literal.ends_with('/')
            || url.scheme() == "file" && url.to_file_path().is_ok_and(|path| path.is_dir());
        url.set_path("/");
        url.set_fragment(None);
        let globs = globs.split('/').filter(|glob| !glob.is_empty()).map(str::to_owned).collect();
        Ok(Self { store_url: url, path, name: literal.to_owned(), globs, is_folder })
    }

    /// The part before any glob, spelt so that it means the same from any working directory.
    pub fn url(&self) -> Url {
        let mut url = self.store_url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments
                .clear()
                .extend(self.path.as_ref().split('/'))
                .extend(self.is_folder.then_some(""));
        }
        url
    }

    pub fn is_folder(&self) -> bool {
        self.is_folder
    }

    pub fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    /// Whether a write goes to a folder: it is one, ends with `/`, or has no extension.
    pub fn names_a_folder(&self) -> bool {
        self.is_folder || self.path.extension().is_none()
    }

    pub fn has_archive_extension(name: &str) -> bool {
        name.rsplit_once('.').is_some_and(|(_, extension)| {
            ["permafrost", "pf"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        })
    }

    pub fn place(&self, store: Arc<dyn ObjectStore>) -> Place {
        // A store that is rooted elsewhere, though registered for `file://`, must not be bypassed.
        let is_plain = self.store_url.scheme() == "file"
            && store.to_string().contains("LocalFileSystem(file:///)");
        let local_path = self.url().to_file_path().ok().filter(|_| is_plain);
        Place { store, path: self.path.clone(), name: self.name.clone(), local_path }
    }

    /// The archives here, in order of their paths. A missing file is an error; an empty folder is not.
    pub async fn list(&self, store: &Arc<dyn ObjectStore>) -> Result<Vec<Listed>> {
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

    pub fn is_http(&self) -> bool {
        self.store_url.scheme().starts_with("http")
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
        let folders = below.rsplit_once('/').map_or("", |(folders, _)| folders);
        let (name, keys) =
            (joined(&self.name, below), folders.split('/').filter_map(FolderKey::parse).collect());
        Listed {
            object: Object {
                store: store.clone(),
                meta,
                name,
                is_local: self.store_url.scheme() == "file",
            },
            keys,
        }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.name, self.globs.join("/"))
    }
}

impl Place {
    /// What lies at `relative` inside this folder.
    pub fn join(&self, relative: &str) -> Result<Self> {
        let path = Path::parse(joined(self.path.as_ref(), relative))
            .map_err(|error| Error::option(error.to_string()))?;
        let local_path = self.local_path.as_ref().map(|folder| folder.join(relative));
        Ok(Self { store: self.store.clone(), path, name: joined(&self.name, relative), local_path })
    }
}

fn joined(folder: &str, relative: &str) -> String {
    let slash =
        if folder.is_empty() || relative.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{slash}{relative}")
}

/// An absolute path without `..`, which object stores refuse. It need not exist.
fn absolute(text: &str) -> Result<PathBuf> {
    let home = text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let path = std::path::absolute(
        home.unwrap_or_else(|| PathBuf::from(if text.is_empty() { "." } else { text })),
    )?;
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            // Through a link, the parent is that of the link's target.
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    Ok(resolved)
}
