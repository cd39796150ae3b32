//! Finding frames again by their markers.

use std::ops::ControlFlow;

use super::FileId;
use super::chunk::{Directory, block_part};
use super::chunk_limits::{RowLimit, check_chunk};
use super::frame::{
    CHUNK, FrameHead, HEAD_BYTES, MARKER, MAX_POSITION, RECIPES, SPARE_HEADER, SPELLING,
};
use crate::encoding::BlockHead;
use crate::encoding::wire::Reader;
use crate::ensure_intact;
use crate::error::Result;
use crate::layout::search::{HashLimit, search};
use crate::layout::{
    BlockInfo, ChunkInfo, ChunkVisitor, Fetch, FoundChunk, Header, Parsed, TRAILER_BYTES,
    VersionDetails, sha256, unless_damaged,
};
use crate::limits::{MAX_INDEX_BYTES, MAX_STORED_CHUNK_BYTES};
use crate::spelling::{Recipe, Spelling};

/// Visits each frame whose head and sealed part are intact, with that part and with the offset at
/// which it stands. `visit` says whether the rest is intact too, so that it need not be searched.
///
/// The frames of `owner` count even if lost or added bytes have moved them. Without an owner, only
/// frames at their own offset do, which those of an archive that is stored as a value are not.
fn for_each_frame(
    size: u64,
    fetch: Fetch,
    owner: Option<&FileId>,
    mut visit: impl FnMut(&FrameHead, &[u8], u64) -> Result<ControlFlow<(), bool>>,
) -> Result<()> {
    let find = |window: &[u8]| memchr::memmem::find(window, MARKER);
    let mut hash_limit = HashLimit::new(size);
    search(0..size, HEAD_BYTES, fetch, find, |offset, bytes| {
        let is_plausible = |head: &FrameHead| {
            owner.map_or(head.offset == offset, |owner| head.file_id == *owner)
                && u64::from(head.length) <= size - offset
                && head.sealed as usize <= MAX_INDEX_BYTES
        };
        let Some(head) = FrameHead::parse(bytes).ok().filter(is_plausible) else {
            return Ok(ControlFlow::Continue(offset + 1));
        };
        let frame = fetch(offset..offset + (head.sealed_end() - head.offset))?;
        let Ok((_, sealed)) = FrameHead::open(&frame, head.offset, &head.file_id, &head.digest)
        else {
            return Ok(hash_limit.spend(head.sealed.into(), offset));
        };
        Ok(match visit(&head, sealed, offset)? {
            ControlFlow::Continue(false) => hash_limit.spend(head.length.into(), offset),
            flow => flow.map_continue(|_| offset + u64::from(head.length)),
        })
    })
}

struct Spare<'a> {
    rows_before: u64,
    is_last: bool,
    header: &'a [u8],
}

fn parse_spare<'a>(head: &FrameHead, payload: &'a [u8]) -> Option<Spare<'a>> {
    let mut reader = Reader::new(payload);
    let (rows_before, is_last) =
        (u64::from_le_bytes(reader.array().ok()?), reader.byte().ok()? == 1);
    (head.kind == SPARE_HEADER).then_some(Spare { rows_before, is_last, header: reader.rest() })
}

/// The header in the first intact spare.
pub fn find_header(size: u64, fetch: Fetch) -> Result<Option<Header>> {
    if let Some(header) = find_spare(size, fetch, None)? {
        return Ok(Some(header));
    }
    owner_of_index(size, fetch)?.map_or(Ok(None), |owner| find_spare(size, fetch, Some(&owner)))
}

/// The file id in the frame that the trailer points to.
fn owner_of_index(size: u64, fetch: Fetch) -> Result<Option<FileId>> {
    let end = size.saturating_sub(TRAILER_BYTES as u64);
    let length = fetch(end..size)?.first_chunk().map_or(0, |length| u32::from_le_bytes(*length));
    let Some(start) = end.checked_sub(length.into()) else { return Ok(None) };
    let head = FrameHead::parse(&fetch(start..end.min(start + HEAD_BYTES as u64))?);
    Ok(head.ok().map(|head| head.file_id))
}

fn find_spare(size: u64, fetch: Fetch, owner: Option<&FileId>) -> Result<Option<Header>> {
    let mut found = None;
    for_each_frame(size, fetch, owner, |head, payload, _| {
        let Some(spare) = parse_spare(head, payload) else {
            return Ok(ControlFlow::Continue(true));
        };
        if let Some(Parsed::Done(header)) = unless_damaged(super::parse_header(spare.header))?
            && matches!(header.details, VersionDetails::V2 { file_id } if file_id == head.file_id)
        {
            found = Some(header);
        }
        // Every intact spare holds the same bytes, so another would be no better.
        Ok(ControlFlow::Break(()))
    })?;
    Ok(found)
}

