//! Streams of integers and of bytes. Their lengths are known from context and never stored.
//!
//! Integers pass through up to three steps, and `unpack` undoes them all:
//!
//! 1. `pack` stores a *constant* outright. It turns a trend into its differences (*delta*), and a
//!    nearly constant stream into its exceptions (*sparse*), and packs those in turn.
//! 2. `words` takes a base and a step out of what is left, and lays the small unsigned words out as
//!    byte *planes*, *interleaved*, *bit-packed* or for *pco*. `choose` picks among these, guided
//!    by a quick `probe` of each plane.
//! 3. `bytes` gives the bytes to zstd or LZMA2, or leaves them raw.
//!
//! Where two ways are nearly the same size, the one that is quicker to read wins. `examples` shows
//! the bytes of each packer.

mod bytes;
mod choose;
#[cfg(test)]
mod examples;
mod pack;
mod probe;
mod unpack;
mod words;

pub(super) use bytes::{as_zstd, skip_bytes};
pub(crate) use bytes::{pack_bytes, unpack_bytes};
pub(crate) use pack::pack;
pub(super) use pack::{Delta, pack_codes, pack_with};
pub(crate) use unpack::unpack;
pub(super) use unpack::{take_constant, unpack_codes};
pub use words::min_max;

const CONSTANT: u8 = 0;
const DELTA: u8 = 1;
const SPARSE: u8 = 2;
const PLANES: u8 = 3;
const INTERLEAVED: u8 = 4;
const BIT_PACKED: u8 = 5;
const PCO: u8 = 6;

/// How many delta and sparse streams may enclose a stream.
const MAX_DEPTH: u8 = 4;

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::encoding::Compression;
    use crate::encoding::wire::Reader;
    use crate::options::Codec;

    #[test]
    fn every_packer_gives_its_values_back() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut tags = std::collections::BTreeSet::new();
        for round in 0..600 {
            let length = [0, 1, 2, 9, 300, 3001][round % 6];
            let (bits, step) = (rng.random_range(0..64), [1, 1, 60, -7][rng.random_range(0..4)]);
            let (pattern, period) = (rng.random_range(0..5), rng.random_range(40..200));
            let mut values: Vec<i64> = Vec::new();
            for row in 0..length {
                let noise = (rng.random::<i64>() >> bits).wrapping_mul(step);
                values.push(match pattern {
                    0 => values.last().unwrap_or(&i64::MIN).wrapping_add(noise),
                    1 if rng.random_bool(0.9) => 5,
                    2 if row >= period => values[row - period],
                    3 => noise & 3,
                    _ => noise,
                });
            }
            let compression = [Compression::QUICKEST, Compression::new(Codec::Lzma2, 1)];
            let mut out = Vec::new();
            pack(&values, compression[round / 6 % 2], &mut out).unwrap();
            tags.extend(out.first().copied());
            let mut reader = Reader::new(&out);
            assert_eq!(unpack(&mut reader, length).unwrap(), values);
            reader.finish().unwrap();
        }
        assert!(tags.into_iter().eq(CONSTANT..=PCO));
    }
}
