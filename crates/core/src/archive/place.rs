//! A file or folder whose store is known.

use std::path::PathBuf;
use std::sync::Arc;

use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use url::Url;

use super::Object;
use crate::error::{Error, ErrorExt, ErrorKind, Result};

/// A file or folder in a store.
#[derive(Clone, Debug)]
pub struct Place {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    /// How messages spell it.
    pub name: String,
    /// Set if the store is plainly this machine's file system.
    pub local_path: Option<PathBuf>,
    /// The scheme and host.
    pub(super) store_url: Url,
    /// If set, a write replaces this version of the file or fails, so that it undoes no other write.
    pub replaces: Option<ObjectMeta>,
}

impl Place {
    /// What lies at `relative` inside this folder.
    pub fn join(&self, relative: &str) -> Result<Self> {
        let path = Path::parse(joined(self.path.as_ref(), relative))
            .map_err(|error| Error::option(error.to_string()))?;
        let local_path = self.local_path.as_ref().map(|folder| folder.join(relative));
        Ok(Self {
            path,
            name: joined(&self.name, relative),
            local_path,
            replaces: None,
            ..self.clone()
        })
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
        let parts = Vec::from_iter(path.prefix_match(&self.path)?);
        Some(Vec::from_iter(parts.iter().map(AsRef::as_ref)).join("/"))
    }

    pub fn is_in_store_of(&self, other: &Self) -> bool {
        self.store_url == other.store_url
    }

    /// The file that is here, as `meta` describes it.
    pub fn object(&self, meta: ObjectMeta) -> Object {
        let is_local = self.store_url.scheme() == "file";
        Object { store: self.store.clone(), meta, name: self.name.clone(), is_local }
    }

    pub async fn head(&self) -> Result<Object> {
        let meta = self
            .store
            .head(&self.path)
            .await
            .map_err(|error| Error::from(error).in_file(&self.name))?;
        Ok(self.object(meta))
    }

    /// Deletes the file if it is there.
    pub(super) async fn delete(&self) -> Result<()> {
        match self.store.delete(&self.path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(Error::from(error).in_file(&self.name)),
        }
    }

    /// Fails unless the version that a write is to replace is still here.
    pub(super) async fn check_unchanged(&self) -> Result<()> {
        let Some(expected) = &self.replaces else {
            return Ok(());
        };
        match self.head().await {
            Ok(found) if found.is_same_version(expected) => Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Err(Error::conflict()),
        }
    }
}

pub(super) fn joined(folder: &str, relative: &str) -> String {
    let slash =
        if folder.is_empty() || relative.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{slash}{relative}")
}
