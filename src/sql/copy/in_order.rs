//! Keeping the order of rows that has no declared ordering to protect it.
//!
//! Beneath a sink, the optimizer splits a scan and interleaves its parts, and drops a sort whose
//! columns are not selected. So such an input is optimized as a query of its own, and then shown
//! to the optimizer as a leaf.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{
    SendableRecordBatchStream, SessionState, SessionStateBuilder, TaskContext,
};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, displayable,
};
use futures::{StreamExt, TryStreamExt};
use permafrost_format::{Error, ErrorExt};

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// Runs the partitions of an optimized plan one after another.
#[derive(Debug)]
pub(crate) struct InOrderExec {
    pub plan: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

/// Where the order of a plan's rows comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Sources,
    Sort,
}

fn order_of(plan: &Arc<dyn ExecutionPlan>) -> Option<Order> {
    match plan.children().as_slice() {
        [] => Some(Order::Sources),
        _ if plan.is::<SortExec>() => Some(Order::Sort),
        children if plan.is::<UnionExec>() => children
            .iter()
            .all(|child| order_of(child) == Some(Order::Sources))
            .then_some(Order::Sources),
        [child] if plan.maintains_input_order() == [true] => order_of(child),
        _ => None,
    }
}

impl InOrderExec {
    pub(crate) fn new(plan: Arc<dyn ExecutionPlan>) -> Self {
        let (equivalences, one) =
            (EquivalenceProperties::new(plan.schema()), Partitioning::UnknownPartitioning(1));
        Self {
            properties: Arc::new(PlanProperties::new(
                equivalences,
                one,
                plan.pipeline_behavior(),
                plan.boundedness(),
            )),
            plan,
        }
    }

    /// Wraps `input`, which is not optimized yet, if its rows have an order to keep.
    pub(super) fn protect(
        input: Arc<dyn ExecutionPlan>,
        rules: &[Rule],
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(order) = order_of(&input) else {
            return Ok(input);
        };
        let mut config = config.clone();
        if order == Order::Sources {
            config.execution.target_partitions = 1;
        }
        let optimized = rules.iter().try_fold(input, |plan, rule| rule.optimize(plan, &config))?;
        Ok(Arc::new(Self::new(optimized)))
    }
}

/// Plans a query so that its rows come in the order in which `COPY` would write them.
pub(crate) async fn plan_in_order(
    state: &SessionState,
    query: &LogicalPlan,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut rules = state.physical_optimizers().to_vec();
    rules.insert(0, Arc::new(KeepOrder(rules.clone())));
    let builder = SessionStateBuilder::new_from_existing(state.clone());
    let plan =
        builder.with_physical_optimizer_rules(rules).build().create_physical_plan(query).await?;
    // Ballista sends the logical plan away, so the rule has not run.
    if plan.name() == "DistributedQueryExec" {
        return Err(Error::option("freeze runs in this process; on a cluster, use COPY").into());
    }
    Ok(plan)
}

/// Runs before the session's own rules, which it holds.
#[derive(Debug)]
struct KeepOrder(Vec<Rule>);

impl PhysicalOptimizerRule for KeepOrder {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // Subqueries put a node of their own above the query.
        if let Some(top) = plan.downcast_ref::<ScalarSubqueryExec>() {
            let input = self.optimize(top.input().clone(), config)?;
            let (subqueries, results) = (top.subqueries().to_vec(), top.results().clone());
            return Ok(Arc::new(ScalarSubqueryExec::new(input, subqueries, results)));
        }
        match plan.output_ordering().cloned() {
            Some(ordering) => Ok(Arc::new(SortPreservingMergeExec::new(ordering, plan))),
            None => InOrderExec::protect(plan, &self.0, config),
        }
    }

    fn name(&self) -> &str {
        "permafrost_keep_order"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

impl DisplayAs for InOrderExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let inner = displayable(self.plan.as_ref()).indent(false).to_string();
        match format {
            DisplayFormatType::TreeRender => Ok(()),
            _ => write!(
                f,
                "{}: [{}]",
                self.name(),
                inner.lines().map(str::trim).collect::<Vec<_>>().join(" <- ")
            ),
        }
    }
}

impl ExecutionPlan for InOrderExec {
    fn name(&self) -> &str {
        "InOrderExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    /// Those of the first source, which is what `EXPLAIN ANALYZE` is asked about.
    fn metrics(&self) -> Option<MetricsSet> {
        std::iter::successors(Some(&self.plan), |plan| plan.children().first().copied())
            .last()?
            .metrics()
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let plan = self.plan.clone();
        let partitions = futures::stream::iter(0..plan.output_partitioning().partition_count());
        let batches =
            partitions.map(move |partition| plan.execute(partition, context.clone())).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
