//! What header and index say of an archive, for people and scripts.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use arrow::array::Array;
use chrono::{DateTime, SecondsFormat};
use permafrost_format::encoding::quant::ErrorBound;
use permafrost_format::layout::{ChunkInfo, Deletion, Description, Loss, SourceRecord};
use permafrost_format::options::Predictor;
use serde::{Serialize, Serializer};

use super::Archive;

/// In seconds since 1970.
const START_OF_YEAR_10000: i64 = 253_402_300_800;

/// An archive's metadata. Its JSON is what `permafrost audit --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// The file.
    pub path: String,
    /// The file's own format version, such as `2.0`.
    pub version: String,
    /// The codec that it was written with.
    pub codec: String,
    /// 0 for none, 1 for high, 2 for medium, 3 for low.
    pub quant: u8,
    /// When it was frozen, in RFC 3339.
    pub freeze_date: Option<String>,
    /// The same, in seconds since 1970.
    pub freeze_ts: i64,
    /// The number of rows.
    pub orig_rows: u64,
    /// The number of chunks.
    pub n_chunks: usize,
    /// The most rows in a chunk, as it was asked for.
    pub chunk_rows: u64,
    /// The file's size in millions of bytes.
    pub file_size_mb: f64,
    /// The file's size in bytes.
    pub file_bytes: u64,
    /// The table's size as CSV in millions of bytes.
    pub original_mb: f64,
    /// `original_mb` divided by `file_size_mb`.
    pub ratio: f64,
    /// The columns' names.
    pub columns: Vec<String>,
    /// How each column is stored. In JSON it is an object, by name.
    #[serde(serialize_with = "by_name")]
    pub col_predictors: Vec<ColumnAudit>,
    /// The first partition column.
    pub partition_col: Option<String>,
    /// All the partition columns.
    pub partition_cols: Vec<String>,
    /// The distinct `part_key`s, in file order. Empty without partitions.
    pub partition_keys: Vec<String>,
    /// The columns by which each partition is sorted, each followed by ` DESC` if it descends.
    pub sort_by: Vec<String>,
    /// The columns that have Bloom filters.
    pub bloom_filter: Vec<String>,
    /// The note in the header.
    pub comment: String,
    /// The days that it is to be kept; 0 is for ever.
    pub retention_days: u32,
    /// When it expires, by those days or by a date, in RFC 3339.
    pub expires_at: Option<String>,
    /// Whether its chunks need a key.
    pub encrypted: bool,
    /// Whether it is encrypted in format 2 and no key was given. Then all that is hidden is empty or 0.
    pub locked: bool,
    /// Whom it is encrypted for: age recipients, and `key:` with a name for each 256-bit key.
    pub recipients: Vec<String>,
    /// The parity that was asked for, as a percentage; 0 is none.
    pub parity_pct: u32,
    /// The program that wrote it, if it says.
    pub writer: Option<String>,
    /// The fingerprint: a SHA-256 that covers every byte.
    pub digest: String,
    /// The sparse index.
    pub index_entries: Vec<ChunkAudit>,
    /// The files that its rows came from.
    #[serde(serialize_with = "with_extractable")]
    pub sources: Vec<SourceRecord>,
    /// Each time that rows were erased from it.
    pub deletions: Vec<Deletion>,
    /// Each time that a salvage could not save some of its rows.
    pub losses: Vec<Loss>,
}

/// How one column is stored.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnAudit {
    /// The column.
    pub name: String,
    /// Its Arrow type.
    #[serde(rename = "type")]
    pub data_type: String,
    /// Whether it may hold nulls.
    pub nullable: bool,
    /// The predictor of most of its rows.
    pub predictor: Option<Predictor>,
    /// All its predictors, most used first.
    pub predictors: Vec<Predictor>,
    /// The columns that reading it also reads, in some chunk.
    pub depends_on: Vec<String>,
    /// Its bytes in the file. Format 1 does not record them.
    pub stored_bytes: Option<u64>,
    /// Those bytes as a percentage of the file.
    pub share_pct: Option<f64>,
    /// Its nulls. Format 1 does not record them.
    pub null_count: Option<u64>,
    /// Whether its values were rounded when they were frozen.
    pub lossy: bool,
    /// By how much at most.
    pub error_bound: Option<ErrorBound>,
}

/// One entry of the sparse index.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChunkAudit {
    /// The chunk's number, from 0.
    pub chunk_id: usize,
    /// Its first row, from 0.
    pub row_start: u64,
    /// Its last row, included.
    pub row_end: i64,
    /// Its number of rows.
    pub rows: usize,
    /// Its partition as text, or `rows_FIRST_LAST` without partitions.
    pub part_key: String,
    /// Where it starts in the file.
    pub byte_offset: u64,
    /// Its length in the file.
    pub byte_len: u64,
    /// The digest that covers it.
    pub sha256: String,
}

fn by_name<S: Serializer>(columns: &[ColumnAudit], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(columns.iter().map(|column| (&column.name, column)))
}

/// A source as reports show it. A header holds it without `extractable`.
#[derive(Serialize)]
pub struct SourceAudit<'a> {
    #[serde(flatten)]
    record: &'a SourceRecord,
    extractable: bool,
}

