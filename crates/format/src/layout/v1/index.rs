//! The index: a JSON array with an object for each chunk.

use std::collections::BTreeMap;

use arrow::array::UInt64Array;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::ChunkSettings;
use super::keys::KeyRules;
use super::settings::ColumnSpec;
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::bounds::{self, End};
use crate::layout::{
    ChunkInfo, ColumnInfo, Description, Digest, Header, check_digest, parse_json, sha256,
};
use crate::limits::{
    MAX_CHUNK_ROWS, MAX_FORMAT_1_KEYS, MAX_FORMAT_1_STREAMS, MAX_INDEX_ENTRIES,
    MAX_STORED_CHUNK_BYTES,
};

/// The `part_col` of a chunk without a partition.
pub(super) const NO_PARTITION: &str = "__rows__";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub chunk_id: usize,
    pub row_start: u64,
    /// Inclusive, so below `row_start` for a streamed block without rows.
    pub row_end: i64,
    pub part_key: String,
    pub part_col: Option<String>,
    pub byte_offset: u64,
    pub byte_len: u32,
    pub sha256: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition_keys: Option<Map<String, Value>>,
    /// Written by this crate only: the least and greatest value of each partition column.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub partition_bounds: BTreeMap<String, (String, String)>,
}

impl Entry {
    pub(super) fn rows_key(&self) -> String {
        format!("rows_{}_{}", self.row_start, self.row_end)
    }

    fn key_of(&self, column: &str) -> Option<&str> {
        match self.partition_keys.as_ref().and_then(|keys| keys.get(column)) {
            Some(key) => key.as_str(),
            None => (self.part_col.as_deref() == Some(column) && self.part_key != self.rows_key())
                .then_some(&self.part_key),
        }
    }

    fn partition_columns(&self) -> impl Iterator<Item = &String> {
        let first = self.part_col.iter().filter(|name| *name != NO_PARTITION);
        first
            .chain(self.partition_keys.iter().flat_map(Map::keys))
            .chain(self.partition_bounds.keys())
    }

    fn describe(&self, first_row: u64, offset: u64) -> Result<ChunkInfo> {
        ensure_intact!(self.byte_offset == offset + 4, "chunks overlap or leave a gap");
        let rows = i128::from(self.row_end) + 1 - i128::from(self.row_start);
        ensure_intact!(
            self.row_start == first_row && rows >= 0,
            "row ranges overlap or leave a gap"
        );
        if rows > MAX_CHUNK_ROWS as i128 {
            return Err(Error::limit("the number of rows in a chunk", MAX_CHUNK_ROWS));
        }
        if self.byte_len as usize > MAX_STORED_CHUNK_BYTES {
            return Err(Error::limit("the stored size of a chunk", "512 MiB"));
        }
        let mut digest = [0; 32];
        hex::decode_to_slice(&self.sha256, &mut digest)
            .map_err(|_| Error::damaged("a digest is malformed"))?;
        let body = self.byte_offset..self.byte_offset + u64::from(self.byte_len);
        let key = self.part_key.clone();
        Ok(ChunkInfo {
            first_row,
            rows: rows as usize,
            key,
            frame: offset..body.end + 32,
            body,
            digest,
            blocks: Vec::new(),
        })
    }
}

pub(in crate::layout) fn parse_index(
    header: &Header,
    settings: &ChunkSettings,
    json: &[u8],
    start: u64,
    digest: Digest,
) -> Result<Description> {
    check_digest(sha256(&[json]), &digest)?;
    let entries: Vec<Entry> = parse_json(json, MAX_INDEX_ENTRIES / 4)?;
    ensure_intact!(
        entries.len() == settings.chunks,
        "it disagrees with the header on the number of chunks"
    );
    if entries.len() * settings.columns.len() > MAX_FORMAT_1_STREAMS {
        return Err(Error::limit("chunks times columns", MAX_FORMAT_1_STREAMS));
    }
    let mut header = header.clone();
    let mut chunks: Vec<ChunkInfo> = Vec::with_capacity(entries.len());
    let (mut first_row, mut offset) = (0, header.length);
    for entry in &entries {
        let chunk = entry.describe(first_row, offset)?;
        (first_row, offset) = (chunk.row_range().end, chunk.frame.end);
        chunks.push(chunk);
    }
    ensure_intact!(offset == start, "its chunks do not fill the file");
    let mut unseen: std::collections::HashSet<&String> =
        settings.columns.iter().map(|spec| &spec.name).collect();
    header.partition_by = entries
        .iter()
        .flat_map(Entry::partition_columns)
        .filter(|name| unseen.remove(name))
        .cloned()
        .collect();
    if entries.len() * header.partition_by.len() > MAX_FORMAT_1_KEYS {
        return Err(Error::limit("chunks times partition columns", MAX_FORMAT_1_KEYS));
    }
    let mut unknown = Unknown::new(entries.len());
    let describe = |spec: &ColumnSpec| match unseen.contains(&spec.name) {
        true => Ok(unknown.column(spec)),
        false => keyed_column(
            spec,
            &entries,
            &KeyRules::new(&header, settings, spec),
            unknown.column(spec),
        ),
    };
    let columns = settings.columns.iter().map(describe).collect::<Result<_>>()?;
    // This index does not cover the header, so the fingerprint takes in both.
    let digest = sha256(&[&header.digest, &digest]);
    Ok(Description {
        header,
        chunks,
        columns,
        other_frames: Vec::new(),
        filters: Vec::new(),
        originals: Default::default(),
        original_bytes: settings.original_bytes,
        digest,
        stored_index: Box::default(),
        bytes_repaired: 0,
    })
}

/// Arrays of nulls, shared by the columns of which the index says nothing.
struct Unknown {
    counts: UInt64Array,
    bounds: Vec<arrow::array::ArrayRef>,
}

impl Unknown {
    fn new(chunks: usize) -> Self {
        Self { counts: UInt64Array::new_null(chunks), bounds: Vec::new() }
    }

    fn column(&mut self, spec: &ColumnSpec) -> ColumnInfo {
        let (data_type, chunks) = (spec.data_type(), self.counts.len());
        let position =
            self.bounds.iter().position(|bounds| *bounds.data_type() == data_type).unwrap_or_else(
                || {
                    self.bounds.push(arrow::array::new_null_array(&data_type, chunks));
                    self.bounds.len() - 1
                },
            );
        let bounds = self.bounds[position].clone();
        let predictors = vec![spec.predictor; chunks.max(1)];
        ColumnInfo {
            predictors,
            min: bounds.clone(),
            max: bounds,
            exact: None,
            sums: None,
            null_counts: self.counts.clone(),
        }
    }
}

fn keyed_column(
    spec: &ColumnSpec,
    entries: &[Entry],
    rules: &KeyRules,
    unknown: ColumnInfo,
) -> Result<ColumnInfo> {
    let range_of = |entry: &Entry| match entry.partition_bounds.get(&spec.name) {
        Some(bounds) => Some(bounds.clone()),
        None => rules.bounds(entry.key_of(&spec.name)?),
    };
    let ranges: Vec<Option<(String, String)>> = entries.iter().map(range_of).collect();
    let data_type = spec.data_type();
    Ok(ColumnInfo {
        min: bounds::parse(
            &data_type,
            End::Lower,
            ranges.iter().map(|range| range.as_ref().map(|range| range.0.as_str())),
        )?,
        max: bounds::parse(
            &data_type,
            End::Upper,
            ranges.iter().map(|range| range.as_ref().map(|range| range.1.as_str())),
        )?,
        ..unknown
    })
}
