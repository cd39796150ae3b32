//! The header: all that is known before the first row.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};

use super::schema::SchemaJson;
use super::{ENCRYPTION, Features, FileId, TECHNIQUES, encrypted_header};
use crate::encoding::codec::{zstd_compress, zstd_decompress_bounded};
use crate::encoding::quant::ErrorBound;
use crate::encoding::wire::{Reader, put_sized};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::magic::FORMAT_2_MAGIC;
use crate::layout::{
    Digest, Header, Parsed, Protection, Provenance, RowHistory, VersionDetails, check_digest,
    parse_json, sha256,
};
use crate::limits::{MAX_HEADER_BYTES, MAX_HEADER_ENTRIES};
use crate::options::{SortKey, WriteOptions, WriteOptionsExt, parse_date};

/// The zstd level. A schema is small, so a higher one would gain only a few bytes.
const SCHEMA_LEVEL: i32 = 9;
const MAJOR_VERSION: u8 = 2;
const MINOR_VERSION: u8 = 1;
const WRITER: &str = concat!("datafusion-permafrost ", env!("CARGO_PKG_VERSION"));

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Settings {
    pub features: Features,
    writer: String,
    pub created: i64,
    codec: String,
    level: u32,
    quant: u8,
    lossy: BTreeMap<String, ErrorBound>,
    partition_by: Vec<String>,
    chunk_rows: u64,
    pub retention_days: u32,
    comment: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
    #[serde(default, skip_serializing_if = "Provenance::is_empty")]
    provenance: Provenance,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parity: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sort_by: Vec<SortKey>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bloom_filter: Vec<String>,
}

/// A schema as a header holds it, before it is compressed.
pub fn schema_json(schema: &Schema) -> Result<Vec<u8>> {
    serde_json::to_vec(&SchemaJson::new(schema)?).map_err(Error::internal)
}

impl Settings {
    pub(super) fn new(options: &WriteOptions, history: &RowHistory) -> Self {
        let mut settings = Self {
            features: Features::default(),
            writer: WRITER.to_owned(),
            created: history.created,
            codec: options.codec().to_string(),
            level: options.level(),
            quant: history.quant,
            lossy: history.lossy.clone(),
            partition_by: options.partition_by().to_vec(),
            chunk_rows: options.chunk_rows() as u64,
            retention_days: options.retention_days.unwrap_or(0),
            comment: options.comment().to_owned(),
            expires: options.expires.clone(),
            provenance: history.provenance.clone(),
            parity: Some(options.parity()).filter(|&percent| percent > 0),
            recipients: Vec::new(),
            sort_by: options.sort_by().to_vec(),
            bloom_filter: options.bloom_filter().to_vec(),
        };
        if options.compression().has_techniques() {
            settings.features.required = TECHNIQUES.map(Box::from).into();
        }
        let optional = &mut settings.features.optional;
        optional.extend(settings.parity.map(|_| super::parity::FEATURE.into()));
        optional.extend(settings.expires.is_some().then(|| "expiry".into()));
        optional.extend((!settings.provenance.is_empty()).then(|| "provenance".into()));
        optional.extend((!settings.sort_by.is_empty()).then(|| "sort_order".into()));
        optional.extend((!settings.bloom_filter.is_empty()).then(|| "bloom_filter".into()));
        optional.extend(history.recipes.is_some().then(|| crate::spelling::FEATURE.into()));
        settings
    }

    /// The settings and the schema, as they follow the file id in a plain header.
    pub(super) fn with_schema(&self, schema: &Schema) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        put_sized(&mut bytes, &serde_json::to_vec(self).map_err(Error::internal)?);
        bytes.extend_from_slice(&zstd_compress(&schema_json(schema)?, SCHEMA_LEVEL)?);
        Ok(bytes)
    }
}

/// The bytes of a header up to its file id, where `rest` bytes follow that before the digest.
pub(super) fn header_start(file_id: &FileId, rest: usize) -> Vec<u8> {
    let version = [MAJOR_VERSION, MINOR_VERSION];
    let length = (version.len() + file_id.len() + rest) as u32;
    [FORMAT_2_MAGIC.as_slice(), &length.to_le_bytes(), &version, file_id].concat()
}

pub(super) fn with_digest(mut header: Vec<u8>) -> Vec<u8> {
    header.extend_from_slice(&sha256(&[&header]));
    header
}

