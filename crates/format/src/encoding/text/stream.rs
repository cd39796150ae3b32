//! The bytes of a plain layout: through a codec, whole or in pieces, or as phrases.

use rayon::prelude::*;

use super::phrases;
use crate::encoding::Compression;
use crate::encoding::codec::{
    zstd_compress, zstd_compress_after, zstd_decompress_after, zstd_huffman,
};
use crate::encoding::stream::{as_zstd, pack_bytes, skip_bytes, unpack_bytes};
use crate::encoding::wire::{Reader, put_count};
use crate::ensure_intact;
use crate::error::Result;

/// These follow the codecs of any byte stream.
const PIECES: u8 = 3;
const PHRASES: u8 = 4;

/// A strong codec takes about a second for this much, so more is shared among the cores.
const WHOLE_BYTES: usize = 2 << 20;
const MAX_PIECE_BYTES: usize = 4 << 20;
/// The least that the format allows, so that a reader never starts a codec for a few bytes.
const MIN_PIECE_BYTES: usize = 64 << 10;
/// A piece finds matches this many fifths of its length back. Looking there takes half the time
/// of compressing.
const OVERLAP_FIFTHS: usize = 3;
/// No pieces are cut if that seems to cost one part in this many. A strong level loses about twice
/// what the estimate does.
const PIECES_MARGIN: usize = 200;
/// The quickest level of zstd that looks back further than a piece.
const FAR_LEVEL: i32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    Codec,
    /// zstd without its search for matches, for text that has none.
    Huffman,
    Phrases,
}

pub(super) fn write(
    bytes: &[u8],
    method: Method,
    compression: Compression,
    out: &mut Vec<u8>,
) -> Result<()> {
    if method == Method::Phrases {
        out.push(PHRASES);
        return phrases::write(bytes, compression, out);
    }
    if method == Method::Huffman {
        return as_zstd(bytes, zstd_huffman).map(|stream| out.extend(stream));
    }
    let Some(size) = piece_size(bytes, compression)? else {
        return pack_bytes(bytes, compression, out);
    };
    out.push(PIECES);
    put_count(out, size);
    for frame in pieces(bytes, size, compression.zstd_level)? {
        put_count(out, frame.len());
        out.extend(frame);
    }
    Ok(())
}

fn pieces(bytes: &[u8], size: usize, level: i32) -> Result<Vec<Vec<u8>>> {
    let compress = |(number, piece): (usize, &[u8])| {
        let start = number * size;
        zstd_compress_after(
            &bytes[start.saturating_sub(size / 5 * OVERLAP_FIFTHS)..start],
            piece,
            level,
        )
    };
    bytes.par_chunks(size).enumerate().map(compress).collect()
}

/// `None` if `bytes` are best left whole. The number of cores has no say, so that the file is the
/// same on every machine.
fn piece_size(bytes: &[u8], compression: Compression) -> Result<Option<usize>> {
    // Whoever asks for LZMA2 wants the last percent.
    if !compression.has_techniques()
        || compression.lzma_level.is_some()
        || compression.searches_nearby
        || bytes.len() <= WHOLE_BYTES
    {
        return Ok(None);
    }
    let size = bytes.len().div_ceil(bytes.len().div_ceil(MAX_PIECE_BYTES).next_multiple_of(2));
    let (whole, cut) =
        rayon::join(|| zstd_compress(bytes, FAR_LEVEL), || pieces(bytes, size, FAR_LEVEL));
    let (whole, cut) = (whole?.len(), cut?.iter().map(Vec::len).sum::<usize>());
    Ok((cut <= whole + whole / PIECES_MARGIN).then_some(size))
}

pub(super) fn read(reader: &mut Reader, length: usize) -> Result<Vec<u8>> {
    match reader.rest().first() {
        Some(&PHRASES) => reader.byte().and_then(|_| phrases::read(reader, length)),
        Some(&PIECES) => reader.byte().and_then(|_| read_pieces(reader, length)),
        _ => Ok(unpack_bytes(reader, length)?.into_owned()),
    }
}

/// Moves past what [`read`] would.
pub(super) fn skip(reader: &mut Reader, length: usize) -> Result<()> {
    let frames = match reader.rest().first() {
        Some(&PHRASES) => return reader.byte().and_then(|_| phrases::skip(reader, length)),
        Some(&PIECES) => {
            let size = reader.byte().and_then(|_| reader.count(length))?;
            length.div_ceil(size.max(MIN_PIECE_BYTES))
        }
        _ => return skip_bytes(reader, length),
    };
    (0..frames).try_for_each(|_| reader.sized_bytes().map(drop))
}

fn read_pieces(reader: &mut Reader, length: usize) -> Result<Vec<u8>> {
    let size = reader.count(length)?;
    ensure_intact!(size >= MIN_PIECE_BYTES, "its pieces are too small");
    let mut bytes = vec![0; length];
    for start in (0..length).step_by(size) {
        let (earlier, rest) = bytes.split_at_mut(start);
        zstd_decompress_after(
            earlier,
            reader.sized_bytes()?,
            &mut rest[..size.min(length - start)],
        )?;
    }
    Ok(bytes)
}
