//! The rows of anything that can be frozen: a file of another format, or an archive.

use arrow::datatypes::SchemaRef;
use datafusion::prelude::SessionContext;
use futures::StreamExt;
use permafrost_convert::{Input, InputOptions, InputSummary};
use permafrost_core::internal::{Batches, Location, Scratch};
use permafrost_core::{ReadOptions, Result};

use super::progress::Observer;
use super::unfreeze::Selection;
use super::{Stage, UnfreezeOptions};
use crate::sql::copy::to_batches;
use crate::sql::input::{open_input, read_on_one_thread};

#[derive(Clone, Debug, Default)]
pub(super) struct SourceOptions {
    pub input: InputOptions,
    pub read: ReadOptions,
    pub observer: Observer,
}

pub(super) struct Source {
    pub schema: SchemaRef,
    pub batches: Batches,
    pub rows: Option<u64>,
    /// Absent for an archive.
    pub summary: Option<InputSummary>,
}

impl Source {
    pub(super) async fn open(
        ctx: &SessionContext,
        input: &str,
        options: &SourceOptions,
        scratch: Scratch,
    ) -> Result<Self> {
        if Location::has_archive_extension(input) {
            return Self::of_archive(ctx, input, options, ()).await;
        }
        let observer = options.observer.clone();
        let progress = move |done, total| observer.report(Stage::Scanning, done, Some(total));
        match open_input(&ctx.runtime_env(), input, options.input.clone(), scratch, progress)
            .await?
        {
            Input::Table(table) => Ok(Self {
                schema: table.schema(),
                rows: table.rows(),
                summary: Some(table.summary().clone()),
                batches: read_on_one_thread(table),
            }),
            Input::Archive(file) => {
                let path = file.path().to_string_lossy().into_owned();
                Self::of_archive(ctx, &path, options, file).await
            }
        }
    }

    /// `owner` keeps a temporary copy alive for as long as it is read.
    async fn of_archive(
        ctx: &SessionContext,
        path: &str,
        options: &SourceOptions,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let all_rows = UnfreezeOptions::new().with_read(options.read.clone());
        let selection = Selection::plan(ctx, path, &all_rows).await?;
        let stream = selection.execute()?;
        let schema = stream.schema();
        let batches = to_batches(stream).inspect(move |_| _ = &owner).boxed();
        Ok(Self { schema, batches, rows: selection.rows, summary: None })
    }
}
