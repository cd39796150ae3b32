//! Writing a new archive from the chunks of others, most of them as they are.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use arrow::datatypes::SchemaRef;
use arrow::row::OwnedRow;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use permafrost_format::layout::RowHistory;
use permafrost_format::layout::v2::{StoredIndex, bloom};
use permafrost_format::options::{ReadOptions, WriteOptions, WriteOptionsExt, column_index};
use permafrost_format::types::Conformer;
use permafrost_format::{Error, ErrorExt, ErrorKind, Layer, Result, compacted};

use super::file::FileWriter;
use super::format2::Chunk;
use super::merge::Keys;
use super::{Batches, Environment, Written};
use crate::file::Archive;
use crate::file::read::{ChunkReader, LoadedChunk};
use crate::store::{Access, Place};

/// What becomes of one chunk.
#[derive(Clone)]
pub enum Step {
    /// Its blocks are checked and copied.
    Copy,
    /// Its rows are encoded again, perhaps together with those of its neighbours.
    Recode,
    /// Like `Recode`, for only the rows that are set.
    Keep(BooleanBuffer),
    Drop,
}

/// An archive, and a step for each of its chunks.
pub struct Part {
    pub archive: Archive,
    pub steps: Vec<Step>,
}

/// What a copied chunk needs in its new file.
#[derive(Clone, Default)]
struct Copying {
    keeps_keys: bool,
    /// The columns that have Bloom filters. Those span chunks, so they are made again.
    filtered: Vec<usize>,
}

enum Piece {
    Rows(RecordBatch),
    /// With its stored size.
    Stored(Chunk, usize),
}

/// A new archive from the chunks of `parts`, in their order.
pub struct Rewrite {
    /// With the types of the parts.
    pub schema: SchemaRef,
    pub parts: Vec<Part>,
    pub options: WriteOptions,
    pub history: RowHistory,
}

pub async fn rewrite(
    environment: &Environment,
    rewrite: Rewrite,
    place: &Place,
    read: &ReadOptions,
) -> Result<Written> {
    let Rewrite { schema, parts, ref options, history } = rewrite;
    let has_techniques = |part: &Part| part.archive.description.header.has_techniques;
    if parts.iter().any(has_techniques) && !options.compression().has_techniques() {
        let message = "its chunks are copied as they are, so the level and the format must stay";
        return Err(Error::option(message));
    }
    let filtered =
        options.bloom_filter().iter().map(|name| column_index(&schema, name, "bloom_filter"));
    let copying = Copying {
        keeps_keys: !options.partition_by().is_empty(),
        filtered: filtered.collect::<Result<_>>()?,
    };
    let sources = parts.iter().map(|part| part.archive.object.access());
    let place =
        &Place { access: Access::common_to(sources.chain([place.access])), ..place.clone() };
    let conformer = Conformer::new(schema.clone());
    let fields = schema.fields().clone();
    let has_types = |batch: &RecordBatch| {
        batch.columns().iter().map(|it| it.data_type()).eq(fields.iter().map(|it| it.data_type()))
    };
    let mut writer = FileWriter::create(environment, schema, place, options, history).await?;
    let mut pieces = pieces(environment, parts, read, copying);
    let fed = async {
        while let Some(piece) = pieces.try_next().await? {
            match piece {
                Piece::Rows(batch) if has_types(&batch) => writer.write(batch).await?,
                // An inner field has lost its list of categories.
                Piece::Rows(batch) => writer.write(conformer.apply(&batch)?).await?,
                Piece::Stored(chunk, bytes) => writer.copy(chunk, bytes).await?,
            }
        }
        Ok(())
    };
    let fed = fed.await;
    writer.finish(fed).await
}

/// All the rows of `archives`, for a write that puts them in another order.
pub fn rows_of(environment: &Environment, archives: &[Archive], read: &ReadOptions) -> Batches {
    let part = |archive: &Archive| Part {
        archive: archive.clone(),
        steps: vec![Step::Recode; archive.description.chunks.len()],
    };
    let rows = |piece| match piece {
        Ok(Piece::Rows(batch)) => Ok(batch),
        Ok(Piece::Stored(..)) => Err(Error::internal("a chunk was not decoded")),
        Err(error) => Err(error),
    };
    pieces(environment, archives.iter().map(part).collect(), read, Copying::default())
        .map(rows)
        .boxed()
}

