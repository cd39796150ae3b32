//! Taking from scans the dynamic filters that would prune rows which a query needs.
//!
//! DataFusion 55 makes two such kinds. It hands filters down by column name, so one that passes
//! a node with two columns of one name may end on the wrong one. And the filter of a `min` or
//! `max` ignores the aggregates beside it that have no bound, yet or ever.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;

use super::source::ArchiveSource;

const NAME: &str = "permafrost_sound_filters";

/// Runs after DataFusion's own rules. Without it, a scan takes no dynamic filter.
#[derive(Debug)]
pub(in crate::sql) struct SoundFiltersRule;

impl SoundFiltersRule {
    pub(super) fn is_in(session: &dyn Session) -> bool {
        session.physical_optimizers().iter().any(|rule| rule.name() == NAME)
    }
}

impl PhysicalOptimizerRule for SoundFiltersRule {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(keep_sound(plan, Vec::new())?.data)
    }

    fn name(&self) -> &str {
        NAME
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// `sound` has the ids of the filters from above that still mean what they meant there.
fn keep_sound(
    plan: Arc<dyn ExecutionPlan>,
    mut sound: Vec<u64>,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    if !sound.is_empty() && repeats_a_name(plan.as_ref()) {
        sound.clear();
    }
    if let Some(scan) = plan.downcast_ref::<DataSourceExec>() {
        return Ok(match without_unsound(scan, &sound) {
            Some(scan) => Transformed::yes(Arc::new(scan)),
            None => Transformed::no(plan),
        });
    }
    if plan.downcast_ref::<AggregateExec>().is_none_or(aggregates_one_column) {
        let produced = plan.dynamic_expressions_produced();
        sound.extend(produced.iter().filter_map(|filter| filter.expression_id()));
    }
    plan.map_children(|child| keep_sound(child, sound.clone()))
}

fn repeats_a_name(plan: &dyn ExecutionPlan) -> bool {
    let (schema, mut names) = (plan.schema(), HashSet::new());
    !schema.fields().iter().all(|field| names.insert(field.name()))
}

/// If so, all its aggregates get their bounds from the same row on.
fn aggregates_one_column(aggregate: &AggregateExec) -> bool {
    let arguments = aggregate.aggr_expr().iter().map(|function| function.expressions());
    aggregate.filter_expr().iter().all(Option::is_none)
        && arguments.collect::<Vec<_>>().windows(2).all(|pair| pair[0] == pair[1])
}

/// `None` if there is nothing to take away.
fn without_unsound(scan: &DataSourceExec, sound: &[u64]) -> Option<DataSourceExec> {
    let config = scan.data_source().downcast_ref::<FileScanConfig>()?;
    let source = config.file_source.downcast_ref::<ArchiveSource>()?;
    let is_sound = |filter: &Arc<dyn PhysicalExpr>| {
        filter.expression_id().is_some_and(|id| sound.contains(&id))
    };
    if source.dynamic_filters.iter().all(is_sound) {
        return None;
    }
    let mut source = source.clone();
    source.dynamic_filters.retain(is_sound);
    let mut config = config.clone();
    config.file_source = Arc::new(source.with_filters(Vec::new(), Vec::new()));
    Some(scan.clone().with_data_source(Arc::new(config)))
}
