//! Reads tables from files as people save them.
//!
//! Files are read twice. The first pass, in `scan`, counts the rows of each and finds what its
//! values need. `schema` then chooses one type for each column of all the files, and in the second
//! pass `table` yields their rows. Each format has a module for both passes; CSV and JSON share
//! `values`. Owners may delete the source afterwards, so what is in doubt stays text or is an error.

mod batch;
mod cast;
mod codes;
mod columnar;
mod compression;
mod csv;
mod detect;
mod encoding;
mod encoding_guess;
mod file_rows;
mod json;
mod lines;
mod naming;
mod options;
mod original;
#[cfg(feature = "workbooks")]
mod packed;
#[cfg(not(feature = "workbooks"))]
#[path = "not_packed.rs"]
mod packed;
mod recorded;
mod scan;
mod schema;
mod source;
mod stored;
mod summary;
mod supplied;
mod table;
mod tape;
mod target;
#[cfg(test)]
pub(crate) mod tests;
mod text;
mod values;
#[cfg(feature = "workbooks")]
mod workbook;
#[cfg(feature = "workbooks")]
mod zip;

use std::io;
use std::path::{Path, PathBuf};

use permafrost_core::store::{Scratch, TemporaryFile};
use permafrost_format::{ErrorExt, Result};
use tempfile::TempPath;

pub use self::cast::cast_as_input;
pub(crate) use self::csv::SEPARATORS;
pub use self::detect::{has_table_extension, is_litter, is_named_as_log};
pub(crate) use self::lines::LINE_COLUMN;
pub use self::options::{InputOptions, LineForm};
pub use self::recorded::InputOptionsExt;
pub use self::source::SourceFile;
#[cfg(feature = "workbooks")]
pub(crate) use self::summary::name_columns;
pub use self::summary::{DroppedRows, InputSummary};
pub use self::table::{InputTable, SourceFacts};

/// An archive or a database on the local disk. If it came from a stream, it is deleted when this is dropped.
#[derive(Debug)]
pub struct InputFile {
    path: PathBuf,
    temporary: Option<(TemporaryFile, TempPath)>,
}

impl InputFile {
    /// Gives an archive a path, by copying it if it is compressed or has none.
    pub fn of(archive: &SourceFile, scratch: &Scratch) -> Result<Self> {
        if let Some(path) = archive.path() {
            return Ok(Self { path: path.to_owned(), temporary: None });
        }
        let copy = || -> Result<Self> {
            let (mut file, path) = scratch.named_file(".permafrost")?;
            io::copy(&mut archive.reader()?, &mut file)?;
            Ok(Self { path: path.to_path_buf(), temporary: Some((file, path)) })
        };
        copy().map_err(|error| error.in_file(archive.name()))
    }

    /// Whether it is a copy, so that a change to it would not reach the input.
    pub fn is_copy(&self) -> bool {
        self.temporary.is_some()
    }

    /// Where it can be read.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Detects and converts CSV or JSON in memory, and discards the result.
pub fn detect_for_fuzzing(bytes: &[u8]) {
    let options = InputOptions::new();
    let Ok(file) = SourceFile::of_private(io::Cursor::new(bytes.to_vec()), "") else { return };
    // The other formats' decoders are not ours, and their panics are caught.
    let is_text =
        detect::format(&file, &options).is_ok_and(|format| format == options::Format::Text);
    if is_text
        && let Ok(table) =
            InputTable::open(vec![file], &options, None, &Scratch::default(), |_, _| {})
    {
        table.for_each(drop);
    }
}
