//! The fuzz targets for format 2.

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::Schema;
use bytes::Bytes;
use serde::Deserialize;

use super::chunk_limits::{RowLimit, check_chunk};
use super::draft::{self, Draft};
use crate::encoding::wire::{Reader, put_varint};
use crate::encoding::{BlockHead, ChunkDecoder, encode_plain};
use crate::format::fuzzing::{Input, RAW, VERIFY, damage, reading, take, types};
use crate::format::{BlockInfo, ChunkInfo};

const MAX_COLUMNS: usize = 6;
/// Blocks declare at least this length, or no mutation could add rows or items on its own.
const ROOMY_BYTES: u64 = 32 << 10;

fn stored(input: &mut Input) -> Vec<u8> {
    let section = input.section();
    if input.has(RAW) { section.to_vec() } else { draft::compress(section) }
}

/// Sections: the version, the settings, the schema.
pub(in crate::format) fn header(mut input: Input) {
    let bytes = draft::header(take(&mut input.section()), input.section(), &stored(&mut input));
    if let Ok(header) = reading::open_header(&bytes) {
        for field in header.schema.fields() {
            assert_eq!(new_empty_array(field.data_type()).logical_null_count(), 0);
        }
        let again = reading::open_header(&Draft::of(&header.schema).bytes).unwrap();
        assert_eq!(again.schema, header.schema);
    }
}

/// Sections: the number of columns and their types, the index.
pub(in crate::format) fn index(mut input: Input) {
    #[derive(Default, Deserialize)]
    struct Frames {
        frame_lengths: Vec<u32>,
    }
    let mut codes = input.section();
    let columns = usize::from(take::<1>(&mut codes)[0]) % (MAX_COLUMNS + 1);
    let schema = Schema::new(types::fields(&mut codes, columns));
    let Ok(header) = reading::open_header(&Draft::of(&schema).bytes) else { return };
    let json = input.section();
    let lengths = serde_json::from_slice::<Frames>(json).unwrap_or_default().frame_lengths;
    let start = header.length + lengths.iter().copied().map(u64::from).sum::<u64>();
    let stored = if input.has(RAW) { json.to_vec() } else { draft::compress(json) };
    let tail = draft::tail(start, &stored, &vec![header.digest; lengths.len() + 1]);
    reading::index(&header, &tail, start);
}

fn roomy(block: &[u8]) -> Vec<u8> {
    let (mut reader, mut declared) = (Reader::new(block), Vec::new());
    put_varint(&mut declared, reader.varint().unwrap_or(0).max(ROOMY_BYTES));
    [&declared, reader.rest()].concat()
}

/// A section with the rows, one free byte and the types, and then one for each block.
fn table(input: &mut Input) -> (Schema, u16, u8, Vec<Vec<u8>>) {
    let mut codes = input.section();
    let (rows, [free]) = (u16::from_le_bytes(take(&mut codes)), take(&mut codes));
    let blocks = input.remaining_sections().into_iter().take(MAX_COLUMNS);
    let blocks: Vec<_> = blocks.map(if input.has(RAW) { <[u8]>::to_vec } else { roomy }).collect();
    (Schema::new(types::fields(&mut codes, blocks.len())), rows, free, blocks)
}

/// Sections: damage to the directory before it is sealed, damage to the file, a table.
pub(in crate::format) fn chunk(mut input: Input) {
    let (before, after) = (input.section(), input.section());
    let (schema, rows, cut, blocks) = table(&mut input);
    let mut draft = Draft::of(&schema);
    let blocks: Vec<&[u8]> = blocks.iter().map(Vec::as_slice).collect();
    draft.chunk(rows.into(), &blocks, |directory| damage(directory, before));
    draft.spare_header();
    let mut file = draft.finish();
    damage(&mut file, after);
    reading::file(file, input.has(VERIFY), cut);
}

/// Sections: a table.
pub(in crate::format) fn block(mut input: Input) {
    let (schema, rows, pattern, blocks) = table(&mut input);
    let describe = |block: &Vec<u8>| {
        let head = BlockHead::read(&mut Reader::new(block)).ok()?;
        Some(BlockInfo { offset: 0, length: block.len() as u32, head })
    };
    let Some(infos) = blocks.iter().map(describe).collect() else { return };
    let chunk = ChunkInfo {
        first_row: 0,
        rows: rows.into(),
        key: String::new(),
        frame: 0..0,
        body: 0..0,
        digest: [0; 32],
        blocks: infos,
    };
    if check_chunk(&chunk, RowLimit::of(&schema)).is_err() {
        return;
    }
    let referenced = chunk.blocks.iter().flat_map(|block| block.head.references.iter().copied());
    let block_of = |column: usize| Ok(Bytes::copy_from_slice(&blocks[column]));
    let mut decoder = ChunkDecoder::new(schema.fields(), chunk.rows, referenced, block_of);
    for (column, field) in schema.fields().iter().enumerate() {
        let array = reading::column(&mut decoder, column, field.data_type(), chunk.rows, pattern);
        // Encoding a larger block again would be slow.
        if input.has(VERIFY) && chunk.blocks[column].head.decoded_bytes as u64 <= ROOMY_BYTES {
            array.inspect(round_trip);
        }
    }
}

/// Salvage writes again whatever was read, so the encoder must take it and read it back.
fn round_trip(array: &ArrayRef) {
    if !types::has_empty_values(array.data_type())
        && let Err(error) = encode_plain(array)
    {
        panic!("{}: {error}", array.data_type());
    }
}
