//! Files of format 2.

use arrow::datatypes::Schema;
use permafrost_format::layout::v2::schema_json;
use permafrost_format::limits::MAX_REFERENCES;
use serde_json::{Value, json};

use super::{Digest, TRAILER_BYTES, compress, sha256, take_varint, trailer, varint};

const FILE_ID: [u8; 16] = [2; 16];
const CHUNK: u8 = 1;
const SPARE_HEADER: u8 = 2;
pub const INDEX: u8 = 3;
pub const CHECKSUMS: u8 = 4;
pub const SPARE_INDEX: u8 = 6;
pub const FRAME_HEAD_BYTES: usize = 69;

/// A frame up to the end of its sealed part, and its digest.
pub fn seal(
    kind: u8,
    file_id: &[u8; 16],
    offset: u64,
    sealed: &[u8],
    unsealed: usize,
) -> (Vec<u8>, Digest) {
    let length = (FRAME_HEAD_BYTES + sealed.len() + unsealed) as u32;
    let lengths = [length.to_le_bytes(), (sealed.len() as u32).to_le_bytes()].concat();
    let fields = [&b"\xf5PFR"[..], &[kind], file_id, &offset.to_le_bytes(), &lengths].concat();
    let digest = sha256(&[&fields, sealed].concat());
    ([&fields[..], &digest, sealed].concat(), digest)
}

pub fn settings() -> Value {
    json!({
        "features": {"required": [], "optional": []}, "writer": "test", "created": 0,
        "codec": "zstd", "level": 1, "quant": 0, "lossy": {}, "partition_by": [],
        "chunk_rows": 65536, "retention_days": 0, "comment": "",
    })
}

/// `schema` is as it is stored, so compressed.
pub fn header(version: [u8; 2], settings: &[u8], schema: &[u8]) -> Vec<u8> {
    let body = [&version[..], &FILE_ID, &varint(settings.len())].concat();
    let length = (body.len() + settings.len() + schema.len()) as u32;
    let header = [b"PRM2", &length.to_le_bytes(), &body[..], settings, schema].concat();
    [&header[..], &sha256(&header)].concat()
}

/// The index's frame and the trailer. `json` is as it is stored, so compressed.
pub fn tail(start: u64, json: &[u8], digests: &[Digest]) -> Vec<u8> {
    let payload = [&varint(json.len()), json, digests.as_flattened()].concat();
    let (frame, digest) = seal(INDEX, &FILE_ID, start, &payload, 0);
    let trailer = trailer((frame.len() as u32).to_le_bytes(), &digest);
    [frame, trailer].concat()
}

pub struct Draft {
    pub bytes: Vec<u8>,
    /// True of the frames so far, but without bounds or nulls.
    pub index: Value,
    header_bytes: usize,
    digests: Vec<Digest>,
    rows: u64,
}

fn push(array: &mut Value, value: impl Into<Value>) {
    array.as_array_mut().unwrap().push(value.into());
}

impl Draft {
    pub fn new(header: Vec<u8>, columns: usize) -> Self {
        let column = json!({
            "stored": [], "decoded": [], "predictor": [], "references": [],
            "nulls": [], "min": [], "max": [], "flags": [],
        });
        let index = json!({
            "features": {"required": [], "optional": []}, "original_bytes": 0,
            "frame_kinds": [], "frame_lengths": [], "chunk_rows": [], "chunk_keys": [],
            "columns": vec![column; columns],
        });
        let digests = vec![*header.last_chunk().unwrap()];
        Self { header_bytes: header.len(), bytes: header, index, digests, rows: 0 }
    }

    pub fn of(schema: &Schema) -> Self {
        let stored = compress(schema_json(schema).unwrap());
        Self::new(header([2, 0], settings().to_string().as_bytes(), &stored), schema.fields().len())
    }

    pub fn frame(&mut self, kind: u8, sealed: &[u8], unsealed: &[u8]) {
        let (head, digest) = seal(kind, &FILE_ID, self.bytes.len() as u64, sealed, unsealed.len());
        push(&mut self.index["frame_kinds"], kind);
        push(&mut self.index["frame_lengths"], head.len() + unsealed.len());
        self.digests.push(digest);
        self.bytes.extend([&head, unsealed].concat());
    }

    /// `edit` may change the directory before it is sealed.
    pub fn chunk(&mut self, rows: u32, blocks: &[&[u8]], edit: impl FnOnce(&mut [u8])) {
        let ordinal = self.index["chunk_rows"].as_array().unwrap().len() as u32;
        let mut directory =
            [&ordinal.to_le_bytes()[..], &self.rows.to_le_bytes(), &rows.to_le_bytes()].concat();
        for block in blocks {
            directory.extend((block.len() as u32).to_le_bytes());
            directory.extend(sha256(block));
        }
        edit(&mut directory);
        self.frame(CHUNK, &directory, &blocks.concat());
        self.rows += u64::from(rows);
        push(&mut self.index["chunk_rows"], rows);
        push(&mut self.index["chunk_keys"], "");
        for (column, block) in self.index["columns"].as_array_mut().unwrap().iter_mut().zip(blocks)
        {
            let mut head = *block;
            let decoded_bytes = take_varint(&mut head);
            let count = take_varint(&mut head).min(MAX_REFERENCES + 1);
            let references: Vec<usize> = (0..count).map(|_| take_varint(&mut head)).collect();
            push(&mut column["stored"], block.len());
            push(&mut column["decoded"], decoded_bytes);
            push(&mut column["predictor"], "offset");
            push(&mut column["references"], references);
            push(&mut column["nulls"], 0);
            push(&mut column["min"], Value::Null);
            push(&mut column["max"], Value::Null);
            push(&mut column["flags"], 0);
        }
    }

    pub fn spare_header(&mut self) {
        let payload = [&self.rows.to_le_bytes()[..], &[1], &self.bytes[..self.header_bytes]];
        self.frame(SPARE_HEADER, &payload.concat(), &[]);
    }

    pub fn finish(self) -> Vec<u8> {
        let json = compress(self.index.to_string());
        self.finish_with(&json)
    }

    /// Stores `json` in place of the compressed index.
    pub fn finish_with(self, json: &[u8]) -> Vec<u8> {
        let tail = tail(self.bytes.len() as u64, json, &self.digests);
        [self.bytes, tail].concat()
    }
}

/// The JSON of a file's index.
pub fn index_json(file: &[u8]) -> Vec<u8> {
    let (frames, trailer) = file.split_at(file.len() - TRAILER_BYTES);
    let length = u32::from_le_bytes(*trailer.first_chunk().unwrap()) as usize;
    let mut payload = &frames[frames.len() - length + FRAME_HEAD_BYTES..];
    let json_length = take_varint(&mut payload);
    zstd::decode_all(&payload[..json_length]).unwrap()
}
