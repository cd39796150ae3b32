//! A file or folder whose store is known.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::PathBuf;
use std::sync::Arc;

use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use permafrost_format::{Error, ErrorExt, Result};
use url::Url;

use super::error::not_found;
use super::listing::local::describe;
use super::{Access, Object, conflict, store_error};

/// A file or folder in a store.
#[derive(Clone, Debug)]
pub struct Place {
    /// Where it is kept.
    pub store: Arc<dyn ObjectStore>,
    /// Its path in the store.
    pub path: Path,
    /// How messages spell it.
    pub name: String,
    /// Set if the store is plainly this machine's file system.
    pub local_path: Option<PathBuf>,
    /// The scheme and host.
    pub(crate) store_url: Url,
    /// If set, a write replaces this version of the file or fails, so that it undoes no other write.
    pub replaces: Option<ObjectMeta>,
    /// The most that a local file which is written here may allow.
    pub access: Access,
    /// The class of an object that is written here, if it is not the bucket's usual one.
    pub storage_class: Option<String>,
}

impl Place {
    /// What lies at `relative` inside this folder.
    pub fn join(&self, relative: &str) -> Result<Self> {
        let path = self.path_to(relative)?;
        let local_path = self.local_path.as_ref().map(|folder| folder.join(relative));
        Ok(Self {
            path,
            name: joined(&self.name, relative),
            local_path,
            replaces: None,
            ..self.clone()
        })
    }

    /// The path of [`Self::join`].
    pub(crate) fn path_to(&self, relative: &str) -> Result<Path> {
        Path::parse(joined(self.path.as_ref(), relative))
            .map_err(|error| Error::option(error.to_string()))
    }

    /// The folder that holds it, unless it is the store's root.
    pub fn parent(&self) -> Option<Self> {
        let own_name = self.path.filename()?;
        let path = Path::parse(self.path.as_ref().strip_suffix(own_name)?).ok()?;
        let local_path = self.local_path.as_ref().and_then(|path| Some(path.parent()?.to_owned()));
        let spelt = self
            .name
            .trim_end_matches('/')
            .strip_suffix(own_name)
            .filter(|folder| folder.ends_with('/'));
        let name = match (spelt, &local_path) {
            (Some(folder), _) => folder.to_owned(),
            (None, Some(folder)) => folder.display().to_string(),
            (None, None) => joined(self.store_url.as_str(), path.as_ref()),
        };
        Some(Self { path, name, local_path, replaces: None, ..self.clone() })
    }

    /// The way from this folder to `path`, if that lies in it.
    pub fn relative(&self, path: &Path) -> Option<String> {
        let rest = path.as_ref().strip_prefix(self.path.as_ref())?;
        let is_whole = rest.is_empty() || self.path.as_ref().is_empty();
        if is_whole { Some(rest) } else { rest.strip_prefix('/') }.map(str::to_owned)
    }

    /// Whether `path` is this folder, or lies beneath it.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        path.prefix_matches(&self.path)
    }

    /// What lies at `path` in the same store, named from this place as far as that goes.
    pub(crate) fn at(&self, path: &Path) -> Result<Self> {
        let mut around = std::iter::successors(Some(self.clone()), Self::parent);
        let way = around.find_map(|folder| Some((folder.relative(path)?, folder)));
        let (relative, folder) = way.ok_or_else(|| Error::internal("a store has no root"))?;
        if relative.is_empty() { Ok(folder) } else { folder.join(&relative) }
    }

    /// Whether both have the same scheme and host.
    pub fn is_in_store_of(&self, other: &Self) -> bool {
        self.store_url == other.store_url
    }

    /// The file that is here, as `meta` describes it.
    pub fn object(&self, meta: ObjectMeta) -> Object {
        let is_local = self.store_url.scheme() == "file";
        Object { store: self.store.clone(), meta, name: self.name.clone(), is_local }
    }

    /// The file that is here now, which must exist.
    pub async fn head(&self) -> Result<Object> {
        self.find().await?.ok_or_else(|| not_found().in_file(&self.name))
    }

    /// The file that is here now, if there is one.
    pub(crate) async fn find(&self) -> Result<Option<Object>> {
        let meta = match &self.local_path {
            Some(path) => match path.metadata() {
                Ok(found) if !found.is_dir() => describe(self.path.clone(), &found).map(Some),
                Err(error) if !matches!(error.kind(), NotFound | NotADirectory) => {
                    Err(error.into())
                }
                _ => Ok(None),
            },
            None => match self.store.head(&self.path).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                meta => meta.map(Some).map_err(store_error),
            },
        };
        Ok(meta.map_err(|error| error.in_file(&self.name))?.map(|meta| self.object(meta)))
    }

    /// The same file or folder by its real path, if a link leads to it.
    pub(crate) fn behind_links(&self) -> Option<Self> {
        let spelt = self.local_path.as_ref()?;
        let existing = spelt.ancestors().find(|part| part.exists())?;
        let mut real = existing.canonicalize().ok()?;
        real.extend(spelt.strip_prefix(existing).ok()?);
        let path = Path::from_absolute_path(&real).ok().filter(|path| *path != self.path)?;
        Some(Self { path, local_path: Some(real), ..self.clone() })
    }

    /// Deletes the file if it is there.
    pub(crate) async fn delete(&self) -> Result<()> {
        match self.store.delete(&self.path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(store_error(error).in_file(&self.name)),
        }
    }

    /// Whether another user has put it in a folder such as `/tmp`, where anyone may.
    pub(crate) fn is_planted(&self) -> bool {
        #[cfg(unix)]
        if let Some(path) = &self.local_path
            && let Ok(own) = path.symlink_metadata()
            && let Some(Ok(folder)) = path.parent().map(std::fs::metadata)
        {
            use std::os::unix::fs::MetadataExt;
            const STICKY_AND_OPEN: u32 = 0o1002;
            let is_users = || tempfile::tempfile()?.metadata().map(|new| new.uid() == own.uid());
            return folder.mode() & STICKY_AND_OPEN == STICKY_AND_OPEN
                && own.uid() != folder.uid()
                && !is_users().unwrap_or(true);
        }
        false
    }

    /// A link that lies on the way from this local folder to `relative`, or is at its end.
    pub fn link_towards(&self, relative: &str) -> Option<PathBuf> {
        let root = self.local_path.as_ref()?;
        let file = root.join(relative);
        let mut inside = file.ancestors().take_while(|part| part != root);
        inside.find(|part| part.is_symlink()).map(PathBuf::from)
    }

    /// The version that a write is to replace, if there is one. Fails unless that is still here.
    pub(crate) async fn check_unchanged(&self) -> Result<Option<Object>> {
        let Some(expected) = &self.replaces else {
            return Ok(None);
        };
        match self.find().await? {
            Some(found) if found.is_same_version(expected) => Ok(Some(found)),
            _ => Err(conflict()),
        }
    }
}

pub(crate) fn joined(folder: &str, relative: &str) -> String {
    let slash =
        if folder.is_empty() || relative.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{slash}{relative}")
}
