//! Taking a real file apart into inputs for the fuzz targets.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::chunk::Streams;
use super::draft;
use super::header::split;
use super::settings::without_bare_floats;
use crate::format::fuzzing::seeds::Seed;
use crate::format::fuzzing::{Input, RAW, VERIFY, reading};
use crate::format::{TRAILER_BYTES, VersionDetails, slice_at};

/// Makes the sections of the header say that the file is encrypted, with any key.
const ENCRYPTION: &[u8] = b"\x04test\0\0\0";

pub(in crate::format) fn of_file(file: &Bytes) -> Vec<Seed> {
    let (Ok(parts), Ok(description)) = (split(file), reading::open(file)) else {
        return Vec::new();
    };
    let VersionDetails::V1(manifest) = &description.header.details else { return Vec::new() };
    let plain = [&parts.fixed[4..7], &[0], &parts.fixed[8..10]].concat();
    let encrypted = [&parts.fixed[4..7], &[0x20], &parts.fixed[8..10], ENCRYPTION].concat();
    let (schema, members) = (parts.arrow_schema, parts.manifest);
    let end = description.chunks.last().map_or(description.header.length, |last| last.frame.end);
    let index = &file[end as usize..file.len() - TRAILER_BYTES];
    let mut seeds = vec![
        ("header", Input::join(0, &[&plain, schema, members])),
        ("header", Input::join(0, &[&encrypted, schema, members])),
        ("index", Input::join(0, &[&plain, schema, members, index])),
    ];
    let (Some(chunk), Ok(access)) =
        (description.chunks.first(), reading::access(&description.header, true))
    else {
        return seeds;
    };
    let (blob, rows) = (slice_at(file, 0, chunk.body.clone()), (chunk.rows as u16).to_le_bytes());
    let streams = Streams::open(manifest, blob.clone(), &access).unwrap();
    let stored = streams.by_name.iter().map(|(name, stream)| (name.as_str(), &stream[..]));
    let mut stored: Vec<_> = stored.collect();
    stored.sort_unstable();
    let body = draft::body(&stored);
    seeds.extend([
        ("chunk", Input::join(RAW, &[&plain, b"", members, &rows, &blob])),
        ("chunk", Input::join(VERIFY, &[&plain, b"", members, &rows, &body])),
        ("chunk", Input::join(VERIFY, &[&encrypted, b"", members, &rows, &body])),
    ]);
    let members: Map<String, Value> =
        serde_json::from_slice(&without_bare_floats(members)).unwrap();
    for (name, entry) in members {
        if let Some(stream) = streams.stream(&name).unwrap() {
            let entry = entry.to_string();
            seeds.push(("block", Input::join(0, &[&[0b0110_1101], entry.as_bytes(), &stream])));
        }
    }
    seeds
}
