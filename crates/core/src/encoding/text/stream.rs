//! The bytes of a plain layout: through a codec, whole or in pieces, or as phrases.

use rayon::prelude::*;

use super::phrases;
use crate::encoding::Compression;
use crate::encoding::codec::{zstd_compress, zstd_huffman};
use crate::encoding::stream::{as_zstd, pack_bytes, unpack_bytes};
use crate::encoding::wire::{Reader, put_count};
use crate::error::{Result, ensure_intact};

/// These follow the codecs of any byte stream.
const PIECES: u8 = 3;
const PHRASES: u8 = 4;

/// A strong codec takes about a second for this much, so more is shared among the cores.
const PIECE_BYTES: usize = 2 << 20;
/// The least that the format allows, so that a reader never starts a codec for a few bytes.
const MIN_PIECE_BYTES: usize = 64 << 10;
/// A piece finds no matches in the others. Fewer are cut if that seems to cost one part in this
/// many. A strong level loses about twice what the estimate does.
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
    let pack = |piece: &[u8]| {
        let mut packed = Vec::new();
        pack_bytes(piece, compression, &mut packed).map(|()| packed)
    };
    out.extend(bytes.par_chunks(size).map(pack).collect::<Result<Vec<_>>>()?.concat());
    Ok(())
}

/// `None` if `bytes` are best left whole. The number of cores has no say, so that the file is the
/// same on every machine.
fn piece_size(bytes: &[u8], compression: Compression) -> Result<Option<usize>> {
    // Whoever asks for LZMA2 wants the last percent.
    if !compression.has_techniques()
        || compression.lzma_level.is_some()
        || bytes.len() <= PIECE_BYTES
    {
        return Ok(None);
    }
    let estimate = |size: usize| -> Result<usize> {
        bytes.par_chunks(size).map(|piece| Ok(zstd_compress(piece, FAR_LEVEL)?.len())).sum()
    };
    let whole = estimate(bytes.len())?;
    let mut pieces = bytes.len().div_ceil(PIECE_BYTES).next_power_of_two();
    while pieces > 1 {
        let size = bytes.len().div_ceil(pieces);
        if estimate(size)? <= whole + whole / PIECES_MARGIN {
            return Ok(Some(size));
        }
        pieces /= 2;
    }
    Ok(None)
}

pub(super) fn read(reader: &mut Reader, length: usize) -> Result<Vec<u8>> {
    match reader.rest().first() {
        Some(&PHRASES) => reader.byte().and_then(|_| phrases::read(reader, length)),
        Some(&PIECES) => reader.byte().and_then(|_| read_pieces(reader, length)),
        _ => Ok(unpack_bytes(reader, length)?.into_owned()),
    }
}

fn read_pieces(reader: &mut Reader, length: usize) -> Result<Vec<u8>> {
    let size = reader.count(length)?;
    ensure_intact!(size >= MIN_PIECE_BYTES, "its pieces are too small");
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        bytes.extend_from_slice(&unpack_bytes(reader, size.min(length - bytes.len()))?);
    }
    Ok(bytes)
}
