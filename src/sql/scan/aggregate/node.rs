//! A partial aggregate whose scan does its work.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::TryStreamExt;
use permafrost_format::options::ReadOptionsExt;

use crate::sql::scan::{ArchiveSource, Expression};

/// Its child is the plain scan, which other rules may look at, and which shares its metrics.
#[derive(Debug)]
pub(crate) struct ScanAggregateExec {
    pub aggregate: Arc<AggregateExec>,
    /// It gives partial states, whatever its schema says.
    scan: DataSourceExec,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanAggregateExec {
    /// `None` unless the input of `aggregate` is a scan that can do it all.
    pub(crate) fn new(aggregate: AggregateExec) -> Option<Self> {
        let aggregate = Arc::new(aggregate);
        let scan = aggregate.input().downcast_ref::<DataSourceExec>()?;
        let mut config = scan.data_source().downcast_ref::<FileScanConfig>()?.clone();
        let source = config.file_source.downcast_ref::<ArchiveSource>()?;
        let is_plain = aggregate.filter_expr().iter().all(Option::is_none)
            && aggregate.aggr_expr().iter().all(|function| function.order_bys().is_empty())
            && !source.projection.iter().any(|projected| is_volatile(&projected.expr));
        (is_plain && config.limit.is_none() && source.settings.read.prunes()).then_some(())?;

        let source = ArchiveSource { aggregate: Some(aggregate.clone()), ..source.clone() };
        config.file_source = Arc::new(source);
        let scan = DataSourceExec::new(Arc::new(config));
        Some(Self { aggregate, scan, metrics: ExecutionPlanMetricsSet::new() })
    }

    pub(in crate::sql::scan) fn scan(&self) -> &DataSourceExec {
        &self.scan
    }

    /// `aggregate` on another input, in the scan if that is possible.
    pub(crate) fn on_input(
        aggregate: Arc<dyn ExecutionPlan>,
        input: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plain = replace_children_if_necessary(aggregate, input)?;
        let fused = plain.downcast_ref::<AggregateExec>().cloned().and_then(Self::new);
        Ok(fused.map_or(plain, |fused| Arc::new(fused)))
    }
}

impl DisplayAs for ScanAggregateExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format != DisplayFormatType::TreeRender {
            f.write_str("Permafrost")?;
        }
        self.aggregate.fmt_as(format, f)
    }
}

impl ExecutionPlan for ScanAggregateExec {
    fn name(&self) -> &str {
        "PermafrostAggregateExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.aggregate.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.aggregate.children()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Self::on_input(self.aggregate.clone(), children)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.aggregate.apply_expressions(visit)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let states = self.scan.execute(partition, context)?;
        let states = states.map_ok(move |batch| batch.record_output(&metrics));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), states)))
    }
}
