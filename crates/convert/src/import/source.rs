//! The bytes of a file: decompressed, readable more than once, and watched for changes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use std::{fmt, fs};

use permafrost_core::store::{Access, FolderKey, Scratch, TemporaryFile};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::compression::Compression;
use super::options::Format;
use super::stored::StoredBytes;
use super::{InputOptions, detect};

/// Holds every signature, and enough text to tell it from binary data.
const HEAD_BYTES: u64 = 4096;
/// Large enough that reads cost little, and small enough to stay in the cache.
pub(super) const BLOCK_BYTES: usize = 256 << 10;

/// A file to be read. One that has a path is opened only while it is read, so there may be many.
#[derive(Clone)]
pub struct SourceFile {
    name: String,
    recorded_name: Option<String>,
    keys: Vec<FolderKey>,
    storage: Storage,
    size: u64,
    compression: Option<Compression>,
    sha256: Arc<OnceLock<[u8; 32]>>,
}

#[derive(Clone)]
enum Storage {
    Path {
        path: PathBuf,
        modified: Option<SystemTime>,
    },
    /// A copy that no one else can change.
    Private(StoredBytes),
}

impl SourceFile {
    /// The file at `path`. A pipe is first copied to a temporary file.
    pub fn open(path: &Path, scratch: &Scratch) -> Result<Self> {
        let name = path.display().to_string();
        let open = || {
            if path.is_dir() {
                return Err(Error::input("this is a folder; name a file in it"));
            }
            let mut file = File::open(path)?;
            let metadata = file.metadata()?;
            // The files of /proc have a content but no size.
            if !metadata.is_file() || metadata.len() == 0 {
                return Self::of_private(scratch.copy_of(&mut file)?, &name);
            }
            let modified = metadata.modified().ok();
            let storage = Storage::Path { path: path.to_owned(), modified };
            Self::new(&name, storage, metadata.len())
        };
        open().map_err(|error| error.in_file(&name))
    }

    /// The copy of a stream or a download. `name` appears in messages, and its extension is a hint
    /// to the format.
    pub fn of_copy(copy: TemporaryFile, name: &str) -> Result<Self> {
        Self::of_private(copy, name).map_err(|error| error.in_file(name))
    }

    pub(super) fn of_private(copy: impl Read + Seek + Send + 'static, name: &str) -> Result<Self> {
        let bytes = StoredBytes::new(copy)?;
        let size = bytes.size();
        Self::new(name, Storage::Private(bytes), size)
    }

