//! The sink at the top of a write's plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::datasource::sink::DataSink;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use permafrost_core::internal::{ErrorExt, fingerprint_of, into_engine_error, write_file_after};
use permafrost_core::{Error, ErrorKind, Result};

use super::{Write, stage, to_batches};
use crate::sql::{environment, open, place};

#[derive(Debug)]
pub(crate) struct ArchiveSink {
    pub write: Write,
    /// Whether its input is the list of files that other tasks have staged, rather than rows.
    pub only_commits: bool,
    input_schema: SchemaRef,
    metrics: ExecutionPlanMetricsSet,
}

impl ArchiveSink {
    pub(crate) fn new(write: Write) -> Self {
        let input_schema = write.schema.clone();
        Self { write, only_commits: false, input_schema, metrics: ExecutionPlanMetricsSet::new() }
    }

    pub(crate) fn committing(write: Write) -> Self {
        Self { only_commits: true, input_schema: stage::staged_schema(), ..Self::new(write) }
    }

    async fn run(&self, input: SendableRecordBatchStream, context: &TaskContext) -> Result<u64> {
        let Write { schema, destination, options } = &self.write;
        let environment = environment(context)?;
        let record = |name: &'static str, count: usize| {
            MetricBuilder::new(&self.metrics).global_counter(name).add(count)
        };
        let Some(folder) = self.write.folder(context)? else {
            let mut place = place(&context.runtime_env(), &destination.location)?;
            if let Some(fingerprint) = &destination.replaces {
                let old = open(&context.runtime_env(), place.head().await?).await?;
                if fingerprint_of(std::slice::from_ref(&old)) != *fingerprint {
                    let message = "it has changed since the statement was planned; run it again";
                    return Err(Error::new(ErrorKind::Changed, message).in_file(&place.name));
                }
                place.replaces = Some(old.object.meta);
            }
            let written = write_file_after(
                &environment,
                schema.clone(),
                to_batches(input),
                &place,
                options,
                destination.past(),
            )
            .await?;
            record("chunks_written", written.description.chunks.len());
            record("bytes_written", written.bytes as usize);
            return Ok(written.description.rows());
        };
        let mut staging = folder.staging()?;
        let staged = async {
            let mut files = match self.only_commits {
                true => stage::collect(input).await?,
                false => {
                    folder.stage(&environment, schema.clone(), to_batches(input), options).await?
                }
            };
            if files.is_empty()
                && destination.folder.as_ref().is_some_and(|layout| layout.keeps_empty)
            {
                files.push(folder.stage_empty(&environment, schema.clone(), options).await?);
            }
            record("files_written", files.len());
            Ok(files)
        };
        let staged = staged.await;
        staging.keep();
        // A cluster retries this task when its input is lost, and the retry needs what is staged.
        if self.only_commits
            && let Err(error) = staged
        {
            return Err(error);
        }
        folder.commit(staged).await
    }
}

impl DisplayAs for ArchiveSink {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let location = &self.write.destination.location;
        match format {
            DisplayFormatType::TreeRender => write!(f, "format=permafrost\nfile={location}"),
            _ => write!(f, "PermafrostSink({location})"),
        }
    }
}

#[async_trait]
impl DataSink for ArchiveSink {
    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn schema(&self) -> &SchemaRef {
        &self.input_schema
    }

    async fn write_all(
        &self,
        input: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> datafusion::error::Result<u64> {
        self.run(input, context).await.map_err(into_engine_error)
    }
}
