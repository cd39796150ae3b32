//! The second pass of writing: the header, the chunks and an index that is safe for Python.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use arrow::ipc::writer::StreamWriter;
use serde_json::{Map, Value};

use super::chunk::Streams;
use super::first_pass::{Values, scaled_steps, steps};
use super::index::{Entry, NO_PARTITION};
use super::settings::ColumnSpec;
use super::{ChunkSettings, FirstPass, XZ, ZSTD, parse_header};
use crate::encoding::codec::{xz_compress, zstd_compress};
use crate::encoding::wire::zigzag;
use crate::error::{Error, ErrorExt, OptionName, Result};
use crate::layout::magic::FORMAT_1_MAGIC;
use crate::layout::{
    Access, ChunkColumns, Description, Header, Parsed, RowHistory, VersionDetails,
    check_written_index, put_trailer, sha256,
};
use crate::limits::MAX_STORED_CHUNK_BYTES;
use crate::options::{Codec, Predictor, WriteOptions, WriteOptionsExt};

/// The header's flags that `permafrost-framework` sets in every file.
const USUAL_FLAGS: u8 = 0x1d;
const QUANTIZED: u8 = 0x02;
/// Longer text bounds are left out, to keep the index small.
const MAX_BOUNDS_BYTES: usize = 512;

/// Turns chunks into the bytes that follow them in the file.
#[derive(Debug)]
pub struct Framer {
    header: Header,
    partition_by: Vec<String>,
    entries: Vec<Entry>,
    offset: u64,
    rows: u64,
}

/// Encodes chunks, on any thread, for the manifest of one [`Framer`].
#[derive(Clone, Debug)]
pub struct ChunkEncoder {
    settings: Arc<ChunkSettings>,
    options: Arc<WriteOptions>,
}

#[derive(Debug)]
pub struct EncodedChunk {
    blob: Vec<u8>,
    rows: usize,
    partition_bounds: BTreeMap<String, (String, String)>,
}

impl Framer {
    /// Also returns the encoder for its chunks, and the first bytes of the file.
    pub fn new(
        first_pass: FirstPass,
        options: &WriteOptions,
        history: &RowHistory,
        original_bytes: u64,
    ) -> Result<(Self, ChunkEncoder, Vec<u8>)> {
        let bytes = write_header(first_pass, options, history, original_bytes)?;
        let parsed = parse_header(&bytes).map_err(|error| {
            Error::input(format!("the header cannot be stored: {}", error.message()))
        })?;
        let Parsed::Done(header) = parsed else {
            return Err(Error::internal("the header does not read back"));
        };
        let VersionDetails::V1(settings) = header.details.clone() else {
            return Err(Error::internal("the header does not read back"));
        };
        let partition_by = options.partition_by().to_vec();
        let framer =
            Self { offset: header.length, header, partition_by, entries: Vec::new(), rows: 0 };
        Ok((framer, ChunkEncoder { settings, options: Arc::new(options.clone()) }, bytes))
    }

    pub fn chunk(&mut self, chunk: EncodedChunk) -> Vec<u8> {
        let (digest, length) = (sha256(&[&chunk.blob]), chunk.blob.len() as u32);
        let mut entry = Entry {
            chunk_id: self.entries.len(),
            row_start: self.rows,
            row_end: (self.rows + chunk.rows as u64) as i64 - 1,
            part_key: String::new(),
            part_col: Some(NO_PARTITION.to_owned()),
            byte_offset: self.offset + 4,
            byte_len: length,
            sha256: hex::encode(digest),
            partition_keys: None,
            partition_bounds: chunk.partition_bounds,
        };
        entry.part_key = entry.rows_key();
        self.entries.push(entry);
        self.rows += chunk.rows as u64;
        self.offset += 4 + u64::from(length) + 32;
        [&length.to_be_bytes()[..], &chunk.blob, &digest].concat()
    }

    /// Returns the last bytes of the file, and what a reader makes of them.
    pub fn finish(mut self) -> Result<(Vec<u8>, Description)> {
        self.add_python_keys();
        let mut bytes = serde_json::to_vec(&self.entries).map_err(Error::internal)?;
        let (length, digest) = (bytes.len() as u32, sha256(&[&bytes]));
        put_trailer(&mut bytes, length.to_be_bytes(), &digest);
        let description =
            check_written_index(&self.header, &bytes, self.offset + bytes.len() as u64)?;
        Ok((bytes, description))
    }

