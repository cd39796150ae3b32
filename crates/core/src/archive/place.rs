//! A file or folder whose store is known.

use std::path::PathBuf;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::path::Path;

use crate::error::{Error, ErrorExt, Result};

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

impl Place {
    /// What lies at `relative` inside this folder.
    pub fn join(&self, relative: &str) -> Result<Self> {
        let path = Path::parse(joined(self.path.as_ref(), relative))
            .map_err(|error| Error::option(error.to_string()))?;
        let local_path = self.local_path.as_ref().map(|folder| folder.join(relative));
        Ok(Self { store: self.store.clone(), path, name: joined(&self.name, relative), local_path })
    }
}

pub(super) fn joined(folder: &str, relative: &str) -> String {
    let slash =
        if folder.is_empty() || relative.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{slash}{relative}")
}
