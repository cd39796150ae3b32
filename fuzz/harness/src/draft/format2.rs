//! Files put together from any parts, with valid lengths and digests, for tests and fuzzing.

use arrow::datatypes::Schema;
use serde_json::{Value, json};

use super::FileId;
use super::chunk::Directory;
use super::frame::{CHUNK, INDEX, SPARE_HEADER, seal};
use super::schema::SchemaJson;
use crate::encoding::BlockHead;
use crate::encoding::codec::zstd_compress;
use crate::encoding::wire::{Reader, put_count};
use crate::format::{Digest, put_trailer, sha256};

const FILE_ID: FileId = [2; 16];
#[cfg(test)]
pub(in crate::format) const FRAME_HEAD_BYTES: usize = super::frame::HEAD_BYTES;

pub(in crate::format) fn compress(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd_compress(bytes.as_ref(), 1).unwrap()
}

pub(in crate::format) fn settings() -> Value {
    json!({
        "features": {"required": [], "optional": []}, "writer": "test", "created": 0,
        "codec": "zstd", "level": 1, "quant": 0, "lossy": {}, "partition_by": [],
        "chunk_rows": 65536, "retention_days": 0, "comment": "",
    })
}

pub(in crate::format) fn schema_json(schema: &Schema) -> Vec<u8> {
    serde_json::to_vec(&SchemaJson::new(schema).unwrap()).unwrap()
}

/// `schema` is as it is stored, so compressed.
pub(in crate::format) fn header(version: [u8; 2], settings: &[u8], schema: &[u8]) -> Vec<u8> {
    let mut body = [&version[..], &FILE_ID].concat();
    put_count(&mut body, settings.len());
    let length = (body.len() + settings.len() + schema.len()) as u32;
    let header = [b"PRM2", &length.to_le_bytes(), &body[..], settings, schema].concat();
    [&header[..], &sha256(&[&header])].concat()
}

/// The index's frame and the trailer. `json` is as it is stored, so compressed.
pub(in crate::format) fn tail(start: u64, json: &[u8], digests: &[Digest]) -> Vec<u8> {
    let mut payload = Vec::new();
    put_count(&mut payload, json.len());
    let payload = [&payload, json, digests.as_flattened()].concat();
    let (mut frame, digest) = seal(INDEX, &FILE_ID, start, &payload, 0);
    let length = frame.len() as u32;
    put_trailer(&mut frame, length.to_le_bytes(), &digest);
    frame
}

pub(in crate::format) struct Draft {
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
    pub(in crate::format) fn new(header: Vec<u8>, columns: usize) -> Self {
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

    pub(in crate::format) fn of(schema: &Schema) -> Self {
        let stored = compress(schema_json(schema));
        Self::new(header([2, 0], settings().to_string().as_bytes(), &stored), schema.fields().len())
    }

    pub(in crate::format) fn frame(&mut self, kind: u8, sealed: &[u8], unsealed: &[u8]) {
        let (head, digest) = seal(kind, &FILE_ID, self.bytes.len() as u64, sealed, unsealed.len());
        push(&mut self.index["frame_kinds"], kind);
        push(&mut self.index["frame_lengths"], head.len() + unsealed.len());
        self.digests.push(digest);
        self.bytes.extend([&head, unsealed].concat());
    }

    /// `edit` may change the directory before it is sealed.
    pub(in crate::format) fn chunk(
        &mut self,
        rows: u32,
        blocks: &[&[u8]],
        edit: impl FnOnce(&mut [u8]),
    ) {
        let mut directory = Directory {
            ordinal: self.index["chunk_rows"].as_array().unwrap().len() as u32,
            first_row: self.rows,
            rows,
            blocks: blocks.iter().map(|block| (block.len() as u32, sha256(&[block]))).collect(),
        }
        .to_bytes();
        edit(&mut directory);
        self.frame(CHUNK, &directory, &blocks.concat());
        self.rows += u64::from(rows);
        push(&mut self.index["chunk_rows"], rows);
        push(&mut self.index["chunk_keys"], "");
        for (column, block) in self.index["columns"].as_array_mut().unwrap().iter_mut().zip(blocks)
        {
            let head = BlockHead::read(&mut Reader::new(block)).unwrap_or_default();
            push(&mut column["stored"], block.len());
            push(&mut column["decoded"], head.decoded_bytes);
            push(&mut column["predictor"], "offset");
            push(&mut column["references"], head.references);
            push(&mut column["nulls"], 0);
            push(&mut column["min"], Value::Null);
            push(&mut column["max"], Value::Null);
            push(&mut column["flags"], 0);
        }
    }

    pub(in crate::format) fn spare_header(&mut self) {
        let payload = [&self.rows.to_le_bytes()[..], &[1], &self.bytes[..self.header_bytes]];
        self.frame(SPARE_HEADER, &payload.concat(), &[]);
    }

    pub(in crate::format) fn finish(self) -> Vec<u8> {
        let json = compress(self.index.to_string());
        self.finish_with(&json)
    }

    /// Stores `json` in place of the compressed index.
    pub(in crate::format) fn finish_with(self, json: &[u8]) -> Vec<u8> {
        let tail = tail(self.bytes.len() as u64, json, &self.digests);
        [self.bytes, tail].concat()
    }
}
