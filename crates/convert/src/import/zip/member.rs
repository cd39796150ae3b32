//! One file in a zip, which is unpacked anew for each pass.

use std::io::{self, Read, Seek, SeekFrom};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use permafrost_core::store::Scratch;
use permafrost_format::Result;
use zip::CompressionMethod;

use super::directory::{Directory, Entry, damaged};
use crate::import::SourceFile;
use crate::import::stored::StoredBytes;

pub(in crate::import) struct Member {
    pub zip: SourceFile,
    pub entry: Entry,
    content: Content,
}

enum Content {
    /// At this place in the zip, which is not held open, since there may be thousands.
    Packed(u64),
    /// At this place in a copy of a zip that was itself packed.
    PackedInCopy(StoredBytes, u64),
    /// For the rarer methods.
    Unpacked(StoredBytes),
}

impl Member {
    pub(super) fn new(
        zip: &SourceFile,
        directory: &mut Directory,
        entry: &Entry,
        scratch: &Scratch,
    ) -> Result<Self> {
        let is_usual =
            matches!(entry.method, CompressionMethod::Stored | CompressionMethod::Deflated);
        let content = match (is_usual, zip.is_seekable()) {
            (true, true) => Content::Packed(directory.start_of(entry)?),
            (true, false) => {
                Content::PackedInCopy(directory.bytes.clone(), directory.start_of(entry)?)
            }
            (false, _) => {
                Content::Unpacked(StoredBytes::new(scratch.copy_of(&mut directory.read(entry)?)?)?)
            }
        };
        Ok(Self { zip: zip.clone(), entry: entry.clone(), content })
    }

    pub(in crate::import) fn reader(&self) -> Result<Box<dyn Read + Send>> {
        let (mut bytes, start) = match &self.content {
            Content::Packed(start) => (self.zip.in_place()?, *start),
            Content::PackedInCopy(copy, start) => (copy.clone(), *start),
            Content::Unpacked(copy) => return Ok(Box::new(copy.clone())),
        };
        bytes.seek(SeekFrom::Start(start))?;
        let packed = bytes.take(self.entry.packed_size);
        Ok(match self.entry.method {
            CompressionMethod::Stored => Box::new(Checked::new(packed, &self.entry)),
            _ => Box::new(Checked::new(DeflateDecoder::new(packed), &self.entry)),
        })
    }
}

/// Holds a file to what the directory says of it, on which the limits were checked.
pub(super) struct Checked<R> {
    inner: CrcReader<R>,
    left: u64,
    crc: u32,
}

impl<R: Read> Checked<R> {
    pub(super) fn new(inner: R, entry: &Entry) -> Self {
        Self { inner: CrcReader::new(inner), left: entry.size, crc: entry.crc }
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let fault = |cause: &dyn std::fmt::Display| io::Error::other(damaged(cause));
        let count = match self.inner.read(buffer) {
            Err(error) if error.raw_os_error().is_none() => return Err(fault(&error)),
            outcome => outcome?,
        };
        let left = self.left.checked_sub(count as u64);
        self.left = left.ok_or_else(|| fault(&"a file is longer than it says"))?;
        let has_ended = count == 0 && !buffer.is_empty();
        if has_ended && (self.left > 0 || self.inner.crc().sum() != self.crc) {
            return Err(fault(&"a file does not match its checksum"));
        }
        Ok(count)
    }
}
