//! Readers of one open file, each at a position of its own.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

#[derive(Clone)]
pub(super) struct StoredBytes {
    file: Arc<Mutex<dyn Seekable>>,
    size: u64,
    position: u64,
}

impl StoredBytes {
    pub(super) fn new(mut file: impl Read + Seek + Send + 'static) -> io::Result<Self> {
        let size = file.seek(SeekFrom::End(0))?;
        Ok(Self { file: Arc::new(Mutex::new(file)), size, position: 0 })
    }

    /// A part of a file that others may add to.
    pub(super) fn within(
        file: Arc<Mutex<impl Read + Seek + Send + 'static>>,
        part: Range<u64>,
    ) -> io::Take<Self> {
        Self { file, size: part.end, position: part.start }.take(part.end - part.start)
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    /// `length` may come from the file itself, so it is checked before anything is allocated.
    pub(super) fn range(&self, start: u64, length: usize) -> io::Result<Vec<u8>> {
        if start.saturating_add(length as u64) > self.size {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut short"));
        }
        let mut bytes = vec![0; length];
        Self { position: start, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Read for StoredBytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for StoredBytes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Length for StoredBytes {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for StoredBytes {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(Self { position: start, ..self.clone() }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.range(start, length)?.into())
    }
}
