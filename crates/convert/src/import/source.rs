//! The bytes of a file: decompressed, readable more than once, and watched for changes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use permafrost_core::internal::{ErrorExt, Scratch, TemporaryFile, XZ_MAGIC, ZSTD_MAGIC};
use permafrost_core::{Error, ErrorKind, Result};

/// Holds every signature, and enough text to tell it from binary data.
const HEAD_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub(super) enum Compression {
    Gzip,
    Zstd,
    Xz,
}

impl Compression {
    fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            // Parallel compressors start with a skippable frame.
            [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ if start.starts_with(ZSTD_MAGIC) => Some(Self::Zstd),
            _ if start.starts_with(XZ_MAGIC) => Some(Self::Xz),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
        }
    }
}

enum Storage {
    File(File),
    Memory(Arc<[u8]>),
}

/// Its readers share one file position, so only the latest may be used.
pub(super) struct Source {
    storage: Storage,
    compression: Option<Compression>,
    size: u64,
    modified: Option<SystemTime>,
    position: Arc<AtomicU64>,
    /// Temporary copies of the bytes, which count towards the disk limit while they are read.
    copies: Vec<TemporaryFile>,
}

impl Source {
    pub(super) fn from_file(mut file: File) -> Result<Self> {
        let metadata = file.metadata()?;
        let mut start = Vec::new();
        file.rewind()?;
        (&file).take(6).read_to_end(&mut start)?;
        Ok(Self {
            storage: Storage::File(file),
            compression: Compression::of(&start),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            position: Arc::default(),
            copies: Vec::new(),
        })
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        Self {
            storage: Storage::Memory(bytes.into()),
            compression: None,
            size: bytes.len() as u64,
            modified: None,
            position: Arc::default(),
            copies: Vec::new(),
        }
    }

    pub(super) fn from_temporary(copy: TemporaryFile) -> Result<Self> {
        let source = Self::from_file(copy.as_file().try_clone()?)?;
        Ok(Self { copies: vec![copy], ..source })
    }

    pub(super) fn compression(&self) -> Option<Compression> {
        self.compression
    }

    /// Tells `progress` how far the latest reader has come.
    pub(super) fn report(&self, progress: super::Progress) {
        progress(self.position.load(Ordering::Relaxed), self.size);
    }

    /// The first decompressed bytes.
    pub(super) fn head(&self) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.reader()?.take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(head)
    }

    /// Reads the decompressed bytes from their start.
    pub(super) fn reader(&self) -> Result<Box<dyn Read + Send>> {
        let inner: Box<dyn Read + Send> = match &self.storage {
            Storage::File(file) => Box::new(rewound(file)?),
            Storage::Memory(bytes) => Box::new(io::Cursor::new(bytes.clone())),
        };
        self.position.store(0, Ordering::Relaxed);
        let stored = Counted { inner, position: self.position.clone() };
        let Some(compression) = self.compression else { return Ok(Box::new(stored)) };
        let inner: Box<dyn Read + Send> = match compression {
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(stored)),
            Compression::Zstd => Box::new(zstd::Decoder::new(stored)?),
            Compression::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(stored)),
        };
        Ok(Box::new(Decompressed { inner, compression }))
    }

    /// The decompressed bytes as a file, for formats that seek.
    pub(super) fn seekable(&mut self, scratch: &Scratch) -> Result<File> {
        if let (Storage::File(file), None) = (&self.storage, self.compression) {
            return Ok(rewound(file)?);
        }
        let copy = scratch.copy_of(&mut self.reader()?)?;
        let file = rewound(copy.as_file())?;
        self.copies.push(copy);
        Ok(file)
    }

    pub(super) fn check_unchanged(&self) -> Result<()> {
        let metadata = match &self.storage {
            Storage::File(file) => file.metadata()?,
            Storage::Memory(_) => return Ok(()),
        };
        if (metadata.len(), metadata.modified().ok()) != (self.size, self.modified) {
            return Err(changed());
        }
        Ok(())
    }
}

pub(super) fn changed() -> Error {
    let message = "the file changed while it was being read; try again once it is complete";
    Error::new(ErrorKind::Changed, message)
}

fn rewound(file: &File) -> io::Result<File> {
    let mut file = file.try_clone()?;
    file.rewind()?;
    Ok(file)
}

struct Counted {
    inner: Box<dyn Read + Send>,
    position: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.position.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

/// Blames the data, not the disk, for a decompressor's errors.
struct Decompressed {
    inner: Box<dyn Read + Send>,
    compression: Compression,
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|error| {
            if error.raw_os_error().is_some() {
                return error;
            }
            let name = self.compression.name();
            let message = format!("the {name} data is damaged or cut short: {error}");
            io::Error::other(Error::input(message))
        })
    }
}
