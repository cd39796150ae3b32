//! The one error type that every layer returns.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for callers that react differently to different failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The archive's bytes are not what its writer wrote. [`Error::layer`] says where.
    Damaged,
    /// The file is not an archive at all.
    NotPermafrost,
    /// The archive is intact, but needs a later release of this crate.
    NewerVersion,
    /// The archive or the request uses something that this crate does not offer.
    Unsupported,
    /// An option or argument is unknown, malformed or names a missing column.
    InvalidOption,
    /// The data cannot be read or stored as it is.
    InvalidInput,
    /// The archive is encrypted and no key was given.
    MissingKey,
    /// The archive is encrypted with another key.
    WrongKey,
    /// A size is above the limits of the format.
    LimitExceeded,
    /// The memory pool cannot hold the least that the work needs.
    OutOfMemory,
    /// The file, folder or object does not exist.
    NotFound,
    /// The output exists and replacing it was not allowed.
    AlreadyExists,
    /// The archive was replaced while it was being read.
    Changed,
    /// A file is in cold storage, and must be retrieved first.
    Cold,
    /// The disk, network or object store failed.
    Io,
    /// DataFusion could not plan or run the query.
    Query,
    /// A fault in this crate, such as a chunk that failed its read-back.
    Internal,
}

/// The part of an archive in which a fault lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layer {
    /// The header at the start of the file.
    Header,
    /// The chunk with this zero-based number.
    Chunk(usize),
    /// A frame that holds no rows, such as a spare header.
    Frame,
    /// The sparse index.
    Index,
    /// The end of the file is missing.
    Truncated,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header => f.write_str("header"),
            Self::Chunk(chunk) => write!(f, "chunk {chunk}"),
            Self::Frame => f.write_str("frame"),
            Self::Index => f.write_str("index"),
            Self::Truncated => f.write_str("truncated"),
        }
    }
}

impl Serialize for Layer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A failure, with its kind and, where they are known, the file and the layer.
///
/// SQL statements return it wrapped in DataFusion's error; [`Error::find`] gets it back.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    path: Option<String>,
    layer: Option<Layer>,
    is_unreadable: bool,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// An option's name inside a message. [`Error::spelling_options`] finds it again by the marks
/// around it, which are control characters and so never come out of a quoted value.
#[derive(Clone, Copy, Debug)]
pub struct OptionName<'a>(pub &'a str);

const OPTION_MARK: char = '\u{1f}';

impl fmt::Display for OptionName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OPTION_MARK}{}{OPTION_MARK}", self.0)
    }
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file in which it went wrong.
    pub fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }

    /// The part of the archive in which it went wrong.
    pub fn layer(&self) -> Option<Layer> {
        self.0.layer
    }

    /// The same error, with each option that it names spelt as the caller's users know it.
    ///
    /// ```
    /// # mod datafusion_permafrost { pub use permafrost_format::{Error, options::*}; }
    /// let error = datafusion_permafrost::WriteOptions::new().set("chunk_rows", "x").unwrap_err();
    /// assert!(error.to_string().starts_with("chunk_rows must be"));
    /// let error = error.spelling_options(|name| format!("--{}", name.replace('_', "-")));
    /// assert!(error.to_string().starts_with("--chunk-rows must be"));
    /// ```
    pub fn spelling_options(mut self, spell: impl Fn(&str) -> String) -> Self {
        let parts = self.0.message.split(OPTION_MARK).enumerate();
        let spelt =
            parts.map(|(place, part)| if place % 2 == 1 { spell(part) } else { part.into() });
        self.0.message = spelt.collect();
        self
    }

    /// Finds this crate's error in `error` or among its sources.
    pub fn find<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        std::iter::successors(Some(error), |error| error.source())
            .find_map(|error| error.downcast_ref())
    }
}

/// What the workspace's crates do with an [`Error`], and applications do not.
pub trait ErrorExt: Sized {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self;

    fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    fn option(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidOption, message)
    }

    fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, message.to_string())
    }

    fn limit(what: &str, limit: impl fmt::Display) -> Self {
        let message = format!("{what} is above the limit of {limit}");
        Self::new(ErrorKind::LimitExceeded, message)
    }

    fn newer(what: impl fmt::Display) -> Self {
        let message = format!("written by a newer version ({what}); upgrade to read it");
        Self::new(ErrorKind::NewerVersion, message)
    }

    /// What is wrong, without the file and the layer.
    fn message(&self) -> &str;

    /// Whether the file's bytes are to blame, rather than the disk, the key or this release.
    fn is_fault_of_file(&self) -> bool;

    /// Marks a read that began and then failed, as one of a bad sector does.
    fn unreadable(self) -> Self;

    /// Whether other bytes of the file may still be readable, and parity may stand in for these.
    fn is_unreadable(&self) -> bool;

    /// Names the file, unless an inner call already has.
    fn in_file(self, path: impl fmt::Display) -> Self;

    /// Names the layer, unless an inner call already has.
    fn in_layer(self, layer: Layer) -> Self;

    fn in_column(self, name: &str) -> Self;

    fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self;
}

impl ErrorExt for Error {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            path: None,
            layer: None,
            is_unreadable: false,
            source: None,
        }))
    }

    fn message(&self) -> &str {
        &self.0.message
    }

    fn is_fault_of_file(&self) -> bool {
        matches!(
            self.0.kind,
            ErrorKind::Damaged | ErrorKind::NotPermafrost | ErrorKind::LimitExceeded
        )
    }

    fn unreadable(mut self) -> Self {
        self.0.is_unreadable = self.0.kind == ErrorKind::Io;
        self
    }

    fn is_unreadable(&self) -> bool {
        self.0.is_unreadable
    }

    fn in_file(mut self, path: impl fmt::Display) -> Self {
        self.0.path.get_or_insert_with(|| path.to_string());
        self
    }

    fn in_layer(mut self, layer: Layer) -> Self {
        self.0.layer.get_or_insert(layer);
        self
    }

    fn in_column(mut self, name: &str) -> Self {
        if !self.0.message.starts_with("column ") {
            self.0.message = format!("column {name:?}: {}", self.0.message);
        }
        self
    }

    fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.0.path {
            write!(f, "{path}: ")?;
        }
        if let Some(layer) = self.0.layer {
            write!(f, "{layer}: ")?;
        }
        self.0.message.split(OPTION_MARK).try_for_each(|part| f.write_str(part))?;
        if self.0.kind == ErrorKind::Damaged {
            f.write_str(". The file is damaged; `permafrost salvage` rescues its intact chunks")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        if let Some(inner) = error.get_ref().and_then(|inner| Self::find(inner)) {
            return inner.clone();
        }
        let kind = match error.kind() {
            std::io::ErrorKind::NotFound => ErrorKind::NotFound,
            _ => ErrorKind::Io,
        };
        Self::new(kind, error.to_string()).caused_by(error)
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        match Self::find(&error) {
            Some(inner) => inner.clone(),
            None => Self::input(error.to_string()).caused_by(error),
        }
    }
}

/// Returns a [`ErrorKind::Damaged`] error unless the condition holds.
#[macro_export]
macro_rules! ensure_intact {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            let message = format!($($message)+);
            return Err(<$crate::Error as $crate::ErrorExt>::damaged(message));
        }
    };
}
