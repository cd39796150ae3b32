//! `UNION` gives its sides one type, and would round a file's long integers or respell its numbers.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, Projection, Union, Volatility, create_udf,
};
use permafrost_format::types::{becomes_text, unify_all, widen};
use permafrost_format::{Error, ErrorExt};

use super::{convert_exactly, provider_of};
use crate::sql::functions::SourceTable;

/// Where a side reads a source, whose types are only guesses, the sides meet by the one rule for types.
pub(super) fn with_exact_unions(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut has_source = false;
    let mut has_changed = false;
    let rewrite = |plan: LogicalPlan| {
        Ok(Transformed::yes(match plan {
            LogicalPlan::TableScan(ref scan) => {
                has_source |= provider_of::<SourceTable>(&scan.source).is_some();
                plan
            }
            LogicalPlan::Union(union) if has_source => {
                has_changed = true;
                LogicalPlan::Union(exact(union)?)
            }
            plan if has_changed => super::with_new_types(plan)?,
            plan => plan,
        }))
    };
    Ok(plan.transform_up_with_subqueries(rewrite)?.data)
}

fn exact(union: Union) -> Result<Union> {
    let mut wanted = Vec::new();
    for place in 0..union.schema.fields().len() {
        let sides = union.inputs.iter().filter_map(|side| side.schema().fields().get(place));
        wanted.push(checked_field(&Vec::from_iter(sides.cloned()))?);
    }
    let convert = |side: Arc<LogicalPlan>| {
        let own = side.schema().columns().into_iter().zip(side.schema().fields());
        let columns = own.zip(&wanted).map(|((column, from), to)| match to {
            Some(to) => converted(Expr::Column(column.clone()), from, to)
                .alias_qualified(column.relation, column.name),
            None => Expr::Column(column),
        });
        Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(columns.collect(), side)?)))
    };
    match wanted.iter().any(Option::is_some) {
        true => Union::try_new_with_loose_types(
            union.inputs.into_iter().map(convert).collect::<Result<_>>()?,
        ),
        false => Union::try_new_with_loose_types(union.inputs),
    }
}

/// The field for one column of all the sides, unless the engine's own choice can lose nothing.
fn checked_field(sides: &[FieldRef]) -> Result<Option<FieldRef>> {
    if sides.iter().try_fold(DataType::Null, |wide, it| widen(&wide, it.data_type())).is_some() {
        return Ok(None);
    }
    let keeps_spelling =
        |all: &FieldRef| !sides.iter().any(|it| becomes_text(it.data_type(), all.data_type()));
    unify_all(sides).ok().filter(keeps_spelling).map(Some).ok_or_else(|| {
        let types = Vec::from_iter(sides.iter().map(|side| side.data_type().to_string()));
        let message = format!(
            "the sides of a UNION have the types {}; read the files together, as with \
             read_source('folder/*.csv'), or write a CAST",
            types.join(" and ")
        );
        Error::input(message).in_column(sides[0].name()).into()
    })
}

fn converted(column: Expr, from: &FieldRef, to: &FieldRef) -> Expr {
    let (name, own, wanted) = (
        format!("exactly_as_{}", to.data_type()),
        from.data_type().clone(),
        to.data_type().clone(),
    );
    let (from, to) = (from.clone(), Field::clone(to));
    let convert = move |values: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(values)?;
        Ok(ColumnarValue::Array(convert_exactly(&arrays[0], &from, &to)?))
    };
    create_udf(&name, vec![own], wanted, Volatility::Immutable, Arc::new(convert))
        .call(vec![column])
}
