//! Freezing a file of another format, or another archive.

use std::sync::Arc;
use std::time::Instant;

use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};
use permafrost_convert::InputOptions;
use permafrost_core::internal::{Location, Output, WriteOptionsExt, write_file};
use permafrost_core::{ReadOptions, Result, WriteOptions};

use super::FreezeReport;
use crate::api::progress::Observer;
use crate::api::source::{Source, SourceOptions};
use crate::api::{Progress, Stage, check_distinct};
use crate::sql::{environment, place, scratch};

/// The options of [`freeze_file`].
#[derive(Clone, Debug, Default)]
pub struct FreezeFileOptions {
    write: WriteOptions,
    source: SourceOptions,
}

impl FreezeFileOptions {
    /// Writes with `options`, and detects how to read the input.
    pub fn new(options: WriteOptions) -> Self {
        Self { write: options, ..Self::default() }
    }

    /// Overrides guesses about a CSV or JSON input.
    pub fn with_input(mut self, options: InputOptions) -> Self {
        self.source.input = options;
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
        Source::open(ctx, input, &options.source, scratch.clone()).await?;
    let mut environment = environment(&ctx.task_ctx())?;
    environment.scratch = scratch;
    environment.on_rows = Arc::new(options.source.observer.counter(Stage::Writing, rows));
    let observer = if options.write.partition_by().is_empty() {
        &Observer::default()
    } else {
        &options.source.observer
    };
    let count = observer.counter(Stage::Grouping, rows);
    let batches = batches.inspect_ok(move |batch| count(batch.num_rows())).boxed();
    let written = write_file(&environment, schema, batches, &place, &options.write).await?;
    Ok(FreezeReport { input: summary, ..FreezeReport::new(written, started) })
}