    /// Python compares keys as text and splits them at a hyphen, so it is shown only the keys
    /// that survive both: text without hyphens, and integers that are spelt like years.
    fn add_python_keys(&mut self) {
        for name in &self.partition_by {
            let ranges = self
                .entries
                .iter()
                .map(|entry| entry.partition_bounds.get(name))
                .collect::<Option<Vec<_>>>();
            let ends: Vec<&String> =
                ranges.into_iter().flatten().flat_map(|(low, high)| [low, high]).collect();
            let is_safe = |end: &&String| match self
                .header
                .schema
                .field_with_name(name)
                .map(|field| field.data_type())
            {
                Ok(arrow::datatypes::DataType::Utf8) => !end.is_empty() && !end.contains('-'),
                Ok(arrow::datatypes::DataType::Int64) => {
                    end.len() >= 4 && end.len() == ends[0].len() && !end.starts_with('-')
                }
                _ => false,
            };
            if ends.is_empty() || !ends.iter().all(is_safe) {
                continue;
            }
            for entry in &mut self.entries {
                let (low, high) = &entry.partition_bounds[name];
                let key = if low == high { low.clone() } else { format!("{low}-{high}") };
                if entry.partition_keys.is_none() {
                    (entry.part_col, entry.part_key) = (Some(name.clone()), key.clone());
                }
                entry.partition_keys.get_or_insert_default().insert(name.clone(), key.into());
            }
        }
    }
}

fn write_header(
    first_pass: FirstPass,
    options: &WriteOptions,
    history: &RowHistory,
    original_bytes: u64,
) -> Result<Vec<u8>> {
    let (rows, chunks) = (first_pass.rows, first_pass.chunks as u16);
    let specs = first_pass.into_specs(history);
    let schema = Schema::new(specs.iter().map(ColumnSpec::field).collect::<Vec<_>>());
    // A stream writer that is not finished has written just the schema message.
    let schema = StreamWriter::try_new(Vec::new(), &schema)?.get_ref().clone();
    let member = |spec: &ColumnSpec| Ok((spec.name.clone(), serde_json::to_value(spec)?));
    let members = specs.iter().map(member).collect::<serde_json::Result<Map<String, Value>>>();
    let manifest =
        members.and_then(|members| serde_json::to_vec(&members)).map_err(Error::internal)?;
    let flags = if history.quant == 0 { USUAL_FLAGS } else { USUAL_FLAGS | QUANTIZED };
    let codec = if options.codec() == Codec::Zstd { ZSTD } else { XZ };
    let mut header = [
        &FORMAT_1_MAGIC[..],
        &[1, 3, 0, flags, codec, history.quant],
        &chunks.to_be_bytes(),
        &(options.chunk_rows() as u32).to_be_bytes(),
        &(schema.len() as u32).to_be_bytes(),
        &schema,
        &(manifest.len() as u32).to_be_bytes(),
        &manifest,
        &[options.comment().len() as u8],
        options.comment().as_bytes(),
        &history.created.to_be_bytes(),
        &options.retention_days.unwrap_or(0).to_be_bytes(),
        &rows.to_be_bytes(),
        &rows.to_be_bytes(),
        &original_bytes.to_be_bytes(),
    ]
    .concat();
    header.extend_from_slice(&sha256(&[&header]));
    Ok(header)
}

fn values_of(array: &ArrayRef) -> Result<Values> {
    Values::of(array)?.map_err(|_| Error::internal("a value changed between the passes"))
}

fn decoded_bytes(values: &Values) -> usize {
    match values {
        Values::Integers(numbers) | Values::Seconds(numbers) => 8 * numbers.len(),
        Values::Floats(floats) => 8 * floats.len(),
        Values::Text(texts) => texts.iter().map(|text| 4 + text.len()).sum(),
    }
}

