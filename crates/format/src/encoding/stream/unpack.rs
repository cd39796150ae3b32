//! Reading integer streams.

use pco::FULL_BATCH_N;
use pco::data_types::Number;
use pco::standalone::{DecompressorItem, FileDecompressor};

use super::bytes::unpack_bytes;
use super::{BIT_PACKED, CONSTANT, DELTA, INTERLEAVED, MAX_DEPTH, PCO, PLANES, SPARSE};
use crate::encoding::wire::{Reader, unknown_tag};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

pub(crate) fn unpack(reader: &mut Reader, length: usize) -> Result<Vec<i64>> {
    let mut values = Vec::with_capacity(length);
    append(reader, length, &mut values, 0)?;
    Ok(values)
}

/// Consumes the next stream only if it is one value throughout, to save spelling it out.
pub(in crate::encoding) fn take_constant(
    reader: &mut Reader,
    length: usize,
) -> Result<Option<i64>> {
    if length == 0 {
        return Ok(Some(0));
    }
    if reader.rest().first() != Some(&CONSTANT) {
        return Ok(None);
    }
    reader.byte()?;
    reader.signed().map(Some)
}

fn append(reader: &mut Reader, length: usize, out: &mut Vec<i64>, depth: u8) -> Result<()> {
    if length == 0 {
        return Ok(());
    }
    ensure_intact!(depth <= MAX_DEPTH, "streams are nested too deeply");
    let start = out.len();
    match reader.byte()? {
        CONSTANT => out.resize(start + length, reader.signed()?),
        DELTA => {
            let first = reader.signed()?;
            out.push(first);
            append(reader, length - 1, out, depth + 1)?;
            let mut sum = first;
            for value in &mut out[start + 1..] {
                sum = sum.wrapping_add(*value);
                *value = sum;
            }
        }
        SPARSE => {
            out.resize(start + length, reader.signed()?);
            patch(reader, &mut out[start..], depth + 1)?;
        }
        tag if tag > PCO => return Err(unknown_tag("packer", tag)),
        tag => {
            let mapping = WordMapping { base: reader.signed()?, step: reader.varint()? as i64 };
            match (tag, reader.byte()?) {
                (PLANES, width @ 1..=8) => planes(reader, length, width, mapping, out)?,
                (INTERLEAVED, width @ 1..=8) => interleaved(reader, length, width, mapping, out)?,
                (BIT_PACKED, 1) => bit_packed::<8>(reader, length, mapping, out)?,
                (BIT_PACKED, 2) => bit_packed::<4>(reader, length, mapping, out)?,
                (BIT_PACKED, 4) => bit_packed::<2>(reader, length, mapping, out)?,
                (PCO, 2) => pco::<u16>(reader, length, mapping, out)?,
                (PCO, 4) => pco::<u32>(reader, length, mapping, out)?,
                (PCO, 8) => pco::<u64>(reader, length, mapping, out)?,
                (tag, size) => {
                    return Err(Error::damaged(format!("packer {tag} cannot have size {size}")));
                }
            }
        }
    }
    Ok(())
}

/// Reads the exceptions of a sparse stream into `values`.
fn patch(reader: &mut Reader, values: &mut [i64], depth: u8) -> Result<()> {
    let count = reader.count(values.len() / 2)?;
    let mut streams = Vec::with_capacity(2 * count);
    append(reader, count, &mut streams, depth)?;
    append(reader, count, &mut streams, depth)?;
    let (gaps, others) = streams.split_at(count);
    let mut rest = values.iter_mut();
    for (&gap, &other) in gaps.iter().zip(others) {
        let slot = usize::try_from(gap).ok().and_then(|gap| rest.nth(gap));
        *slot.ok_or_else(|| Error::damaged("a sparse value lies past the end"))? = other;
    }
    Ok(())
}

/// A value is `base + step * word`.
#[derive(Clone, Copy)]
struct WordMapping {
    base: i64,
    step: i64,
}

impl WordMapping {
    fn apply(self, word: u64) -> i64 {
        self.base.wrapping_add(self.step.wrapping_mul(word as i64))
    }

    fn extend(self, out: &mut Vec<i64>, words: impl Iterator<Item = u64>) {
        // Without the multiplication the loop vectorises on every processor.
        if self.step == 1 {
            out.extend(words.map(|word| self.base.wrapping_add(word as i64)));
        } else {
            out.extend(words.map(|word| self.apply(word)));
        }
    }
}