impl<'a> From<&'a SourceRecord> for SourceAudit<'a> {
    fn from(record: &'a SourceRecord) -> Self {
        Self { record, extractable: record.extractable }
    }
}

fn with_extractable<S: Serializer>(all: &[SourceRecord], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().map(SourceAudit::from))
}

fn date(seconds: i64) -> Option<String> {
    // RFC 3339 has no year beyond 9999.
    let moment = DateTime::from_timestamp(seconds, 0)
        .filter(|_| (0..START_OF_YEAR_10000).contains(&seconds))?;
    Some(moment.to_rfc3339_opts(SecondsFormat::Secs, true))
}

impl Archive {
    pub fn audit(&self) -> Audit {
        Audit::new(self)
    }
}

impl Audit {
    fn new(archive: &Archive) -> Self {
        let (description, file_bytes) = (&*archive.description, archive.object.meta.size);
        let header = &description.header;
        let is_partitioned = !header.partition_by.is_empty();
        let known_columns = if header.is_locked() { 0 } else { description.columns.len() };
        let chunks = description.chunks.iter().enumerate();
        let index_entries: Vec<_> = chunks
            .map(|(ordinal, chunk)| ChunkAudit::new(ordinal, chunk, is_partitioned))
            .collect();
        let mut seen = HashSet::new();
        let keys = index_entries
            .iter()
            .map(|entry| &entry.part_key)
            .filter(|key| is_partitioned && seen.insert(*key));
        Self {
            path: archive.object.name.clone(),
            version: format!("{}.{}", header.version.0, header.version.1),
            codec: header.codec.clone(),
            quant: header.quant,
            freeze_date: date(header.created),
            freeze_ts: header.created,
            orig_rows: description.rows(),
            n_chunks: description.chunks.len(),
            chunk_rows: header.chunk_rows,
            file_size_mb: file_bytes as f64 / 1e6,
            file_bytes,
            original_mb: description.original_bytes as f64 / 1e6,
            ratio: description.original_bytes as f64 / file_bytes as f64,
            columns: (0..known_columns)
                .map(|column| header.schema.field(column).name().clone())
                .collect(),
            col_predictors: (0..known_columns)
                .map(|column| ColumnAudit::new(description, column, file_bytes))
                .collect(),
            partition_col: header.partition_by.first().cloned(),
            partition_cols: header.partition_by.clone(),
            partition_keys: keys.cloned().collect(),
            sort_by: header.sort_by.iter().map(ToString::to_string).collect(),
            bloom_filter: header.bloom_filter.clone(),
            comment: header.comment.clone(),
            retention_days: header.retention_days,
            expires_at: header.expiry().and_then(date),
            encrypted: header.encrypted,
            locked: header.is_locked(),
            recipients: header.recipients().to_vec(),
            parity_pct: header.parity_pct,
            writer: header.writer.clone(),
            digest: hex::encode(description.digest),
            index_entries,
            sources: description.sources(),
            deletions: header.provenance.deletions.clone(),
            losses: header.provenance.losses.clone(),
        }
    }
}

impl ColumnAudit {
    fn new(description: &Description, column: usize, file_bytes: u64) -> Self {
        let (schema, info, chunks) =
            (&description.header.schema, &description.columns[column], &description.chunks);
        let field = schema.field(column);
        let mut rows: BTreeMap<Predictor, usize> = BTreeMap::new();
        for (ordinal, &predictor) in info.predictors.iter().enumerate() {
            *rows.entry(predictor).or_default() +=
                chunks.get(ordinal).map_or(0, |chunk| chunk.rows);
        }
        let mut predictors: Vec<Predictor> = rows.keys().copied().collect();
        predictors.sort_by_key(|predictor| std::cmp::Reverse(rows[predictor]));
        let needed: BTreeSet<usize> =
            chunks.iter().flat_map(|chunk| chunk.with_references(&[column])).collect();
        let stored_bytes: Option<u64> =
            chunks.iter().map(|chunk| Some(u64::from(chunk.blocks.get(column)?.length))).sum();
        let error_bound = description.header.lossy.get(field.name()).copied();
        Self {
            name: field.name().clone(),
            data_type: field.data_type().to_string(),
            nullable: field.is_nullable(),
            predictor: predictors.first().copied(),
            predictors,
            depends_on: needed
                .into_iter()
                .filter(|&other| other != column)
                .map(|other| schema.field(other).name().clone())
                .collect(),
            stored_bytes,
            share_pct: stored_bytes.map(|bytes| 100.0 * bytes as f64 / file_bytes as f64),
            null_count: (info.null_counts.null_count() == 0)
                .then(|| info.null_counts.values().iter().sum()),
            lossy: error_bound.is_some(),
            error_bound,
        }
    }
}

impl ChunkAudit {
    fn new(chunk_id: usize, chunk: &ChunkInfo, is_partitioned: bool) -> Self {
        let (row_start, row_end) = (chunk.first_row, chunk.row_range().end as i64 - 1);
        Self {
            chunk_id,
            row_start,
            row_end,
            rows: chunk.rows,
            part_key: if is_partitioned || !chunk.key.is_empty() {
                chunk.key.clone()
            } else {
                format!("rows_{row_start}_{row_end}")
            },
            byte_offset: chunk.body.start,
            byte_len: chunk.body.end - chunk.body.start,
            sha256: hex::encode(chunk.digest),
        }
    }
}
