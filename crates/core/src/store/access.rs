//! Who may read a local file. What is made from it is no more readable.

use std::fs::File;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The most that a new file may allow. By default that is whatever the user's `umask` does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// The bits of a mode that it must not have.
    denied: u32,
    /// The only group that may read it, where others may not.
    group: Option<u32>,
}

#[cfg(unix)]
const GROUP: u32 = 0o070;
#[cfg(unix)]
const OTHERS: u32 = 0o007;

impl Access {
    /// That of the file at `path`.
    pub fn of(path: &Path) -> Self {
        #[cfg(unix)]
        if let Ok(found) = path.metadata() {
            use std::os::unix::fs::MetadataExt;
            let unreadable = |bits: u32| if found.mode() & bits & 0o044 == 0 { bits } else { 0 };
            let denied = unreadable(GROUP) | unreadable(OTHERS);
            return Self { denied, group: (denied == OTHERS).then_some(found.gid()) };
        }
        Self::default()
    }

    /// What all of them allow.
    pub fn common_to(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().fold(Self::default(), |one, other| {
            let groups_differ = one.group.zip(other.group).is_some_and(|(one, other)| one != other);
            let denied = one.denied | other.denied | if groups_differ { 0o070 } else { 0 };
            Self { denied, group: one.group.or(other.group) }
        })
    }

    /// Creates a file that allows no more than this, nor than the file that it is to replace.
    pub fn create(self, path: &Path, replaced: Option<&std::fs::Metadata>) -> io::Result<File> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o666 & !self.denied);
        let file = options.read(true).write(true).create_new(true).open(path)?;
        let created = file.metadata()?;
        let mut permissions = replaced.unwrap_or(&created).permissions();
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, PermissionsExt};
            let is_other_group = self.group.is_some_and(|group| group != created.gid());
            let denied = self.denied | if is_other_group { GROUP } else { 0 };
            permissions.set_mode(permissions.mode() & !denied);
        }
        if permissions != created.permissions() {
            match file.set_permissions(permissions) {
                // A file system without modes gives every file the same.
                Err(_) if replaced.is_none() => {}
                set => set?,
            }
        }
        Ok(file)
    }
}
