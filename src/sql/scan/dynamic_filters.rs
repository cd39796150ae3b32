//! Deciding what each scan does with its dynamic filters: nothing, prune, or filter rows too.
//!
//! DataFusion 55 makes three kinds that would lose rows. It hands filters down by column name, so
//! one that passes a node with two columns of one name may end on the wrong one. The filter of a
//! `min` or `max` ignores the aggregates beside it that have no bound, yet or ever. And a join
//! matches `0.0` with `-0.0`, while its filter tells them apart.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::sorts::sort::SortExec;

use super::source::ArchiveSource;

const NAME: &str = "permafrost_dynamic_filters";
/// Filtering so few rows costs next to nothing, and shrinks every join that is built on them.
const SMALL_TABLE_ROWS: usize = 1 << 18;

/// A filter from above that still means what it meant there.
#[derive(Clone, Copy)]
struct Sound {
    id: u64,
    is_of_inner_join: bool,
    /// A top-k drops the same rows itself, but only once all their columns have been made.
    is_of_sort: bool,
}

/// Runs after DataFusion's own rules. Without it, a scan takes no dynamic filter.
#[derive(Debug)]
pub(in crate::sql) struct DynamicFiltersRule;

impl DynamicFiltersRule {
    pub(super) fn is_in(session: &dyn Session) -> bool {
        session.physical_optimizers().iter().any(|rule| rule.name() == NAME)
    }
}

impl PhysicalOptimizerRule for DynamicFiltersRule {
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

fn keep_sound(
    plan: Arc<dyn ExecutionPlan>,
    mut sound: Vec<Sound>,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    if !sound.is_empty() && repeats_a_name(plan.as_ref()) {
        sound.clear();
    }
    if let Some(scan) = plan.downcast_ref::<DataSourceExec>() {
        return Ok(match revise(scan, &sound) {
            Some(scan) => Transformed::yes(Arc::new(scan)),
            None => Transformed::no(plan),
        });
    }
    if plan.downcast_ref::<AggregateExec>().is_none_or(aggregates_one_column)
        && !plan.downcast_ref::<HashJoinExec>().is_some_and(joins_on_floats)
    {
        let produced = plan.dynamic_expressions_produced();
        let is_of_inner_join = plan.downcast_ref::<HashJoinExec>().is_some_and(is_plain_inner);
        let ids = produced.iter().filter_map(|filter| filter.expression_id());
        sound.extend(ids.map(|id| Sound {
            id,
            is_of_inner_join,
            is_of_sort: plan.is::<SortExec>(),
        }));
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

fn joins_on_floats(join: &HashJoinExec) -> bool {
    let schema = join.right().schema();
    let mut types = join.on().iter().map(|(_, key)| key.data_type(&schema));
    types.any(|data_type| data_type.ok().is_none_or(|data_type| holds_floats(&data_type)))
}

fn holds_floats(data_type: &DataType) -> bool {
    let key = Schema::new([Arc::new(Field::new("", data_type.clone(), true))]);
    key.flattened_fields().iter().any(|part| match part.data_type() {
        DataType::Dictionary(_, values) => holds_floats(values),
        other => other.is_floating(),
    })
}

fn is_plain_inner(join: &HashJoinExec) -> bool {
    (*join.join_type(), *join.partition_mode(), join.null_equality())
        == (JoinType::Inner, PartitionMode::CollectLeft, NullEquality::NullEqualsNothing)
}

/// `None` if the scan can stay as it is.
fn revise(scan: &DataSourceExec, sound: &[Sound]) -> Option<DataSourceExec> {
    let config = scan.data_source().downcast_ref::<FileScanConfig>()?;
    let source = config.file_source.downcast_ref::<ArchiveSource>()?;
    if source.dynamic_filters.is_empty() {
        return None;
    }
    let is_small =
        config.statistics().num_rows.get_value().is_some_and(|&rows| rows <= SMALL_TABLE_ROWS);
    let (mut filtering, mut pruning, mut measured) = (Vec::new(), Vec::new(), Vec::new());
    // Beneath a `LIMIT`, a filter would change which rows are the first.
    for filter in source.dynamic_filters.iter().filter(|_| config.limit.is_none()) {
        // An expression could fail on a row that would never have reached the join.
        let is_on_columns = filter.children().iter().all(|key| key.is::<Column>());
        match sound.iter().find(|sound| Some(sound.id) == filter.expression_id()) {
            Some(sound)
                if is_on_columns && (sound.is_of_sort || sound.is_of_inner_join && is_small) =>
            {
                filtering.push(filter.clone());
            }
            Some(sound) => {
                pruning.push(filter.clone());
                measured.extend(
                    (sound.is_of_inner_join && is_on_columns)
                        .then(|| (filter.clone(), Arc::default())),
                );
            }
            None => {}
        }
    }
    if pruning.len() == source.dynamic_filters.len() && measured.is_empty() {
        return None;
    }
    let (mut source, mut config) = (source.clone(), config.clone());
    source.dynamic_filters.clear();
    source.join_filters = measured;
    config.file_source = Arc::new(source.with_filters(filtering, pruning));
    Some(scan.clone().with_data_source(Arc::new(config)))
}
