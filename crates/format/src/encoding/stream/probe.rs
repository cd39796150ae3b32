//! What the quickest compression of a byte plane reveals.

use super::bytes::{WORTH_COMPRESSING, as_raw, as_zstd};
use crate::encoding::codec::{zstd_compress, zstd_huffman};
use crate::error::Result;

/// Only matches can take a plane below the entropy of its bytes. Below this share of it they are
/// no chance, and slow codecs are tried. A higher share would try them on more planes.
const REPEATS_BELOW_SHARE: f64 = 0.95;
/// Above this share of the entropy, plus [`FRAME_BYTES`], chance matches may have cost more than
/// they saved, so the plane is compressed once more without them.
const HUFFMAN_ABOVE_SHARE: f64 = 1.03;
/// Room for a zstd frame's header and Huffman table.
const FRAME_BYTES: f64 = 64.0;

pub(super) struct Probe {
    /// The plane as a byte stream.
    pub stream: Vec<u8>,
    pub entropy_bytes: f64,
    /// Whether sequences recur, so that a stronger search for matches would pay.
    pub repeats: bool,
}

impl Probe {
    pub(super) fn of(plane: &[u8]) -> Result<Self> {
        if plane.len() < WORTH_COMPRESSING {
            return Ok(Self { stream: as_raw(plane), entropy_bytes: 0.0, repeats: false });
        }
        let entropy_bytes = entropy_bytes(plane);
        let mut stream = as_zstd(plane, |plane| zstd_compress(plane, 1))?;
        let repeats = (stream.len() as f64) < entropy_bytes * REPEATS_BELOW_SHARE;
        if stream.len() as f64 > entropy_bytes * HUFFMAN_ABOVE_SHARE + FRAME_BYTES {
            let huffman = as_zstd(plane, zstd_huffman)?;
            stream = std::cmp::min_by_key(huffman, stream, Vec::len);
        }
        Ok(Self { stream, entropy_bytes, repeats })
    }
}

/// The order-0 Shannon entropy: the least that coding each byte on its own can take.
fn entropy_bytes(plane: &[u8]) -> f64 {
    // Four tables, so that a run of one byte does not wait on its own counter.
    let mut counts = [[0u32; 256]; 4];
    for group in plane.chunks(4) {
        for (table, &byte) in counts.iter_mut().zip(group) {
            table[usize::from(byte)] += 1;
        }
    }
    let totals = (0..256).map(|byte| counts.iter().map(|table| table[byte]).sum::<u32>());
    let bits_for = |count: f64| count * (plane.len() as f64 / count).log2();
    let bits: f64 = totals.filter(|&count| count > 0).map(f64::from).map(bits_for).sum();
    bits / 8.0
}
