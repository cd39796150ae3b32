//! Files put together from any parts, with valid lengths and digests.
//!
//! This follows the format documents and shares no code with the product's writers.

pub mod encrypted;
pub mod format1;
pub mod format2;

use std::io::Write;

use liblzma::stream::{Check, Filters, LzmaOptions, Stream};
use liblzma::write::XzEncoder;
use sha2::{Digest as _, Sha256};

pub type Digest = [u8; 32];

/// The index's length, its digest and the end magic.
pub const TRAILER_BYTES: usize = 40;

pub fn sha256(bytes: &[u8]) -> Digest {
    Sha256::digest(bytes).into()
}

pub fn trailer(length: [u8; 4], digest: &Digest) -> Vec<u8> {
    [&length[..], digest, b"SMRP"].concat()
}

pub fn varint(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// Reads as much of a varint as there is.
pub fn take_varint(bytes: &mut &[u8]) -> usize {
    let mut value = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = bytes.split_off_first().copied().unwrap_or(0);
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    value
}

pub fn compress(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::bulk::compress(bytes.as_ref(), 1).unwrap()
}

pub fn xz(bytes: &[u8]) -> Vec<u8> {
    lzma(bytes, Stream::new_easy_encoder(0, Check::Crc64).unwrap())
}

/// A stream without a container.
pub fn lzma2(bytes: &[u8]) -> Vec<u8> {
    let mut filters = Filters::new();
    filters.lzma2(&LzmaOptions::new_preset(0).unwrap());
    lzma(bytes, Stream::new_raw_encoder(&filters).unwrap())
}

fn lzma(bytes: &[u8], stream: Stream) -> Vec<u8> {
    let mut encoder = XzEncoder::new_stream(Vec::new(), stream);
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
