//! Keeping the rows that a query left out from reaching an Arrow file through `COPY`.
//!
//! DataFusion's sink writes buffers as they are, and those of filtered views and dictionaries still
//! hold every row of their chunks.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::StreamExt;
use permafrost_format::compacted;

#[derive(Debug)]
pub(in crate::sql) struct ArrowSinkRule;

impl PhysicalOptimizerRule for ArrowSinkRule {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let wrap = |node: Arc<dyn ExecutionPlan>| {
            // The sink's type is private, so only its name tells it.
            let is_arrow = |exec: &&DataSinkExec| format!("{:?}", exec.sink()) == "ArrowFileSink";
            let Some(exec) = node.downcast_ref::<DataSinkExec>().filter(is_arrow) else {
                return Ok(Transformed::no(node));
            };
            let sink = Arc::new(CompactingSink(exec.clone()));
            let wrapped = DataSinkExec::new(exec.input().clone(), sink, exec.sort_order().clone());
            Ok(Transformed::yes(Arc::new(wrapped) as _))
        };
        Ok(plan.transform_down(wrap)?.data)
    }

    fn name(&self) -> &str {
        "permafrost_arrow_sink"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct CompactingSink(DataSinkExec);

impl DisplayAs for CompactingSink {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.sink().fmt_as(format, f)
    }
}

#[async_trait::async_trait]
impl DataSink for CompactingSink {
    fn schema(&self) -> &arrow::datatypes::SchemaRef {
        self.0.sink().schema()
    }

    async fn write_all(
        &self,
        input: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let schema = input.schema();
        let batches = input.map(|batch| Ok(compacted(&batch?)?));
        self.0
            .sink()
            .write_all(Box::pin(RecordBatchStreamAdapter::new(schema, batches)), context)
            .await
    }
}
