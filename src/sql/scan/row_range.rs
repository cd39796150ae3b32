//! `WHERE file_row_index() BETWEEN …` as a row range of the table.
//!
//! DataFusion takes the function for volatile and keeps such a filter above the scan. The filter
//! stays where it is; the scan is only told which rows can pass it.

use std::ops::Range;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::functions::core::file_row_index::FileRowIndexFunc;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use permafrost_format::options::ReadOptionsExt;

use crate::sql::{PermafrostTable, read_options};

const ALL: Range<i128> = 0..u64::MAX as i128;

#[derive(Debug)]
pub(in crate::sql) struct RowRangeRule;

impl OptimizerRule for RowRangeRule {
    fn name(&self) -> &str {
        "permafrost_row_range"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let rows = match &plan {
            LogicalPlan::Filter(filter) => passing_rows(&filter.predicate, &filter.input),
            _ => ALL,
        };
        if rows == ALL {
            return Ok(Transformed::no(plan));
        }
        let clamp = |row: i128| row.clamp(ALL.start, ALL.end) as u64;
        narrow(plan, &(clamp(rows.start)..clamp(rows.end)), config)
    }
}

/// Hands the range down through the nodes that neither number nor limit rows.
fn narrow(
    plan: LogicalPlan,
    rows: &Range<u64>,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Filter(_) | LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) => {
            plan.map_children(|child| narrow(child, rows, config))
        }
        LogicalPlan::TableScan(mut scan) if scan.fetch.is_none() => {
            let provider = source_as_provider(&scan.source).ok();
            let table =
                provider.as_ref().and_then(|provider| provider.downcast_ref::<PermafrostTable>());
            let narrowed = table
                .filter(|table| read_options(&config.options(), &table.settings.read).prunes())
                .and_then(|table| {
                    Some(table.clone().with_rows(rows.clone()))
                        .filter(|narrowed| narrowed.settings.rows != table.settings.rows)
                });
            let is_changed =
                narrowed.map(|table| scan.source = provider_as_source(Arc::new(table))).is_some();
            Ok(Transformed::new_transformed(LogicalPlan::TableScan(scan), is_changed))
        }
        other => Ok(Transformed::no(other)),
    }
}

/// A range outside which `predicate` is never true.
fn passing_rows(predicate: &Expr, input: &LogicalPlan) -> Range<i128> {
    let hull = |a: Range<i128>, b: Range<i128>| a.start.min(b.start)..a.end.max(b.end);
    let compare = |operator: Operator, limit: &Expr| match (operator, integer(limit)) {
        (Operator::Eq, Some(row)) => row..row + 1,
        (Operator::Lt, Some(row)) => ALL.start..row,
        (Operator::LtEq, Some(row)) => ALL.start..row + 1,
        (Operator::Gt, Some(row)) => row + 1..ALL.end,
        (Operator::GtEq, Some(row)) => row..ALL.end,
        _ => ALL,
    };
    match predicate {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => {
                let (a, b) = (passing_rows(left, input), passing_rows(right, input));
                a.start.max(b.start)..a.end.min(b.end)
            }
            Operator::Or => hull(passing_rows(left, input), passing_rows(right, input)),
            _ if is_row_index(left, input) => compare(*op, right),
            _ if is_row_index(right, input) => op.swap().map_or(ALL, |op| compare(op, left)),
            _ => ALL,
        },
        Expr::Between(Between { expr, negated: false, low, high }) if is_row_index(expr, input) => {
            compare(Operator::GtEq, low).start..compare(Operator::LtEq, high).end
        }
        Expr::InList(list) if !list.negated && is_row_index(&list.expr, input) => {
            list.list.iter().map(|row| compare(Operator::Eq, row)).reduce(hull).unwrap_or(ALL)
        }
        _ => ALL,
    }
}

fn integer(expression: &Expr) -> Option<i128> {
    match expression {
        Expr::Literal(ScalarValue::Int64(value), _) => value.map(i128::from),
        _ => None,
    }
}

fn is_row_index(expression: &Expr, input: &LogicalPlan) -> bool {
    match (expression, input) {
        (Expr::ScalarFunction(call), _) => call.func.inner().is::<FileRowIndexFunc>(),
        (Expr::Alias(alias), _) => is_row_index(&alias.expr, input),
        (Expr::Column(_), LogicalPlan::Filter(filter)) => is_row_index(expression, &filter.input),
        (Expr::Column(column), LogicalPlan::Projection(projection)) => input
            .schema()
            .maybe_index_of_column(column)
            .is_some_and(|index| is_row_index(&projection.expr[index], &projection.input)),
        (Expr::Column(column), LogicalPlan::SubqueryAlias(alias)) => {
            input.schema().maybe_index_of_column(column).is_some_and(|index| {
                is_row_index(
                    &Expr::Column(alias.input.schema().qualified_field(index).into()),
                    &alias.input,
                )
            })
        }
        _ => false,
    }
}
