//! Chunks: one blob, perhaps encrypted, that holds a named stream for each column.

use std::collections::HashMap;

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit};
use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::FilterPredicate;
use bytes::Bytes;

use super::settings::zpaq_unsupported;
use super::{ChunkSettings, NO_CODEC, XZ, ZPAQ, streams};
use crate::encoding::codec::{xz_decompress_bounded, zstd_decompress_bounded};
use crate::encoding::wire::Reader;
use crate::encryption::{Key, wrong_key};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::{
    Access, ChunkColumns, ChunkInfo, DigestCheck, Fetch, ZSTD_MAGIC, check_digest, sha256, slice_at,
};
use crate::limits::{MAX_FORMAT_1_DECODED_BYTES, MAX_STORED_CHUNK_BYTES};
use crate::options::Predictor;

const NONCE_BYTES: usize = 12;

pub(in crate::layout) fn chunk_checks(chunk: &ChunkInfo, head: &[u8]) -> Result<Vec<DigestCheck>> {
    let length = (chunk.body.end - chunk.body.start) as u32;
    ensure_intact!(head == length.to_be_bytes(), "its length disagrees with the index");
    let blob = DigestCheck { range: chunk.body.clone(), digest: chunk.digest, column: None };
    let copy = DigestCheck {
        range: chunk.body.end..chunk.frame.end,
        digest: sha256(&[&chunk.digest]),
        column: None,
    };
    Ok(vec![blob, copy])
}

pub(in crate::layout) fn open_chunk<'a>(
    settings: &'a ChunkSettings,
    chunk: &ChunkInfo,
    access: &Access,
    fetch: Fetch,
) -> Result<Box<dyn ChunkColumns + 'a>> {
    let blob = slice_at(&fetch(chunk.frame.clone())?, chunk.frame.start, chunk.body.clone());
    if access.verify {
        check_digest(sha256(&[&blob]), &chunk.digest)?;
    }
    let mut streams = Streams::open(settings, blob, access)?;
    streams.rows = chunk.rows;
    Ok(Box::new(streams))
}

pub(super) struct Streams<'a> {
    settings: &'a ChunkSettings,
    pub by_name: HashMap<String, Bytes>,
    pub rows: usize,
    /// What the arrays of this chunk may still take.
    room: usize,
}

impl<'a> Streams<'a> {
    pub(super) fn open(
        settings: &'a ChunkSettings,
        mut blob: Bytes,
        access: &Access,
    ) -> Result<Self> {
        if let Some(key) = &access.key {
            blob = decrypt(&blob, key, access.verify)?;
        }
        // Before release 1.3.0 the id of "no codec" meant zstd.
        let is_plain = settings.codec == NO_CODEC && !blob.starts_with(ZSTD_MAGIC);
        let body = if is_plain {
            blob
        } else {
            decompress(&blob, settings.codec, MAX_STORED_CHUNK_BYTES)?
        };
        let mut reader = Reader::new(&body);
        let mut by_name = HashMap::new();
        for _ in 0..u16::from_be_bytes(reader.array()?) {
            let name_length = reader.byte()?;
            let name = String::from_utf8_lossy(reader.bytes(name_length.into())?).into_owned();
            let stream_length = u32::from_be_bytes(reader.array()?);
            by_name.insert(name, body.slice_ref(reader.bytes(stream_length as usize)?));
        }
        reader.finish()?;
        Ok(Self {
            settings,
            by_name,
            rows: 0,
            room: MAX_FORMAT_1_DECODED_BYTES.saturating_sub(body.len()),
        })
    }

    pub(super) fn stream(&self, name: &str) -> Result<Option<Bytes>> {
        match (self.by_name.get(name), self.settings.codec_of(name)) {
            (Some(stream), Some(codec)) if codec != NO_CODEC => {
                decompress(stream, codec, self.room.min(MAX_STORED_CHUNK_BYTES)).map(Some)
            }
            (stream, _) => Ok(stream.cloned()),
        }
    }

    /// The number of rows, for when the index that holds it is lost.
    pub(super) fn count_rows(&self, has_short_timestamps: bool) -> Result<usize> {
        let mut by_timestamps = None;
        for spec in &self.settings.columns {
            match self
                .stream(&spec.name)?
                .map(|stream| (streams::count_rows(spec, &stream), stream.len()))
            {
                Some((Some(rows), _)) => return Ok(rows),
                // An old file may have been appended to with long ones, so its width is unknown.
                Some((None, bytes))
                    if spec.predictor == Predictor::TsDeltaS && !has_short_timestamps =>
                {
                    by_timestamps = Some(bytes / 8)
                }
                _ => {}
            }
        }
        by_timestamps.ok_or_else(|| Error::damaged("its number of rows is unknown"))
    }

    fn decode(&mut self, column: usize) -> Result<ArrayRef> {
        let spec = &self.settings.columns[column];
        let stream = self.stream(&spec.name)?;
        let is_a_copy = self.settings.codec_of(&spec.name).is_some_and(|codec| codec != NO_CODEC);
        let copied = stream.as_ref().filter(|_| is_a_copy).map_or(0, Bytes::len);
        let room = self.room.checked_sub(copied + self.rows * 8).ok_or_else(streams::too_large)?;
        // A streamed chunk may lack a column. Those are the only true nulls of the format.
        let array = match stream {
            Some(stream) => streams::decode(spec, &stream, self.rows, room)?,
            None => new_null_array(&spec.data_type(), self.rows),
        };
        self.room = self.room.saturating_sub(array.get_buffer_memory_size());
        Ok(array)
    }
}

impl ChunkColumns for Streams<'_> {
    fn column(&mut self, column: usize, rows: Option<&FilterPredicate>) -> Result<ArrayRef> {
        let array = self
            .decode(column)
            .map_err(|error| error.in_column(&self.settings.columns[column].name))?;
        Ok(match rows {
            Some(rows) => rows.filter(&array)?,
            None => array,
        })
    }
}

fn decompress(stored: &[u8], codec: u8, limit: usize) -> Result<Bytes> {
    match codec {
        XZ => xz_decompress_bounded(stored, limit),
        ZPAQ => Err(zpaq_unsupported()),
        // `permafrost-framework` writes zstd under any id that it does not know.
        _ => zstd_decompress_bounded(stored, limit),
    }
    .map(Bytes::from)
}

fn decrypt(blob: &[u8], key: &Key, is_verified: bool) -> Result<Bytes> {
    let (nonce, sealed) =
        blob.split_first_chunk::<NONCE_BYTES>().ok_or_else(|| Error::damaged("it is too short"))?;
    let open = |key: &[u8; 32]| Aes256Gcm::new(key.into()).decrypt(nonce.into(), sealed).ok();
    let plain = key.aes_keys().find_map(open);
    // Bytes that match their digest are not at fault, so the key is.
    plain.map(Bytes::from).ok_or_else(|| {
        if is_verified { wrong_key() } else { Error::damaged("it does not decrypt") }
    })
}
