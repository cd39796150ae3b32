//! Running an expression on a chunk's rows, and a dear one only once for rows that are equal.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use permafrost_format::Result;
use permafrost_format::encoding::Class;

use super::Expression;
use super::columns::Inputs;
use super::passed::Passed;
use super::payoff::Payoff;
use super::repeats::Repeats;

/// Expressions of the same columns.
pub(super) struct Formulas {
    pub inputs: Inputs,
    expressions: Vec<Expression>,
    /// Whether they cost more than hashing a row does.
    pub are_dear: bool,
    /// Of looking for equal rows. Absent if those need not give equal results.
    payoff: Option<Payoff>,
}

impl Formulas {
    pub(super) fn new(expressions: &[Expression], table: &SchemaRef) -> Result<Self> {
        let inputs = Inputs::of(expressions.iter().cloned(), table)?;
        let own = |it: &Expression| Ok(reassign_expr_columns(it.clone(), &inputs.schema)?);
        let is_dear = |it: &Expression| it.exists(|node| Ok(is_dear(node, table))).unwrap_or(false);
        Ok(Self {
            are_dear: expressions.iter().any(is_dear),
            payoff: (!expressions.iter().any(is_volatile)).then(Payoff::default),
            expressions: expressions.iter().map(own).collect::<Result<_>>()?,
            inputs,
        })
    }

    pub(super) fn is_volatile(&self) -> bool {
        self.payoff.is_none()
    }

    pub(super) fn on_batch(&self, batch: &RecordBatch) -> Result<Vec<ColumnarValue>> {
        self.expressions.iter().map(|expression| Ok(expression.evaluate(batch)?)).collect()
    }

    pub(super) fn on_rows(&self, passed: &mut Passed) -> Result<Vec<ColumnarValue>> {
        self.on_batch(&passed.batch(&self.inputs)?)
    }

    /// Their values in the first row of each kind, unless few rows are alike.
    pub(super) fn on_firsts(
        &self,
        passed: &mut Passed,
        may_hash: bool,
    ) -> Result<Option<(Vec<ColumnarValue>, Repeats)>> {
        let Some(payoff) = self.payoff.as_ref().filter(|payoff| payoff.is_worth_trying()) else {
            return Ok(None);
        };
        let repeats = passed.repeats(&self.inputs, may_hash)?;
        payoff.record(passed.count, repeats.as_ref().map_or(passed.count, |it| it.firsts.len()));
        let Some(repeats) = repeats else { return Ok(None) };
        Ok(Some((self.on_batch(&passed.batch_at(&self.inputs, &repeats.firsts)?)?, repeats)))
    }

    /// Their values in each row, by the quicker way.
    pub(super) fn evaluate(&self, passed: &mut Passed) -> Result<Vec<ColumnarValue>> {
        let firsts = if self.are_dear { self.on_firsts(passed, true)? } else { None };
        let Some((values, repeats)) = firsts else { return self.on_rows(passed) };
        let slots = UInt32Array::from(repeats.slots);
        let spread = |value| match value {
            ColumnarValue::Array(array) => Ok(take(&array, &slots, None)?.into()),
            scalar => Ok(scalar),
        };
        values.into_iter().map(spread).collect()
    }
}

/// Whether a node works on text, or is a function of a time.
fn is_dear(node: &Expression, table: &SchemaRef) -> bool {
    let has = |node: &Expression, suits: fn(&DataType) -> bool| {
        node.data_type(table).is_ok_and(|data_type| suits(&data_type))
    };
    let is_text = |node: &Expression| has(node, |it| Class::of(it) == Class::Bytes);
    let is_function = node.is::<ScalarFunctionExpr>();
    node.children().into_iter().any(|child| {
        is_text(node) || is_text(child) || is_function && has(child, DataType::is_temporal)
    })
}

/// One column of a scan's output.
pub(super) enum Computed {
    /// This column of the table. There may be thousands, so they take no schema of their own.
    Column(usize),
    Formula(Formulas),
}

impl Computed {
    pub(super) fn new(expression: &Expression, table: &SchemaRef) -> Result<Self> {
        match expression.downcast_ref::<Column>() {
            Some(column) => Ok(Self::Column(column.index())),
            None => Formulas::new(std::slice::from_ref(expression), table).map(Self::Formula),
        }
    }

    pub(super) fn columns(&self) -> &[usize] {
        match self {
            Self::Column(column) => std::slice::from_ref(column),
            Self::Formula(formula) => &formula.inputs.columns,
        }
    }

    pub(super) fn evaluate(&self, passed: &mut Passed) -> Result<ColumnarValue> {
        match self {
            Self::Column(column) => Ok(passed.column(*column)?.into()),
            Self::Formula(formula) => Ok(formula.evaluate(passed)?.swap_remove(0)),
        }
    }
}
