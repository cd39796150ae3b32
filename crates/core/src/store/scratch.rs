//! Temporary files, all in one folder and under one limit.
//!
//! Rows may be on their way into an encrypted archive or out of one, so a file without a name is
//! encrypted too, under a key that is only ever in memory.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use aes_gcm::aes::Aes256;
use ctr::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use permafrost_format::encryption::random;
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};
use tempfile::TempPath;

/// What is encrypted at a time.
const MOST_WRITTEN_BYTES: usize = 256 << 10;

/// Where temporary files go. Its clones share the limit.
#[derive(Clone, Debug)]
pub struct Scratch {
    /// Absent where temporary files are forbidden.
    folder: Option<PathBuf>,
    limit: u64,
    used: Arc<AtomicU64>,
}

/// What is written to it counts towards the limit until it is dropped, which deletes it.
pub struct TemporaryFile {
    file: File,
    /// At the file's position. Absent if the file has a name, by which others read it.
    cipher: Option<Box<ctr::Ctr64BE<Aes256>>>,
    scratch: Scratch,
    bytes: u64,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new(Some(std::env::temp_dir()), u64::MAX)
    }
}

impl Scratch {
    pub fn new(folder: Option<PathBuf>, limit: u64) -> Self {
        Self { folder, limit, used: Arc::default() }
    }

    /// A file without a name, which vanishes even if the process is killed.
    pub fn file(&self) -> Result<TemporaryFile> {
        let folder = self.folder()?;
        let file = tempfile::tempfile_in(folder).map_err(|error| self.failure(error))?;
        let cipher = ctr::Ctr64BE::new(&random::<32>()?.into(), &[0; 16].into());
        Ok(TemporaryFile { file, cipher: Some(Box::new(cipher)), scratch: self.clone(), bytes: 0 })
    }

    /// A file that can be opened by its path, for as long as that is held.
    pub fn named_file(&self, suffix: &str) -> Result<(TemporaryFile, TempPath)> {
        let created = tempfile::Builder::new().suffix(suffix).tempfile_in(self.folder()?);
        let (file, path) = created.map_err(|error| self.failure(error))?.into_parts();
        Ok((TemporaryFile { file, cipher: None, scratch: self.clone(), bytes: 0 }, path))
    }

    /// All of `reader` in a new file, which is rewound.
    pub fn copy_of(&self, reader: &mut dyn Read) -> Result<TemporaryFile> {
        let mut copy = self.file()?;
        io::copy(reader, &mut copy)?;
        copy.rewind()?;
        Ok(copy)
    }

    /// For a library that makes its own temporary files.
    pub fn folder(&self) -> Result<&Path> {
        let message = "this needs a temporary file, and the session allows none";
        self.folder.as_deref().ok_or_else(|| Error::new(ErrorKind::OutOfMemory, message))
    }

    fn failure(&self, error: io::Error) -> Error {
        let folder = self.folder.as_deref().unwrap_or(Path::new("")).display();
        let message = format!("temporary file in {folder}: {error}; TMPDIR sets where these go");
        Error::new(ErrorKind::Io, message).caused_by(error)
    }
}

impl fmt::Debug for TemporaryFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TemporaryFile({} bytes)", self.bytes)
    }
}

/// No byte may be written twice: it would be encrypted with the same key stream.
impl Write for TemporaryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut bytes = Cow::from(&bytes[..bytes.len().min(MOST_WRITTEN_BYTES)]);
        let length = bytes.len() as u64;
        self.bytes += length;
        if self.scratch.used.fetch_add(length, Ordering::Relaxed) + length > self.scratch.limit {
            let option = OptionName("disk_limit");
            let message = format!("temporary files are above the disk limit ({option})");
            return Err(io::Error::other(Error::new(ErrorKind::Io, message)));
        }
        if let Some(cipher) = &mut self.cipher {
            cipher.apply_keystream(bytes.to_mut());
        }
        self.file
            .write_all(&bytes)
            .map_err(|error| io::Error::other(self.scratch.failure(error)))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for TemporaryFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self
            .file
            .read(buffer)
            .map_err(|error| io::Error::other(self.scratch.failure(error)))?;
        if let Some(cipher) = &mut self.cipher {
            cipher.apply_keystream(&mut buffer[..count]);
        }
        Ok(count)
    }
}

impl Seek for TemporaryFile {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        let position = self.file.seek(position)?;
        if let Some(cipher) = &mut self.cipher {
            cipher.seek(position);
        }
        Ok(position)
    }
}

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        self.scratch.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_disk_sees_nothing_of_what_is_read_back_from_any_place() {
        let text = "a planted value, ".repeat(20_000);
        let mut copy = Scratch::default().copy_of(&mut text.as_bytes()).unwrap();
        let (mut stored, mut end) = (Vec::new(), String::new());
        copy.file.read_to_end(&mut stored).unwrap();
        assert_eq!((stored.len(), memchr::memmem::find(&stored, b"planted")), (text.len(), None));
        copy.seek(io::SeekFrom::Start(1001)).unwrap();
        copy.read_to_string(&mut end).unwrap();
        assert!(end == text[1001..]);
    }

    #[test]
    fn files_share_the_limit_until_they_are_dropped() {
        let scratch = Scratch::new(Some(std::env::temp_dir()), 10);
        let first = scratch.copy_of(&mut &[0; 6][..]).unwrap();
        let refusal = scratch.copy_of(&mut &[0; 6][..]).unwrap_err();
        assert_eq!(refusal.to_string(), "temporary files are above the disk limit (disk_limit)");
        drop(first);
        scratch.copy_of(&mut &[0; 10][..]).unwrap();
    }
}