pub(in crate::layout) fn find_chunks(
    header: &Header,
    file_id: &FileId,
    size: u64,
    fetch: Fetch,
    visit: ChunkVisitor,
) -> Result<Option<u64>> {
    let mut total_rows = None;
    let row_limit = RowLimit::of(&header.schema);
    for_each_frame(size, fetch, Some(file_id), |head, payload, offset| {
        let is_authentic = || {
            header
                .keys()
                .is_none_or(|keys| keys.check_tag(&[MARKER.as_slice(), payload].concat()).is_ok())
        };
        if let Some(spare) =
            parse_spare(head, payload).filter(|spare| spare.is_last && is_authentic())
        {
            total_rows = Some(spare.rows_before);
        }
        if head.kind != CHUNK || head.length as usize > MAX_STORED_CHUNK_BYTES {
            return Ok(ControlFlow::Continue(true));
        }
        let blocks_start = offset + (head.sealed_end() - head.offset);
        let blocks = fetch(blocks_start..offset + u64::from(head.length))?;
        let described = describe(header, row_limit, head, payload, &blocks);
        let Some((ordinal, info)) = unless_damaged(described)? else {
            return Ok(ControlFlow::Continue(false));
        };
        let found = FoundChunk { ordinal, info, offset, knows_first_row: true, is_last: false };
        visit(found).map(ControlFlow::Continue)
    })?;
    Ok(total_rows)
}

/// The intact recipes, each with the position of its source.
pub fn find_recipes(header: &Header, size: u64, fetch: Fetch) -> Result<Vec<(usize, Recipe)>> {
    let mut recipes = std::collections::BTreeMap::new();
    for_each_frame(size, fetch, Some(&header.identity()), |head, sealed, _| {
        if head.kind == RECIPES {
            recipes.extend(unless_damaged(header.recipes_in(sealed))?.unwrap_or_default());
        }
        // A chunk that has lost bytes ends before it says.
        Ok(ControlFlow::Continue(head.kind != CHUNK))
    })?;
    Ok(recipes.into_iter().collect())
}

/// The spelling of a chunk, if it follows that and is intact.
pub fn find_spelling(
    header: &Header,
    chunk: &FoundChunk,
    size: u64,
    fetch: Fetch,
) -> Result<Option<Spelling>> {
    let start = chunk.place().end;
    let head = FrameHead::parse(&fetch(start..size.min(start + HEAD_BYTES as u64))?).ok();
    let is_plausible = |head: &FrameHead| {
        head.kind == SPELLING
            && u64::from(head.length) <= (size - start).min(MAX_INDEX_BYTES as u64)
    };
    let Some(head) = head.filter(is_plausible) else { return Ok(None) };
    let frame = fetch(start..start + u64::from(head.length))?;
    let opened = FrameHead::open(&frame, head.offset, &header.identity(), &head.digest);
    unless_damaged(opened.and_then(|(_, sealed)| header.spelling_in(sealed, &chunk.info)))
}

/// A chunk's ordinal, and what the index would have said of it.
fn describe(
    header: &Header,
    row_limit: RowLimit,
    head: &FrameHead,
    directory: &[u8],
    stored_blocks: &[u8],
) -> Result<(usize, ChunkInfo)> {
    let directory = Directory::parse(directory)?;
    ensure_intact!(
        directory.blocks.len() == header.schema.fields().len(),
        "it has the wrong number of columns"
    );
    ensure_intact!(directory.first_row < MAX_POSITION, "its first row is out of range");
    let mut reader = Reader::new(stored_blocks);
    let mut offset = head.sealed_end();
    let mut blocks = Vec::new();
    for (column, &(length, digest)) in directory.blocks.iter().enumerate() {
        let bytes = reader.bytes(length as usize)?;
        // A damaged block is refused when it is read. Until then, nothing that it says counts.
        let head = match (sha256(&[bytes]) == digest, header.keys()) {
            (true, Some(keys)) => {
                let Directory { ordinal, first_row, rows, .. } = directory;
                let part = block_part(ordinal as usize, first_row, rows as usize, column);
                BlockHead::read(&mut Reader::new(&keys.decrypt(part, bytes)?))?
            }
            (true, None) => BlockHead::read(&mut Reader::new(bytes))?,
            (false, _) => BlockHead::default(),
        };
        blocks.push(BlockInfo { offset, length, head });
        offset += u64::from(length);
    }
    let chunk = ChunkInfo {
        first_row: directory.first_row,
        rows: directory.rows as usize,
        key: String::new(),
        frame: head.offset..head.end(),
        body: head.offset..head.end(),
        digest: head.digest,
        blocks,
    };
    check_chunk(&chunk, row_limit)?;
    Ok((directory.ordinal as usize, chunk))
}