    fn new(name: &str, storage: Storage, size: u64) -> Result<Self> {
        let name = name.to_owned();
        let file = Self {
            name,
            recorded_name: None,
            keys: Vec::new(),
            storage,
            size,
            compression: None,
            sha256: Arc::default(),
        };
        Ok(Self { compression: Compression::of(&file.head()?), ..file })
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Has an archive record the file under another name. That says nothing of its format.
    pub fn recorded_as(mut self, name: impl Into<String>) -> Self {
        self.recorded_name = Some(name.into());
        self
    }

    /// Makes these `key=value` folders its columns, and a part of its recorded name.
    pub fn in_folders(mut self, keys: Vec<FolderKey>) -> Self {
        let folders = keys.iter().filter_map(FolderKey::folder).map(|folder| folder + "/");
        self.recorded_name = Some(String::from_iter(folders) + self.file_name());
        Self { keys, ..self }
    }

    /// With the name and the `key=value` folders under which an archive records it.
    pub fn as_recorded(self, name: &str) -> Self {
        Self { keys: FolderKey::of_file(name), ..self.recorded_as(name) }
    }

    pub(super) fn keys(&self) -> &[FolderKey] {
        &self.keys
    }

    /// Who may read it, if it is a file on this machine.
    pub fn access(&self) -> Access {
        match &self.storage {
            Storage::Path { path, .. } => Access::of(path),
            Storage::Private(_) => Access::default(),
        }
    }

    /// The name as an archive records it, with no folders but those of its keys.
    pub fn file_name(&self) -> &str {
        if let Some(name) = &self.recorded_name {
            return name;
        }
        // The query of a URL may hold a secret.
        let is_web = self.name.starts_with("http://") || self.name.starts_with("https://");
        let path = self.name.split(|mark| is_web && mark == '?').next().unwrap_or_default();
        path.rsplit(std::path::is_separator).next().unwrap_or_default()
    }

    /// Whether this is a Permafrost archive, and `options` do not say to read it as something else.
    pub fn is_archive(&self, options: &InputOptions) -> Result<bool> {
        let format = detect::format(self, options).map_err(|error| error.in_file(&self.name))?;
        Ok(format == Format::Archive)
    }

    /// The size and the SHA-256 of the bytes as they are stored. They are read only the first time.
    pub fn fingerprint(&self) -> Result<(u64, [u8; 32])> {
        Ok((self.size, self.sha256(&AtomicBool::new(false))?))
    }

    /// The same of its bytes once they are decompressed. Those are read each time.
    pub fn unpacked_fingerprint(&self) -> Result<(u64, [u8; 32])> {
        match self.compression {
            Some(_) => self.hash(self.reader(), &AtomicBool::new(false)),
            None => self.fingerprint(),
        }
    }

    pub(super) fn sha256(&self, is_cancelled: &AtomicBool) -> Result<[u8; 32]> {
        let digest = match self.sha256.get() {
            Some(&known) => {
                self.check_unchanged().map(|()| known).map_err(|it| it.in_file(&self.name))?
            }
            None => self.hash(self.stored(), is_cancelled)?.1,
        };
        Ok(*self.sha256.get_or_init(|| digest))
    }

    fn hash(
        &self,
        reader: Result<impl Read>,
        is_cancelled: &AtomicBool,
    ) -> Result<(u64, [u8; 32])> {
        let hash = || {
            let (mut reader, mut hasher) = (reader?, permafrost_format::layout::Hasher::default());
            let (mut block, mut size) = (vec![0; BLOCK_BYTES], 0);
            while let count @ 1.. = reader.read(&mut block)? {
                if is_cancelled.load(Ordering::Relaxed) {
                    return Err(Error::internal("hashing was cancelled"));
                }
                hasher.update(&block[..count]);
                size += count as u64;
            }
            self.check_unchanged().map(|()| (size, hasher.finish()))
        };
        hash().map_err(|error| error.in_file(&self.name))
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn compression(&self) -> Option<Compression> {
        self.compression
    }

    /// Where the decompressed bytes can be opened, if anywhere.
    pub(super) fn path(&self) -> Option<&Path> {
        match (&self.storage, self.compression) {
            (Storage::Path { path, .. }, None) => Some(path),
            _ => None,
        }
    }

    /// The first decompressed bytes.
    pub(super) fn head(&self) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.reader()?.take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(head)
    }

    /// The bytes before any decompression.
    pub(super) fn stored(&self) -> Result<StoredBytes> {
        self.check_unchanged()?;
        match &self.storage {
            Storage::Path { path, .. } => Ok(StoredBytes::new(File::open(path)?)?),
            Storage::Private(bytes) => Ok(bytes.clone()),
        }
    }

    /// Reads the decompressed bytes from their start.
    pub(super) fn reader(&self) -> Result<Box<dyn Read + Send>> {
        self.counted_reader(Arc::default())
    }

    /// The same, adding to `position` the stored bytes that it has taken.
    pub(super) fn counted_reader(&self, position: Arc<AtomicU64>) -> Result<Box<dyn Read + Send>> {
        let stored = Counted { inner: self.stored()?, position };
        match self.compression {
            Some(compression) => compression.decompress(stored),
            None => Ok(Box::new(stored)),
        }
    }

    /// The decompressed bytes, for formats that seek.
    pub(super) fn seekable(&self, scratch: &Scratch) -> Result<StoredBytes> {
        match self.compression {
            Some(_) => Ok(StoredBytes::new(scratch.copy_of(&mut self.reader()?)?)?),
            None => self.stored(),
        }
    }

    pub(super) fn check_unchanged(&self) -> Result<()> {
        let Storage::Path { path, modified } = &self.storage else { return Ok(()) };
        match fs::metadata(path) {
            Ok(now) if (now.len(), now.modified().ok()) == (self.size, *modified) => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Err(changed()),
        }
    }

    /// Names the file in `error`, or replaces it if a change to the file is the real cause.
    pub(super) fn blame(&self, error: Error) -> Error {
        self.check_unchanged().err().unwrap_or(error).in_file(&self.name)
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceFile").field("name", &self.name).finish_non_exhaustive()
    }
}

pub(super) fn changed() -> Error {
    let message = "the file changed while it was being read; try again once it is complete";
    Error::new(ErrorKind::Changed, message)
}

struct Counted {
    inner: StoredBytes,
    position: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.position.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
