//! Finding the aggregates that a scan can start on.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};

use super::node::ScanAggregateExec;

type Plan = Arc<dyn ExecutionPlan>;

/// Runs last, so that no other rule need know the node that it makes.
#[derive(Debug)]
pub(crate) struct ScanAggregateRule;

impl PhysicalOptimizerRule for ScanAggregateRule {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let fuse = |plan: Plan| {
            let fused = plan.downcast_ref::<AggregateExec>().map(fused).transpose()?.flatten();
            Ok(fused.map_or(Transformed::no(plan), Transformed::yes))
        };
        Ok(plan.transform_up(fuse)?.data)
    }

    fn name(&self) -> &str {
        "permafrost_scan_aggregate"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn fused(aggregate: &AggregateExec) -> Result<Option<Plan>> {
    let with = |mode, groups: PhysicalGroupBy, input: Plan| {
        let (functions, filters) =
            (aggregate.aggr_expr().to_vec(), aggregate.filter_expr().to_vec());
        AggregateExec::try_new(mode, groups, functions, filters, input, aggregate.input_schema())
    };
    let partial = |input: &Plan| -> Result<Option<Plan>> {
        let partial = with(AggregateMode::Partial, aggregate.group_expr().clone(), input.clone())?;
        Ok(ScanAggregateExec::new(partial).map(|node| Arc::new(node) as Plan))
    };
    // A `DISTINCT` with a limit stops early, which a whole file's groups would not let it.
    if !aggregate.group_expr().is_single() && !aggregate.group_expr().is_true_no_grouping()
        || aggregate.limit_options().is_some() && aggregate.aggr_expr().is_empty()
    {
        return Ok(None);
    }

    let input = aggregate.input();
    let dealer = input.downcast_ref::<RepartitionExec>().filter(|dealer| {
        matches!(dealer.partitioning(), Partitioning::RoundRobinBatch(_))
            && aggregate.cache().output_ordering().is_none()
    });
    match (aggregate.mode(), dealer) {
        (AggregateMode::Partial, None) => partial(input),
        // The nodes above count on the number of partitions.
        (AggregateMode::Partial, Some(dealer)) => {
            let deal = |node| RepartitionExec::try_new(node, dealer.partitioning().clone());
            Ok(partial(dealer.input())?.map(deal).transpose()?.map(|it| Arc::new(it) as Plan))
        }
        (AggregateMode::Single, _) if input.output_partitioning().partition_count() == 1 => {
            let last = |node| with(AggregateMode::Final, aggregate.group_expr().as_final(), node);
            let last = partial(input)?.map(last).transpose()?;
            let last = last.filter(|last| last.schema() == aggregate.schema());
            Ok(last.map(|it| Arc::new(it.with_limit_options(aggregate.limit_options())) as Plan))
        }
        _ => Ok(None),
    }
}
