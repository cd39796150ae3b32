//! Integers as small unsigned words, and the choice of a packer for them.

use pco::data_types::Number;
use pco::{ChunkConfig, DeltaSpec, ModeSpec};

use super::bytes::{WORTH_COMPRESSING, as_lzma2, as_raw, as_zstd, lzma_pays};
use super::{BIT_PACKED, INTERLEAVED, PCO, PLANES};
use crate::encoding::Compression;
use crate::encoding::codec::{zstd_compress, zstd_huffman};
use crate::encoding::cost::Cost;
use crate::encoding::divisor::{ExactDivisor, common_divisor};
use crate::encoding::wire::{put_count, put_signed, put_varint};
use crate::error::{Error, ErrorExt, Result};

/// Each value is `base + step * word`.
pub(super) struct Words<'a> {
    values: &'a [i64],
    base: i64,
    step: u64,
    largest: u64,
}

/// A packer's tag and size parameter, and what it wrote.
struct Packed {
    tag: u8,
    size: u8,
    body: Vec<u8>,
}

impl Packed {
    /// Takes `other` if it is smaller by more than one part in `margin`.
    fn or_smaller(self, other: Self, margin: usize) -> Self {
        if other.body.len() + other.body.len() / margin < self.body.len() { other } else { self }
    }
}

impl<'a> Words<'a> {
    pub(super) fn new(values: &'a [i64]) -> Self {
        let (base, top) = min_max(values);
        let step = common_divisor(values.iter().map(|value| value.abs_diff(base))).max(1);
        Self { values, base, step, largest: top.abs_diff(base) / step }
    }

    pub(super) fn pack(&self, compression: Compression, out: &mut Vec<u8>) -> Result<()> {
        let packed = self.choose(compression)?;
        out.push(packed.tag);
        put_signed(out, self.base);
        put_varint(out, self.step);
        out.push(packed.size);
        out.extend_from_slice(&packed.body);
        Ok(())
    }

    /// Starts with what is quick to write and read, and tries the rest only where it could win.
    fn choose(&self, compression: Compression) -> Result<Packed> {
        let planes: Vec<Vec<u8>> =
            (0..self.width()).map(|plane| self.map(|word| (word >> (8 * plane)) as u8)).collect();
        let probes: Vec<Probe> =
            planes.iter().map(|plane| Probe::of(plane)).collect::<Result<_>>()?;
        let repeats = probes.iter().any(|probe| probe.repeats);
        let ideal = match probes.as_slice() {
            [only] => only.entropy_bytes,
            _ => Cost::of(self.values).bits * self.values.len() as f64 / 8.0,
        };
        let mut best = self.planes(probes.into_iter().map(|probe| Ok(probe.stream)))?;
        if self.largest < 16 && !repeats {
            best = self.bit_packed(&planes[0])?.or_smaller(best, 50);
        }
        if self.values.len() >= WORTH_COMPRESSING && best.body.len() as f64 > ideal * 1.015 + 16.0 {
            best = best.or_smaller(self.pco(compression)?, 100);
        }
        if repeats && compression.zstd_level > 1 {
            let level = compression.zstd_level;
            let strong = |data: &[u8]| as_zstd(data, |data| zstd_compress(data, level));
            best = self.try_codec(best, &planes, strong, |_, _| true)?;
        }
        if let Some(level) = compression.lzma_level.filter(|_| lzma_pays(0, best.body.len())) {
            best = self.try_codec(best, &planes, |data| as_lzma2(data, level), lzma_pays)?;
        }
        Ok(best)
    }