fn planes(
    reader: &mut Reader,
    length: usize,
    width: u8,
    mapping: WordMapping,
    out: &mut Vec<i64>,
) -> Result<()> {
    let start = out.len();
    let low = unpack_bytes(reader, length)?;
    if width == 1 {
        mapping.extend(out, low.iter().map(|&byte| byte.into()));
        return Ok(());
    }
    let high = unpack_bytes(reader, length)?;
    let pairs = low.iter().zip(high.iter());
    mapping
        .extend(out, pairs.map(|(&low, &high)| u64::from(u16::from(low) | u16::from(high) << 8)));
    for plane in 2..width {
        let place_value = mapping.step << (8 * plane);
        for (value, &byte) in out[start..].iter_mut().zip(unpack_bytes(reader, length)?.iter()) {
            *value = value.wrapping_add(place_value.wrapping_mul(byte.into()));
        }
    }
    Ok(())
}

fn interleaved(
    reader: &mut Reader,
    length: usize,
    width: u8,
    mapping: WordMapping,
    out: &mut Vec<i64>,
) -> Result<()> {
    let bytes = unpack_bytes(reader, length * usize::from(width))?;
    if width == 2 {
        mapping
            .extend(out, bytes.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word).into()));
    } else {
        let join = |word: &[u8]| word.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        mapping.extend(out, bytes.chunks_exact(width.into()).map(join));
    }
    Ok(())
}

fn bit_packed<const PER_BYTE: usize>(
    reader: &mut Reader,
    length: usize,
    mapping: WordMapping,
    out: &mut Vec<i64>,
) -> Result<()> {
    let bytes = unpack_bytes(reader, length.div_ceil(PER_BYTE))?;
    let bits = 8 / PER_BYTE;
    let values_of = |byte: usize| -> [i64; PER_BYTE] {
        std::array::from_fn(|place| mapping.apply((byte >> (place * bits)) as u64 % (1 << bits)))
    };
    // One look-up then gives all the values in a byte.
    let table: [[i64; PER_BYTE]; 256] = std::array::from_fn(values_of);
    let (whole, last) = bytes.split_at(length / PER_BYTE);
    out.extend(whole.iter().flat_map(|&byte| table[usize::from(byte)]));
    if let [byte] = last {
        out.extend_from_slice(&table[usize::from(*byte)][..length % PER_BYTE]);
    }
    Ok(())
}

fn pco<T: Number + Into<u64>>(
    reader: &mut Reader,
    length: usize,
    mapping: WordMapping,
    out: &mut Vec<i64>,
) -> Result<()> {
    unpack_codes(reader, length, |words: &[T]| {
        mapping.extend(out, words.iter().map(|&word| word.into()));
        Ok(())
    })
}

/// Reads a pco file of `length` words, and gives them to `visit` in pieces that fit the cache.
pub(in crate::encoding) fn unpack_codes<T: Number>(
    reader: &mut Reader,
    length: usize,
    mut visit: impl FnMut(&[T]) -> Result<()>,
) -> Result<()> {
    let damaged = |error: pco::errors::PcoError| Error::damaged(format!("pco: {}", error.message));
    let (file, mut rest) = FileDecompressor::new(reader.sized_bytes()?).map_err(damaged)?;
    let (mut batch, mut left) = ([T::default(); 8 * FULL_BATCH_N], length);
    while let DecompressorItem::Chunk(mut chunk) =
        file.chunk_decompressor::<T, _>(classic_only(rest)?).map_err(damaged)?
    {
        ensure_intact!(chunk.n() <= left, "a pco stream is too long");
        left -= chunk.n();
        loop {
            let progress = chunk.read(&mut batch).map_err(damaged)?;
            visit(&batch[..progress.n_processed])?;
            if progress.finished {
                break;
            }
        }
        rest = chunk.into_src();
    }
    ensure_intact!(left == 0, "a pco stream is too short");
    Ok(())
}

/// Checks the mode and delta encoding of the next pco chunk before pco makes room for what they
/// claim. They share the byte after the chunk's type and length. Type zero ends the file.
fn classic_only(chunk: &[u8]) -> Result<&[u8]> {
    ensure_intact!(matches!(chunk, [0, ..] | [_, _, _, _, 0, ..]), "a pco stream is not classic");
    Ok(chunk)
}
