//! The partial states of whole chunks, from a file's index alone.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Decimal32Array, Decimal64Array, Decimal128Array, Float64Array,
    Int64Array, RecordBatch, UInt64Array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::numeric::sub;
use arrow::compute::{cast_with_options, is_not_null, nullif, take};
use arrow::datatypes::{DataType, FieldRef};
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column, Literal};
use datafusion::physical_plan::ExecutionPlan;
use permafrost_format::types::{is_widening, value_type};

use super::terms::Aggregation;
use crate::sql::scan::proof::{constants, only_nulls};
use crate::sql::scan::pruning::Containers;
use crate::sql::scan::view::{ColumnSource, FileView};
use crate::sql::scan::{Expression, STRICT};

/// The engine's own functions, which a user's of the same name is not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Builtin {
    Count,
    Min,
    Max,
    Sum,
    Avg,
}

impl Builtin {
    pub(super) fn of(function: &AggregateFunctionExpr) -> Option<Self> {
        let inner = function.fun().inner();
        let all = [
            (inner.is::<Count>(), Self::Count),
            (inner.is::<Min>(), Self::Min),
            (inner.is::<Max>(), Self::Max),
            (inner.is::<Sum>(), Self::Sum),
            (inner.is::<Avg>(), Self::Avg),
        ];
        all.into_iter().find_map(|(is_it, builtin)| is_it.then_some(builtin))
    }
}

/// Arrays with a row for each chunk, and whether that row is right.
type States = (Vec<ArrayRef>, BooleanBuffer);

impl Aggregation {
    /// Takes out of `chunks` those that are whole and whose states are known, and returns these.
    pub(in crate::sql::scan) fn answer_from_index(
        &self,
        view: &FileView,
        chunks: &mut Vec<usize>,
        is_whole: impl Fn(usize) -> bool,
    ) -> Option<RecordBatch> {
        let (keys, mut is_known) =
            constants(&self.keys, view).filter(|_| chunks.iter().any(|&it| is_whole(it)))?;
        let keys = keys.into_iter().map(|key| key.into_array(view.count()).ok());
        let mut columns = keys.collect::<Option<Vec<_>>>()?;
        for (function, call) in self.plan.aggr_expr().iter().zip(&self.calls) {
            let (states, own) = states(function, &call.plain_arguments, view)?;
            columns.extend(states);
            is_known = &is_known & &own;
        }

        let (known, left): (Vec<usize>, Vec<usize>) =
            chunks.iter().partition(|&&chunk| is_whole(chunk) && is_known.value(chunk));
        // These states go first, which would spoil an order among the groups.
        let is_sorted = self.plan.cache().output_ordering().is_some();
        (!known.is_empty() && (left.is_empty() || !is_sorted)).then_some(())?;
        let known = UInt64Array::from_iter_values(known.into_iter().map(|chunk| chunk as u64));
        let schema = self.plan.schema();
        (columns.len() == schema.fields().len()).then_some(())?;
        let typed = |(all, field): (&ArrayRef, &FieldRef)| {
            cast_with_options(&take(all, &known, None).ok()?, field.data_type(), &STRICT).ok()
        };
        let columns = columns.iter().zip(schema.fields()).map(typed).collect::<Option<_>>()?;
        RecordBatch::try_new(schema, columns).ok().inspect(|_| *chunks = left)
    }
}

fn states(
    function: &AggregateFunctionExpr,
    arguments: &[Expression],
    view: &FileView,
) -> Option<States> {
    let (builtin, rows) = (Builtin::of(function)?, view.row_counts()?);
    let argument = match arguments {
        [argument] if !function.is_distinct() => argument,
        _ => return None,
    };
    if let Some(literal) = argument.downcast_ref::<Literal>() {
        let counts_rows = builtin == Builtin::Count && !literal.value().is_null();
        return counts_rows
            .then(|| (vec![Arc::new(rows) as _], BooleanBuffer::new_set(view.count())));
    }
    let inner = argument.downcast_ref::<CastExpr>().map_or(argument, CastExpr::expr);
    let column = inner.downcast_ref::<Column>()?.index();
    let [own_type, given_type] = [inner, argument].map(|it| it.data_type(&view.schema).ok());
    let (own_type, given_type) = (own_type?, given_type?);
    let is_mean =
        builtin == Builtin::Avg && own_type.is_integer() && given_type == DataType::Float64;
    let (from, to) = (value_type(&own_type), value_type(&given_type));
    (is_mean || from == to || from.is_numeric() && is_widening(from, to)).then_some(())?;

    let (counts, is_empty) =
        (sub(&rows, &view.null_counts(column)).ok()?, only_nulls(column, view)?);
    let values = match builtin {
        Builtin::Count => counts.clone(),
        Builtin::Min => view.exact_bounds(column)?[0].clone(),
        Builtin::Max => view.exact_bounds(column)?[1].clone(),
        Builtin::Sum | Builtin::Avg => {
            let sums = sums(column, function.state_fields().ok()?.last()?.data_type(), view)?;
            nullif(&sums, &BooleanArray::new(is_empty.clone(), None)).ok()?
        }
    };
    let is_known = is_not_null(&values).ok()?.values() | &is_empty;
    Some((if builtin == Builtin::Avg { vec![counts, values] } else { vec![values] }, is_known))
}

/// In the type of a state. They wrap around, as the engine's do.
fn sums(column: usize, state: &DataType, view: &FileView) -> Option<ArrayRef> {
    use DataType::*;
    let scale_of = |data_type: &DataType| match *data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => Some(scale),
        _ => data_type.is_integer().then_some(0),
    };
    let sums = match &view.sources[column] {
        ColumnSource::Stored(stored) if view.keeps_values(column) => {
            let scale = scale_of(view.description().header.schema.field(*stored).data_type())?;
            let is_alike = scale_of(view.schema.field(column).data_type()) == Some(scale)
                && scale_of(state).unwrap_or(0) == scale;
            view.description().columns[*stored].sums.clone().filter(|_| is_alike)?
        }
        _ => Decimal128Array::new_null(view.count()),
    };
    Some(match state {
        Int64 => Arc::new(Int64Array::from_unary(&sums, |sum| sum as i64)),
        UInt64 => Arc::new(UInt64Array::from_unary(&sums, |sum| sum as u64)),
        Float64 => Arc::new(Float64Array::from_unary(&sums, |sum| sum as f64)),
        Decimal32(..) => Arc::new(
            Decimal32Array::from_unary(&sums, |sum| sum as i32).with_data_type(state.clone()),
        ),
        Decimal64(..) => Arc::new(
            Decimal64Array::from_unary(&sums, |sum| sum as i64).with_data_type(state.clone()),
        ),
        Decimal128(..) => Arc::new(sums.with_data_type(state.clone())),
        _ => return None,
    })
}