fn pieces(
    environment: &Environment,
    parts: Vec<Part>,
    read: &ReadOptions,
    copying: Copying,
) -> BoxStream<'static, Result<Piece>> {
    let (workers, ahead) = (environment.workers.clone(), environment.workers.count() + 1);
    // New digests would vouch for damage that went unchecked.
    let read = read.clone().with_verify(true);
    let open = move |Part { archive, steps }| {
        let (workers, read, copying) = (workers.clone(), read.clone(), copying.clone());
        async move {
            let columns = (0..archive.description.columns.len()).collect();
            let reader = ChunkReader::new(archive.clone(), columns, &read, workers).await?;
            let copies = steps.iter().any(|step| matches!(step, Step::Copy));
            let index = copies.then(|| StoredIndex::of(&archive.description)).transpose()?;
            let source = Arc::new(Source { archive, reader, index, copying });
            let kept =
                steps.into_iter().enumerate().filter(|(_, step)| !matches!(step, Step::Drop));
            Ok::<_, Error>(stream::iter(Vec::from_iter(
                kept.map(|(chunk, step)| Ok(source.clone().read(chunk, step))),
            )))
        }
    };
    stream::iter(parts).then(open).try_flatten().try_buffered(ahead).boxed()
}

struct Source {
    archive: Archive,
    reader: ChunkReader,
    index: Option<StoredIndex>,
    copying: Copying,
}

impl Source {
    fn read(self: Arc<Self>, chunk: usize, step: Step) -> BoxFuture<'static, Result<Piece>> {
        let name = self.archive.object.name.clone();
        let piece = async move {
            match step {
                Step::Copy => self.copy(chunk).await,
                Step::Keep(rows) => self.keep(chunk, rows).await,
                Step::Recode | Step::Drop => self.reader.read(chunk).await.map(Piece::Rows),
            }
        };
        piece.map(|piece| piece.map_err(|error| error.in_file(name))).boxed()
    }

    async fn copy(&self, chunk: usize) -> Result<Piece> {
        let filtered = self.copying.filtered.clone();
        let read = move |loaded: &LoadedChunk| {
            let hashes = |&column: &usize| {
                let values = loaded
                    .with_columns(|open| open.ok_or_else(no_columns)?.column(column, None))?;
                Ok((column, bloom::hashes(&values)?))
            };
            Ok((loaded.blocks()?, filtered.iter().map(hashes).collect::<Result<_>>()?))
        };
        let (blocks, hashes) = self.reader.start(chunk, read).await?.await?;
        let index = self.index.as_ref().ok_or_else(|| Error::internal("an index was not read"))?;
        let (description, info) =
            (&self.archive.description, &self.archive.description.chunks[chunk]);
        // The index has only the whole table's size as CSV.
        let share = info.rows as f64 / description.rows() as f64;
        let mut copied = Chunk {
            encoded: index
                .chunk(chunk, info, blocks)
                .map_err(|error| error.in_layer(Layer::Chunk(chunk)))?,
            key: self.copying.keeps_keys.then(|| info.key.clone()),
            csv_bytes: (share * description.original_bytes as f64) as u64,
        };
        copied.encoded.hashes = hashes;
        Ok(Piece::Stored(copied, (info.frame.end - info.frame.start) as usize))
    }

    async fn keep(&self, chunk: usize, rows: BooleanBuffer) -> Result<Piece> {
        let selection = FilterBuilder::new(&BooleanArray::new(rows, None)).optimize().build();
        let schema = self.archive.description.header.schema.clone();
        let decode = move |loaded: &LoadedChunk| {
            let columns = loaded.with_columns(|open| {
                let mut open = open.ok_or_else(no_columns)?;
                (0..schema.fields().len())
                    .map(|column| open.column(column, Some(&selection)))
                    .collect()
            })?;
            // No dictionary or bound may be made from the rows that go.
            compacted(&RecordBatch::try_new(schema.clone(), columns)?)
        };
        self.reader.start(chunk, decode).await?.await.map(Piece::Rows)
    }
}

fn no_columns() -> Error {
    Error::new(ErrorKind::Unsupported, "it has no columns")
}

/// Whether the rows of `archives`, one after another, are in the order that they share.
pub async fn follow_in_order(
    environment: &Environment,
    archives: &[Archive],
    read: &ReadOptions,
) -> Result<bool> {
    let mut previous: Option<OwnedRow> = None;
    let mut keys: Option<Keys> = None;
    for archive in archives.iter().filter(|archive| archive.description.rows() > 0) {
        let (header, last) = (&archive.description.header, archive.description.chunks.len() - 1);
        let Some(columns) =
            Keys::in_order(&header.schema, &header.order(), "sort_by")?.map(|keys| keys.columns)
        else {
            return Ok(true);
        };
        let reader =
            ChunkReader::new(archive.clone(), columns, read, environment.workers.clone()).await?;
        let (start, end) = (reader.read(0).await?.slice(0, 1), reader.read(last).await?);
        if keys.is_none() {
            keys = Keys::in_order(start.schema_ref(), &header.order(), "sort_by")?;
        }
        let keys = keys.as_ref().ok_or_else(|| Error::internal("there are no keys"))?;
        let key_of =
            |row: &RecordBatch| keys.segments(row).map(|segments| segments.keys.row(0).owned());
        if previous > Some(key_of(&start)?) {
            return Ok(false);
        }
        previous = Some(key_of(&end.slice(end.num_rows() - 1, 1))?);
    }
    Ok(true)
}
