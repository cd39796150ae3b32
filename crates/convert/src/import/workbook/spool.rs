//! The cells of sheets in one temporary file, so that a workbook is parsed only once.

use std::collections::BTreeSet;
use std::io::{BufReader, Read, Seek, SeekFrom, Take, Write};
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex, PoisonError};

use permafrost_core::store::{Scratch, TemporaryFile};
use permafrost_format::{Error, ErrorExt, Result};

use super::book::{Book, MOST_COLUMNS, unreadable};
use super::cell::Kind;
use crate::import::batch::MAX_RECORD_BYTES;
use crate::import::source::BLOCK_BYTES;
use crate::import::stored::StoredBytes;

/// Rows times columns, each of which becomes a value or a NULL.
const MOST_CELLS: u64 = 1 << 30;
/// A cell's column, kind and length.
const CELL_BYTES: usize = 7;

/// Shared by all the workbooks of a table, since each would otherwise hold a file open.
#[derive(Default)]
pub(in crate::import) struct Spool(Option<Arc<Mutex<TemporaryFile>>>);

/// One sheet in the spool.
#[derive(Clone)]
pub(super) struct Sheet {
    pub name: String,
    /// Those in which any cell is not empty, in order.
    pub columns: Arc<[u32]>,
    file: Arc<Mutex<TemporaryFile>>,
    bytes: Range<u64>,
}

/// The cells of one row that are not empty.
#[derive(Clone, Default)]
pub(super) struct Row {
    /// Counted from 0.
    pub index: u32,
    pub cells: Vec<Cell>,
    pub text: String,
}

#[derive(Clone)]
pub(super) struct Cell {
    pub column: u32,
    pub kind: Kind,
    /// In the text of its row.
    pub range: Range<usize>,
}

impl Row {
    pub(super) fn push(&mut self, column: u32, kind: Kind, text: &str) {
        let range = self.text.len()..self.text.len() + text.len();
        self.text.push_str(text);
        self.cells.push(Cell { column, kind, range });
    }

    pub(super) fn text_of(&self, cell: &Cell) -> &str {
        self.text.get(cell.range.clone()).unwrap_or_default()
    }

    /// The cells that show something.
    pub(super) fn filled(&self) -> impl Iterator<Item = &Cell> {
        self.cells
            .iter()
            .filter(|it| it.kind == Kind::Unsaved || !self.text_of(it).trim().is_empty())
    }

    fn move_to(&mut self, out: &mut Vec<u8>) {
        for word in [self.index, self.cells.len() as u32, self.text.len() as u32] {
            out.extend(word.to_le_bytes());
        }
        for cell in self.cells.drain(..) {
            out.extend((cell.column as u16).to_le_bytes());
            out.push(cell.kind as u8);
            out.extend((cell.range.len() as u32).to_le_bytes());
        }
        out.extend(self.text.as_bytes());
        self.text.clear();
    }
}

impl Spool {
    pub(super) fn add(&mut self, book: &mut Book, name: &str, scratch: &Scratch) -> Result<Sheet> {
        let file = match &self.0 {
            Some(file) => file.clone(),
            None => self.0.insert(Arc::new(Mutex::new(scratch.file()?))).clone(),
        };
        let mut out = file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = out.seek(SeekFrom::End(0))?;
        let (mut row, mut pending) = (Row::default(), Vec::new());
        let (mut is_used, mut columns, mut rows) =
            (vec![false; MOST_COLUMNS as usize], BTreeSet::new(), 1);
        book.walk(name, &mut |(index, column), kind, text| {
            if index < row.index || column >= MOST_COLUMNS || index == u32::MAX {
                return Err(unreadable(format!("a cell of sheet {name:?} is out of its place")));
            }
            if index > row.index && !row.cells.is_empty() {
                row.move_to(&mut pending);
                rows += 1;
            }
            if pending.len() > BLOCK_BYTES {
                out.write_all(&pending)?;
                pending.clear();
            }
            row.index = index;
            row.push(column, kind, text);
            if !std::mem::replace(&mut is_used[column as usize], true) {
                columns.insert(column);
            }
            let is_long = row.text.len() + row.cells.len() * CELL_BYTES > MAX_RECORD_BYTES;
            if is_long || rows * columns.len() as u64 > MOST_CELLS {
                return Err(Error::input(format!(
                    "sheet {name:?} is past the limit of {MOST_CELLS} cells, or of 64 MB in a row"
                )));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if !row.cells.is_empty() {
            row.move_to(&mut pending);
        }
        out.write_all(&pending)?;
        let bytes = start..out.stream_position()?;
        drop(out);
        Ok(Sheet { name: name.to_owned(), columns: columns.into_iter().collect(), file, bytes })
    }
}

impl Sheet {
    pub(super) fn rows(&self) -> SpooledRows {
        let bytes = StoredBytes::within(self.file.clone(), self.bytes.clone());
        SpooledRows { bytes: Some(bytes), reader: None, buffer: Vec::new() }
    }
}

pub(super) struct SpooledRows {
    bytes: Option<Take<StoredBytes>>,
    /// Made for the first row, since many sheets may be waiting.
    reader: Option<BufReader<Take<StoredBytes>>>,
    buffer: Vec<u8>,
}

impl SpooledRows {
    /// Returns false at the end.
    pub(super) fn read(&mut self, row: &mut Row) -> Result<bool> {
        if let Some(bytes) = self.bytes.take() {
            self.reader = Some(BufReader::with_capacity(BLOCK_BYTES, bytes));
        }
        let has_more =
            |it: &&mut BufReader<Take<_>>| !it.buffer().is_empty() || it.get_ref().limit() > 0;
        let Some(reader) = self.reader.as_mut().filter(has_more) else { return Ok(false) };
        let mut words = [[0; 4]; 3];
        reader.read_exact(words.as_flattened_mut())?;
        let [index, count, length] = words.map(u32::from_le_bytes);
        self.buffer.resize(count as usize * CELL_BYTES + length as usize, 0);
        reader.read_exact(&mut self.buffer)?;

        let (cells, text) = self.buffer.split_at(count as usize * CELL_BYTES);
        row.index = index;
        row.text.clear();
        row.text.push_str(simdutf8::basic::from_utf8(text).map_err(|_| damaged())?);
        row.cells.clear();
        let mut start = 0;
        for &[low, high, kind, length @ ..] in cells.as_chunks::<CELL_BYTES>().0 {
            let range = start..start + u32::from_le_bytes(length) as usize;
            start = range.end;
            let kind = *Kind::ALL.get(usize::from(kind)).ok_or_else(damaged)?;
            row.cells.push(Cell { column: u16::from_le_bytes([low, high]).into(), kind, range });
        }
        Ok(true)
    }
}

fn damaged() -> Error {
    Error::internal("a temporary file is damaged")
}