    /// Tries a codec on the planes and, if that comes near, on whole words, where a repeat is
    /// found once instead of once a plane.
    fn try_codec(
        &self,
        best: Packed,
        planes: &[Vec<u8>],
        compress: impl Fn(&[u8]) -> Result<Vec<u8>>,
        pays: impl Fn(usize, usize) -> bool,
    ) -> Result<Packed> {
        let mut rival = self.planes(planes.iter().map(|plane| compress(plane)))?;
        if planes.len() > 1 && rival.body.len() < best.body.len() + best.body.len() / 8 {
            let mut interleaved = vec![0; self.values.len() * planes.len()];
            for (offset, plane) in planes.iter().enumerate() {
                for (word, &byte) in interleaved.chunks_exact_mut(planes.len()).zip(plane) {
                    word[offset] = byte;
                }
            }
            let body = compress(&interleaved)?;
            rival = rival.or_smaller(Packed { tag: INTERLEAVED, size: self.width(), body }, 100);
        }
        Ok(if pays(rival.body.len(), best.body.len()) { best.or_smaller(rival, 200) } else { best })
    }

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

    fn planes(&self, streams: impl Iterator<Item = Result<Vec<u8>>>) -> Result<Packed> {
        let body = streams.collect::<Result<Vec<_>>>()?.concat();
        Ok(Packed { tag: PLANES, size: self.width(), body })
    }

    /// Several words to a byte: Huffman coding then wastes less and has fewer symbols to decode.
    fn bit_packed(&self, words: &[u8]) -> Result<Packed> {
        let bits = (self.largest.max(1).ilog2() as u8 + 1).next_power_of_two();
        let join = |group: &[u8]| group.iter().rev().fold(0, |byte, &word| byte << bits | word);
        let bytes: Vec<u8> = words.chunks(usize::from(8 / bits)).map(join).collect();
        Ok(Packed { tag: BIT_PACKED, size: bits, body: as_zstd(&bytes, zstd_huffman)? })
    }

    fn pco(&self, compression: Compression) -> Result<Packed> {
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

fn pco_file<T: Number>(words: &[T], compression: Compression) -> Result<Vec<u8>> {
    // Divisors and differences are already taken out, so pco need not search for them.
    let config = ChunkConfig::default()
        .with_compression_level(if compression.is_thorough() { 8 } else { 5 })
        .with_mode_spec(ModeSpec::Classic)
        .with_delta_spec(DeltaSpec::NoOp);
    pco::standalone::simple_compress(words, &config).map_err(Error::internal)
}

pub(in crate::encoding) fn min_max(values: &[i64]) -> (i64, i64) {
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

/// What the quickest compression of a byte plane reveals.
struct Probe {
    stream: Vec<u8>,
    entropy_bytes: f64,
    /// Whether sequences recur, so that a stronger search for matches would pay.
    repeats: bool,
}

impl Probe {
    fn of(plane: &[u8]) -> Result<Self> {
        if plane.len() < WORTH_COMPRESSING {
            return Ok(Self { stream: as_raw(plane), entropy_bytes: 0.0, repeats: false });
        }
        let entropy_bytes = entropy_bytes(plane);
        let mut stream = as_zstd(plane, |plane| zstd_compress(plane, 1))?;
        let repeats = (stream.len() as f64) < entropy_bytes * 0.95;
        if stream.len() as f64 > entropy_bytes * 1.03 + 64.0 {
            let huffman = as_zstd(plane, zstd_huffman)?;
            stream = std::cmp::min_by_key(huffman, stream, Vec::len);
        }
        Ok(Self { stream, entropy_bytes, repeats })
    }
}

fn entropy_bytes(plane: &[u8]) -> f64 {
    // Four tables, so that a run of one byte does not wait on its own counter.
    let mut counts = [[0u32; 256]; 4];
    for group in plane.chunks(4) {
        for (table, &byte) in counts.iter_mut().zip(group) {
            table[usize::from(byte)] += 1;
        }
    }
    let totals = (0..256).map(|byte| counts.iter().map(|table| table[byte]).sum::<u32>());
    let bits = totals.filter(|&count| count > 0).map(f64::from);
    bits.map(|count| count * (plane.len() as f64 / count).log2()).sum::<f64>() / 8.0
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
