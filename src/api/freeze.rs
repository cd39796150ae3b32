//! Freezing a DataFrame, a stream or a file.

use std::io::{Seek, Write};
use std::sync::Arc;
use std::time::Instant;

use arrow::datatypes::SchemaRef;
use datafusion::datasource::file_format::format_as_file_type;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{DataFrame, SessionContext};
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;
use permafrost_convert::{Input, InputOptions, InputSummary, InputTable};
use permafrost_core::internal::{
    Batches, ErrorExt, Location, Output, Place, Scratch, TemporaryFile, WriteOptionsExt, Written,
    blocking, write_file,
};
use permafrost_core::{Error, ReadOptions, Result, WriteOptions};
use serde::Serialize;

use super::progress::Observer;
use super::unfreeze::Selection;
use super::{Progress, STANDARD_STREAM, Stage, UnfreezeOptions, check_distinct};
use crate::sql::copy::{ArchiveSink, FormatFactory, to_batches};
use crate::sql::{environment, place, scratch};

/// What a freeze wrote. Its JSON is what `permafrost freeze --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FreezeReport {
    /// The archive.
    pub path: String,
    /// Its rows.
    pub rows: u64,
    /// Its columns.
    pub cols: usize,
    /// Its chunks.
    pub n_chunks: usize,
    /// The most rows in a chunk.
    pub chunk_rows: u64,
    /// The table's size as CSV in millions of bytes, estimated to within 2%.
    pub original_mb: f64,
    /// The archive's size in millions of bytes.
    pub stored_mb: f64,
    /// `original_mb` divided by `stored_mb`.
    pub ratio: f64,
    /// The percentage of `original_mb` that was saved.
    pub reduction_pct: f64,
    /// The seconds that it took.
    pub freeze_s: f64,
    /// The codec.
    pub codec: String,
    /// The partition columns, separated by commas.
    pub partition_by: Option<String>,
    /// The entries of the sparse index.
    pub index_entries: usize,
    /// The archive's fingerprint, to keep elsewhere for [`verify`](crate::verify).
    pub digest: String,
    /// The columns that `quant` has rounded.
    pub lossy_columns: Vec<String>,
    /// How the input was read, if it was a file of another format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<InputSummary>,
}

impl FreezeReport {
    fn new(Written { name, bytes, description }: Written, started: Instant) -> Self {
        let (header, original, stored) =
            (&description.header, description.original_bytes as f64, bytes as f64);
        Self {
            path: name,
            rows: description.rows(),
            cols: description.columns.len(),
            n_chunks: description.chunks.len(),
            chunk_rows: header.chunk_rows,
            original_mb: original / 1e6,
            stored_mb: stored / 1e6,
            ratio: original / stored,
            reduction_pct: 100.0 * (1.0 - stored / original.max(1.0)),
            freeze_s: started.elapsed().as_secs_f64(),
            codec: header.codec.clone(),
            partition_by: (!header.partition_by.is_empty()).then(|| header.partition_by.join(",")),
            index_entries: description.chunks.len(),
            digest: hex::encode(description.digest),
            lossy_columns: header.lossy.keys().cloned().collect(),
            input: None,
        }
    }
}

/// Writes a DataFrame to one archive at a path or URL, as `COPY` does.
///
/// When this returns, the file is complete and on disk. If it fails, nothing has changed.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{WriteOptions, freeze};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let sales = SessionContext::new().sql("SELECT value AS id, 2020 + value % 2 AS ano FROM range(5000)").await?;
/// let report = freeze(sales, "sales.permafrost", &WriteOptions::new().with_partition_by(["ano"])).await?;
/// assert_eq!((report.rows, report.n_chunks), (5000, 2));
/// # Ok(()) }
/// ```
pub async fn freeze(table: DataFrame, path: &str, options: &WriteOptions) -> Result<FreezeReport> {
    let started = Instant::now();
    let (state, input) = table.into_parts();
    let format = format_as_file_type(Arc::new(FormatFactory::for_one_file(options.clone())));
    let copy = LogicalPlanBuilder::copy_to(
        input,
        path.to_owned(),
        format,
        Default::default(),
        Vec::new(),
    )?
    .build()?;
    let plan = state.create_physical_plan(&copy).await?;
    // Subqueries put a node of their own above the sink.
    let mut spine = std::iter::successors(Some(&plan), |plan| plan.children().first().copied());
    let sink = spine
        .find_map(|plan| plan.downcast_ref::<DataSinkExec>()?.sink().downcast_ref::<ArchiveSink>());
    let sink =
        sink.ok_or_else(|| Error::option("freeze runs in this process; on a cluster, use COPY"))?;
    datafusion::physical_plan::collect(plan.clone(), state.task_ctx()).await?;
    let written = sink.take_written().ok_or_else(|| Error::internal("the sink did not run"))?;
    Ok(FreezeReport::new(written, started))
}

/// Like [`freeze`], for a stream of batches. `ctx` gives the stores and the memory pool.
pub async fn freeze_stream(
    ctx: &SessionContext,
    batches: SendableRecordBatchStream,
    path: &str,
    options: &WriteOptions,
) -> Result<FreezeReport> {
    let (started, place) =
        (Instant::now(), place(&ctx.runtime_env(), &Location::parse_literal(path)?)?);
    let written = write_file(
        &environment(&ctx.task_ctx())?,
        batches.schema(),
        to_batches(batches),
        &place,
        options,
    )
    .await?;
    Ok(FreezeReport::new(written, started))
}

