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
use super::options::{ALL_SHEETS, Format, InputFormat, is_sheet_named};
use super::stored::StoredBytes;
#[cfg(feature = "workbooks")]
use super::zip::Member;
use super::{InputOptions, detect, packed};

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
    #[cfg(feature = "workbooks")]
    Member(Arc<Member>),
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

    /// The inputs that it stands for: the tables in it if it is a zip, and otherwise itself.
    pub fn into_inputs(self, options: &InputOptions, scratch: &Scratch) -> Result<Vec<Self>> {
        match options.format {
            Some(InputFormat::Lines) if options.member.is_none() => Ok(vec![self]),
            _ => packed::inputs(self.clone(), options, scratch).map_err(|it| self.blame(it)),
        }
    }

    /// Every file in it if it is a zip, and otherwise itself.
    pub fn into_contents(self, scratch: &Scratch) -> Result<Vec<Self>> {
        packed::contents(self.clone(), scratch).map_err(|error| self.blame(error))
    }

    /// The sheets of a workbook that hold anything, but for those that the option `sheet` reads
    /// with one of the values `read`.
    pub fn sheets_beside(&self, read: &[&str], scratch: &Scratch) -> Result<Vec<String>> {
        let mut sheets = packed::sheets(self, scratch).map_err(|error| self.blame(error))?;
        sheets.retain(|name| !read.iter().any(|it| *it == ALL_SHEETS || is_sheet_named(name, it)));
        Ok(sheets)
    }

    /// One of the files in it, at the path `inner`.
    #[cfg(feature = "workbooks")]
    pub(super) fn member(&self, inner: &str, member: Member, takes_keys: bool) -> Result<Self> {
        let (name, size) = (format!("{}/{inner}", self.path_in_name()), member.entry.size);
        let file = Self::new(&name, Storage::Member(Arc::new(member)), size);
        let file = file.map_err(|error| error.in_file(&name))?;
        let own_keys = FolderKey::of_file(inner).into_iter().filter(|_| takes_keys);
        let keys = self.keys.iter().cloned().chain(own_keys).collect();
        Ok(Self { keys, ..file.recorded_as(format!("{}/{inner}", self.file_name())) })
    }

    /// As the source of only one of its sheets, so that a folder can take the others too.
    pub(super) fn of_sheet(self, sheet: String) -> Self {
        let name = self.name_of_sheet(&sheet);
        self.recorded_as(name)
    }

    pub(super) fn name_of_sheet(&self, sheet: &str) -> String {
        format!("{}[{sheet}]", self.file_name())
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
            #[cfg(feature = "workbooks")]
            Storage::Member(member) => member.zip.access(),
        }
    }

    /// The name as an archive records it, with no folders but those of its keys and of a zip.
    pub fn file_name(&self) -> &str {
        if let Some(name) = &self.recorded_name {
            return name;
        }
        self.path_in_name().rsplit(std::path::is_separator).next().unwrap_or_default()
    }

    /// The query of a URL may hold a secret.
    fn path_in_name(&self) -> &str {
        let is_web = self.name.starts_with("http://") || self.name.starts_with("https://");
        self.name.split(|mark| is_web && mark == '?').next().unwrap_or_default()
    }

    /// Whether this is a Permafrost archive, and `options` do not say to read it as something else.
    pub fn is_archive(&self, options: &InputOptions) -> Result<bool> {
        let format = detect::format(self, options).map_err(|error| error.in_file(&self.name))?;
        Ok(format == Format::Archive)
    }

    /// Whether this is an SQLite database, and `options` do not say to read it as lines.
    pub fn is_database(&self, options: &InputOptions) -> Result<bool> {
        let head = self.head().map_err(|error| error.in_file(&self.name))?;
        Ok(head.starts_with(detect::SQLITE_MAGIC) && options.format != Some(InputFormat::Lines))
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
    pub(super) fn stored(&self) -> Result<Box<dyn Read + Send>> {
        match &self.storage {
            #[cfg(feature = "workbooks")]
            Storage::Member(member) => member.reader(),
            _ => Ok(Box::new(self.in_place()?)),
        }
    }

    /// Whether its decompressed bytes can be read from any place without a copy.
    pub(super) fn is_seekable(&self) -> bool {
        self.compression.is_none()
            && matches!(self.storage, Storage::Path { .. } | Storage::Private(_))
    }

    pub(super) fn in_place(&self) -> Result<StoredBytes> {
        self.check_unchanged()?;
        match &self.storage {
            Storage::Path { path, .. } => Ok(StoredBytes::new(File::open(path)?)?),
            Storage::Private(bytes) => Ok(bytes.clone()),
            #[cfg(feature = "workbooks")]
            Storage::Member(_) => Err(Error::internal("a file in a zip has no place of its own")),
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
        match self.is_seekable() {
            true => self.in_place(),
            false => Ok(StoredBytes::new(scratch.copy_of(&mut self.reader()?)?)?),
        }
    }

    pub(super) fn check_unchanged(&self) -> Result<()> {
        #[cfg(feature = "workbooks")]
        if let Storage::Member(member) = &self.storage {
            return member.zip.check_unchanged();
        }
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
