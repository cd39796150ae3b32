//! Laying encoded chunks out as a file, in one pass.

mod spans;
mod spelling;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::Schema;
use spans::FixedIndex;
use spelling::OpenSources;

use super::bloom::OpenGroup;
use super::chunk::{Directory, EncodedChunk};
use super::frame::{CHUNK, FILTERS, INDEX, MARKER, SPARE_HEADER, seal};
use super::header::{parse_header, write_header};
use super::index::{ColumnIndex, Index};
use super::parity::Span;
use super::{FileId, encrypted_header};
use crate::encryption::FileKeys;
use crate::error::{Error, ErrorExt, OptionName, Result};
use crate::layout::{Description, Header, Parsed, RowHistory, check_written_index, put_trailer};
use crate::limits::{MAX_INDEX_BYTES, MAX_INDEX_ENTRIES};
use crate::options::{WriteOptions, WriteOptionsExt};

const SPARE_HEADER_EVERY: u64 = 64 << 20;

/// Turns chunks into the bytes that follow them in the file.
#[derive(Debug)]
pub struct Framer {
    file_id: FileId,
    header: Header,
    header_bytes: Vec<u8>,
    index: Index,
    offset: u64,
    last_header_offset: u64,
    rows: u64,
    index_size: IndexSize,
    /// The start of the index, once a spare index has fixed its bytes.
    fixed_index: Option<FixedIndex>,
    /// For each column that has Bloom filters, those that are not written yet.
    open_filters: BTreeMap<usize, OpenGroup>,
    sources: OpenSources,
}

/// About what the chunks so far add to the index's JSON.
#[derive(Debug, Default)]
struct IndexSize {
    entries: usize,
    bytes: usize,
}

impl IndexSize {
    fn add(&mut self, chunk: &EncodedChunk, key: &str) {
        const ENTRIES_OF_A_CHUNK: usize = 4;
        const ENTRIES_OF_A_BLOCK: usize = 9;
        const BYTES_OF_NUMBERS_AND_NAMES: usize = 70;
        let escaped = |text: &str| {
            let width = |byte: u8| if byte < b' ' || byte == b'"' || byte == b'\\' { 6 } else { 1 };
            text.bytes().map(width).sum::<usize>()
        };
        self.entries += ENTRIES_OF_A_CHUNK;
        self.bytes += BYTES_OF_NUMBERS_AND_NAMES + escaped(key);
        for encoded in &chunk.blocks {
            let bounds = encoded.bounds.min.iter().chain(&encoded.bounds.max);
            self.entries += ENTRIES_OF_A_BLOCK + encoded.block.head.references.len().max(1);
            self.bytes +=
                BYTES_OF_NUMBERS_AND_NAMES + bounds.map(|text| escaped(text)).sum::<usize>();
        }
    }
}

/// Reading the header back applies the reader's limits before any row is written.
fn new_header(
    schema: &Schema,
    options: &WriteOptions,
    history: &RowHistory,
) -> Result<(Header, Vec<u8>)> {
    let (file_id, recipients) = (uuid::Uuid::new_v4().into_bytes(), options.encryption.resolve()?);
    let keys =
        (!recipients.is_empty()).then(|| FileKeys::random(file_id).map(Arc::new)).transpose()?;
    let bytes = match &keys {
        Some(keys) => encrypted_header::write(keys, &recipients, schema, options, history)?,
        None => write_header(&file_id, schema, options, history)?,
    };
    let read_back = parse_header(&bytes).and_then(|parsed| match keys {
        Some(keys) => encrypted_header::open_with(&bytes, keys).map(Parsed::Done),
        None => Ok(parsed),
    });
    match read_back {
        Ok(Parsed::Done(header)) if *header.schema == *schema => Ok((header, bytes)),
        Ok(_) => Err(Error::internal("the schema does not read back")),
        Err(error) => {
            Err(Error::input(format!("the header cannot be stored: {}", error.message())))
        }
    }
}

impl Framer {
    /// Also returns the first bytes of the file.
    pub fn new(
        schema: &Schema,
        options: &WriteOptions,
        history: &RowHistory,
    ) -> Result<(Self, Vec<u8>)> {
        let (header, header_bytes) = new_header(schema, options, history)?;
        let file_id = header.identity();
        let mut index = Index::default();
        index.columns = vec![ColumnIndex::default(); schema.fields().len()];
        index.digests.push(header.digest);
        let framer = Self {
            file_id,
            offset: header.length,
            header,
            header_bytes,
            index,
            last_header_offset: 0,
            rows: 0,
            index_size: IndexSize::default(),
            fixed_index: None,
            open_filters: BTreeMap::new(),
            sources: OpenSources::new(
                history.recipes.as_deref().unwrap_or_default(),
                options.compression(),
            ),
        };
        let first_bytes = framer.header_bytes.clone();
        Ok((framer, first_bytes))
    }

    /// Whether the index is half as large as it may get.
    pub fn is_half_full(&self) -> bool {
        self.index_size.entries > MAX_INDEX_ENTRIES / 2
            || self.index_size.bytes > MAX_INDEX_BYTES / 2
    }

