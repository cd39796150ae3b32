//! Integers as small unsigned words, and the four packers of words.

use pco::data_types::Number;
use pco::{ChunkConfig, DeltaSpec, ModeSpec};

use super::bytes::as_zstd;
use super::{BIT_PACKED, INTERLEAVED, PCO, PLANES};
use crate::encoding::Compression;
use crate::encoding::codec::zstd_huffman;
use crate::encoding::divisor::{ExactDivisor, common_divisor};
use crate::encoding::wire::{put_count, put_signed, put_varint};
use crate::error::{Error, ErrorExt, Result};

/// pco's level bounds its number of bins. More fit the words closer, and take longer to find.
const PCO_QUICK_LEVEL: usize = 5;
const PCO_THOROUGH_LEVEL: usize = 8;
/// The format packs words of 1, 2 or 4 bits.
const MAX_PACKED_BITS: u32 = 4;

/// Each value is `base + step * word`.
pub(super) struct Words<'a> {
    pub values: &'a [i64],
    base: i64,
    step: u64,
    largest: u64,
}

/// A packer's tag and size parameter, and what it wrote.
pub(super) struct Packed {
    tag: u8,
    size: u8,
    body: Vec<u8>,
}

impl Packed {
    pub(super) fn bytes(&self) -> usize {
        self.body.len()
    }
}

impl<'a> Words<'a> {
    pub(super) fn new(values: &'a [i64]) -> Self {
        let (base, top) = min_max(values);
        let step = common_divisor(values.iter().map(|value| value.abs_diff(base))).max(1);
        Self { values, base, step, largest: top.abs_diff(base) / step }
    }

    pub(super) fn write(&self, packed: &Packed, out: &mut Vec<u8>) {
        out.push(packed.tag);
        put_signed(out, self.base);
        put_varint(out, self.step);
        out.push(packed.size);
        out.extend_from_slice(&packed.body);
    }

    /// The lowest byte of every word, then the next, as far as any word reaches.
    pub(super) fn byte_planes(&self) -> Vec<Vec<u8>> {
        (0..self.width()).map(|plane| self.map(|word| (word >> (8 * plane)) as u8)).collect()
    }

    pub(super) fn can_be_bit_packed(&self) -> bool {
        self.largest < 1 << MAX_PACKED_BITS
    }

    /// The bytes in a word.
    fn width(&self) -> u8 {
        self.largest.max(1).ilog2() as u8 / 8 + 1
    }

    fn map<T>(&self, narrow: impl Fn(u64) -> T) -> Vec<T> {
        let offsets = self.values.iter().map(|value| value.wrapping_sub(self.base) as u64);
        if self.step == 1 {
            return offsets.map(narrow).collect();
        }
        let divisor = ExactDivisor::new(self.step);
        offsets.map(|offset| narrow(divisor.unsigned(offset))).collect()
    }

    /// `streams` has a byte stream for each plane.
    pub(super) fn planes(&self, streams: impl Iterator<Item = Result<Vec<u8>>>) -> Result<Packed> {
        let body = streams.collect::<Result<Vec<_>>>()?.concat();
        Ok(Packed { tag: PLANES, size: self.width(), body })
    }

    /// Whole words, where a codec finds a repeat once instead of once a plane.
    pub(super) fn interleaved(
        &self,
        planes: &[Vec<u8>],
        compress: impl Fn(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Packed> {
        let mut bytes = vec![0; self.values.len() * planes.len()];
        for (offset, plane) in planes.iter().enumerate() {
            for (word, &byte) in bytes.chunks_exact_mut(planes.len()).zip(plane) {
                word[offset] = byte;
            }
        }
        Ok(Packed { tag: INTERLEAVED, size: self.width(), body: compress(&bytes)? })
    }

    /// Several words to a byte: Huffman coding then wastes less and has fewer symbols to decode.
    pub(super) fn bit_packed(&self, words: &[u8]) -> Result<Packed> {
        let bits = (self.largest.max(1).ilog2() as u8 + 1).next_power_of_two();
        let join = |group: &[u8]| group.iter().rev().fold(0, |byte, &word| byte << bits | word);
        let bytes: Vec<u8> = words.chunks(usize::from(8 / bits)).map(join).collect();
        Ok(Packed { tag: BIT_PACKED, size: bits, body: as_zstd(&bytes, zstd_huffman)? })
    }

    pub(super) fn pco(&self, compression: Compression) -> Result<Packed> {
        let (size, file) = match self.width() {
            ..=2 => (2, pco_file(&self.map(|word| word as u16), compression)?),
            3..=4 => (4, pco_file(&self.map(|word| word as u32), compression)?),
            _ => (8, pco_file(&self.map(|word| word), compression)?),
        };
        let mut body = Vec::with_capacity(file.len() + 4);
        put_count(&mut body, file.len());
        body.extend_from_slice(&file);
        Ok(Packed { tag: PCO, size, body })
    }
}

pub(super) fn pco_file<T: Number>(words: &[T], compression: Compression) -> Result<Vec<u8>> {
    let level = if compression.is_thorough() { PCO_THOROUGH_LEVEL } else { PCO_QUICK_LEVEL };
    // Divisors and differences are already taken out, so pco need not search for them.
    let config = ChunkConfig::default()
        .with_compression_level(level)
        .with_mode_spec(ModeSpec::Classic)
        .with_delta_spec(DeltaSpec::NoOp);
    pco::standalone::simple_compress(words, &config).map_err(Error::internal)
}

/// The least and the greatest. Of none, they are the other way round.
pub fn min_max(values: &[i64]) -> (i64, i64) {
    let widen = |(min, max): (i64, i64), value: i64| (min.min(value), max.max(value));
    // Four running pairs, so that no comparison waits for the one before it.
    let mut ranges = [(i64::MAX, i64::MIN); 4];
    let (groups, rest) = values.as_chunks::<4>();
    for group in groups {
        ranges = std::array::from_fn(|index| widen(ranges[index], group[index]));
    }
    let joined = ranges.into_iter().fold(ranges[0], |a, b| (a.0.min(b.0), a.1.max(b.1)));
    rest.iter().copied().fold(joined, widen)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The format document names these versions. A pco that writes others needs a new feature.
    #[test]
    fn pco_writes_standalone_3_and_format_4_1() {
        let file = pco_file(&[1u32, 5, 9], Compression::QUICKEST).unwrap();
        assert_eq!(file[..5], *b"pco!\x03");
        let (decompressor, _) = pco::standalone::FileDecompressor::new(file.as_slice()).unwrap();
        assert_eq!(decompressor.format_version().to_string(), "4.1");
    }
}
