//! Choosing a packer and a codec for words.
//!
//! A *margin* of `n` means that the slower way must be smaller by one part in `n`. A larger `n`
//! gives smaller files that are slower to read.

use super::bytes::{WORTH_COMPRESSING, as_lzma2, as_zstd, lzma_could_pay, lzma_pays};
use super::probe::Probe;
use super::words::{Packed, Words};
use crate::encoding::Compression;
use crate::encoding::codec::zstd_compress;
use crate::encoding::cost::Cost;
use crate::error::Result;

/// For a plane over bit-packed words, which leave the codec at most half as many bytes to decode.
const PLANE_MARGIN: usize = 50;
/// For pco over the packers of bytes, which are several times as quick to read.
const PCO_MARGIN: usize = 20;
/// For interleaved words over planes, since a reader joins most widths of them byte by byte.
const INTERLEAVED_MARGIN: usize = 100;
/// For a strong codec over the quick choice, whose few matches leave a reader little to do.
const STRONG_CODEC_MARGIN: usize = 200;

/// pco cannot beat the entropy, so it is not run on words that are within this share of it,
/// plus [`PCO_HEADER_BYTES`]. This saves time in writing, and gives up about that much in size.
const PCO_ABOVE_SHARE: f64 = 1.015;
/// Where speed is asked for, pco is run only if it could win much.
const QUICK_PCO_ABOVE_SHARE: f64 = 1.2;
/// Room for what a pco file takes before its first word.
const PCO_HEADER_BYTES: f64 = 16.0;
/// Interleaving runs a strong codec a second time. So it is tried only if the first, on planes,
/// came within one part in this many of the best so far.
const INTERLEAVE_WITHIN: usize = 8;

/// Starts with what is quick to write and read, and tries the rest only where it could win.
pub(super) fn best_packing(words: &Words, compression: Compression) -> Result<Packed> {
    let count = words.values.len();
    let planes = words.byte_planes();
    let probes: Vec<Probe> = planes.iter().map(|plane| Probe::of(plane)).collect::<Result<_>>()?;
    let repeats = probes.iter().any(|probe| probe.repeats);
    let entropy_bytes = match probes.as_slice() {
        [only] => only.entropy_bytes,
        _ => Cost::of(words.values).bits * count as f64 / 8.0,
    };

    let mut best = words.planes(probes.into_iter().map(|probe| Ok(probe.stream)))?;
    // Bit-packing would hide a repeat that starts at another place in a byte.
    if words.can_be_bit_packed() && !repeats {
        best = unless_smaller(words.bit_packed(&planes[0])?, best, PLANE_MARGIN);
    }
    let share = if compression.is_thorough() { PCO_ABOVE_SHARE } else { QUICK_PCO_ABOVE_SHARE };
    let pco_could_win = best.bytes() as f64 > entropy_bytes * share + PCO_HEADER_BYTES;
    if count >= WORTH_COMPRESSING && pco_could_win {
        best = unless_smaller(best, words.pco(compression)?, PCO_MARGIN);
    }
    // The probes have run level 1 already.
    if repeats && compression.zstd_level > 1 {
        let level = compression.zstd_level;
        let compress = |data: &[u8]| as_zstd(data, |data| zstd_compress(data, level));
        let zstd = with_strong_codec(words, &planes, &best, compress)?;
        best = unless_smaller(best, zstd, STRONG_CODEC_MARGIN);
    }
    if let Some(level) = compression.lzma_level
        && lzma_could_pay(best.bytes())
    {
        let lzma = with_strong_codec(words, &planes, &best, |data| as_lzma2(data, level))?;
        if lzma_pays(lzma.bytes(), best.bytes()) {
            best = unless_smaller(best, lzma, STRONG_CODEC_MARGIN);
        }
    }
    Ok(best)
}

/// Runs a codec on the planes and, if that comes near `best`, on whole words too.
fn with_strong_codec(
    words: &Words,
    planes: &[Vec<u8>],
    best: &Packed,
    compress: impl Fn(&[u8]) -> Result<Vec<u8>>,
) -> Result<Packed> {
    let by_planes = words.planes(planes.iter().map(|plane| compress(plane)))?;
    let comes_near = by_planes.bytes() < best.bytes() + best.bytes() / INTERLEAVE_WITHIN;
    if planes.len() == 1 || !comes_near {
        return Ok(by_planes);
    }
    let interleaved = words.interleaved(planes, compress)?;
    Ok(unless_smaller(by_planes, interleaved, INTERLEAVED_MARGIN))
}

/// `preferred`, unless `other` is smaller by more than one part in `margin`.
fn unless_smaller(preferred: Packed, other: Packed, margin: usize) -> Packed {
    if other.bytes() + other.bytes() / margin < preferred.bytes() { other } else { preferred }
}
