//! What a file's index proves of whole chunks: that all their rows pass a filter, or share a value.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast_with_options;
use arrow::compute::kernels::cmp::eq;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::DynamicFilterTracking;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, IsNotNullExpr, Literal,
};

use super::computed::Formulas;
use super::filter::verdicts;
use super::pruning::{Containers, keeps_order};
use super::view::FileView;
use super::{Expression, STRICT};

/// For each chunk, whether `filter` is surely true of every row. `None` is for none.
pub(super) fn all_pass(filter: &Expression, view: &FileView) -> Option<BooleanBuffer> {
    if let Some(test) = filter.downcast_ref::<IsNotNullExpr>()
        && let Some(column) = test.arg().downcast_ref::<Column>()
    {
        return without_nulls(column.index(), view);
    }
    let by_parts = filter.downcast_ref::<BinaryExpr>().and_then(|both| {
        let [left, right] = [both.left(), both.right()];
        let compare = |op| Arc::new(BinaryExpr::new(left.clone(), op, right.clone())) as Expression;
        match both.op() {
            Operator::And => Some(&all_pass(left, view)? & &all_pass(right, view)?),
            Operator::Or => either(all_pass(left, view), all_pass(right, view)),
            Operator::NotEq => {
                let [below, above] = [Operator::Lt, Operator::Gt].map(compare);
                either(by_bounds(&below, view), by_bounds(&above, view))
            }
            _ => by_bounds(filter, view),
        }
    });
    by_parts.or_else(|| by_constants(filter, view))
}

fn either(one: Option<BooleanBuffer>, other: Option<BooleanBuffer>) -> Option<BooleanBuffer> {
    one.into_iter().chain(other).reduce(|one, other| &one | &other)
}

fn are_equal(one: &dyn Array, other: &dyn Array) -> Option<BooleanBuffer> {
    let equal: ArrayRef = Arc::new(eq(&one, &other).ok()?);
    verdicts(equal.into(), one.len()).ok()
}

fn without_nulls(column: usize, view: &FileView) -> Option<BooleanBuffer> {
    are_equal(&view.null_counts(column), &UInt64Array::from(vec![0; view.count()]))
}

pub(super) fn only_nulls(column: usize, view: &FileView) -> Option<BooleanBuffer> {
    are_equal(&view.null_counts(column), &view.row_counts()?)
}

/// A comparison with a constant that holds at both bounds holds between them too.
fn by_bounds(filter: &Expression, view: &FileView) -> Option<BooleanBuffer> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq};
    let comparison = filter.downcast_ref::<BinaryExpr>()?;
    let is_ordering = matches!(comparison.op(), Eq | Lt | LtEq | Gt | GtEq);
    let side = match [comparison.left(), comparison.right()] {
        [side, other] | [other, side] if is_ordering && other.is::<Literal>() => side,
        _ => return None,
    };
    let inner = side.downcast_ref::<CastExpr>().map_or(side, CastExpr::expr);
    let column = inner.downcast_ref::<Column>()?.index();
    let own_type = view.schema.field(column).data_type();
    keeps_order(own_type, &side.data_type(&view.schema).ok()?).then_some(())?;

    let formula = Formulas::new(std::slice::from_ref(filter), &view.schema).ok()?;
    let holds_at = |bounds: Option<ArrayRef>| {
        let bounds = cast_with_options(&bounds?, own_type, &STRICT).ok()?;
        let batch = formula.inputs.batch(view.count(), |_| Ok(bounds.clone())).ok()?;
        verdicts(formula.on_batch(&batch).ok()?.pop()?, view.count()).ok()
    };
    let bounds = view.bounds(column)?;
    Some(&(&holds_at(bounds.min)? & &holds_at(bounds.max)?) & &without_nulls(column, view)?)
}

fn by_constants(filter: &Expression, view: &FileView) -> Option<BooleanBuffer> {
    (!DynamicFilterTracking::classify(filter).contains_dynamic_filter()).then_some(())?;
    let formula = Formulas::new(std::slice::from_ref(filter), &view.schema).ok()?;
    let (mut values, is_constant) = constants(&formula, view)?;
    Some(&verdicts(values.pop()?, view.count()).ok()? & &is_constant)
}

/// The values of `formulas` in each chunk, and whether all its rows have those. `None` is for none.
pub(super) fn constants(
    formulas: &Formulas,
    view: &FileView,
) -> Option<(Vec<ColumnarValue>, BooleanBuffer)> {
    let (mut arrays, mut is_constant) = (BTreeMap::new(), BooleanBuffer::new_set(view.count()));
    for &column in &formulas.inputs.columns {
        let [least, greatest] = view.exact_bounds(column)?;
        let has_one = &are_equal(&least, &greatest)? & &without_nulls(column, view)?;
        is_constant = &is_constant & &(&has_one | &only_nulls(column, view)?);
        let own_type = view.schema.field(column).data_type();
        arrays.insert(column, cast_with_options(&least, own_type, &STRICT).ok()?);
    }
    (is_constant.count_set_bits() > 0 && !formulas.is_volatile()).then_some(())?;
    let batch = formulas.inputs.batch(view.count(), |column| Ok(arrays[&column].clone())).ok()?;
    Some((formulas.on_batch(&batch).ok()?, is_constant))
}
