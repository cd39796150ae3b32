//! Split-block Bloom filters, stored transposed: one *row* has the same block of many chunks.

use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::frame::HEAD_BYTES;
use crate::encoding::{Class, for_each_value};
use crate::encryption::Part;
use crate::error::{Error, ErrorExt, OptionName, Result};
use crate::layout::{Header, bound_type};

const BLOCK_BYTES: usize = 32;
/// About 2 bytes for each value, at which one look-up in a thousand passes by chance.
const VALUES_PER_BLOCK: usize = 16;
const MAX_CHUNKS: usize = 256;
/// A writer holds a group until it is complete.
const MAX_GROUP_BYTES: usize = 32 << 20;
const CRC_BYTES: usize = 4;
const NONCE_AND_TAG_BYTES: usize = 12 + 16;
/// Parquet's.
const SALTS: [u32; 8] = [
    0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31,
];

/// The filters of one column in consecutive chunks. They are one frame.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilterGroup {
    pub column: u32,
    pub first_chunk: u32,
    pub chunks: u32,
    /// In each filter, and so the rows of the frame.
    pub blocks: u32,
    #[serde(skip)]
    pub frame_start: u64,
}

pub fn check_filterable(field: &Field) -> Result<()> {
    if !bound_type(field.data_type()).is_null() {
        return Ok(());
    }
    let message =
        format!("{} does not suit the type {}", OptionName("bloom_filter"), field.data_type());
    Err(Error::option(message).in_column(field.name()))
}

/// The distinct hashes of the valid values.
pub fn hashes(array: &dyn Array) -> Result<Vec<u64>> {
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        return hashes(&take(dictionary.values(), dictionary.keys(), None)?);
    }
    let mut found = Vec::with_capacity(array.len());
    let mut add = |bytes: &[u8]| found.push(XxHash64::oneshot(0, bytes));
    let (data, valid) = (array.to_data(), (0..array.len()).filter(|&row| array.is_valid(row)));
    match Class::of(array.data_type()) {
        Class::Bytes => for_each_value(array, add),
        Class::Boolean => valid.for_each(|row| add(&[array.as_boolean().value(row).into()])),
        Class::Integer { width, .. } => {
            valid.for_each(|row| add(&data.buffers()[0][(data.offset() + row) * width..][..width]));
        }
        Class::Float { .. } => {
            let wide = arrow::compute::cast(array, &DataType::Float64)?;
            for value in wide.as_primitive::<arrow::datatypes::Float64Type>().iter().flatten() {
                // Adding zero takes the sign from -0.0.
                add(&if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() }.to_le_bytes());
            }
        }
        Class::Dictionary | Class::Nested => {
            return Err(Error::internal("this type has no filter"));
        }
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

/// For each of a block's eight words, the byte that holds the hash's bit, and that bit.
fn bits(hash: u64) -> impl Iterator<Item = (usize, u8)> {
    SALTS.iter().enumerate().map(move |(word, salt)| {
        let bit = (hash as u32).wrapping_mul(*salt) >> 27;
        (4 * word + bit as usize / 8, 1 << (bit % 8))
    })
}

impl FilterGroup {
    pub fn chunk_range(&self) -> Range<usize> {
        self.first_chunk as usize..self.first_chunk as usize + self.chunks as usize
    }

    pub fn row_of(&self, hash: u64) -> u32 {
        (((hash >> 32) * u64::from(self.blocks)) >> 32) as u32
    }

    /// Where a row is stored.
    pub fn range(&self, row: u32, header: &Header) -> Range<u64> {
        let seal = if header.keys().is_some() { NONCE_AND_TAG_BYTES } else { CRC_BYTES };
        let length = (self.chunks as usize * BLOCK_BYTES + seal) as u64;
        let start = self.frame_start + HEAD_BYTES as u64 + u64::from(row) * length;
        start..start + length
    }

