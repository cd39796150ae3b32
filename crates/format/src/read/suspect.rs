//! Reading what is left of a file that may be damaged.

use std::ops::Range;

use arrow::array::RecordBatch;

use super::StoredChunk;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::{
    Access, Description, END_MAGIC, Fetch, FoundChunk, Header, Parsed, TRAILER_BYTES,
    is_archive_start, parse_header, parse_index, slice_at, unless_damaged, v2,
};
use crate::options::{ReadOptions, ReadOptionsExt};
use crate::spelling::{Recipe, Spelling};

/// What is first fetched of a header or an index. Most are smaller.
const FIRST_TRY_BYTES: usize = 64 << 10;

/// Tapes and copying tools pad a file to a block, and editors add a line end.
const MOST_SURPLUS_BYTES: u64 = 1 << 20;
/// End markers that are tried, so that a file full of them is refused quickly.
const MOST_ENDS: usize = 16;

/// A file that may be damaged, opened with its header or a spare one.
pub struct SuspectFile {
    pub header: Header,
    /// Absent if the index is lost.
    pub description: Option<Description>,
    size: u64,
}

/// A chunk that is intact, or is so in some columns.
pub struct Rescued {
    /// Its place in the original, unless only a lost index knew it.
    pub first_row: Option<u64>,
    pub batch: RecordBatch,
    /// The columns that are NULL in `batch` because they are lost.
    pub lost_columns: Vec<usize>,
    /// That of its rows, if it and they are intact.
    pub spelling: Option<Spelling>,
    pub frame: Range<u64>,
    /// Set if it has no `first_row`, but is known to be the last chunk.
    pub is_last: bool,
}

impl SuspectFile {
    /// Adds what is wrong with the header and the index to `faults`. Without any header there
    /// is nothing to open.
    pub fn open(size: u64, fetch: Fetch, faults: &mut Vec<Error>) -> Result<Option<Self>> {
        let mut header = noting_fault(read_header(size, fetch), faults)?;
        if header.is_none() {
            header = v2::find_header(size, fetch)?;
        }
        let Some(header) = header else {
            return Ok(None);
        };
        let description = noting_fault(read_index(&header, size, fetch), faults)?;
        // Format 1 names its partition columns only in the index.
        let header = description.as_ref().map_or(header, |found| found.header.clone());
        Ok(Some(Self { header, description, size }))
    }

    /// Gives all of an encrypted file. An index that is not authentic counts as lost.
    pub fn unlock(&mut self, options: &ReadOptions, faults: &mut Vec<Error>) -> Result<()> {
        if !self.header.is_locked() {
            return Ok(());
        }
        self.header = self.header.unlocked(|| options.load_key())?;
        if let Some(locked) = self.description.take() {
            self.description = noting_fault(locked.unlocked(&self.header), faults)?;
        }
        Ok(())
    }

    /// Calls `keep` with each intact chunk in file order, and if `keeps_partial` with each that has
    /// an intact column. Returns the rows that the file had, if that can be known.
    pub fn rescue(
        &self,
        access: &Access,
        fetch: Fetch,
        keeps_partial: bool,
        keep: &mut dyn FnMut(Rescued) -> Result<()>,
    ) -> Result<Option<u64>> {
        let mut next_row = 0;
        let mut visit = |found: FoundChunk| {
            let Some((batch, lost_columns)) = self.decode(&found, access, fetch, keeps_partial)?
            else {
                return Ok(false);
            };
            let is_intact = lost_columns.is_empty();
            let first_row = found.knows_first_row.then_some(found.info.first_row);
            // A resumed copy may hold a stretch twice.
            if first_row.is_none_or(|row| row >= next_row) {
                next_row = found.info.row_range().end;
                let may_have = is_intact && self.header.rows_are_grouped();
                let find = || v2::find_spelling(&self.header, &found, self.size, fetch);
                keep(Rescued {
                    spelling: may_have.then(find).transpose()?.flatten(),
                    first_row,
                    batch,
                    lost_columns,
                    frame: found.place(),
                    is_last: found.is_last,
                })?;
            }
            Ok(is_intact)
        };
        let Some(description) = &self.description else {
            return self.header.find_chunks(self.size, access, fetch, &mut visit);
        };
        for (ordinal, info) in description.chunks.iter().enumerate() {
            let (offset, info) = (info.frame.start, info.clone());
            visit(FoundChunk { ordinal, info, offset, knows_first_row: true, is_last: false })?;
        }
        Ok(Some(description.rows()))
    }