impl ChunkEncoder {
    pub fn encode(&self, batch: &RecordBatch) -> Result<EncodedChunk> {
        let mut body = (batch.num_columns() as u16).to_be_bytes().to_vec();
        let (mut columns, mut partition_bounds) = (Vec::new(), BTreeMap::new());
        for (spec, array) in self.settings.columns.iter().zip(batch.columns()) {
            let values = values_of(array)?;
            let stream = stream(spec, &values)
                .ok_or_else(|| Error::internal("a value changed between the passes"))?;
            body.push(spec.name.len() as u8);
            body.extend_from_slice(spec.name.as_bytes());
            body.extend_from_slice(&(stream.len() as u32).to_be_bytes());
            body.extend_from_slice(&stream);
            if self.options.partition_by().contains(&spec.name) {
                partition_bounds
                    .extend(bounds(spec, &values).map(|bounds| (spec.name.clone(), bounds)));
            }
            columns.push(values);
        }
        if body.len() > MAX_STORED_CHUNK_BYTES / 2 {
            return Err(Error::limit("the size of a row", "256 MiB"));
        }
        // Categories are small in the body, but a reader spells them out.
        if columns.iter().map(decoded_bytes).sum::<usize>() > MAX_STORED_CHUNK_BYTES / 2 {
            return Err(Error::limit(
                "the decoded size of a chunk",
                format!("256 MiB; lower {}", OptionName("chunk_rows")),
            ));
        }
        let blob = match self.options.codec() {
            Codec::Zstd => zstd_compress(&body, self.options.level() as i32)?,
            Codec::Lzma2 => xz_compress(&body, self.options.level())?,
        };
        if self.options.reads_back()
            && !self.reads_back(&blob, batch.num_rows(), &columns).unwrap_or(false)
        {
            return Err(Error::internal(
                "read-back failed, so nothing was written; keep the source and report this",
            ));
        }
        Ok(EncodedChunk { blob, rows: batch.num_rows(), partition_bounds })
    }

    fn reads_back(&self, blob: &[u8], rows: usize, columns: &[Values]) -> Result<bool> {
        let mut streams = Streams::open(
            &self.settings,
            blob.to_vec().into(),
            &Access { verify: true, key: None },
        )?;
        streams.rows = rows;
        let mut all_match = true;
        for (column, expected) in columns.iter().enumerate() {
            all_match &= match (values_of(&streams.column(column, None)?)?, expected) {
                (Values::Integers(a), Values::Integers(b))
                | (Values::Seconds(a), Values::Seconds(b)) => a == *b,
                (Values::Floats(a), Values::Floats(b)) => {
                    a.iter().map(|a| a.to_bits()).eq(b.iter().map(|b| b.to_bits()))
                }
                (Values::Text(a), Values::Text(b)) => a == *b,
                _ => false,
            };
        }
        Ok(all_match)
    }
}

fn stream(spec: &ColumnSpec, values: &Values) -> Option<Vec<u8>> {
    let words = |steps: Vec<i32>| {
        steps.into_iter().flat_map(|step| (zigzag(step.into()) as u32).to_le_bytes()).collect()
    };
    Some(match (values, spec.predictor) {
        (Values::Integers(integers), _) => {
            words(steps(integers.iter().copied().map(Some), "").ok()?)
        }
        (Values::Floats(floats), Predictor::Lag1Zigzag) => {
            words(scaled_steps(floats, spec.scale).ok()?)
        }
        (Values::Floats(floats), _) => {
            floats.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect()
        }
        (Values::Seconds(seconds), _) => {
            let previous = [0].iter().chain(seconds);
            seconds
                .iter()
                .zip(previous)
                .flat_map(|(value, previous)| zigzag(value - previous).to_le_bytes())
                .collect()
        }
        (Values::Text(texts), Predictor::CategoryU8) => texts
            .iter()
            .map(|text| Some(spec.categories().binary_search(text).ok()? as u8))
            .collect::<Option<_>>()?,
        (Values::Text(texts), _) => texts.join("\0").into_bytes(),
    })
}

fn bounds(spec: &ColumnSpec, values: &Values) -> Option<(String, String)> {
    match values {
        Values::Integers(numbers) | Values::Seconds(numbers) => {
            Some((numbers.iter().min()?.to_string(), numbers.iter().max()?.to_string()))
        }
        Values::Text(texts) if spec.data_type() == arrow::datatypes::DataType::Utf8 => {
            Some((texts.iter().min()?.clone(), texts.iter().max()?.clone()))
                .filter(|(low, high)| low.len() + high.len() <= MAX_BOUNDS_BYTES)
        }
        _ => None,
    }
}
