//! The header: all that is known before the first row.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};

use super::schema::SchemaJson;
use super::{Features, FileId};
use crate::encoding::codec::{zstd_compress, zstd_decompress_bounded};
use crate::encoding::quant::ErrorBound;
use crate::encoding::wire::{Reader, put_count};
use crate::error::{Error, ErrorExt, Result, ensure_intact};
use crate::format::magic::FORMAT_2_MAGIC;
use crate::format::{Header, Parsed, Provenance, VersionDetails, check_digest, parse_json, sha256};
use crate::limits::{MAX_HEADER_BYTES, MAX_HEADER_ENTRIES};
use crate::options::{FormatVersion, WriteOptions, parse_date};

/// The zstd level. A schema is small, so a higher one would gain only a few bytes.
const SCHEMA_LEVEL: i32 = 9;
const MAJOR_VERSION: u8 = 2;
const WRITER: &str = concat!("datafusion-permafrost ", env!("CARGO_PKG_VERSION"));

#[derive(Serialize, Deserialize)]
struct Settings {
    features: Features,
    writer: String,
    created: i64,
    codec: String,
    level: u32,
    quant: u8,
    lossy: BTreeMap<String, ErrorBound>,
    partition_by: Vec<String>,
    chunk_rows: u64,
    retention_days: u32,
    comment: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expires: Option<String>,
    #[serde(default, skip_serializing_if = "Provenance::is_empty")]
    provenance: Provenance,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parity: Option<u32>,
}

/// A schema as a header holds it, before it is compressed.
pub fn schema_json(schema: &Schema) -> Result<Vec<u8>> {
    serde_json::to_vec(&SchemaJson::new(schema)?).map_err(Error::internal)
}

pub(super) fn write_header(
    file_id: &FileId,
    schema: &Schema,
    options: &WriteOptions,
    history: &crate::format::RowHistory,
) -> Result<Vec<u8>> {
    let has_provenance = options.format_version >= FormatVersion::V2_1;
    let parity = Some(options.parity()).filter(|&percent| percent > 0);
    let mut features = Features::default();
    features.optional.extend(parity.map(|_| super::parity::FEATURE.into()));
    let mut settings = Settings {
        features,
        writer: WRITER.to_owned(),
        created: history.created,
        codec: options.codec().to_string(),
        level: options.level(),
        quant: history.quant,
        lossy: history.lossy.clone(),
        partition_by: options.partition_by.clone(),
        chunk_rows: options.chunk_rows() as u64,
        retention_days: options.retention_days,
        comment: options.comment.clone(),
        expires: options.expires.clone(),
        provenance: if has_provenance { history.provenance.clone() } else { Provenance::default() },
        parity,
    };
    settings.features.optional.extend(settings.expires.is_some().then(|| "expiry".into()));
    settings
        .features
        .optional
        .extend((!settings.provenance.is_empty()).then(|| "provenance".into()));
    let settings = serde_json::to_vec(&settings).map_err(Error::internal)?;
    let schema = schema_json(schema)?;
    let minor_version = u8::from(options.format_version >= FormatVersion::V2_1);
    let mut body = vec![MAJOR_VERSION, minor_version];
    body.extend_from_slice(file_id);
    put_count(&mut body, settings.len());
    body.extend_from_slice(&settings);
    body.extend_from_slice(&zstd_compress(&schema, SCHEMA_LEVEL)?);
    let mut header =
        [FORMAT_2_MAGIC.as_slice(), &(body.len() as u32).to_le_bytes(), &body].concat();
    header.extend_from_slice(&sha256(&[&header]));
    Ok(header)
}

pub(in crate::format) fn parse_header(bytes: &[u8]) -> Result<Parsed<Header>> {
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
    Features::check(settings, MAX_HEADER_ENTRIES)?;
    let settings: Settings = parse_json(settings, MAX_HEADER_ENTRIES)?;
    let schema = zstd_decompress_bounded(reader.rest(), MAX_HEADER_BYTES)?;
    let schema = parse_json::<SchemaJson>(&schema, MAX_HEADER_ENTRIES)?.to_schema()?;
    let mut unused: HashSet<&String> = schema.fields().iter().map(|field| field.name()).collect();
    ensure_intact!(unused.len() == schema.fields().len(), "two columns have one name");
    ensure_intact!(
        settings.partition_by.iter().all(|name| unused.remove(name)),
        "a partition column is missing or repeated"
    );
    let expires = settings
        .expires
        .map(|day| parse_date(&day).ok_or_else(|| Error::damaged("its date of expiry is wrong")));
    Ok(Parsed::Done(Header {
        version,
        writer: Some(settings.writer),
        schema: Arc::new(schema),
        codec: settings.codec,
        level: Some(settings.level),
        quant: settings.quant,
        lossy: settings.lossy,
        partition_by: settings.partition_by,
        chunk_rows: settings.chunk_rows,
        comment: settings.comment,
        created: settings.created,
        retention_days: settings.retention_days,
        expires: expires.transpose()?,
        provenance: Arc::new(settings.provenance),
        encrypted: false,
        parity_pct: settings.parity.unwrap_or(0),
        length: 8 + length as u64 + 32,
        digest,
        details: VersionDetails::V2 { file_id },
    }))
}
