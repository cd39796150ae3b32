//! Taking a `DELETE`'s condition from its plan before the optimizer can.
//!
//! DataFusion hands a provider only the filters that survive optimization, and none means every
//! row. `WHERE false`, `id = NULL`, `IN (SELECT …)` and `LIMIT` all lose theirs.

use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, WriteOp};
use datafusion::optimizer::AnalyzerRule;
use permafrost_format::{Error, ErrorExt, ErrorKind};

use crate::sql::PermafrostTable;

/// A `DELETE` as it was written.
#[derive(Debug)]
pub(crate) struct RowsToDelete {
    /// The name by which the condition knows the table.
    pub(super) table: TableReference,
    pub(super) condition: Option<Expr>,
    pub(super) limit: Option<Expr>,
}

impl RowsToDelete {
    /// `None` for any plan but a scan, a filter and a limit, none of them optimized.
    fn of(plan: &LogicalPlan) -> Option<Self> {
        let (limit, plan) = match plan {
            LogicalPlan::Limit(limit) if limit.skip.is_none() => {
                (limit.fetch.as_deref().cloned(), &*limit.input)
            }
            other => (None, other),
        };
        let (condition, plan) = match plan {
            LogicalPlan::Filter(filter) => (Some(filter.predicate.clone()), &*filter.input),
            other => (None, other),
        };
        match plan {
            LogicalPlan::TableScan(scan) if scan.filters.is_empty() && scan.fetch.is_none() => {
                Some(Self { table: scan.table_name.clone(), condition, limit })
            }
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(in crate::sql) struct DeleteRule;

impl AnalyzerRule for DeleteRule {
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan.transform_down(hand_to_table)?.data)
    }

    fn name(&self) -> &str {
        "permafrost_delete"
    }
}

fn hand_to_table(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Dml(statement) = &plan else {
        return Ok(Transformed::no(plan));
    };
    let target =
        source_as_provider(&statement.target).ok().filter(|_| statement.op == WriteOp::Delete);
    let table = target.as_ref().and_then(|target| target.downcast_ref::<PermafrostTable>());
    // A plan may be analyzed twice.
    let Some(mut table) = table.filter(|table| table.settings.rows_to_delete.is_none()).cloned()
    else {
        return Ok(Transformed::no(plan));
    };
    let rows = RowsToDelete::of(&statement.input)
        .ok_or_else(|| Error::new(ErrorKind::Unsupported, "DELETE takes only WHERE and LIMIT"))?;
    table.settings.rows_to_delete = Some(Arc::new(rows));
    let mut statement = statement.clone();
    let nothing =
        EmptyRelation { produce_one_row: false, schema: statement.input.schema().clone() };
    statement.input = Arc::new(LogicalPlan::EmptyRelation(nothing));
    statement.target = provider_as_source(Arc::new(table));
    Ok(Transformed::yes(LogicalPlan::Dml(statement)))
}
