//! Files of format 1.

use serde_json::{Value, json};

use super::{sha256, trailer};

#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// Major, minor, two bytes of flags, codec and quant.
    pub settings: [u8; 6],
    pub arrow_schema: Vec<u8>,
    pub manifest: Vec<u8>,
    /// What follows the counts in an encrypted file.
    pub encryption: Vec<u8>,
    /// The rows and the stored bytes of each.
    pub chunks: Vec<(u32, Vec<u8>)>,
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// A chunk before it is compressed.
pub fn body(streams: &[(&str, &[u8])]) -> Vec<u8> {
    let mut body = (streams.len() as u16).to_be_bytes().to_vec();
    for (name, stream) in streams {
        body.extend([&[name.len() as u8], name.as_bytes(), &sized(stream)].concat());
    }
    body
}

/// The index and the trailer.
pub fn tail(json: &[u8]) -> Vec<u8> {
    [json, &trailer((json.len() as u32).to_be_bytes(), &sha256(json))].concat()
}

impl Draft {
    pub fn header(&self) -> Vec<u8> {
        let rows: u64 = self.chunks.iter().map(|&(rows, _)| u64::from(rows)).sum();
        let header = [
            &b"PRMS"[..],
            &self.settings,
            &(self.chunks.len() as u16).to_be_bytes(),
            &10_000u32.to_be_bytes(),
            &sized(&self.arrow_schema),
            &sized(&self.manifest),
            // No comment, creation time or retention.
            &[0; 1 + 8 + 4],
            &[rows.to_be_bytes(), rows.to_be_bytes(), [0; 8]].concat(),
            &self.encryption,
        ]
        .concat();
        [&header[..], &sha256(&header)].concat()
    }

    /// `edit` may change the index before it is sealed.
    pub fn finish(&self, edit: impl FnOnce(&mut Value)) -> Vec<u8> {
        let (mut file, mut entries, mut first_row) = (self.header(), Vec::new(), 0);
        for (rows, blob) in &self.chunks {
            let (digest, last_row) = (sha256(blob), first_row + i64::from(*rows) - 1);
            entries.push(json!({
                "chunk_id": entries.len(), "row_start": first_row, "row_end": last_row,
                "part_key": format!("rows_{first_row}_{last_row}"), "part_col": "__rows__",
                "byte_offset": file.len() + 4, "byte_len": blob.len(),
                "sha256": hex::encode(digest),
            }));
            file.extend([&sized(blob)[..], &digest].concat());
            first_row = last_row + 1;
        }
        let mut index = entries.into();
        edit(&mut index);
        [file, tail(index.to_string().as_bytes())].concat()
    }
}
