//! Links that lead nowhere, as to a disk that is not mounted. A listing passes over them.

use std::fs::DirEntry;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::{FolderKey, Location};
use crate::error::{Error, ErrorExt, ErrorKind, Result};

/// Fails on a broken link that is named like an archive or a `key=value` folder. With a pattern,
/// only the names in `folder` that match it count; without one, all that lie beneath.
pub(super) fn refuse_broken(folder: &Path, pattern: Option<&Pattern>) -> Result<()> {
    let mut pending: Vec<PathBuf> = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        // The listing has reported any other failure, a circle of links included.
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && pattern.is_none() => pending.push(entry.path()),
                Ok(kind) if !kind.is_symlink() => {}
                _ => pending.extend(follow(&entry, pattern)?),
            }
        }
    }
    Ok(())
}

/// The folder that a link leads to, if it is to be searched.
fn follow(entry: &DirEntry, pattern: Option<&Pattern>) -> Result<Option<PathBuf>> {
    let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
    let counts = pattern.is_none_or(|pattern| pattern.matches(&name))
        && (Location::has_archive_extension(&name) || FolderKey::parse(&name).is_some());
    match std::fs::metadata(&path) {
        Err(error) if error.kind() == NotFound && path.is_symlink() && counts => {
            let message = format!("{} is a link to nothing; restore or remove it", path.display());
            Err(Error::new(ErrorKind::Io, message))
        }
        target => {
            Ok((pattern.is_none() && target.is_ok_and(|target| target.is_dir())).then_some(path))
        }
    }
}
