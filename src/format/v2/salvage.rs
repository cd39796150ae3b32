//! Finding frames again by their markers.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::FileId;
use super::chunk::Directory;
use super::frame::{CHUNK, FrameHead, HEAD_BYTES, MARKER, SPARE_HEADER};
use super::shape::{RowLimit, check_chunk};
use crate::encoding::wire::Reader;
use crate::encoding::{BlockHead, ChunkDecoder};
use crate::error::{Result, ensure_intact};
use crate::format::salvage::{Patience, Rescued, search, slice_at, to_batch, unless_damaged};
use crate::format::{BlockInfo, ChunkInfo, Dialect, Fetch, Header, Parsed, digest, sha256};
use crate::limits::{MAX_INDEX_BYTES, MAX_STORED_CHUNK_BYTES};

/// Visits each frame whose head and sealed part are intact, with that part.
///
/// A frame of an archive that is stored as a value inside this one does not stand at the offset
/// that it names, so it is passed over.
fn for_each_frame(
    size: u64,
    fetch: Fetch,
    mut visit: impl FnMut(&FrameHead, &[u8]) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let find = |window: &[u8]| memchr::memmem::find(window, MARKER);
    let mut patience = Patience::new(size);
    search(0..size, HEAD_BYTES, fetch, find, |offset, bytes| {
        let is_plausible =
            |head: &FrameHead| head.end() <= size && head.sealed as usize <= MAX_INDEX_BYTES;
        let Some(head) = FrameHead::parse(bytes, offset).ok().filter(is_plausible) else {
            return Ok(ControlFlow::Continue(offset + 1));
        };
        let frame = fetch(offset..head.sealed_end())?;
        Ok(match FrameHead::open(&frame, offset, &head.file_id, &head.digest) {
            Ok((_, sealed)) => visit(&head, sealed)?.map_continue(|()| head.end()),
            Err(_) => patience.waste(head.sealed.into(), offset),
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
    let mut found = None;
    for_each_frame(size, fetch, |head, payload| {
        let Some(spare) = parse_spare(head, payload) else {
            return Ok(ControlFlow::Continue(()));
        };
        if let Some(Parsed::Done(header)) = unless_damaged(super::parse_header(spare.header))?
            && matches!(header.dialect, Dialect::V2 { file_id } if file_id == head.file_id)
        {
            found = Some(header);
        }
        // Every intact spare holds the same bytes, so another would be no better.
        Ok(ControlFlow::Break(()))
    })?;
    Ok(found)
}

pub(in crate::format) fn scavenge(
    header: &Header,
    file_id: &FileId,
    size: u64,
    fetch: Fetch,
    keep: &mut dyn FnMut(Rescued) -> Result<()>,
) -> Result<Option<u64>> {
    let (mut total_rows, row_limit) = (None, RowLimit::of(&header.schema));
    for_each_frame(size, fetch, |head, payload| {
        if head.file_id != *file_id {
            return Ok(ControlFlow::Continue(()));
        }
        if let Some(spare) = parse_spare(head, payload).filter(|spare| spare.is_last) {
            total_rows = Some(spare.rows_before);
        }
        if head.kind == CHUNK
            && head.length as usize <= MAX_STORED_CHUNK_BYTES
            && let Some(rescued) = unless_damaged(decode(
                header,
                row_limit,
                head,
                payload,
                &fetch(head.sealed_end()..head.end())?,
            ))?
        {
            keep(rescued)?;
        }
        Ok(ControlFlow::Continue(()))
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