    /// The recipes that are intact, each with the position of its source.
    pub fn recipes(&self, fetch: Fetch) -> Result<Vec<(usize, Recipe)>> {
        match self.header.provenance.sources.is_empty() {
            true => Ok(Vec::new()),
            false => v2::find_recipes(&self.header, self.size, fetch),
        }
    }

    fn decode(
        &self,
        found: &FoundChunk,
        access: &Access,
        fetch: Fetch,
        keeps_partial: bool,
    ) -> Result<Option<(RecordBatch, Vec<usize>)>> {
        let FoundChunk { ordinal, info, .. } = found;
        // The chunk describes itself where it was written, which need not be where it is now.
        let frame = fetch(found.place())?;
        let fetch = |range: Range<u64>| Ok(slice_at(&frame, info.frame.start, range));
        let chunk = StoredChunk { header: &self.header, ordinal: *ordinal, info, fetch: &fetch };
        match unless_damaged(chunk.batch(&chunk.all_columns(), access))? {
            None if keeps_partial => chunk.partial_batch(access),
            batch => Ok(batch.map(|batch| (batch, Vec::new()))),
        }
    }
}

/// Reads the header of a file of `size` bytes.
pub fn read_header(size: u64, fetch: Fetch) -> Result<Header> {
    let tail = fetch(size.saturating_sub(TRAILER_BYTES as u64)..size)?;
    parse_with_enough(|bytes| parse_header(&fetch(0..size.min(bytes))?, &tail, size))
}

/// Reads the index of a file of `size` bytes.
pub fn read_index(header: &Header, size: u64, fetch: Fetch) -> Result<Description> {
    parse_with_enough(|bytes| parse_index(header, &fetch(size.saturating_sub(bytes)..size)?, size))
}

/// The index and the original size of a file that has gained bytes after its end. Those that start
/// another archive are nobody's to drop.
pub fn read_index_before_surplus(
    header: &Header,
    size: u64,
    fetch: Fetch,
) -> Result<Option<(Description, u64)>> {
    let start = size.saturating_sub(MOST_SURPLUS_BYTES + END_MAGIC.len() as u64);
    let tail = fetch(start..size)?;
    let ends = memchr::memmem::rfind_iter(&tail, END_MAGIC).map(|at| at + END_MAGIC.len());
    for end in ends.filter(|&end| end < tail.len()).take(MOST_ENDS) {
        if tail[end..].windows(END_MAGIC.len()).any(is_archive_start) {
            break;
        }
        let original_size = start + end as u64;
        if let Some(mut description) = unless_damaged(read_index(header, original_size, fetch))? {
            description.bytes_repaired = size - original_size;
            return Ok(Some((description, original_size)));
        }
    }
    Ok(None)
}

/// Parses with more bytes until they suffice.
fn parse_with_enough<T>(parse: impl Fn(u64) -> Result<Parsed<T>>) -> Result<T> {
    let mut bytes = FIRST_TRY_BYTES;
    loop {
        match parse(bytes as u64)? {
            Parsed::Done(parsed) => return Ok(parsed),
            Parsed::Needs(more) => bytes = more.max(bytes + 1),
        }
    }
}

/// Moves a fault of the file to `faults`.
fn noting_fault<T>(result: Result<T>, faults: &mut Vec<Error>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_fault_of_file() => {
            faults.push(error);
            Ok(None)
        }
        other => other.map(Some),
    }
}
