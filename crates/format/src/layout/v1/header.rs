//! The header, which has no length of its own and must be walked to find its digest.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use arrow::ipc::{DateUnit, Type, root_as_message};

use super::settings::{ChunkSettings, ColumnSpec, Encryption, parse_members};
use super::{NO_CODEC, XZ, ZPAQ};
use crate::encoding::wire::Reader;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::{Header, Parsed, VersionDetails, check_digest, sha256};
use crate::limits::MAX_HEADER_BYTES;

const ENCRYPTED: u8 = 0x20;
const FIXED_BYTES: usize = 16;
/// Creation time, retention, the row count twice, and the size of the source.
const COUNTS_BYTES: usize = 8 + 4 + 8 + 8 + 8;

/// Cuts a header into its parts, without reading meaning into any but their lengths.
struct Splitter<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Splitter<'a> {
    /// On failure, returns how many bytes of the file it needs.
    fn fixed(&mut self, length: usize) -> Result<&'a [u8], usize> {
        let start = self.position;
        self.position = start.saturating_add(length);
        self.bytes.get(start..self.position).ok_or(self.position)
    }

    fn sized(&mut self, length_bytes: usize) -> Result<&'a [u8], usize> {
        let length = self
            .fixed(length_bytes)?
            .iter()
            .fold(0, |length, &byte| length << 8 | usize::from(byte));
        self.fixed(length)
    }
}

pub(super) struct Parts<'a> {
    pub fixed: &'a [u8],
    pub arrow_schema: &'a [u8],
    pub manifest: &'a [u8],
    comment: &'a [u8],
    counts: &'a [u8],
    encryption: Option<[&'a [u8]; 3]>,
    digest: &'a [u8],
    length: usize,
}

pub(super) fn split(bytes: &[u8]) -> Result<Parts<'_>, usize> {
    let mut splitter = Splitter { bytes, position: 0 };
    let fixed = splitter.fixed(FIXED_BYTES)?;
    Ok(Parts {
        fixed,
        arrow_schema: splitter.sized(4)?,
        manifest: splitter.sized(4)?,
        comment: splitter.sized(1)?,
        counts: splitter.fixed(COUNTS_BYTES)?,
        encryption: if fixed[7] & ENCRYPTED != 0 {
            Some([splitter.sized(1)?, splitter.sized(1)?, splitter.sized(2)?])
        } else {
            None
        },
        digest: splitter.fixed(32)?,
        length: splitter.position,
    })
}

pub(in crate::layout) fn parse_header(bytes: &[u8]) -> Result<Parsed<Header>> {
    let parts = match split(bytes) {
        Ok(parts) if parts.length <= MAX_HEADER_BYTES => parts,
        Err(needed) if needed <= MAX_HEADER_BYTES => return Ok(Parsed::Needs(needed)),
        _ => return Err(Error::damaged("its length is above the limit of 32 MiB")),
    };
    let digest = Reader::new(parts.digest).array()?;
    check_digest(sha256(&[&bytes[..parts.length - 32]]), &digest)?;
    let mut fixed = Reader::new(&parts.fixed[4..]);
    let [major, minor, _, _, codec, quant] = fixed.array()?;
    if !matches!((major, minor), (1, 2 | 3)) {
        return Err(Error::newer(format_args!("format {major}.{minor}")));
    }
    let (chunks, chunk_rows) =
        (u16::from_be_bytes(fixed.array()?), u32::from_be_bytes(fixed.array()?));
    let mut counts = Reader::new(parts.counts);
    let (created, retention_days) =
        (i64::from_be_bytes(counts.array()?), u32::from_be_bytes(counts.array()?));
    let (rows, _) = (u64::from_be_bytes(counts.array()?), counts.bytes(8)?);
    let (columns, column_codecs) = parse_members(parts.manifest)?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let settings = ChunkSettings {
        text_sources: text_sources(parts.arrow_schema, &columns).unwrap_or_default(),
        columns,
        column_codecs,
        codec,
        encryption: parts.encryption.map(|[provider, key_id, wrapped]| Encryption {
            provider: text(provider),
            key_id: text(key_id),
            is_wrapped: !wrapped.is_empty(),
        }),
        rows,
        chunks: chunks.into(),
        original_bytes: u64::from_be_bytes(counts.array()?),
    };
    let codec = match codec {
        NO_CODEC if settings.column_codecs.is_some() => "per_column",
        NO_CODEC => "none",
        XZ => "lzma2",
        ZPAQ => "zpaq",
        _ => "zstd",
    };
    Ok(Parsed::Done(Header {
        version: (major, minor),
        writer: None,
        schema: Arc::new(Schema::new(
            settings.columns.iter().map(ColumnSpec::field).collect::<Vec<_>>(),
        )),
        codec: codec.to_owned(),
        level: None,
        quant,
        lossy: settings.lossy(quant),
        partition_by: Vec::new(),
        chunk_rows: chunk_rows.into(),
        comment: text(parts.comment),
        created,
        retention_days,
        expires: None,
        provenance: Arc::default(),
        encrypted: settings.encryption.is_some(),
        protection: Default::default(),
        parity_pct: 0,
        sort_by: Vec::new(),
        bloom_filter: Vec::new(),
        has_techniques: false,
        has_spelling: false,
        length: parts.length as u64,
        digest,
        details: VersionDetails::V1(Arc::new(settings)),
    }))
}

/// The embedded schema describes the source, not the file, so it serves only to judge keys.
fn text_sources(message: &[u8], columns: &[ColumnSpec]) -> Option<HashSet<String>> {
    let schema = root_as_message(message.get(8..)?).ok()?.header_as_schema()?;
    let sorts_as_text = |field: &arrow::ipc::Field| {
        matches!(field.type_type(), Type::Utf8 | Type::LargeUtf8 | Type::Bool)
            || field.type_as_date().is_some_and(|date| date.unit() == DateUnit::DAY)
    };
    // Fields can share their bytes, so a small message can name gigabytes. None are copied.
    let names = schema.fields()?.iter().filter(sorts_as_text).filter_map(|field| field.name());
    let names: HashSet<&str> = names.filter(|name| name.len() <= u8::MAX.into()).collect();
    let known = columns.iter().filter(|spec| names.contains(spec.name.as_str()));
    Some(known.map(|spec| spec.name.clone()).collect())
}
