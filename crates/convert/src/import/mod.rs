//! Reads tables from files as people save them.
//!
//! Text input is read twice: once to find the type that every value of a column fits, and once to
//! convert. Owners may delete the source afterwards, so what is in doubt stays text or is an error.

mod batch;
mod columnar;
mod csv;
mod encoding;
mod json;
mod lines;

mod detect;
mod options;
mod source;
mod summary;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use permafrost_core::internal::{ErrorExt, Scratch, TemporaryFile};
use permafrost_core::{Error, Result};
use tempfile::TempPath;

pub(crate) use self::csv::SEPARATORS;
pub(crate) use self::lines::LINE_COLUMN;
pub use self::options::InputOptions;
use self::options::{Format, InputFormat};
use self::source::Source;
pub use self::summary::{DroppedRows, InputSummary};
use self::text::Text;

/// Receives the bytes of the file read so far, and its size.
type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// A file to be frozen.
#[derive(Debug)]
pub enum Input {
    /// A Permafrost archive, in either format.
    Archive(InputFile),
    /// CSV, JSON, Parquet or Arrow IPC.
    Table(InputTable),
}

impl Input {
    /// Finds the format of a file and, for CSV and JSON, reads all of it to find the column types.
    ///
    /// Meanwhile `progress` receives the bytes read so far and the size of the file. A pipe is
    /// first copied to a temporary file.
    pub fn open(
        path: &Path,
        options: &InputOptions,
        scratch: &Scratch,
        mut progress: impl FnMut(u64, u64) + Send,
    ) -> Result<Self> {
        let name = path.display().to_string();
        let opened = Self::from_path(path, &name, options, scratch, &mut progress);
        opened.map_err(|error| error.in_file(name))
    }

    /// Like [`Input::open`], for the copy of a stream or a download.
    ///
    /// `name` appears in messages, and its extension is a hint to the format.
    pub fn open_copy(
        copy: TemporaryFile,
        name: &str,
        options: &InputOptions,
        scratch: &Scratch,
        mut progress: impl FnMut(u64, u64) + Send,
    ) -> Result<Self> {
        Source::from_temporary(copy)
            .and_then(|source| {
                Self::from_source(source, None, name, options, scratch, &mut progress)
            })
            .map_err(|error| error.in_file(name))
    }

    fn from_path(
        path: &Path,
        name: &str,
        options: &InputOptions,
        scratch: &Scratch,
        progress: Progress,
    ) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::input("this is a folder; name a file in it"));
        }
        let mut file = File::open(path)?;
        let (source, path) = match file.metadata()?.is_file() {
            true => (Source::from_file(file)?, Some(path)),
            false => (Source::from_temporary(scratch.copy_of(&mut file)?)?, None),
        };
        Self::from_source(source, path, name, options, scratch, progress)
    }

    /// `path` is where the same bytes can be opened again, if anywhere.
    fn from_source(
        source: Source,
        path: Option<&Path>,
        name: &str,
        options: &InputOptions,
        scratch: &Scratch,
        progress: Progress,
    ) -> Result<Self> {
        let compression = source.compression();
        let mut table = match detect::format(&source.head()?, name, options)? {
            Format::Archive => {
                return Ok(Self::Archive(match path.filter(|_| compression.is_none()) {
                    Some(path) => InputFile { path: path.to_owned(), _temporary: None },
                    None => InputFile::copy_of(&source, scratch)?,
                }));
            }
            Format::Parquet => columnar::open_parquet(source, options, scratch)?,
            Format::Arrow => columnar::open_arrow(source, options, scratch)?,
            Format::Text => open_text(source, name, options, progress)?,
        };
        table.name = name.to_owned();
        if let Some(compression) = compression {
            table.summary.format = format!("{} ({})", table.summary.format, compression.name());
        }
        Ok(Self::Table(table))
    }
}

fn open_text(
    source: Source,
    name: &str,
    options: &InputOptions,
    progress: Progress,
) -> Result<InputTable> {
    let mut text = Text::open(&source, options)?;
    text.fill_sample()?;
    let is_json = match options.format {
        Some(format) => format == InputFormat::Json,
        None => detect::is_json(text.unread(), name)?,
    };
    if is_json {
        json::open(source, text, options, progress)
    } else {
        csv::open(source, text, options, progress)
    }
}

/// An archive on the local disk. If it came from a stream, it is deleted when this is dropped.
#[derive(Debug)]
pub struct InputFile {
    path: PathBuf,
    _temporary: Option<(TemporaryFile, TempPath)>,
}

impl InputFile {
    /// Where the archive can be read.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn copy_of(source: &Source, scratch: &Scratch) -> Result<Self> {
        let (mut file, path) = scratch.named_file(".permafrost")?;
        io::copy(&mut source.reader()?, &mut file)?;
        Ok(Self { path: path.to_path_buf(), _temporary: Some((file, path)) })
    }
}

/// Produces the batches of one format.
trait Batches: Send {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;
}

/// The rows of a file, in file order, in batches of at most 8,192 rows and about 8 MB.
///
/// The rows can be trusted only once the iterator has ended without an error: that the file has
/// not changed since it was opened is checked last.
pub struct InputTable {
    name: String,
    schema: SchemaRef,
    rows: Option<u64>,
    summary: Box<InputSummary>,
    batches: Option<Box<dyn Batches>>,
}

impl InputTable {
    fn new(
        schema: SchemaRef,
        rows: Option<u64>,
        summary: InputSummary,
        batches: impl Batches + 'static,
    ) -> Self {
        let (summary, batches) = (Box::new(summary), Box::new(batches));
        Self { name: String::new(), schema, rows, summary, batches: Some(batches) }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The number of rows in all, if it is known.
    pub fn rows(&self) -> Option<u64> {
        self.rows
    }

    /// What was guessed and what was left out.
    pub fn summary(&self) -> &InputSummary {
        &self.summary
    }
}

impl Iterator for InputTable {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.batches.as_mut()?.next_batch();
        if !matches!(batch, Ok(Some(_))) {
            self.batches = None;
        }
        batch.map_err(|error| error.in_file(&self.name)).transpose()
    }
}

impl fmt::Debug for InputTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputTable")
            .field("name", &self.name)
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}

/// Detects and converts CSV or JSON in memory, and discards the result.
pub fn detect_for_fuzzing(bytes: &[u8]) {
    let source = Source::from_bytes(bytes);
    if let Ok(table) = open_text(source, "", &InputOptions::new(), &mut |_, _| {}) {
        table.for_each(drop);
    }
}
