//! The sink at the top of a write's plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::datasource::sink::DataSink;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::StreamExt;
use permafrost_core::table::write_archive;
use permafrost_format::{Result, into_engine_error};

use super::{Write, stage, to_batches};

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
        let Write { destination, options, .. } = &self.write;
        let environment = self.write.environment(context)?;
        let table = self.write.table(context)?;
        let Some(append) = &destination.append else {
            let rows = self.write.rows(to_batches(input));
            let written = match &destination.overwrite {
                Some(overwrite) => {
                    overwrite.write_file(&environment, &table, rows, options).await?
                }
                None => write_archive(&environment, rows, table.place(), options).await?,
            };
            self.record("chunks_written", written.description.chunks.len());
            self.record("bytes_written", written.bytes as usize);
            return Ok(written.description.rows());
        };

        let mut files = match self.only_commits {
            true => stage::collect(input).await?,
            false => {
                append
                    .stage(&environment, &table, self.write.rows(to_batches(input)), options)
                    .await?
            }
        };
        if files.is_empty() && destination.keeps_empty {
            let no_rows = self.write.rows(futures::stream::empty().boxed());
            files = append.stage_empty(&environment, &table, no_rows, options).await?;
        }
        self.record("files_written", files.len());
        append.commit(&table, &files, destination.overwrite.as_ref()).await
    }

    fn record(&self, name: &'static str, count: usize) {
        MetricBuilder::new(&self.metrics).global_counter(name).add(count);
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
