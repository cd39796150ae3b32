//! The first step of a cluster's write to a folder: each partition stages its own files.

use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::{TryFutureExt, TryStreamExt};
use permafrost_core::table::Appended;
use permafrost_format::{Error, ErrorExt, into_engine_error};

use super::{Write, to_batches};

/// Returns a row for each staged file. Only the rows of a task's successful try reach the
/// commit, so a retry adds nothing twice.
#[derive(Debug)]
pub(crate) struct StageExec {
    input: Arc<dyn ExecutionPlan>,
    pub write: Write,
    properties: Arc<PlanProperties>,
}

/// Each row is a [`Appended`] file as JSON.
pub(super) fn staged_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("file", DataType::Utf8, false)]))
}

pub(super) async fn collect(
    input: SendableRecordBatchStream,
) -> permafrost_format::Result<Vec<Appended>> {
    let batches: Vec<RecordBatch> = input.try_collect().await?;
    let files =
        batches.iter().flat_map(|batch| batch.column(0).as_string::<i32>().iter().flatten());
    files.map(|json| serde_json::from_str(json).map_err(Error::internal)).collect()
}

impl StageExec {
    pub(crate) fn new(input: Arc<dyn ExecutionPlan>, write: Write) -> Self {
        let partitioning =
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(staged_schema()),
            partitioning,
            EmissionType::Final,
            input.boundedness(),
        );
        Self { input, write, properties: Arc::new(properties) }
    }
}

async fn stage(
    write: Write,
    input: SendableRecordBatchStream,
    context: Arc<TaskContext>,
) -> permafrost_format::Result<RecordBatch> {
    let append = write.destination.append.as_ref();
    let append = append.ok_or_else(|| Error::internal("only a folder is staged"))?;
    let rows = write.rows(to_batches(input));
    let files = append
        .stage(&write.environment(&context)?, &write.table(&context)?, rows, &write.options)
        .await?;
    let rows = files.iter().map(|file| serde_json::to_string(file).map_err(Error::internal));
    let rows = StringArray::from(rows.collect::<Result<Vec<_>, _>>()?);
    Ok(RecordBatch::try_new(staged_schema(), vec![Arc::new(rows)])?)
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.write.destination.location)
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        "PermafrostStageExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input = children.pop().ok_or_else(|| Error::internal("a stage needs an input"))?;
        Ok(Arc::new(Self::new(input, self.write.clone())))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let staged =
            stage(self.write.clone(), self.input.execute(partition, context.clone())?, context);
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            staged_schema(),
            futures::stream::once(staged.map_err(into_engine_error)),
        )))
    }
}
