//! DataFusion casts the rows of an `INSERT` to the table's types, and rounds or cuts them to fit.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use arrow::util::display::array_value_to_string;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Projection, Values, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use permafrost_convert::cast_as_input;
use permafrost_format::types::{Cast, is_json, is_text, is_widening, round_trip};
use permafrost_format::{Error, ErrorExt};

/// The query of an `INSERT` with its own types, for the sink to convert. Also names those of its
/// columns that go into text.
pub(super) fn without_planned_casts(
    input: LogicalPlan,
    table: &Schema,
) -> Result<(LogicalPlan, Vec<String>)> {
    let constants = |plan| match plan {
        LogicalPlan::Values(values) => exact_values(values, table).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    };
    let LogicalPlan::Projection(top) = input.clone() else {
        return Ok((input, Vec::new()));
    };
    let query = Arc::unwrap_or_clone(top.input).transform_up_with_subqueries(constants)?.data;

    let (mut columns, mut text_columns) = (top.expr, Vec::new());
    for (column, field) in columns.iter_mut().zip(table.fields()) {
        let Expr::Alias(alias) = column else { continue };
        if let Expr::Cast(planned) = &*alias.expr
            && matches!(*planned.expr, Expr::Column(_))
        {
            *alias.expr = Expr::clone(&planned.expr);
        }
        if let Expr::Column(own) = &*alias.expr
            && is_text(field.data_type())
        {
            text_columns.push(own.name.clone());
        }
    }
    Ok((LogicalPlan::Projection(Projection::try_new(columns, Arc::new(query))?), text_columns))
}

/// The planner casts each of the `VALUES` by itself, to the type of its column.
fn exact_values(mut values: Values, table: &Schema) -> Result<LogicalPlan> {
    let no_columns = DFSchema::empty();
    let simplifier = ExprSimplifier::new(SimplifyContext::builder().with_current_time().build());
    for (place, value) in values.values.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
        let Expr::Cast(planned) = &*value else { continue };
        let wanted = planned.field.data_type();
        let same_place = table.fields().get(place).filter(|field| field.data_type() == wanted);
        let field = same_place.or(table.fields().iter().find(|field| field.data_type() == wanted));
        let to = Field::new(field.map_or("", |field| field.name()), wanted.clone(), true);
        match simplifier.simplify(simplifier.coerce(Expr::clone(&planned.expr), &no_columns)?)? {
            Expr::Literal(constant, _) => {
                let from = Field::new("", constant.data_type(), true);
                let converted = convert_exactly(&constant.to_array()?, &from, &to)?;
                *value = lit(ScalarValue::try_from_array(&converted, 0)?);
            }
            other if is_widening(&other.get_type(&no_columns)?, wanted) => {}
            other => return Err(misfit(&other.to_string(), &to).into()),
        }
    }
    Ok(LogicalPlan::Values(values))
}

/// The values of a query's column as those of the table's column `to`, or an error that names it.
pub(crate) fn convert_exactly(
    array: &ArrayRef,
    from: &Field,
    to: &Field,
) -> permafrost_format::Result<ArrayRef> {
    // SQL has no type for JSON, so its text is taken to be that.
    let from = if is_json(to) && is_text(from.data_type()) { to } else { from };
    let convert = |array: &ArrayRef| Cast { reinterpret }.apply(array, from, to);
    convert(array).ok_or_else(|| {
        let row = (0..array.len()).find(|&row| convert(&array.slice(row, 1)).is_none());
        let value = array_value_to_string(array, row.unwrap_or(0)).unwrap_or_default();
        misfit(&format!("{:?}", String::from_iter(value.chars().take(60))), to)
    })
}

fn reinterpret(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let field = |data_type: &DataType| Field::new("", data_type.clone(), true);
    let as_input = cast_as_input(array, &field(array.data_type()), &field(to));
    as_input.or_else(|| match to {
        _ if [array.data_type(), to].contains(&&DataType::Boolean) => None,
        _ if !array.data_type().is_string() => round_trip(array, to),
        // As in SQL, text without an offset is a time in the column's zone.
        DataType::Timestamp(_, zone @ Some(_)) => {
            let exact =
                cast(array, &DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())).ok()?;
            round_trip(&exact, to).filter(|_| exact.null_count() == array.null_count())
        }
        DataType::Interval(_) => {
            cast(array, to).ok().filter(|it| it.null_count() == array.null_count())
        }
        _ => round_trip(array, to),
    })
}

fn misfit(value: &str, to: &Field) -> Error {
    let message = format!(
        "its type {} cannot hold {value} without loss. `permafrost add` widens a column; to change \
         the value instead, SELECT it with a CAST",
        to.data_type()
    );
    Error::input(message).in_column(to.name())
}