/// The options of [`freeze_file`].
#[derive(Clone, Debug, Default)]
pub struct FreezeFileOptions {
    write: WriteOptions,
    input: InputOptions,
    read: ReadOptions,
    observer: Observer,
}

impl FreezeFileOptions {
    /// Writes with `options`, and detects how to read the input.
    pub fn new(options: WriteOptions) -> Self {
        Self { write: options, ..Self::default() }
    }

    /// Overrides guesses about a CSV or JSON input.
    pub fn with_input(mut self, options: InputOptions) -> Self {
        self.input = options;
        self
    }

    /// How to read an input that is itself an archive.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.read = options;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }
}

/// Freezes a CSV, JSON, Parquet, Arrow or Permafrost file. An `input` of `-` is standard input.
pub async fn freeze_file(
    ctx: &SessionContext,
    input: &str,
    output: &str,
    options: &FreezeFileOptions,
) -> Result<FreezeReport> {
    let (started, location) = (Instant::now(), Location::parse_literal(output)?);
    options.write.validate()?;
    check_distinct(ctx, input, &location).await?;
    let place = place(&ctx.runtime_env(), &location)?;
    // Find out now, not after a pass over the input, that the output cannot be written.
    Output::check(&place, options.write.overwrites()).await?;
    let scratch = scratch(&ctx.runtime_env());
    let Source { schema, batches, rows, summary } =
        Source::open(ctx, input, options, scratch.clone()).await?;
    let mut environment = environment(&ctx.task_ctx())?;
    environment.scratch = scratch;
    environment.on_rows = Arc::new(options.observer.counter(Stage::Writing, rows));
    let observer = if options.write.partition_by().is_empty() {
        &Observer::default()
    } else {
        &options.observer
    };
    let count = observer.counter(Stage::Grouping, rows);
    let batches = batches.inspect_ok(move |batch| count(batch.num_rows())).boxed();
    let written = write_file(&environment, schema, batches, &place, &options.write).await?;
    Ok(FreezeReport { input: summary, ..FreezeReport::new(written, started) })
}

struct Source {
    schema: SchemaRef,
    batches: Batches,
    rows: Option<u64>,
    summary: Option<InputSummary>,
}

impl Source {
    async fn open(
        ctx: &SessionContext,
        input: &str,
        options: &FreezeFileOptions,
        scratch: Scratch,
    ) -> Result<Self> {
        if Location::has_archive_extension(input) {
            return Self::of_archive(ctx, input, options, ()).await;
        }
        let (name, hints, observer) =
            (input.to_owned(), options.input.clone(), options.observer.clone());
        let progress = move |done, total| observer.report(Stage::Scanning, done, Some(total));
        let location = Location::parse_literal(input)?;
        let opened = match place(&ctx.runtime_env(), &location)? {
            _ if input == STANDARD_STREAM => {
                blocking(move || {
                    let name = "standard input";
                    let copy = scratch
                        .copy_of(&mut std::io::stdin())
                        .map_err(|error| error.in_file(name))?;
                    Input::open_copy(copy, name, &hints, &scratch, progress)
                })
                .await?
            }
            _ if !input.contains("://") => {
                blocking(move || Input::open(name.as_ref(), &hints, &scratch, progress)).await?
            }
            place => {
                let copy =
                    download(&place, &scratch).await.map_err(|error| error.in_file(input))?;
                blocking(move || Input::open_copy(copy, &name, &hints, &scratch, progress)).await?
            }
        };
        match opened {
            Input::Table(table) => Ok(Self::of_table(table)),
            Input::Archive(file) => {
                Self::of_archive(
                    ctx,
                    file.path().to_string_lossy().into_owned().as_str(),
                    options,
                    file,
                )
                .await
            }
        }
    }

    /// `owner` keeps a temporary copy alive for as long as it is read.
    async fn of_archive(
        ctx: &SessionContext,
        path: &str,
        options: &FreezeFileOptions,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let selection =
            Selection::plan(ctx, path, &UnfreezeOptions::new().with_read(options.read.clone()))
                .await?;
        let stream = selection.execute()?;
        let schema = stream.schema();
        let batches = to_batches(stream).inspect(move |_| _ = &owner).boxed();
        Ok(Self { schema, batches, rows: selection.rows, summary: None })
    }

    fn of_table(table: InputTable) -> Self {
        let (schema, rows, summary) = (table.schema(), table.rows(), Some(table.summary().clone()));
        // One thread reads it all: an allocator keeps spare memory for each thread that it has served.
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let reading = blocking(move || {
            for batch in table {
                if sender.blocking_send(batch?).is_err() {
                    break;
                }
            }
            Ok(())
        });
        let failure = futures::stream::once(reading).filter_map(async |end| end.err().map(Err));
        let batches = futures::stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
        Self { schema, batches: batches.chain(failure).boxed(), rows, summary }
    }
}

/// Text is read twice, so it is fetched once into a temporary file.
async fn download(place: &Place, scratch: &Scratch) -> Result<TemporaryFile> {
    let (mut file, mut parts) =
        (scratch.file()?, place.store.get(&place.path).await?.into_stream());
    while let Some(part) = parts.try_next().await? {
        file = blocking(move || Ok(file.write_all(&part).map(|()| file)?)).await?;
    }
    file.rewind()?;
    Ok(file)
}