    pub(super) fn fits(&self, frame: &Range<u64>, header: &Header, chunks: usize) -> bool {
        (1..=MAX_CHUNKS).contains(&(self.chunks as usize))
            && self.blocks > 0
            && self.chunk_range().end <= chunks
            && header
                .schema
                .fields()
                .get(self.column as usize)
                .is_some_and(|field| check_filterable(field).is_ok())
            && self.range(self.blocks, header).start == frame.end
    }

    /// A row's checksum or ciphertext holds for no other row, of this file or another.
    fn place(&self, row: u32) -> [u32; 5] {
        [self.column, self.first_chunk, self.chunks, self.blocks, row]
    }

    fn crc(&self, row: u32, blocks: &[u8], header: &Header) -> [u8; CRC_BYTES] {
        let (mut crc, place) = (crc32fast::Hasher::new(), self.place(row).map(u32::to_le_bytes));
        [&header.identity(), place.as_flattened(), blocks]
            .into_iter()
            .for_each(|part| crc.update(part));
        crc.finalize().to_le_bytes()
    }

    /// The blocks of a row. `None` if it is damaged.
    pub fn open(&self, row: u32, stored: &[u8], header: &Header) -> Option<Vec<u8>> {
        if let Some(keys) = header.keys() {
            return keys.decrypt(Part::Filter(self.place(row)), stored).ok();
        }
        let (blocks, crc) = stored.split_last_chunk()?;
        (self.crc(row, blocks, header) == *crc).then(|| blocks.to_vec())
    }

    /// Whether `chunk` may hold a value. `blocks` are the row of its hash.
    pub fn may_hold(&self, blocks: &[u8], chunk: usize, hash: u64) -> bool {
        let block = &blocks[(chunk - self.first_chunk as usize) * BLOCK_BYTES..];
        bits(hash).all(|(byte, bit)| block[byte] & bit != 0)
    }
}

/// A group that is being filled.
#[derive(Debug)]
pub(super) struct OpenGroup {
    pub group: FilterGroup,
    filters: Vec<Vec<[u8; BLOCK_BYTES]>>,
}

fn blocks_for(hashes: &[u64]) -> usize {
    hashes.len().div_ceil(VALUES_PER_BLOCK).max(1)
}

impl OpenGroup {
    pub(super) fn new(column: usize, first_chunk: usize, hashes: &[u64]) -> Self {
        let (column, first_chunk, blocks) =
            (column as u32, first_chunk as u32, blocks_for(hashes) as u32);
        Self {
            group: FilterGroup { column, first_chunk, chunks: 0, blocks, frame_start: 0 },
            filters: Vec::new(),
        }
    }

    /// Whether it has room for the next chunk, and filters of about the size that this one needs.
    pub(super) fn takes(&self, hashes: &[u64]) -> bool {
        let (blocks, chunks) = (self.group.blocks as usize, self.filters.len() + 1);
        (blocks / 4..=blocks + blocks / 4).contains(&blocks_for(hashes))
            && chunks <= MAX_CHUNKS
            && chunks * blocks * BLOCK_BYTES <= MAX_GROUP_BYTES
    }

    pub(super) fn add(&mut self, hashes: &[u64]) {
        let mut filter = vec![[0; BLOCK_BYTES]; self.group.blocks as usize];
        for &hash in hashes {
            let block = &mut filter[self.group.row_of(hash) as usize];
            bits(hash).for_each(|(byte, bit)| block[byte] |= bit);
        }
        self.filters.push(filter);
        self.group.chunks += 1;
    }

    /// The sealed part of its frame.
    pub(super) fn to_bytes(&self, header: &Header) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for row in 0..self.group.blocks {
            let blocks: Vec<u8> =
                self.filters.iter().flat_map(|filter| filter[row as usize]).collect();
            match header.keys() {
                Some(keys) => {
                    bytes.extend(keys.encrypt(Part::Filter(self.group.place(row)), &blocks)?)
                }
                None => bytes.extend(blocks.iter().chain(&self.group.crc(row, &blocks, header))),
            }
        }
        Ok(bytes)
    }
}
