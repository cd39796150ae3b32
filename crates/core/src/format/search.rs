//! Finding what is left of a damaged file, without trusting its index.

use std::ops::{ControlFlow, Range};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use bytes::Bytes;

use super::{Access, Description, Fetch, Header, Parsed, VersionDetails, v1, v2};
use crate::error::{Error, ErrorExt, Result};

/// The bytes that are searched at a time.
const WINDOW: u64 = 4 << 20;

/// An intact chunk.
pub struct Rescued {
    /// Its place in the original, unless only a lost index knew it.
    pub first_row: Option<u64>,
    pub batch: RecordBatch,
    pub frame: Range<u64>,
    /// Set if it has no `first_row`, but is known to be the last chunk.
    pub is_last: bool,
}

/// A file that may be damaged, opened with its header or a spare one.
pub struct SuspectFile {
    pub header: Header,
    /// Absent if the index is lost.
    pub description: Option<Description>,
    size: u64,
}

/// Turns damage into `None`. A failing disk or a missing key is no reason to give rows up.
pub(super) fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_fault_of_file() => Ok(None),
        other => other.map(Some),
    }
}

impl SuspectFile {
    /// Adds what is wrong with the header and the index to `faults`. Without any header there
    /// is nothing to open.
    pub fn open(size: u64, fetch: Fetch, faults: &mut Vec<Error>) -> Result<Option<Self>> {
        let last = |bytes: usize| fetch(size.saturating_sub(bytes as u64)..size);
        let tail = last(super::TRAILER_BYTES)?;
        let header = retry(
            |bytes| super::parse_header(&fetch(0..size.min(bytes as u64))?, &tail, size),
            faults,
        )?;
        let Some(header) =
            header.map_or_else(|| v2::find_header(size, fetch), |header| Ok(Some(header)))?
        else {
            return Ok(None);
        };
        let description = retry(|bytes| super::parse_index(&header, &last(bytes)?, size), faults)?;
        Ok(Some(Self {
            header: description.as_ref().map_or(header, |found| found.header.clone()),
            description,
            size,
        }))
    }

    /// Calls `keep` with each intact chunk in file order. Returns the rows that the file had,
    /// if that can be known.
    pub fn rescue(
        &self,
        access: &Access,
        fetch: Fetch,
        keep: &mut dyn FnMut(Rescued) -> Result<()>,
    ) -> Result<Option<u64>> {
        let Some(description) = &self.description else {
            return match &self.header.details {
                VersionDetails::V1(settings) => {
                    v1::find_chunks(&self.header, settings, self.size, access, fetch, keep)
                }
                VersionDetails::V2 { file_id } => {
                    v2::find_chunks(&self.header, file_id, self.size, fetch, keep)
                }
            };
        };
        let all: Vec<usize> = (0..description.columns.len()).collect();
        for (ordinal, chunk) in description.chunks.iter().enumerate() {
            let frame = fetch(chunk.frame.clone())?;
            let within = |range: Range<u64>| Ok(slice_at(&frame, chunk.frame.start, range));
            let decoded =
                description.open_chunk(ordinal, &all, access, &within).and_then(|mut columns| {
                    to_batch(&self.header, chunk.rows, |column| columns.column(column, None))
                });
            if let Some(batch) = unless_damaged(decoded)? {
                keep(Rescued {
                    first_row: Some(chunk.first_row),
                    batch,
                    frame: chunk.frame.clone(),
                    is_last: false,
                })?;
            }
        }
        Ok(Some(description.rows()))
    }
}

/// Parses with more bytes until they suffice. A fault of the file goes to `faults`.
fn retry<T>(
    mut parse: impl FnMut(usize) -> Result<Parsed<T>>,
    faults: &mut Vec<Error>,
) -> Result<Option<T>> {
    let mut bytes = 64 << 10;
    loop {
        match parse(bytes) {
            Ok(Parsed::Done(parsed)) => return Ok(Some(parsed)),
            Ok(Parsed::Needs(more)) => bytes = more.max(bytes + 1),
            Err(error) if error.is_fault_of_file() => {
                faults.push(error);
                return Ok(None);
            }
            Err(error) => return Err(error),
        }
    }
}

/// The part of `bytes`, which start at `offset` in the file, that `range` covers.
pub fn slice_at(bytes: &Bytes, offset: u64, range: Range<u64>) -> Bytes {
    bytes.slice((range.start - offset) as usize..(range.end - offset) as usize)
}

/// Builds a batch of all the columns.
pub fn to_batch(
    header: &Header,
    rows: usize,
    column: impl FnMut(usize) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let columns = (0..header.schema.fields().len()).map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(header.schema.clone(), columns, &options)
        .map_err(|error| Error::damaged(error.to_string()))
}

/// The bytes that a search may still hash for what turns out not to be a frame. Without an end to
/// them, a file full of false starts would take time that grows with the square of its size.
pub(super) struct HashLimit {
    left: u64,
    half: u64,
}

impl HashLimit {
    pub(super) fn new(file_bytes: u64) -> Self {
        let left = file_bytes.saturating_mul(64).max(64 << 20);
        Self { left, half: left / 2 }
    }

    pub(super) fn is_half_spent(&self) -> bool {
        self.left < self.half
    }

    /// Tells a search that has hashed `bytes` in vain at `offset` how to go on.
    pub(super) fn spend(&mut self, bytes: u64, offset: u64) -> ControlFlow<(), u64> {
        self.left = self.left.saturating_sub(bytes);
        if self.left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(offset + 1) }
    }
}

/// Offers `visit` each place from `start` on that `find` picks in a window of the file, with at
/// least `lookahead` bytes from there. `visit` continues from the offset that it returns.
pub(super) fn search(
    within: Range<u64>,
    lookahead: usize,
    fetch: Fetch,
    find: impl Fn(&[u8]) -> Option<usize>,
    mut visit: impl FnMut(u64, &[u8]) -> Result<ControlFlow<(), u64>>,
) -> Result<()> {
    let mut position = within.start;
    while position + lookahead as u64 <= within.end {
        let start = position;
        let window = fetch(start..within.end.min(start + WINDOW))?;
        let last = start + (window.len() - lookahead) as u64;
        while position <= last {
            let found =
                find(&window[(position - start) as usize..]).map(|skip| position + skip as u64);
            position = match found.filter(|&offset| offset <= last) {
                None => last + 1,
                Some(offset) => match visit(offset, &window[(offset - start) as usize..])? {
                    ControlFlow::Continue(next) => next,
                    ControlFlow::Break(()) => return Ok(()),
                },
            };
        }
    }
    Ok(())
}
