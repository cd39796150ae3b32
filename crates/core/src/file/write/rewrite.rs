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
use permafrost_format::spelling::Spelling;
use permafrost_format::types::Conformer;
use permafrost_format::{Error, ErrorExt, ErrorKind, Layer, Result, compacted};

use super::file::FileWriter;
use super::format2::Chunk;
use super::merge::Keys;
use super::{Environment, Rows, Written};
use crate::file::Archive;
use crate::file::originals::{carry_recipes, spelt};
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
    /// Where each of its sources stands among those of the new archive, if it stays.
    pub sources: Vec<Option<usize>>,
}

impl Part {
    /// Those of `archives`, whose sources follow each other. `steps` is asked for each in turn.
    pub fn all_of(archives: &[Archive], mut steps: impl FnMut(usize) -> Vec<Step>) -> Vec<Self> {
        let mut places = (0..).map(Some);
        let part = |archive: &Archive| {
            let description = &archive.description;
            let sources =
                places.by_ref().take(description.header.provenance.sources.len()).collect();
            Self { archive: archive.clone(), steps: steps(description.chunks.len()), sources }
        };
        archives.iter().map(part).collect()
    }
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
    Stored(Box<Chunk>, usize),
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
    let Rewrite { schema, parts, ref options, mut history } = rewrite;
    let wide = carry_recipes(&parts, &mut history, read).await?.then(|| history.carried(&schema));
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
        while let Some((piece, spelling)) = pieces.try_next().await? {
            let batch = match piece {
                Piece::Rows(batch) if has_types(&batch) => batch,
                // An inner field has lost its list of categories.
                Piece::Rows(batch) => conformer.apply(&batch)?,
                Piece::Stored(chunk, bytes) => {
                    writer.copy((*chunk, wide.is_some().then_some(spelling)), bytes).await?;
                    continue;
                }
            };
            writer.write(spelt(batch, spelling, wide.as_ref())?).await?;
        }
        Ok(())
    };
    let fed = fed.await;
    writer.finish(fed).await
}

/// All the rows of `archives`, for a write that puts them in another order.
pub async fn rows_of(
    environment: &Environment,
    archives: &[Archive],
    (schema, mut history): (SchemaRef, RowHistory),
    read: &ReadOptions,
) -> Result<Rows> {
    let parts = Part::all_of(archives, |chunks| vec![Step::Recode; chunks]);
    let wide = carry_recipes(&parts, &mut history, read).await?.then(|| history.carried(&schema));
    let rows = move |piece: Result<_>| match piece? {
        (Piece::Rows(batch), spelling) => spelt(batch, spelling, wide.as_ref()),
        (Piece::Stored(..), _) => Err(Error::internal("a chunk was not decoded")),
    };
    let batches = pieces(environment, parts, read, Copying::default()).map(rows);
    Ok(Rows { schema, batches: batches.boxed(), history })
}

fn pieces(
    environment: &Environment,
    parts: Vec<Part>,
    read: &ReadOptions,
    copying: Copying,
) -> BoxStream<'static, Result<(Piece, Spelling)>> {
    let (workers, ahead) = (environment.workers.clone(), environment.workers.count() + 1);
    let read = read.clone();
    let open = move |Part { archive, steps, sources }| {
        let (workers, read, copying) = (workers.clone(), read.clone(), copying.clone());
        async move {
            let reader = ChunkReader::with_spelling(archive.clone(), &read, workers).await?;
            let copies = steps.iter().any(|step| matches!(step, Step::Copy));
            let index = copies.then(|| StoredIndex::of(&archive.description)).transpose()?;
            let source = Arc::new(Source { archive, reader, index, copying, sources });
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
    sources: Vec<Option<usize>>,
}

impl Source {
    fn read(
        self: Arc<Self>,
        chunk: usize,
        step: Step,
    ) -> BoxFuture<'static, Result<(Piece, Spelling)>> {
        let name = self.archive.object.name.clone();
        let piece = async move {
            let (piece, spelling) = match step {
                Step::Copy => self.copy(chunk).await?,
                Step::Keep(rows) => self.keep(chunk, rows).await?,
                Step::Recode | Step::Drop => {
                    let (batch, spelling) = self.reader.read_spelt(chunk).await?;
                    (Piece::Rows(batch), spelling)
                }
            };
            Ok((piece, spelling.moved(|source| *self.sources.get(source)?)))
        };
        piece.map(|piece| piece.map_err(|error: Error| error.in_file(name))).boxed()
    }

    async fn copy(&self, chunk: usize) -> Result<(Piece, Spelling)> {
        let filtered = self.copying.filtered.clone();
        let read = move |loaded: &LoadedChunk| {
            let hashes = |&column: &usize| {
                let values = loaded
                    .with_columns(|open| open.ok_or_else(no_columns)?.column(column, None))?;
                Ok((column, bloom::hashes(&values)?))
            };
            Ok((
                loaded.blocks()?,
                filtered.iter().map(hashes).collect::<Result<_>>()?,
                loaded.spelling()?,
            ))
        };
        let (blocks, hashes, spelling) = self.reader.start(chunk, read).await?.await?;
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
        Ok((
            Piece::Stored(Box::new(copied), (info.frame.end - info.frame.start) as usize),
            spelling,
        ))
    }

    async fn keep(&self, chunk: usize, rows: BooleanBuffer) -> Result<(Piece, Spelling)> {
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
            let batch = compacted(&RecordBatch::try_new(schema.clone(), columns)?)?;
            Ok((Piece::Rows(batch), loaded.spelling()?.filtered(&selection)?))
        };
        self.reader.start(chunk, decode).await?.await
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
