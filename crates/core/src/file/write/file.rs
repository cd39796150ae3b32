//! Writing one file from grouped rows.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use permafrost_format::encoding::{Compression, quant};
use permafrost_format::layout::{Description, RowHistory};
use permafrost_format::options::{FormatVersion, WriteOptions, WriteOptionsExt};
use permafrost_format::spelling::{EncodedSpelling, Spelling};
use permafrost_format::{Error, ErrorExt, Result};

use super::batches::{join, with_schema};
use super::chunker::{Chunker, Pieces, Span};
use super::merge::Keys;
use super::{CsvSize, Environment, format1, format2};
use crate::file::Ends;
use crate::store::{Access, Output, Place};

/// A chunk ends at this decoded size, well below what a reader accepts.
const CHUNK_BYTES: usize = 64 << 20;
/// In a folder, a file ends at this size, since erasing one row copies its whole file.
const FOLDER_FILE_BYTES: u64 = 2 << 30;

/// A finished file.
#[derive(Debug)]
pub struct Written {
    pub name: String,
    pub bytes: u64,
    pub description: Description,
    /// For the catalog, which could not read them from a cold file.
    pub(crate) ends: Option<Ends>,
    pub(crate) storage_class: Option<String>,
}

/// What every job of one file shares.
pub(super) struct Settings {
    pub schema: SchemaRef,
    pub options: WriteOptions,
    pub history: RowHistory,
    pub compression: Compression,
    pub partition_columns: Vec<usize>,
    pub csv_size: Arc<dyn CsvSize>,
}

impl Settings {
    /// Joins a chunk's pieces and applies `quant`.
    pub(super) fn assemble(&self, pieces: Pieces) -> Result<Vec<RecordBatch>> {
        let round = |batch: RecordBatch| {
            if self.history.lossy.is_empty() {
                return Ok(batch);
            }
            let order = self.options.order();
            let columns =
                self.schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
                    // An earlier archive may have rounded a column that is now a key, or of another kind.
                    let is_lossy = self.history.lossy.contains_key(field.name())
                        && order.iter().all(|key| key.column != *field.name())
                        && quant::error_bound(self.options.quant(), field.data_type()).is_some();
                    if is_lossy {
                        quant::apply(self.options.quant(), column)
                    } else {
                        Ok(column.clone())
                    }
                });
            let spelling = batch.columns()[self.schema.fields().len()..].iter().cloned().map(Ok);
            Ok(RecordBatch::try_new(
                batch.schema(),
                columns.chain(spelling).collect::<Result<_>>()?,
            )?)
        };
        join(&pieces.batches).into_iter().map(round).collect()
    }

    pub(super) fn encode_spelling(&self, spelling: &Spelling) -> Result<Option<EncodedSpelling>> {
        let encoded = spelling.encode(self.compression)?;
        if let Some(encoded) = encoded.as_ref().filter(|_| self.options.reads_back()) {
            encoded.read_back(spelling)?;
        }
        Ok(encoded)
    }

    /// Roughly what encoding a chunk takes: its values, their lanes, a decoded copy, the codec.
    pub(super) fn working_memory(&self, span: Span) -> usize {
        3 * span.bytes + self.compression.working_memory(span.bytes / 2)
    }
}

/// The chunks of a file without partitions or a memory limit, for the benchmark of the encodings.
pub fn cut_into_chunks(
    batches: Vec<RecordBatch>,
    options: &WriteOptions,
) -> Result<Vec<RecordBatch>> {
    let mut chunker = Chunker::new(None, Span { rows: options.chunk_rows(), bytes: CHUNK_BYTES });
    let mut chunks = Vec::new();
    for batch in batches {
        chunks.extend(chunker.push(batch)?);
    }
    chunks.extend(chunker.finish());
    Ok(chunks.into_iter().flat_map(|pieces| join(&pieces.batches)).collect())
}

enum Body {
    Format1(format1::Writer),
    Format2(Box<format2::Writer>),
}

pub(crate) struct FileWriter {
    name: String,
    storage_class: Option<String>,
    schema: SchemaRef,
    chunker: Chunker,
    body: Body,
    output: Output,
}

impl FileWriter {
    pub(crate) async fn create(
        environment: &Environment,
        schema: SchemaRef,
        place: &Place,
        options: &WriteOptions,
        history: RowHistory,
    ) -> Result<Self> {
        let keys = Keys::new(&schema, options.partition_by())?;
        let carried = history.carried(&schema);
        let settings = Arc::new(Settings {
            schema,
            options: options.clone(),
            history,
            csv_size: environment.csv_size.clone(),
            compression: options.compression(),
            partition_columns: keys.as_ref().map(|keys| keys.columns.clone()).unwrap_or_default(),
        });
        let body = match options.format_version() {
            FormatVersion::V1 => Body::Format1(format1::Writer::new(environment, settings)?),
            _ => Body::Format2(Box::new(format2::Writer::new(environment, settings)?)),
        };
        let most = Span { rows: options.chunk_rows(), bytes: environment.share(CHUNK_BYTES, 24) };
        let access = Access::common_to([place.access, environment.access]);
        let storage_class =
            options.storage_class().map(str::to_owned).or_else(|| place.storage_class.clone());
        let place = Place { access, storage_class, ..place.clone() };
        let output = Output::create(&place, options.overwrites()).await?;
        Ok(Self {
            name: place.name,
            storage_class: place.storage_class,
            schema: carried,
            chunker: Chunker::new(keys, most),
            body,
            output,
        })
    }

    pub(crate) async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let chunks = self.chunker.push(with_schema(batch, &self.schema)?)?;
        self.push(chunks).await
    }

    /// Ends the chunk that is being filled, and adds one from another file of the same schema.
    pub(super) async fn copy(
        &mut self,
        chunk: (format2::Chunk, Option<Spelling>),
        bytes: usize,
    ) -> Result<()> {
        let pending = self.chunker.finish();
        self.push(pending).await?;
        match &mut self.body {
            Body::Format1(_) => Err(Error::internal("format 1 has no chunks to copy")),
            Body::Format2(writer) => writer.push_encoded(chunk, bytes, &mut self.output).await,
        }
    }

    /// Whether a folder should go on in another file.
    pub(crate) fn is_full(&self) -> bool {
        match &self.body {
            Body::Format1(writer) => writer.is_half_full(FOLDER_FILE_BYTES),
            Body::Format2(writer) => {
                writer.is_half_full() || self.output.written() >= FOLDER_FILE_BYTES
            }
        }
    }

    async fn push(&mut self, chunks: Vec<Pieces>) -> Result<()> {
        for pieces in chunks {
            match &mut self.body {
                Body::Format1(writer) => writer.push(pieces).await?,
                Body::Format2(writer) => writer.push(pieces, &mut self.output).await?,
            }
        }
        Ok(())
    }

    /// Commits the file if all its input was `fed`, and discards it otherwise.
    pub(crate) async fn finish(mut self, fed: Result<()>) -> Result<Written> {
        let last_chunks = self.chunker.finish();
        let finished = match (
            async {
                fed?;
                self.push(last_chunks).await
            }
            .await,
            self.body,
        ) {
            (Err(error), _) => Err(error),
            (Ok(()), Body::Format1(writer)) => writer.finish(&mut self.output).await,
            (Ok(()), Body::Format2(writer)) => writer.finish(&mut self.output).await,
        };
        let bytes = self.output.written();
        let (description, ends) = self.output.commit(finished).await?;
        let (name, storage_class) = (self.name, self.storage_class);
        Ok(Written { name, bytes, description, ends: Some(ends), storage_class })
    }
}