pub(super) fn write_header(
    file_id: &FileId,
    schema: &Schema,
    options: &WriteOptions,
    history: &RowHistory,
) -> Result<Vec<u8>> {
    let rest = Settings::new(options, history).with_schema(schema)?;
    Ok(with_digest([header_start(file_id, rest.len()), rest].concat()))
}

/// A header whose digest is right, taken apart as far as plain and encrypted ones are alike.
pub(super) struct StoredHeader<'a> {
    /// All of it.
    pub bytes: &'a [u8],
    version: (u8, u8),
    pub file_id: FileId,
    pub settings: &'a [u8],
    pub rest: &'a [u8],
    digest: Digest,
}

pub(in crate::layout) fn parse_header(bytes: &[u8]) -> Result<Parsed<Header>> {
    let stored = match StoredHeader::parse(bytes)? {
        Parsed::Done(stored) => stored,
        Parsed::Needs(bytes) => return Ok(Parsed::Needs(bytes)),
    };
    let known = [&[ENCRYPTION], TECHNIQUES.as_slice()].concat();
    let required = Features::read(stored.settings, MAX_HEADER_ENTRIES, &known)?.required;
    match required.contains(&ENCRYPTION.into()) {
        false => stored
            .describe(parse_json(stored.settings, MAX_HEADER_ENTRIES)?, parse_schema(stored.rest)?),
        true => encrypted_header::locked(&stored),
    }
    .map(Parsed::Done)
}

pub(super) fn parse_schema(compressed: &[u8]) -> Result<Schema> {
    let json = zstd_decompress_bounded(compressed, MAX_HEADER_BYTES)?;
    parse_json::<SchemaJson>(&json, MAX_HEADER_ENTRIES)?.to_schema()
}

impl<'a> StoredHeader<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Parsed<Self>> {
        let mut reader = Reader::new(bytes);
        let (Ok(magic), Ok(length)) = (reader.array::<4>(), reader.array()) else {
            return Ok(Parsed::Needs(8));
        };
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_HEADER_BYTES {
            return Err(Error::damaged("its length is above the limit of 32 MiB"));
        }
        let (Ok(body), Ok(digest)) = (reader.bytes(length), reader.array()) else {
            return Ok(Parsed::Needs(8 + length + 32));
        };
        check_digest(sha256(&[&bytes[..8 + length]]), &digest)?;

        let mut reader = Reader::new(body);
        let version = (reader.byte()?, reader.byte()?);
        if magic != *FORMAT_2_MAGIC || version.0 != MAJOR_VERSION {
            return Err(Error::newer(format_args!("format {}.{}", version.0, version.1)));
        }
        let (file_id, settings) = (reader.array()?, reader.sized_bytes()?);
        let bytes = &bytes[..8 + length + 32];
        Ok(Parsed::Done(Self { bytes, version, file_id, settings, rest: reader.rest(), digest }))
    }

    pub(super) fn describe(&self, settings: Settings, schema: Schema) -> Result<Header> {
        let mut unused: HashSet<&String> =
            schema.fields().iter().map(|field| field.name()).collect();
        ensure_intact!(unused.len() == schema.fields().len(), "two columns have one name");
        let mut named =
            settings.sort_by.iter().map(|key| &key.column).chain(&settings.bloom_filter);
        ensure_intact!(
            named.all(|name| unused.contains(name)),
            "a sorted or filtered column is missing"
        );
        ensure_intact!(
            settings.partition_by.iter().all(|name| unused.remove(name)),
            "a partition column is missing or repeated"
        );
        let expires = settings.expires.map(|day| {
            parse_date(&day).ok_or_else(|| Error::damaged("its date of expiry is wrong"))
        });
        Ok(Header {
            version: self.version,
            writer: Some(settings.writer),
            schema: Arc::new(schema),
            has_techniques: !settings.features.required.is_empty(),
            has_spelling: settings.features.optional.contains(&crate::spelling::FEATURE.into()),
            codec: settings.codec,
            level: Some(settings.level),
            quant: settings.quant,
            lossy: settings.lossy,
            partition_by: settings.partition_by,
            sort_by: settings.sort_by,
            bloom_filter: settings.bloom_filter,
            chunk_rows: settings.chunk_rows,
            comment: settings.comment,
            created: settings.created,
            retention_days: settings.retention_days,
            expires: expires.transpose()?,
            provenance: Arc::new(settings.provenance),
            encrypted: false,
            protection: Protection::None,
            parity_pct: settings.parity.unwrap_or(0),
            length: self.bytes.len() as u64,
            digest: self.digest,
            details: VersionDetails::V2 { file_id: self.file_id },
        })
    }
}
