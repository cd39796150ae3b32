//! Taking a real file of format 1 apart into inputs for the fuzz targets.

use std::io::Read;

use bytes::Bytes;
use serde_json::{Map, Value};

use super::Seed;
use crate::archives;
use crate::draft::TRAILER_BYTES;
use crate::targets::{Input, RAW, VERIFY};

/// Makes the sections of the header say that the file is encrypted, with any key.
const ENCRYPTION: &[u8] = b"\x04test\0\0\0";
const ENCRYPTED_FLAG: u8 = 0x20;

/// The next part of `bytes`, which its length precedes in `width` bytes.
fn sized<'a>(bytes: &mut &'a [u8], width: usize) -> &'a [u8] {
    let length = bytes.split_off(..width).unwrap();
    let length = length.iter().fold(0, |length, &byte| length << 8 | usize::from(byte));
    bytes.split_off(..length).unwrap()
}

/// A chunk's blob, decompressed if it is compressed as a whole.
fn body_of(blob: &[u8]) -> Vec<u8> {
    let mut body = Vec::new();
    match liblzma::read::XzDecoder::new(blob).read_to_end(&mut body) {
        Ok(_) => body,
        Err(_) => zstd::decode_all(blob).unwrap_or_else(|_| blob.to_vec()),
    }
}

/// Gives nothing for a file that does not open, or is of another format.
pub fn of_file(file: &Bytes) -> Vec<Seed> {
    let Some(archive) = archives::open(file).ok().filter(|_| file.starts_with(b"PRMS")) else {
        return Vec::new();
    };
    let description = &archive.description;
    let (fixed, mut rest) = file.split_at(16);
    let (schema, manifest) = (sized(&mut rest, 4), sized(&mut rest, 4));
    let plain = [&fixed[4..7], &[0], &fixed[8..10]].concat();
    let encrypted = [&fixed[4..7], &[ENCRYPTED_FLAG], &fixed[8..10], ENCRYPTION].concat();
    let end = description.chunks.last().map_or(description.header.length, |last| last.frame.end);
    let index = &file[end as usize..file.len() - TRAILER_BYTES];
    let mut seeds = vec![
        ("header", Input::join(0, &[&plain, schema, manifest])),
        ("header", Input::join(0, &[&encrypted, schema, manifest])),
        ("index", Input::join(0, &[&plain, schema, manifest, index])),
    ];
    let Some(chunk) = description.chunks.first().filter(|_| !description.header.encrypted) else {
        return seeds;
    };
    let blob = &file[chunk.body.start as usize..chunk.body.end as usize];
    let (body, rows) = (body_of(blob), (chunk.rows as u16).to_le_bytes());
    seeds.extend([
        ("chunk", Input::join(RAW, &[&plain, b"", manifest, &rows, blob])),
        ("chunk", Input::join(VERIFY, &[&plain, b"", manifest, &rows, &body])),
        ("chunk", Input::join(VERIFY, &[&encrypted, b"", manifest, &rows, &body])),
    ]);
    let members: Map<String, Value> = serde_json::from_slice(manifest).unwrap_or_default();
    let shape = [&rows[..], &[super::SELECTION]].concat();
    let mut streams = body.get(2..).unwrap_or_default();
    while !streams.is_empty() {
        let name = String::from_utf8_lossy(sized(&mut streams, 1));
        let stream = sized(&mut streams, 4);
        if let Some(entry) = members.get(name.as_ref()) {
            seeds.push(("block", Input::join(0, &[&shape, entry.to_string().as_bytes(), stream])));
        }
    }
    seeds
}
