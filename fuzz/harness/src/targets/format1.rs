//! The fuzz targets for format 1, whose blocks are the streams of its columns.

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit};
use serde::Deserialize;

use super::chunk::Streams;
use super::draft::{self, Draft};
use super::{NO_CODEC, XZ};
use crate::encoding::codec::{xz_compress, zstd_compress};
use crate::format::VersionDetails;
use crate::format::fuzzing::{Input, RAW, VERIFY, damage, reading, take};

/// Sections: the settings and any encryption, the Arrow schema, the manifest.
fn described(input: &mut Input) -> Draft {
    let mut first = input.section();
    Draft {
        settings: take(&mut first),
        encryption: first.to_vec(),
        arrow_schema: input.section().to_vec(),
        manifest: input.section().to_vec(),
        chunks: Vec::new(),
    }
}

/// Sections: those of [`described`].
pub(in crate::format) fn header(mut input: Input) {
    if let Ok(header) = reading::open_header(&described(&mut input).finish(|_| ())) {
        let _ = reading::access(&header, true);
    }
}

/// Sections: those of [`described`], the index.
pub(in crate::format) fn index(mut input: Input) {
    #[derive(Deserialize)]
    struct Place {
        byte_offset: u32,
        byte_len: u32,
    }
    let (mut draft, json) = (described(&mut input), input.section());
    let places: Vec<Place> = serde_json::from_slice(json).unwrap_or_default();
    draft.chunks = vec![Default::default(); places.len()];
    let Ok(mut header) = reading::open_header(&draft.header()) else { return };
    // Otherwise any change to the header's length would misplace every chunk.
    header.length = places.first().map_or(0, |first| first.byte_offset.saturating_sub(4).into());
    let end = |last: &Place| u64::from(last.byte_offset) + u64::from(last.byte_len) + 32;
    reading::index(&header, &draft::tail(json), places.last().map_or(0, end));
}

/// Sections: those of [`described`], the rows and a cut and damage to the file, a chunk's body.
pub(in crate::format) fn chunk(mut input: Input) {
    let (mut draft, mut edits, body) = (described(&mut input), input.section(), input.section());
    let (rows, [cut]) = (u16::from_le_bytes(take(&mut edits)), take(&mut edits));
    let mut blob = match draft.settings[4] {
        _ if input.has(RAW) => body.to_vec(),
        NO_CODEC => body.to_vec(),
        XZ => xz_compress(body, 0).unwrap(),
        _ => zstd_compress(body, 1).unwrap(),
    };
    if !draft.encryption.is_empty() {
        let (cipher, nonce) = (Aes256Gcm::new((&reading::KEY).into()), [1; 12]);
        blob = [&nonce[..], &cipher.encrypt((&nonce).into(), blob.as_slice()).unwrap()].concat();
    }
    draft.chunks.push((rows.into(), blob));
    let mut file = draft.finish(|_| ());
    damage(&mut file, edits);
    reading::file(file, input.has(VERIFY), cut);
}

/// Sections: a selection and an error in the number of rows, a manifest entry, its stream.
pub(in crate::format) fn block(mut input: Input) {
    let [pattern, extra_rows] = take(&mut input.section());
    let manifest = [br#"{"c":"#, input.section(), b"}"].concat();
    let draft = Draft { settings: [1, 3, 0, 0, NO_CODEC, 0], manifest, ..Draft::default() };
    let Ok(header) = reading::open_header(&draft.header()) else { return };
    let VersionDetails::V1(manifest) = &header.details else { panic!("it is not format 1") };
    let body = draft::body(&[("c", input.section())]);
    let access = reading::access(&header, true).unwrap();
    let mut streams = Streams::open(manifest, body.into(), &access).unwrap();
    let rows = streams.count_rows(false).unwrap_or(0) + usize::from(extra_rows);
    streams.rows = rows;
    for (column, field) in header.schema.fields().iter().enumerate() {
        reading::column(&mut streams, column, field.data_type(), rows, pattern);
    }
}
