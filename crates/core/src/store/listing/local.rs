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
use rayon::prelude::*;

use super::selector::Positions;
use super::{Listing, RECORDS, Selector, is_archive};
use crate::store::object::LOCAL_TAG;
use crate::store::{FolderKey, Workers, joined};

/// A file can vanish between its name and its size, but hardly this often in a row.
const ATTEMPTS: usize = 20;
/// Fewer folders are read sooner than another thread wakes.
const SHARED_FOLDERS: usize = 32;

/// A folder that is still to be read.
struct Pending {
    local_path: PathBuf,
    /// Its path in the store, which may turn out to be no valid one.
    path: String,
    positions: Positions,
    /// The real folders from which a link was followed on the way here.
    left_by_link: Vec<PathBuf>,
}

/// What one folder holds.
struct Contents<T> {
    files: Vec<T>,
    folders: Vec<Pending>,
    /// Its own path, if it has records.
    with_records: Option<Path>,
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
    let visit = |entry: &DirEntry, path: String| {
        if !path.rsplit('/').next().is_some_and(is_archive) {
            return Ok(None);
        }
        let location = store_path(entry, &path)?;
        unless_gone(metadata_of(entry))?.map(|it| describe(location, &it)).transpose()
    };
    let (archives, with_records) = walk(folder, path, selector, visit)?;
    Ok(Listing { archives, with_records, is_one_file: false })
}

/// The paths of all the files that `selector` takes, but for those that no store could name.
pub(super) fn paths(folder: &LocalPath, path: &Path, selector: &Selector) -> Result<Vec<Path>> {
    Ok(walk(folder, path, selector, |entry, path| Ok(store_path(entry, &path).ok()))?.0)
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

/// What `visit` makes of each file that `selector` takes, and the folders that hold records.
fn walk<T: Send>(
    folder: &LocalPath,
    path: &Path,
    selector: &Selector,
    visit: impl Fn(&DirEntry, String) -> Result<Option<T>> + Sync,
) -> Result<(Vec<T>, Vec<Path>)> {
    let (mut files, mut with_records) = (Vec::new(), Vec::new());
    let mut level = vec![Pending {
        local_path: folder.to_owned(),
        path: path.to_string(),
        positions: selector.start(),
        left_by_link: Vec::new(),
    }];
    let read = |folder: &Pending| folder.read(selector, &visit);
    while !level.is_empty() {
        let all: Vec<Result<Contents<T>>> = match level.len() < SHARED_FOLDERS {
            true => level.iter().map(read).collect(),
            false => Workers::shared()?.install(|| level.par_iter().map(read).collect()),
        };
        level.clear();
        for contents in all {
            let contents = contents?;
            files.extend(contents.files);
            level.extend(contents.folders);
            with_records.extend(contents.with_records);
        }
    }
    Ok((files, with_records))
}

impl Pending {
    fn read<T>(
        &self,
        selector: &Selector,
        visit: impl Fn(&DirEntry, String) -> Result<Option<T>>,
    ) -> Result<Contents<T>> {
        let mut found = Contents { files: Vec::new(), folders: Vec::new(), with_records: None };
        for entry in entries(&self.local_path)? {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = joined(&self.path, &name);
            let Some(kind) = kind_of(&entry)? else {
                refuse_broken_link(&entry, &name, selector, &self.positions)?;
                continue;
            };
            if kind.is_file() && selector.takes(&self.positions, &name) {
                found.files.extend(visit(&entry, path)?);
            } else if kind.is_dir() {
                if name == RECORDS {
                    found.with_records = Path::parse(&self.path).ok();
                }
                let positions = selector.enter(&self.positions, &name);
                if !positions.is_empty() {
                    let (local_path, left_by_link) = (entry.path(), way_into(&entry, self)?);
                    found.folders.push(Self { local_path, path, positions, left_by_link });
                }
            }
        }
        Ok(found)
    }
}

/// Of an entry, or of what it links to. Asking its open folder spares a walk along its path.
fn metadata_of(entry: &DirEntry) -> io::Result<Metadata> {
    match cfg!(unix) && !entry.file_type()?.is_symlink() {
        true => entry.metadata(),
        false => fs::metadata(entry.path()),
    }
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