    pub fn chunk(
        &mut self,
        mut chunk: EncodedChunk,
        key: Option<String>,
        original_bytes: u64,
    ) -> Result<Vec<u8>> {
        if let Some(keys) = self.header.keys() {
            chunk.encrypt(keys, self.index.chunk_rows.len(), self.rows)?;
        }
        let key = key.unwrap_or_default();
        self.index_size.add(&chunk, &key);
        if self.index_size.entries > MAX_INDEX_ENTRIES {
            return Err(Error::limit(
                "the index",
                format!(
                    "12 million entries; raise {} or write to a folder",
                    OptionName("chunk_rows")
                ),
            ));
        }
        let blocks = chunk.blocks.iter().map(|encoded| &encoded.block.bytes);
        let directory = Directory {
            ordinal: self.index.chunk_rows.len() as u32,
            first_row: self.rows,
            rows: chunk.rows as u32,
            blocks: chunk
                .blocks
                .iter()
                .map(|encoded| (encoded.block.bytes.len() as u32, encoded.digest))
                .collect(),
        };
        let block_bytes = blocks.clone().map(Vec::len).sum();
        let mut bytes = self.frame(CHUNK, &directory.to_bytes(), block_bytes);
        bytes.reserve(block_bytes);
        blocks.for_each(|block| bytes.extend_from_slice(block));
        self.rows += chunk.rows as u64;
        self.index.chunk_rows.push(directory.rows);
        self.index.chunk_keys.push(key.into());
        self.index.original_bytes += original_bytes;
        self.index
            .columns
            .iter_mut()
            .zip(&chunk.blocks)
            .for_each(|(column, block)| column.push(block));
        if let Some(spelling) = chunk.spelling {
            bytes.append(&mut self.spelling(directory.first_row, spelling)?);
        }
        for (column, hashes) in &chunk.hashes {
            if self.open_filters.get(column).is_some_and(|open| !open.takes(hashes)) {
                bytes.append(&mut self.filters(*column)?);
            }
            let new = || OpenGroup::new(*column, directory.ordinal as usize, hashes);
            self.open_filters.entry(*column).or_insert_with(new).add(hashes);
        }
        if self.offset - self.last_header_offset >= SPARE_HEADER_EVERY {
            bytes.append(&mut self.spare_header(false));
        }
        Ok(bytes)
    }

    /// Returns the frames that follow the last chunk. With parity, they end the last span.
    pub fn end_rows(&mut self, original_bytes: u64) -> Result<(Vec<u8>, Option<Span>)> {
        self.index.original_bytes += original_bytes;
        let mut bytes = self.last_recipes()?;
        while let Some((&column, _)) = self.open_filters.first_key_value() {
            bytes.append(&mut self.filters(column)?);
        }
        bytes.append(&mut self.spare_header(true));
        if self.header.parity_pct == 0 {
            return Ok((bytes, None));
        }
        let (spare_index, span) = self.end_last_span()?;
        bytes.extend(spare_index);
        Ok((bytes, Some(span)))
    }

    /// Returns the index and the trailer, and what a reader makes of them.
    pub fn finish(self) -> Result<(Vec<u8>, Description)> {
        let payload = match &self.fixed_index {
            Some(fixed) => fixed.payload(&self.index.digests),
            None => self.index.to_payload(&self.header)?,
        };
        let (mut bytes, digest) = seal(INDEX, &self.file_id, self.offset, &payload, 0);
        let length = bytes.len() as u32;
        put_trailer(&mut bytes, length.to_le_bytes(), &digest);
        let size = self.offset + bytes.len() as u64;
        let description = check_written_index(&self.header, &bytes, size)?;
        Ok((bytes, description))
    }

    /// Ends the column's open group of filters, and returns its frame.
    fn filters(&mut self, column: usize) -> Result<Vec<u8>> {
        const ENTRIES_OF_A_GROUP: usize = 11;
        let Some(open) = self.open_filters.remove(&column) else {
            return Ok(Vec::new());
        };
        let sealed = open.to_bytes(&self.header)?;
        self.index_size.entries += ENTRIES_OF_A_GROUP;
        self.index.filters.push(open.group);
        Ok(self.frame(FILTERS, &sealed, 0))
    }

    fn spare_header(&mut self, is_last: bool) -> Vec<u8> {
        self.last_header_offset = self.offset;
        let mut payload =
            [&self.rows.to_le_bytes()[..], &[is_last.into()], &self.header_bytes].concat();
        // A search for chunks learns from this how many rows there were.
        if let Some(keys) = self.header.keys() {
            payload.extend(keys.tag(&[MARKER.as_slice(), &payload].concat()));
        }
        self.frame(SPARE_HEADER, &payload, 0)
    }

    fn frame(&mut self, kind: u8, sealed: &[u8], unsealed: usize) -> Vec<u8> {
        let (bytes, digest) = seal(kind, &self.file_id, self.offset, sealed, unsealed);
        self.offset += (bytes.len() + unsealed) as u64;
        self.index.frame_kinds.push(kind);
        self.index.frame_lengths.push((bytes.len() + unsealed) as u32);
        self.index.digests.push(digest);
        bytes
    }
}
