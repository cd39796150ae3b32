//! Freezing a file of another format, or another archive.

use std::sync::Arc;
use std::time::Instant;

use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};
use permafrost_convert::{InputOptions, InputOptionsExt};
use permafrost_core::store::{Location, Output};
use permafrost_core::table::{joining_folder_of, write_archive};
use permafrost_database::Address;
use permafrost_format::Result;
use permafrost_format::options::{ReadOptions, WriteOptions, WriteOptionsExt};
use permafrost_format::types::Precedent;

use super::FreezeReport;
use crate::api::database::check_names_no_rows;
use crate::api::progress::Observer;
use crate::api::source::{Archives, Inputs, Source, SourceOptions, archives_keep_their_columns};
use crate::api::{Progress, Stage, check_distinct};
use crate::sql::{environment, place, read_options, scratch};

/// The options of [`freeze_file`].
#[derive(Clone, Debug, Default)]
pub struct FreezeFileOptions {
    pub(in crate::api) write: WriteOptions,
    pub(in crate::api) source: SourceOptions,
    pub(in crate::api) types_from: Option<String>,
}

impl FreezeFileOptions {
    /// Writes with `options`, and detects how to read the input.
    pub fn new(options: WriteOptions) -> Self {
        Self { write: options, ..Self::default() }
    }

    /// Overrides guesses about an input of another format.
    pub fn with_input(mut self, options: InputOptions) -> Self {
        self.source.input = options;
        self
    }

    /// Takes the types of columns, the order of dates and the decimal mark from these archives.
    pub fn with_types_from(mut self, location: impl Into<String>) -> Self {
        self.types_from = Some(location.into());
        self
    }

    /// How to read an input that is itself an archive.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.source.read = options;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.source.observer = Observer::new(observe);
        self
    }

    pub(in crate::api) fn changes_columns(&self) -> bool {
        self.types_from.is_some() || self.source.input.changes_columns()
    }

    pub(in crate::api) async fn precedent(
        &self,
        ctx: &SessionContext,
    ) -> Result<Option<Precedent>> {
        let Some(location) = &self.types_from else {
            return Ok(None);
        };
        let mut archives = Archives::default();
        archives.add(ctx, location, &self.source.read).await?;
        archives.precedent(ctx, &self.source.read).await.map(Some)
    }
}

/// Freezes a CSV, JSON, Parquet, Arrow or Permafrost file, a workbook, a zip, or the rows of a database that the input options `table`, `where` or `query` name.
/// An `input` of `-` is standard input.
///
/// An archive keeps what `options` leave open: its comment, partitions, codec, expiry and sources.
pub async fn freeze_file(
    ctx: &SessionContext,
    input: &str,
    output: &str,
    options: &FreezeFileOptions,
) -> Result<FreezeReport> {
    freeze_files(ctx, &[input], output, options).await
}

/// Like [`freeze_file`], for several files that make one table. Their columns match by name.
pub async fn freeze_files(
    ctx: &SessionContext,
    inputs: &[&str],
    output: &str,
    options: &FreezeFileOptions,
) -> Result<FreezeReport> {
    let (started, location) = (Instant::now(), Location::parse_literal(output)?);
    options.write.validate()?;
    let read = read_options(ctx.copied_config().options(), &options.source.read);
    let write = options.write.clone().or_keys_of(&read);
    write.recipients()?;
    for input in inputs.iter().filter(|input| Address::of_url(input).is_none()) {
        check_distinct(ctx, input, &location).await?;
    }
    let place = place(&ctx.runtime_env(), &location)?;
    // Find out now, not after a pass over the input, that the output cannot be written.
    Output::check(&place, options.write.overwrites()).await?;
    let scratch = scratch(&ctx.runtime_env());
    let means = (&scratch, &options.source.observer);
    let opened = Inputs::open(ctx, inputs, &options.source.input, &read, means).await?;
    if !matches!(opened, Inputs::Database(_)) {
        check_names_no_rows(&options.source.input)?;
    }
    let mut source = match opened {
        Inputs::Database(rows) => rows.source(),
        Inputs::Files(files) => {
            let source = options.source.for_writing(&write);
            Source::of_files(files, &source, options.precedent(ctx).await?, &scratch).await?
        }
        Inputs::Archives(_) if options.changes_columns() => {
            return Err(archives_keep_their_columns());
        }
        Inputs::Archives(archives) => {
            Source::of_archives(ctx, archives, &options.source.read).await?
        }
    };
    let write = source.write_options(&joining_folder_of(&place, &write).await?, &read)?;
    let (rows, summary, access) = (source.rows, source.summary.take(), source.access);
    let mut environment = environment(&ctx.task_ctx())?;
    (environment.scratch, environment.access) = (scratch, access);
    environment.on_rows = Arc::new(options.source.observer.counter(Stage::Writing, rows));
    let observer = if write.partition_by().is_empty() && write.sort_by().is_empty() {
        &Observer::default()
    } else {
        &options.source.observer
    };
    let count = observer.counter(Stage::Grouping, rows);
    let mut rows = source.into_rows(&write, &read).await?;
    rows.batches = rows.batches.inspect_ok(move |batch| count(batch.num_rows())).boxed();
    let written = write_archive(&environment, rows, &place, &write).await?;
    Ok(FreezeReport { input: summary, ..FreezeReport::new(written, started) })
}
