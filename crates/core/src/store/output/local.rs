//! Local files: staged beside their target, synced, renamed, and their folder synced.
//!
//! `object_store` never syncs, and an owner may delete the source as soon as we report success.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use permafrost_format::{Error, ErrorExt, Result};
use tempfile::TempPath;

use crate::store::{Access, already_exists, sync_file, sync_folder};

const ATTEMPTS: usize = 5;

pub(super) struct LocalFile {
    file: File,
    /// Absent for a pipe or a device, which is written directly.
    staged: Option<TempPath>,
    target: PathBuf,
    overwrite: bool,
    // Declared last, so that it is dropped after the staged file inside it.
    new_folders: NewFolders,
}

/// The folders that were made for a write, deepest first. They go again if they stay empty.
#[derive(Debug, Default)]
pub(crate) struct NewFolders(Vec<PathBuf>);

impl Drop for NewFolders {
    fn drop(&mut self) {
        let _ = self.0.iter().try_for_each(fs::remove_dir);
    }
}

impl NewFolders {
    /// Keeps the folders, and makes their names durable.
    pub(crate) fn keep(&mut self) -> Result<()> {
        let made = std::mem::take(&mut self.0);
        Ok(made.iter().filter_map(|folder| folder.parent()).try_for_each(sync_folder)?)
    }
}

pub(crate) fn create_folder(folder: &Path) -> Result<NewFolders> {
    let missing = NewFolders(
        folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect(),
    );
    // Another write may remove a folder that it has emptied while this one is being made in it.
    let mut outcomes = std::iter::repeat_with(|| fs::create_dir_all(folder)).take(ATTEMPTS);
    let is_final = |outcome: &std::io::Result<()>| {
        outcome.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::NotFound)
    };
    outcomes.find(is_final).unwrap_or_else(|| fs::create_dir_all(folder))?;
    Ok(missing)
}

impl LocalFile {
    pub(super) fn create(target: PathBuf, overwrite: bool, access: Access) -> Result<Self> {
        let existing = fs::metadata(&target).ok();
        match &existing {
            Some(metadata) if metadata.is_dir() => {
                return Err(Error::option("it is a folder; name a file"));
            }
            Some(metadata) if !metadata.is_file() => {
                let file = File::options().write(true).open(&target)?;
                return Ok(Self {
                    file,
                    staged: None,
                    target,
                    overwrite,
                    new_folders: NewFolders::default(),
                });
            }
            Some(_) if !overwrite => return Err(already_exists()),
            _ => {}
        }
        // Through a link, it is the file that is replaced and not the link.
        let target = target.canonicalize().unwrap_or(target);
        let folder = target.parent().unwrap_or(&target);
        let new_folders = create_folder(folder)?;
        let staged = tempfile::Builder::new()
            .prefix(".permafrost-")
            .suffix(".tmp")
            .make_in(folder, |path| access.create(path, existing.as_ref()));
        let (file, staged) = staged?.into_parts();
        Ok(Self { file, staged: Some(staged), target, overwrite, new_folders })
    }

    pub(super) fn reopen(&self) -> Option<File> {
        File::open(self.staged.as_ref()?).ok()
    }

    pub(super) fn write(mut self, bytes: &[u8]) -> Result<Self> {
        self.file.write_all(bytes)?;
        Ok(self)
    }

    pub(super) fn commit(mut self) -> Result<()> {
        let Some(mut staged) = self.staged.take() else {
            return Ok(());
        };
        sync_file(&self.file)?;
        // Windows may refuse to move a file that is open.
        drop(self.file);
        if self.overwrite {
            // Unlike `persist`, this replaces a file that a reader has open on Windows too.
            fs::rename(&staged, &self.target)?;
            staged.disable_cleanup(true);
        } else if let Err(failure) = staged.persist_noclobber(&self.target) {
            let exists = failure.error.kind() == ErrorKind::AlreadyExists;
            return Err(if exists { already_exists() } else { failure.error.into() });
        }
        self.target.parent().map_or(Ok(()), sync_folder)?;
        self.new_folders.keep()
    }
}
