//! Byte streams: raw, zstd or LZMA2.

use std::borrow::Cow;

use crate::encoding::Compression;
use crate::encoding::codec::{lzma2_compress, lzma2_decompress, zstd_decompress};
use crate::encoding::wire::{Reader, put_count, unknown_tag};
use crate::error::Result;

pub(super) const RAW: u8 = 0;
pub(super) const ZSTD: u8 = 1;
pub(super) const LZMA2: u8 = 2;

/// Below this many bytes, a codec's framing outweighs what it could save.
pub(super) const WORTH_COMPRESSING: usize = 24;
/// About what a compressed stream's length takes, which a raw one does not store.
const LENGTH_BYTES: usize = 3;
/// Raw bytes are read in place, so a codec must save one part in this many.
const CODEC_MARGIN: usize = 256;
/// LZMA2 is slow to start, so it must save this many bytes,
const LZMA_MIN_SAVING: usize = 32;
/// and slow to decode, so it must save one part in this many on top.
const LZMA_MARGIN: usize = 200;

/// Whether `lzma` bytes of LZMA2 are worth reading in place of `other` bytes.
pub(super) fn lzma_pays(lzma: usize, other: usize) -> bool {
    lzma + LZMA_MIN_SAVING + other / LZMA_MARGIN < other
}

/// Whether LZMA2 is worth trying against `other` bytes.
pub(super) fn lzma_could_pay(other: usize) -> bool {
    lzma_pays(0, other)
}

/// Writes `data` with the best of the codecs that `compression` allows.
pub(crate) fn pack_bytes(data: &[u8], compression: Compression, out: &mut Vec<u8>) -> Result<()> {
    let mut best = as_zstd(data, |data| compression.zstd(data))?;
    if let Some(level) = compression.lzma_level.filter(|_| lzma_could_pay(best.len())) {
        let lzma = as_lzma2(data, level)?;
        if lzma_pays(lzma.len(), best.len()) {
            best = lzma;
        }
    }
    out.extend_from_slice(&best);
    Ok(())
}

pub(super) fn as_raw(data: &[u8]) -> Vec<u8> {
    [&[RAW], data].concat()
}

pub(in crate::encoding) fn as_zstd(
    data: &[u8],
    compress: impl Fn(&[u8]) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    if data.len() < WORTH_COMPRESSING {
        return Ok(as_raw(data));
    }
    Ok(smaller_or_raw(data, ZSTD, &compress(data)?))
}

pub(super) fn as_lzma2(data: &[u8], level: u32) -> Result<Vec<u8>> {
    Ok(smaller_or_raw(data, LZMA2, &lzma2_compress(data, level)?))
}

fn smaller_or_raw(data: &[u8], tag: u8, compressed: &[u8]) -> Vec<u8> {
    if compressed.len() + LENGTH_BYTES + data.len() / CODEC_MARGIN >= data.len() {
        return as_raw(data);
    }
    let mut stream = vec![tag];
    put_count(&mut stream, compressed.len());
    stream.extend_from_slice(compressed);
    stream
}

pub(in crate::encoding) fn skip_bytes(reader: &mut Reader, length: usize) -> Result<()> {
    match reader.byte()? {
        RAW => reader.bytes(length).map(drop),
        ZSTD | LZMA2 => reader.sized_bytes().map(drop),
        tag => Err(unknown_tag("codec", tag)),
    }
}

pub(crate) fn unpack_bytes<'a>(reader: &mut Reader<'a>, length: usize) -> Result<Cow<'a, [u8]>> {
    match reader.byte()? {
        RAW => reader.bytes(length).map(Cow::Borrowed),
        ZSTD => zstd_decompress(reader.sized_bytes()?, length).map(Cow::Owned),
        LZMA2 => lzma2_decompress(reader.sized_bytes()?, length).map(Cow::Owned),
        tag => Err(unknown_tag("codec", tag)),
    }
}
