//! One chunk's share in an aggregate: its groups, and the arguments of each function.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_plan::aggregates::AggregateExec;
use permafrost_format::Result;
use permafrost_format::encoding::Class;

use super::index::Builtin;
use crate::sql::scan::Expression;
use crate::sql::scan::computed::{Computed, Formulas};
use crate::sql::scan::passed::Passed;

/// An aggregate in terms of a table's columns.
pub(in crate::sql::scan) struct Aggregation {
    pub(super) plan: Arc<AggregateExec>,
    pub(super) keys: Formulas,
    /// Whether the engine would take longer to find a row's group than hashing its codes does.
    hashes_keys: bool,
    pub(super) calls: Vec<Call>,
    /// What the scan's projection computes for several arguments, as columns past the table's.
    shared: BTreeMap<usize, Computed>,
    table_width: usize,
}

pub(super) struct Call {
    /// Of the table's own columns.
    pub plain_arguments: Vec<Expression>,
    arguments: Formulas,
    /// The arguments and then the keys, if a row that repeats those changes nothing.
    distinct: Option<Formulas>,
}

pub(in crate::sql::scan) struct Terms {
    pub(super) rows: usize,
    /// For each slot, or else for each row.
    pub(super) keys: Vec<ArrayRef>,
    /// For each row.
    pub(super) slots: Option<Vec<u32>>,
    pub(super) arguments: Vec<Arguments>,
}

pub(super) struct Arguments {
    pub values: Vec<ColumnarValue>,
    /// The rows that they are of, if not all.
    pub rows: Option<Vec<u32>>,
}

impl Aggregation {
    pub(in crate::sql::scan) fn new(
        plan: Arc<AggregateExec>,
        projection: &ProjectionExprs,
        table: &SchemaRef,
    ) -> Result<Self> {
        let (mut fields, mut formulas) = (table.fields().to_vec(), BTreeMap::new());
        let mut as_columns = Vec::new();
        for (projected, output) in projection.iter().zip(plan.input().schema().fields()) {
            let mut column = projected.expr.clone();
            if !column.is::<Column>() {
                let name =
                    format!("{}{}", table.fields()[table.fields().len() - 1].name(), fields.len());
                formulas.insert(fields.len(), column);
                column = Arc::new(Column::new(&name, fields.len()));
                fields.push(Arc::new(Field::clone(output).with_name(name)));
            }
            as_columns.push(ProjectionExpr::new(column, &projected.alias));
        }
        let (wide, as_columns) = (Arc::new(Schema::new(fields)), ProjectionExprs::new(as_columns));
        let through = |projection: &ProjectionExprs, expressions: Vec<Expression>| {
            let each = expressions.iter().map(|it| Ok(projection.unproject_expr(it)?));
            each.collect::<Result<Vec<_>>>()
        };

        let keys = through(projection, plan.group_expr().input_exprs())?;
        let call = |function: &Arc<AggregateFunctionExpr>| {
            let plain_arguments = through(projection, function.expressions())?;
            let with_keys = || Formulas::new(&[&plain_arguments[..], &keys].concat(), table);
            Ok(Call {
                arguments: Formulas::new(&through(&as_columns, function.expressions())?, &wide)?,
                distinct: ignores_repeats(function).then(with_keys).transpose()?,
                plain_arguments,
            })
        };
        let calls: Vec<Call> = plan.aggr_expr().iter().map(call).collect::<Result<_>>()?;
        formulas
            .retain(|place, _| calls.iter().any(|it| it.arguments.inputs.columns.contains(place)));
        let shared =
            formulas.into_iter().map(|(place, it)| Ok((place, Computed::new(&it, table)?)));

        let (key_count, keys) = (keys.len(), Formulas::new(&keys, table)?);
        Ok(Self {
            hashes_keys: key_count > 1 || keys.are_dear,
            shared: shared.collect::<Result<_>>()?,
            table_width: table.fields().len(),
            plan,
            keys,
            calls,
        })
    }

    /// Those of the table that it reads.
    pub(in crate::sql::scan) fn columns(&self) -> impl Iterator<Item = usize> {
        let formulas = self.calls.iter().map(|call| &call.arguments).chain([&self.keys]);
        let columns = formulas.flat_map(|formulas| &formulas.inputs.columns);
        let columns = columns.chain(self.shared.values().flat_map(Computed::columns));
        columns.copied().filter(|&column| column < self.table_width)
    }

    pub(in crate::sql::scan) fn terms(&self, passed: &mut Passed) -> Result<Terms> {
        let rows = passed.count;
        let has_groups = !self.plan.group_expr().is_true_no_grouping();
        let firsts = if has_groups { self.keys.on_firsts(passed, self.hashes_keys)? } else { None };
        let (keys, count, slots) = match firsts {
            Some((keys, repeats)) => (keys, repeats.firsts.len(), Some(repeats.slots)),
            None => (self.keys.on_rows(passed)?, rows, None),
        };
        let keys = keys.into_iter().map(|key| Ok(key.into_array(count)?)).collect::<Result<_>>()?;

        // These go first, since they keep their columns decoded for the others.
        let distinct = self.calls.iter().map(|call| call.distinct_arguments(passed));
        let distinct: Vec<_> = distinct.collect::<Result<_>>()?;
        for (&place, formula) in &self.shared {
            let array = formula.evaluate(passed)?.into_array(rows)?;
            passed.made.insert(place, array);
        }
        let arguments = self.calls.iter().zip(distinct).map(|(call, distinct)| match distinct {
            Some(arguments) => Ok(arguments),
            None => Ok(Arguments { values: call.arguments.evaluate(passed)?, rows: None }),
        });
        Ok(Terms { rows, keys, slots, arguments: arguments.collect::<Result<_>>()? })
    }
}

impl Call {
    fn distinct_arguments(&self, passed: &mut Passed) -> Result<Option<Arguments>> {
        let Some(distinct) = &self.distinct else { return Ok(None) };
        Ok(distinct.on_firsts(passed, false)?.map(|(mut values, repeats)| {
            values.truncate(self.plain_arguments.len());
            Arguments { values, rows: Some(repeats.firsts) }
        }))
    }
}

/// Whether it needs each value only once, and takes longer for a row than finding repeats does.
fn ignores_repeats(function: &AggregateFunctionExpr) -> bool {
    match Builtin::of(function) {
        Some(Builtin::Min | Builtin::Max) => {
            Class::of(function.field().data_type()) == Class::Bytes
        }
        builtin => builtin.is_some() && function.is_distinct(),
    }
}
