//! Finding chunks again without the index: a length, a blob, and the blob's digest.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::chunk::Streams;
use super::{ChunkSettings, NO_CODEC};
use crate::error::Result;
use crate::layout::search::{HashLimit, search};
use crate::layout::{
    Access, ChunkInfo, ChunkVisitor, Fetch, FoundChunk, Header, XZ_MAGIC, ZSTD_MAGIC, sha256,
    unless_damaged,
};
use crate::limits::MAX_STORED_CHUNK_BYTES;

const INDEX_START: &[u8] = b"[{\"";
/// A frame is at least a length, a column count and a digest.
const LEAST_FRAME: usize = 4 + 2 + 32;
/// The bytes of a column's name that are compared. The least frame has room for them.
const NAME_PREFIX: usize = 16;
/// A nonce, a column count and a tag.
const LEAST_ENCRYPTED_BYTES: u64 = 12 + 2 + 16;
/// An encrypted chunk is looked for up to this many times the mean length, or the length below.
const LONGEST_OVER_MEAN: u64 = 8;
const ALWAYS_LIKELY_BYTES: u64 = 64 << 10;
/// In bytes hashed.
const COST_OF_A_FETCH: u64 = 16 << 10;

pub(in crate::layout) fn find_chunks(
    header: &Header,
    settings: &ChunkSettings,
    size: u64,
    access: &Access,
    fetch: Fetch,
    visit: ChunkVisitor,
) -> Result<Option<u64>> {
    // An encrypted blob has no magic, so only a likely length can spare hashing at every offset.
    let mean_length = size / settings.chunks.max(1) as u64;
    let longest = (LONGEST_OVER_MEAN * mean_length).max(ALWAYS_LIKELY_BYTES);
    let names =
        settings.columns.iter().map(|spec| name_start(spec.name.len(), spec.name.as_bytes()));
    let names: HashSet<_> = names.collect();
    let looks_like_a_frame = |bytes: &[u8]| {
        let Some((length, blob)) = bytes.split_first_chunk() else { return false };
        let length = u64::from(u32::from_be_bytes(*length));
        let is_plain =
            || settings.codec == NO_CODEC && starts_with_a_column(settings, &names, blob);
        match access.key {
            Some(_) => (LEAST_ENCRYPTED_BYTES..=longest).contains(&length),
            None => {
                length > 0
                    && (blob.starts_with(ZSTD_MAGIC) || blob.starts_with(XZ_MAGIC) || is_plain())
            }
        }
    };
    let find = |window: &[u8]| (0..window.len()).find(|&skip| looks_like_a_frame(&window[skip..]));
    let mut hash_limit = HashLimit::new(size);
    let (mut ordinal, mut seen) = (0, 0);
    search(header.length..size, LEAST_FRAME, fetch, find, |offset, bytes| {
        let length = bytes.first_chunk().map_or(0, |length| u32::from_be_bytes(*length) as usize);
        let end = offset + (4 + length + 32) as u64;
        if length > MAX_STORED_CHUNK_BYTES || end > size {
            return Ok(ControlFlow::Continue(offset + 1));
        }
        // After many false starts, as ciphertext gives, what follows must look right too.
        if hash_limit.is_half_spent() && end + LEAST_FRAME as u64 <= size {
            let next = fetch(end..end + LEAST_FRAME as u64)?;
            if !next.starts_with(b"[{") && !looks_like_a_frame(&next) {
                return Ok(hash_limit.spend(COST_OF_A_FETCH, offset));
            }
        }
        let mut blob = fetch(offset + 4..end)?;
        let stored_digest = blob.split_off(length);
        let digest = sha256(&[&blob]);
        if stored_digest != digest[..] {
            return Ok(hash_limit.spend(length as u64, offset));
        }
        let has_short_timestamps = header.version == (1, 2);
        let counted = Streams::open(settings, blob, access)
            .and_then(|streams| streams.count_rows(has_short_timestamps));
        let Some(rows) = unless_damaged(counted)? else {
            return Ok(ControlFlow::Continue(end));
        };
        let is_last = fetch(end..size.min(end + INDEX_START.len() as u64))? == INDEX_START;
        let info = ChunkInfo {
            first_row: 0,
            rows,
            key: String::new(),
            frame: offset..end,
            body: offset + 4..end - 32,
            digest,
            blocks: Vec::new(),
        };
        if visit(FoundChunk { ordinal, info, offset, knows_first_row: false, is_last })? {
            ordinal += 1;
            seen += rows as u64;
            // Whatever follows the index is not this file's, or is a second copy of it.
            if is_last && seen >= settings.rows {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(end))
    })?;
    Ok(Some(settings.rows))
}

fn name_start(length: usize, bytes: &[u8]) -> (usize, &[u8]) {
    (length, &bytes[..bytes.len().min(length).min(NAME_PREFIX)])
}

fn starts_with_a_column(
    settings: &ChunkSettings,
    names: &HashSet<(usize, &[u8])>,
    blob: &[u8],
) -> bool {
    let [high, low, name_length, name @ ..] = blob else { return false };
    (1..=settings.columns.len()).contains(&u16::from_be_bytes([*high, *low]).into())
        && names.contains(&name_start((*name_length).into(), name))
}
