//! Walking this machine's folders.
//!
//! `object_store` fails a whole listing on one odd name, and passes over a link that leads nowhere,
//! as to a disk that is not mounted.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind::NotADirectory, ErrorKind::NotFound};
use std::path::{Path as LocalPath, PathBuf};

use object_store::ObjectMeta;
use object_store::path::Path;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::selector::Positions;
use super::{Listing, RECORDS, Selector, is_archive};
use crate::store::object::LOCAL_TAG;
use crate::store::{FolderKey, joined};

/// A file can vanish between its name and its size, but hardly this often in a row.
const ATTEMPTS: usize = 20;

/// A folder that is still to be read.
struct Pending {
    local_path: PathBuf,
    /// Its path in the store, which may turn out to be no valid one.
    path: String,
    positions: Positions,
    /// The real folders from which a link was followed on the way here.
    left_by_link: Vec<PathBuf>,
}

/// A file as this module describes it, with a tag that changes whenever the file is replaced.
pub(in crate::store) fn describe(location: Path, metadata: &Metadata) -> Result<ObjectMeta> {
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    let inode = 0;
    Ok(ObjectMeta {
        location,
        last_modified: metadata.modified()?.into(),
        size: metadata.len(),
        e_tag: Some(format!("{LOCAL_TAG}{inode:x}")),
        version: None,
    })
}

/// The archives that `selector` takes beneath a folder.
pub(super) fn archives(folder: &LocalPath, path: &Path, selector: &Selector) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut visit = |entry: &DirEntry, path: String| {
        if path.rsplit('/').next().is_some_and(is_archive) {
            let location = store_path(entry, &path)?;
            if let Some(metadata) = unless_gone(fs::metadata(entry.path()))? {
                listing.archives.push(describe(location, &metadata)?);
            }
        }
        Ok(())
    };
    let with_records = walk(folder, path, selector, &mut visit)?;
    Ok(Listing { with_records, ..listing })
}

/// The paths of all the files that `selector` takes, but for those that no store could name.
pub(super) fn paths(folder: &LocalPath, path: &Path, selector: &Selector) -> Result<Vec<Path>> {
    let mut paths = Vec::new();
    walk(folder, path, selector, &mut |entry, path| {
        paths.extend(store_path(entry, &path));
        Ok(())
    })?;
    Ok(paths)
}

/// The files directly in a folder, as they were at one moment.
pub(super) fn children(folder: &LocalPath, path: &Path) -> Result<Vec<ObjectMeta>> {
    'attempts: for _ in 0..ATTEMPTS {
        let mut files = Vec::new();
        for entry in entries(folder)? {
            let name = entry.file_name();
            let Ok(location) = store_path(&entry, &joined(path.as_ref(), &name.to_string_lossy()))
            else {
                continue;
            };
            match unless_gone(fs::metadata(entry.path()))? {
                Some(metadata) if metadata.is_file() => files.push(describe(location, &metadata)?),
                None if !entry.path().is_symlink() => continue 'attempts,
                _ => {}
            }
        }
        return Ok(files);
    }
    Err(crate::store::changed())
}

/// Gives `visit` each file that `selector` takes. Returns the folders that hold records.
fn walk(
    folder: &LocalPath,
    path: &Path,
    selector: &Selector,
    visit: &mut dyn FnMut(&DirEntry, String) -> Result<()>,
) -> Result<Vec<Path>> {
    let mut with_records = Vec::new();
    let mut pending = vec![Pending {
        local_path: folder.to_owned(),
        path: path.to_string(),
        positions: selector.start(),
        left_by_link: Vec::new(),
    }];
    while let Some(folder) = pending.pop() {
        for entry in entries(&folder.local_path)? {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = joined(&folder.path, &name);
            let Some(kind) = kind_of(&entry)? else {
                refuse_broken_link(&entry, &name, selector, &folder.positions)?;
                continue;
            };
            if kind.is_file() && selector.takes(&folder.positions, &name) {
                visit(&entry, path)?;
            } else if kind.is_dir() {
                with_records.extend(Path::parse(&folder.path).ok().filter(|_| name == RECORDS));
                let positions = selector.enter(&folder.positions, &name);
                if !positions.is_empty() {
                    let left_by_link = way_into(&entry, &folder)?;
                    pending.push(Pending {
                        local_path: entry.path(),
                        path,
                        positions,
                        left_by_link,
                    });
                }
            }
        }
    }
    Ok(with_records)
}

/// A folder that is not there is empty, as in a bucket.
fn entries(folder: &LocalPath) -> Result<Vec<DirEntry>> {
    let entries = unless_gone(fs::read_dir(folder).and_then(Iterator::collect));
    Ok(entries.map_err(|error| error.in_file(folder.display()))?.unwrap_or_default())
}

fn unless_gone<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// The type of an entry, or of what it links to.
fn kind_of(entry: &DirEntry) -> Result<Option<fs::FileType>> {
    let kind = entry.file_type().and_then(|kind| match kind.is_symlink() {
        true => fs::metadata(entry.path()).map(|target| target.file_type()),
        false => Ok(kind),
    });
    unless_gone(kind).map_err(|error| error.in_file(entry.path().display()))
}

/// Only a link that is named like an archive or a `key=value` folder is missed.
fn refuse_broken_link(
    entry: &DirEntry,
    name: &str,
    selector: &Selector,
    positions: &Positions,
) -> Result<()> {
    let is_missed = is_archive(name) && selector.takes(positions, name)
        || FolderKey::parse(name).is_some() && !selector.enter(positions, name).is_empty();
    if !is_missed || !entry.path().is_symlink() {
        return Ok(());
    }
    let message = format!("{} is a link to nothing; restore or remove it", entry.path().display());
    Err(Error::new(ErrorKind::Io, message))
}

/// The folders that were left by a link, once `entry` is entered. Fails on a circle.
fn way_into(entry: &DirEntry, from: &Pending) -> Result<Vec<PathBuf>> {
    let mut left_by_link = from.left_by_link.clone();
    if entry.file_type()?.is_symlink() {
        left_by_link.push(from.local_path.canonicalize()?);
        let target = entry.path().canonicalize()?;
        if left_by_link.iter().any(|folder| folder.starts_with(&target)) {
            let link = entry.path();
            let message = format!("{} is a link that leads in a loop; remove it", link.display());
            return Err(Error::new(ErrorKind::Io, message));
        }
    }
    Ok(left_by_link)
}

fn store_path(entry: &DirEntry, path: &str) -> Result<Path> {
    let is_unicode = !path.contains(char::REPLACEMENT_CHARACTER) || entry.path().to_str().is_some();
    Path::parse(path).ok().filter(|_| is_unicode).ok_or_else(|| {
        let message = "its path is not UTF-8, or holds a control character; rename it";
        Error::new(ErrorKind::Unsupported, message).in_file(entry.path().display())
    })
}
