//! Byte streams: raw, zstd or LZMA2.

use std::borrow::Cow;

use crate::encoding::Compression;
use crate::encoding::codec::{lzma2_compress, lzma2_decompress, zstd_compress, zstd_decompress};
use crate::encoding::wire::{Reader, put_count};
use crate::error::{Error, ErrorExt, Result};

const RAW: u8 = 0;
const ZSTD: u8 = 1;
const LZMA2: u8 = 2;

/// Below this, a codec's framing outweighs what it could save.
pub(super) const WORTH_COMPRESSING: usize = 24;

/// Whether LZMA2 saves enough to be worth its slow decoding.
pub(super) fn lzma_pays(lzma: usize, other: usize) -> bool {
    lzma + 32 + other / 200 < other
}

/// Writes `data` with the best of the codecs that `compression` allows.
pub(in crate::encoding) fn pack_bytes(
    data: &[u8],
    compression: Compression,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut best = as_zstd(data, |data| zstd_compress(data, compression.zstd_level))?;
    if let Some(level) = compression.lzma_level.filter(|_| lzma_pays(0, best.len())) {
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

pub(super) fn as_zstd(data: &[u8], compress: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    if data.len() < WORTH_COMPRESSING {
        return Ok(as_raw(data));
    }
    Ok(smaller_or_raw(data, ZSTD, &compress(data)?))
}

pub(super) fn as_lzma2(data: &[u8], level: u32) -> Result<Vec<u8>> {
    Ok(smaller_or_raw(data, LZMA2, &lzma2_compress(data, level)?))
}

fn smaller_or_raw(data: &[u8], tag: u8, compressed: &[u8]) -> Vec<u8> {
    if compressed.len() + 3 + data.len() / 256 >= data.len() {
        return as_raw(data);
    }
    let mut stream = vec![tag];
    put_count(&mut stream, compressed.len());
    stream.extend_from_slice(compressed);
    stream
}

pub(in crate::encoding) fn unpack_bytes<'a>(
    reader: &mut Reader<'a>,
    length: usize,
) -> Result<Cow<'a, [u8]>> {
    match reader.byte()? {
        RAW => reader.bytes(length).map(Cow::Borrowed),
        ZSTD => zstd_decompress(reader.sized_bytes()?, length).map(Cow::Owned),
        LZMA2 => lzma2_decompress(reader.sized_bytes()?, length).map(Cow::Owned),
        tag => Err(Error::damaged(format!("unknown codec {tag}"))),
    }
}
