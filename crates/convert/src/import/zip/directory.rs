//! What a zip says that it holds, and the limits on that.

use std::io::{BufReader, Read};

use permafrost_core::store::Scratch;
use permafrost_format::{Error, ErrorExt, Result};
use zip::{CompressionMethod, ZipArchive};

use super::member::Checked;
use crate::import::SourceFile;
use crate::import::stored::StoredBytes;

/// A zip may unpack to this much, or to [`MOST_GROWTH`] times its size if that is more.
const ANY_UNPACKED_BYTES: u64 = 256 << 20;
/// Tables shrink about tenfold. Only the same bytes over and over come near deflate's thousandfold.
const MOST_GROWTH: u64 = 200;
const MOST_FILES: usize = 100_000;
/// In the header before each file, which has its name again.
const NAME_OFFSET: u64 = 30;

pub(in crate::import) struct Directory {
    archive: ZipArchive<BufReader<StoredBytes>>,
    pub(in crate::import) bytes: StoredBytes,
}

/// A file in a zip.
#[derive(Clone)]
pub(in crate::import) struct Entry {
    index: usize,
    /// With `/` between its folders.
    pub name: String,
    pub size: u64,
    pub(super) packed_size: u64,
    pub(super) crc: u32,
    pub(super) method: CompressionMethod,
    is_encrypted: bool,
}

impl Entry {
    pub(super) fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

impl Directory {
    pub(in crate::import) fn open(file: &SourceFile, scratch: &Scratch) -> Result<Self> {
        let bytes = file.seekable(scratch)?;
        let archive = ZipArchive::new(BufReader::new(bytes.clone())).map_err(damaged)?;
        if archive.len() > MOST_FILES {
            return Err(Error::input(format!("it holds over {MOST_FILES} files; unzip it first")));
        }
        if archive.has_duplicate_names() {
            return Err(Error::input("two of its files have one name; unzip it first"));
        }
        Ok(Self { archive, bytes })
    }

    pub(in crate::import) fn has(&self, name: &str) -> bool {
        let is_it = |own: &[u8]| own.eq_ignore_ascii_case(name.as_bytes());
        self.archive.file_names_raw().any(is_it)
    }

    /// All but its folders and links.
    pub(in crate::import) fn files(&self) -> Result<Vec<Entry>> {
        let mut files = Vec::new();
        for index in 0..self.archive.len() {
            let entry = self.archive.by_index_data(index).map_err(damaged)?;
            if entry.is_dir() || entry.is_symlink() {
                continue;
            }
            files.push(Entry {
                index,
                name: entry.name().map_err(damaged)?.replace('\\', "/"),
                size: entry.size(),
                packed_size: entry.compressed_size(),
                crc: entry.crc32(),
                method: entry.compression(),
                is_encrypted: entry.encrypted(),
            });
        }
        Ok(files)
    }

    /// Refuses, before anything is unpacked, what has a password or would unpack to too much.
    pub(in crate::import) fn check_readable(&self, entries: &[Entry], advice: &str) -> Result<()> {
        if let Some(entry) = entries.iter().find(|entry| entry.is_encrypted) {
            let message = format!("its file {:?} is protected by a password; {advice}", entry.name);
            return Err(Error::input(message));
        }
        let unpacked = entries.iter().fold(0, |sum: u64, entry| sum.saturating_add(entry.size));
        if unpacked > ANY_UNPACKED_BYTES.max(self.bytes.size().saturating_mul(MOST_GROWTH)) {
            return Err(Error::input(format!(
                "it would unpack to {} MiB, and the limit is {} MiB or {MOST_GROWTH} times its size; {advice}",
                unpacked >> 20,
                ANY_UNPACKED_BYTES >> 20
            )));
        }
        Ok(())
    }

    /// No checksum covers a name, and a workbook is read without a part whose name is damaged.
    pub(in crate::import) fn check_name(&self, entry: &Entry) -> Result<()> {
        let listed = self.archive.by_index_data(entry.index).map_err(damaged)?;
        let start = listed.header_start().saturating_add(NAME_OFFSET);
        match self.bytes.range(start, listed.name_raw().len()).map_err(damaged)?
            == listed.name_raw()
        {
            true => Ok(()),
            false => Err(damaged("a file has two names")),
        }
    }

    /// Where the packed bytes of `entry` start.
    pub(super) fn start_of(&mut self, entry: &Entry) -> Result<u64> {
        let file = self.archive.by_index_raw(entry.index).map_err(damaged)?;
        file.data_start().ok_or_else(|| damaged("a file has no data"))
    }

    /// Unpacks `entry`, and fails unless that gives its size and its checksum.
    pub(in crate::import) fn read<'a>(&'a mut self, entry: &Entry) -> Result<impl Read + use<'a>> {
        match self.archive.by_index(entry.index) {
            Ok(file) => Ok(Checked::new(file, entry)),
            Err(error) => Err(Error::input(format!(
                "cannot unpack {:?}: {error}; unzip it first",
                entry.name
            ))),
        }
    }
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("the zip data is damaged or cut short: {cause}"))
}
