//! The fuzz targets for format 1, whose blocks are the streams of its columns.

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit};
use serde::Deserialize;

use super::{Input, MOST_FILLER_BYTES, RAW, VERIFY, damage, take};
use crate::draft::format1::{Draft, body, tail};
use crate::draft::{compress, xz};
use crate::{archives, reading};

const NO_CODEC: u8 = 0;
const XZ: u8 = 2;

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
pub(super) fn header(mut input: Input) -> bool {
    let opened = archives::open(&described(&mut input).finish(|_| ()).into());
    opened.and_then(|archive| archive.access(&[0], &archives::read_options(true))).is_ok()
}

/// Sections: those of [`described`], the index.
pub(super) fn index(mut input: Input) -> bool {
    #[derive(Deserialize)]
    struct Place {
        byte_offset: u32,
        byte_len: u32,
    }
    let (mut draft, json) = (described(&mut input), input.section());
    let places: Vec<Place> = serde_json::from_slice(json).unwrap_or_default();
    draft.chunks = vec![Default::default(); places.len()];
    // Without padding, any change to the header's length would misplace every chunk.
    let start = places.first().map_or(0, |first| u64::from(first.byte_offset.saturating_sub(4)));
    let padding = (start.min(MOST_FILLER_BYTES) as usize).saturating_sub(draft.header().len());
    draft.arrow_schema.extend(vec![0; padding]);
    let mut file = draft.header();
    if let Some(last) = places.last() {
        let end = u64::from(last.byte_offset) + u64::from(last.byte_len) + 32;
        file.resize(file.len().max(end.min(MOST_FILLER_BYTES) as usize), 0);
    }
    reading::index([file, tail(json)].concat())
}

/// Sections: those of [`described`], the rows and a cut and damage to the file, a chunk's body.
pub(super) fn chunk(mut input: Input) -> bool {
    let (mut draft, mut edits, body) = (described(&mut input), input.section(), input.section());
    let (rows, [cut]) = (u16::from_le_bytes(take(&mut edits)), take(&mut edits));
    let mut blob = match draft.settings[4] {
        _ if input.has(RAW) => body.to_vec(),
        NO_CODEC => body.to_vec(),
        XZ => xz(body),
        _ => compress(body),
    };
    if !draft.encryption.is_empty() {
        let (cipher, nonce) = (Aes256Gcm::new((&archives::KEY).into()), [1; 12]);
        blob = [&nonce[..], &cipher.encrypt((&nonce).into(), blob.as_slice()).unwrap()].concat();
    }
    draft.chunks.push((rows.into(), blob));
    let mut file = draft.finish(|_| ());
    damage(&mut file, edits);
    reading::file(file, input.has(VERIFY), cut, true)
}

/// Sections: the rows and a selection, a manifest entry, its stream.
pub(super) fn block(mut input: Input) -> bool {
    let [low, high, pattern] = take(&mut input.section());
    let manifest = [br#"{"c":"#, input.section(), b"}"].concat();
    let chunk = (u16::from_le_bytes([low, high]).into(), body(&[("c", input.section())]));
    let settings = [1, 3, 0, 0, NO_CODEC, 0];
    let draft = Draft { settings, manifest, chunks: vec![chunk], ..Draft::default() };
    reading::columns(&draft.finish(|_| ()).into(), pattern)
}
