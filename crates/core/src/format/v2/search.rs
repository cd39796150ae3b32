//! Finding frames again by their markers.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::FileId;
use super::chunk::Directory;
use super::chunk_limits::{RowLimit, check_chunk};
use super::frame::{CHUNK, FrameHead, HEAD_BYTES, MARKER, SPARE_HEADER};
use crate::encoding::wire::Reader;
use crate::encoding::{BlockHead, ChunkDecoder};
use crate::error::{Result, ensure_intact};
use crate::format::search::{HashLimit, Rescued, search, slice_at, to_batch, unless_damaged};
use crate::format::{
    BlockInfo, ChunkInfo, Fetch, Header, Parsed, TRAILER_BYTES, VersionDetails, digest, sha256,
};
use crate::limits::{MAX_INDEX_BYTES, MAX_STORED_CHUNK_BYTES};

/// Visits each frame whose head and sealed part are intact, with that part and with the offset at
/// which it stands. `visit` says whether the rest is intact too, so that it need not be searched.
///
/// The frames of `owner` count even if lost or added bytes have moved them. Without an owner, only
/// frames at their own offset do, which those of an archive that is stored as a value are not.
fn for_each_frame(
    size: u64,
    fetch: Fetch,
    owner: Option<&FileId>,
    mut visit: impl FnMut(&FrameHead, &[u8]) -> Result<ControlFlow<(), bool>>,
) -> Result<()> {
    let find = |window: &[u8]| memchr::memmem::find(window, MARKER);
    let mut hash_limit = HashLimit::new(size);
    search(0..size, HEAD_BYTES, fetch, find, |offset, bytes| {
        let is_plausible = |head: &FrameHead| {
            owner.map_or(head.offset == offset, |owner| head.file_id == *owner)
                && u64::from(head.length) <= size - offset
                && head.sealed as usize <= MAX_INDEX_BYTES
        };
        let Some(claimed) = FrameHead::parse(bytes).ok().filter(is_plausible) else {
            return Ok(ControlFlow::Continue(offset + 1));
        };
        let head = FrameHead { offset, ..claimed };
        let frame = fetch(offset..head.sealed_end())?;
        let Ok((_, sealed)) = FrameHead::open(&frame, claimed.offset, &head.file_id, &head.digest)
        else {
            return Ok(hash_limit.spend(head.sealed.into(), offset));
        };
        Ok(match visit(&head, sealed)? {
            ControlFlow::Continue(false) => hash_limit.spend(head.length.into(), offset),
            flow => flow.map_continue(|_| head.end()),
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

pub(in crate::format) fn find_header(size: u64, fetch: Fetch) -> Result<Option<Header>> {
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
    for_each_frame(size, fetch, owner, |head, payload| {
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

pub(in crate::format) fn find_chunks(
    header: &Header,
    file_id: &FileId,
    size: u64,
    fetch: Fetch,
    keep: &mut dyn FnMut(Rescued) -> Result<()>,
) -> Result<Option<u64>> {
    let (mut total_rows, mut next_row, row_limit) = (None, 0, RowLimit::of(&header.schema));
    for_each_frame(size, fetch, Some(file_id), |head, payload| {
        if let Some(spare) = parse_spare(head, payload).filter(|spare| spare.is_last) {
            total_rows = Some(spare.rows_before);
        }
        if head.kind != CHUNK || head.length as usize > MAX_STORED_CHUNK_BYTES {
            return Ok(ControlFlow::Continue(true));
        }
        let body = fetch(head.sealed_end()..head.end())?;
        let Some(rescued) = unless_damaged(decode(header, row_limit, head, payload, &body))? else {
            return Ok(ControlFlow::Continue(false));
        };
        // A resumed copy may hold a stretch twice.
        if let Some(first_row) = rescued.first_row.filter(|&row| row >= next_row) {
            next_row = first_row + rescued.batch.num_rows() as u64;
            keep(rescued)?;
        }
        Ok(ControlFlow::Continue(true))
    })?;
    Ok(total_rows)
}

fn decode(
    header: &Header,
    row_limit: RowLimit,
    head: &FrameHead,
    directory: &[u8],
    body: &Bytes,
) -> Result<Rescued> {
    let directory = Directory::parse(directory)?;
    ensure_intact!(
        directory.blocks.len() == header.schema.fields().len(),
        "it has the wrong number of columns"
    );
    ensure_intact!(directory.first_row < 1 << 62, "its first row is out of range");
    let mut reader = Reader::new(body);
    let mut blocks = Vec::new();
    for (length, expected) in &directory.blocks {
        let offset = (body.len() - reader.rest().len()) as u64;
        let bytes = reader.bytes(*length as usize)?;
        digest::check(sha256(&[bytes]), expected)?;
        blocks.push(BlockInfo {
            offset,
            length: *length,
            head: BlockHead::read(&mut Reader::new(bytes))?,
        });
    }
    let (frame, rows) = (head.offset..head.end(), directory.rows as usize);
    let first_row = directory.first_row;
    let chunk = ChunkInfo {
        first_row,
        rows,
        key: String::new(),
        body: frame.clone(),
        frame,
        digest: head.digest,
        blocks,
    };
    check_chunk(&chunk, row_limit)?;
    let referenced = chunk.blocks.iter().flat_map(|block| block.head.references.iter().copied());
    let block_of = |column: usize| Ok(slice_at(body, 0, chunk.blocks[column].range()));
    let mut decoder = ChunkDecoder::new(header.schema.fields(), rows, referenced, block_of);
    let batch = to_batch(header, rows, |column| decoder.column(column, None))?;
    Ok(Rescued { first_row: Some(first_row), batch, frame: chunk.frame.clone(), is_last: false })
}
