//! Making local files and their names outlast a power cut.

use std::fs::File;
use std::io::{ErrorKind, Result};
use std::path::Path;

/// Syncs as well as the file system allows. On macOS `sync_all` is `F_FULLFSYNC`, which network
/// shares refuse, though they take a plain `fsync`.
pub fn sync_file(file: &File) -> Result<()> {
    match file.sync_all() {
        #[cfg(unix)]
        Err(error) if is_refusal(&error) => Ok(rustix::fs::fsync(file)?),
        synced => synced,
    }
}

/// A real failure must not be tried again: a second `fsync` may succeed with the data lost.
#[cfg(unix)]
fn is_refusal(error: &std::io::Error) -> bool {
    use rustix::io::Errno;
    let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|number| refusals.contains(&number))
}

/// Makes the names in `folder` durable, where that can be asked for.
pub fn sync_folder(folder: &Path) -> Result<()> {
    match File::open(folder).and_then(|folder| sync_file(&folder)) {
        // Windows and some network file systems cannot sync a folder.
        Err(error) if cfg!(windows) || error.kind() == ErrorKind::Unsupported => Ok(()),
        #[cfg(unix)]
        Err(error) if is_refusal(&error) => Ok(()),
        synced => synced,
    }
}
