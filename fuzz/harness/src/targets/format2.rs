//! The fuzz targets for format 2.

use std::ops::Range;

use arrow::array::new_empty_array;
use arrow::datatypes::Schema;
use bytes::Bytes;
use permafrost_format::read::SuspectFile;
use serde::Deserialize;

use super::{Input, MOST_FILLER_BYTES, RAW, VERIFY, damage, take};
use crate::draft::format2::{self as draft, Draft};
use crate::draft::{compress, take_varint, varint};
use crate::{archives, reading, types};

const MAX_COLUMNS: usize = 6;
/// Blocks declare at least this length, or no mutation could add rows or items on its own.
const LEAST_DECLARED_BYTES: usize = 32 << 10;

fn stored(input: &mut Input) -> Vec<u8> {
    let section = input.section();
    if input.has(RAW) { section.to_vec() } else { compress(section) }
}

/// Sections: the version, the settings, the schema.
pub(super) fn header(mut input: Input) -> bool {
    let bytes = draft::header(take(&mut input.section()), input.section(), &stored(&mut input));
    let Some(columns) = column_count(&bytes) else { return false };
    let Ok(archive) = archives::open(&Draft::new(bytes, columns).finish().into()) else {
        return false;
    };
    let schema = &archive.description.header.schema;
    for field in schema.fields() {
        assert_eq!(new_empty_array(field.data_type()).logical_null_count(), 0);
    }
    let again = archives::open(&Draft::of(schema).finish().into()).unwrap();
    assert_eq!(again.description.header.schema, *schema);
    true
}

/// The columns that an index must have to go with this header, if the header is valid.
fn column_count(header: &[u8]) -> Option<usize> {
    let fetch = |range: Range<u64>| {
        Ok(Bytes::copy_from_slice(&header[range.start as usize..range.end as usize]))
    };
    let file = SuspectFile::open(header.len() as u64, &fetch, &mut Vec::new()).ok()??;
    Some(file.header.schema.fields().len())
}

/// Sections: the number of columns and their types, the index.
pub(super) fn index(mut input: Input) -> bool {
    #[derive(Default, Deserialize)]
    struct Frames {
        frame_lengths: Vec<u32>,
    }
    let mut codes = input.section();
    let columns = usize::from(take::<1>(&mut codes)[0]) % (MAX_COLUMNS + 1);
    let schema = Schema::new(types::fields(&mut codes, columns));

    let mut file = Draft::of(&schema).bytes;
    let header_digest = *file.last_chunk().unwrap();
    let json = input.section();
    let lengths = serde_json::from_slice::<Frames>(json).unwrap_or_default().frame_lengths;
    let frames: u64 = lengths.iter().copied().map(u64::from).sum();
    file.extend(vec![0; frames.min(MOST_FILLER_BYTES) as usize]);
    let stored = if input.has(RAW) { json.to_vec() } else { compress(json) };
    let tail = draft::tail(file.len() as u64, &stored, &vec![header_digest; lengths.len() + 1]);
    reading::index([file, tail].concat())
}

fn with_room(mut block: &[u8]) -> Vec<u8> {
    let declared = take_varint(&mut block).max(LEAST_DECLARED_BYTES);
    [&varint(declared), block].concat()
}

/// A section with the rows, one free byte and the types, and then one for each block.
fn table(input: &mut Input) -> (Schema, u16, u8, Vec<Vec<u8>>) {
    let mut codes = input.section();
    let (rows, [free]) = (u16::from_le_bytes(take(&mut codes)), take(&mut codes));
    let blocks = input.remaining_sections().into_iter().take(MAX_COLUMNS);
    let blocks: Vec<_> =
        blocks.map(if input.has(RAW) { <[u8]>::to_vec } else { with_room }).collect();
    (Schema::new(types::fields(&mut codes, blocks.len())), rows, free, blocks)
}

/// Sections: damage to the directory before it is sealed, damage to the file, a table.
pub(super) fn chunk(mut input: Input) -> bool {
    let (before, after) = (input.section(), input.section());
    let (schema, rows, cut, blocks) = table(&mut input);
    let mut draft = Draft::of(&schema);
    let blocks: Vec<&[u8]> = blocks.iter().map(Vec::as_slice).collect();
    draft.chunk(rows.into(), &blocks, |directory| damage(directory, before));
    draft.spare_header();
    let mut file = draft.finish();
    damage(&mut file, after);
    reading::file(file, input.has(VERIFY), cut, is_worth_writing(&schema, &blocks))
}

/// Sections: a table.
pub(super) fn block(mut input: Input) -> bool {
    let (schema, rows, pattern, blocks) = table(&mut input);
    let blocks: Vec<&[u8]> = blocks.iter().map(Vec::as_slice).collect();
    let mut draft = Draft::of(&schema);
    draft.chunk(rows.into(), &blocks, |_| ());
    let file = Bytes::from(draft.finish());
    let is_read = reading::columns(&file, pattern);
    // Salvage writes again whatever was read, so the encoder must take it and read it back.
    if is_read && input.has(VERIFY) && is_worth_writing(&schema, &blocks) {
        archives::salvage(&file).unwrap();
    }
    is_read
}

/// Whether the encoder takes these types, and is quick with this much.
fn is_worth_writing(schema: &Schema, blocks: &[&[u8]]) -> bool {
    let is_small = |mut block: &[u8]| take_varint(&mut block) <= LEAST_DECLARED_BYTES;
    !schema.fields().iter().any(|field| types::has_empty_values(field.data_type()))
        && blocks.iter().copied().all(is_small)
}
