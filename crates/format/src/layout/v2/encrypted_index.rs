//! The index of an encrypted file: what places and checks its bytes in clear, and then the plain
//! index as ciphertext.

use serde::{Deserialize, Serialize};

use super::index::{ColumnIndex, INDEX_LEVEL, Index, most_entries};
use super::parity::Span;
use super::{ENCRYPTION, Features};
use crate::encoding::codec::{zstd_compress, zstd_decompress_bounded};
use crate::encoding::wire::{Reader, put_sized};
use crate::encryption::{FileKeys, Part};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::{Digest, Header, parse_json, sha256};
use crate::limits::MAX_INDEX_BYTES;

/// A block is one entry here, and this many once its column's entries are filled in.
const ENTRIES_OF_A_BLOCK: usize = 8;

#[derive(Serialize, Deserialize)]
struct Visible {
    features: Features,
    frame_kinds: Vec<u8>,
    frame_lengths: Vec<u32>,
    chunk_rows: Vec<u32>,
    /// For each column, the length of each of its blocks.
    stored: Vec<Vec<u32>>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    spans: Vec<Span>,
}

/// `compressed` is the JSON of `index`.
pub(super) fn put(
    payload: &mut Vec<u8>,
    index: &Index,
    compressed: &[u8],
    keys: &FileKeys,
    header_digest: &Digest,
) -> Result<()> {
    let visible = Visible {
        features: Features::encrypted(),
        frame_kinds: index.frame_kinds.clone(),
        frame_lengths: index.frame_lengths.clone(),
        chunk_rows: index.chunk_rows.clone(),
        stored: index.columns.iter().map(|column| column.stored.clone()).collect(),
        spans: index.spans.clone(),
    };
    let visible =
        zstd_compress(&serde_json::to_vec(&visible).map_err(Error::internal)?, INDEX_LEVEL)?;
    put_sized(payload, &visible);
    put_sized(payload, &keys.encrypt(part(header_digest, &visible), compressed)?);
    Ok(())
}

/// The whole index if `header` is unlocked, and otherwise one that is filled in around what is visible.
pub(super) fn read(reader: &mut Reader, header: &Header, start: u64) -> Result<Index> {
    let (visible, ciphertext) = (reader.sized_bytes()?, reader.sized_bytes()?);
    if let Some(keys) = header.keys() {
        return Index::from_json(&keys.decrypt(part(&header.digest, visible), ciphertext)?, start);
    }
    let json = zstd_decompress_bounded(visible, MAX_INDEX_BYTES)?;
    Features::read(&json, most_entries(start), &[ENCRYPTION])?;
    let visible: Visible = parse_json(&json, most_entries(start))?;
    let blocks: usize = visible.stored.iter().map(Vec::len).sum();
    ensure_intact!(
        visible.stored.len() == header.schema.fields().len()
            && blocks * ENTRIES_OF_A_BLOCK <= most_entries(start),
        "it has too many columns or blocks"
    );
    let mut index = Index::default();
    index.chunk_keys = vec![Box::default(); visible.chunk_rows.len()];
    index.columns = visible.stored.into_iter().map(ColumnIndex::of_lengths).collect();
    (index.frame_kinds, index.frame_lengths) = (visible.frame_kinds, visible.frame_lengths);
    index.chunk_rows = visible.chunk_rows;
    Ok(index)
}

fn part(header_digest: &Digest, visible: &[u8]) -> Part {
    Part::Index([*header_digest, sha256(&[visible])])
}
