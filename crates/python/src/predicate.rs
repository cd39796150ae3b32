//! Conditions from Python. Their values are Arrow arrays, never text of SQL.

use arrow::array::{ArrayData, make_array};
use arrow::ipc::root_as_footer;
use arrow_pyarrow::PyArrowType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, ident, lit};
use datafusion_permafrost::Filter;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// `_predicates.Predicate`.
#[derive(FromPyObject)]
pub struct Predicate {
    operator: String,
    column: String,
    values: Option<PyArrowType<ArrayData>>,
    parts: Vec<Predicate>,
}

impl Predicate {
    fn scalars(&self) -> PyResult<Vec<ScalarValue>> {
        let arrays = self.values.iter().map(|values| make_array(values.0.clone()));
        let scalars = arrays.flat_map(|array| {
            (0..array.len()).map(move |row| ScalarValue::try_from_array(&array, row))
        });
        scalars
            .collect::<Result<_, _>>()
            .map_err(|error| PyValueError::new_err(format!("filter: {error}")))
    }

    /// For a user's own `filter`, in which text stands for a value of its column's type.
    pub fn to_filter(&self) -> PyResult<Filter> {
        Ok(match (self.operator.as_str(), self.scalars()?.as_slice()) {
            ("in", values) => Filter::one_of(&self.column, values.to_vec()),
            ("between", [low, high]) => Filter::between(&self.column, low.clone(), high.clone()),
            _ => self.to_expression()?.into(),
        })
    }

    pub fn to_expression(&self) -> PyResult<Expr> {
        let (column, values) =
            (ident(&self.column), Vec::from_iter(self.scalars()?.into_iter().map(lit)));
        let parts =
            self.parts.iter().map(Self::to_expression).collect::<PyResult<Vec<_>>>()?.into_iter();
        let compare = |operator, value: &Expr| binary_expr(column.clone(), operator, value.clone());
        Ok(match (self.operator.as_str(), values.as_slice()) {
            ("and", _) => parts.reduce(Expr::and).unwrap_or(lit(true)),
            ("or", _) => parts.reduce(Expr::or).unwrap_or(lit(false)),
            ("null", _) => column.is_null(),
            ("valid", _) => column.is_not_null(),
            ("in", []) => lit(false),
            ("in", _) => column.in_list(values, false),
            ("!=", [value]) => compare(Operator::NotEq, value),
            ("<", [value]) => compare(Operator::Lt, value),
            ("<=", [value]) => compare(Operator::LtEq, value),
            (">", [value]) => compare(Operator::Gt, value),
            (">=", [value]) => compare(Operator::GtEq, value),
            (other, _) => {
                return Err(PyValueError::new_err(format!("filter: unknown operator {other:?}")));
            }
        })
    }
}

/// The steps of a pickled pyarrow expression. They are the metadata of an Arrow file, with keys that
/// repeat, of which pyarrow's own reader keeps only the first.
#[pyfunction]
pub fn expression_steps(file: &[u8]) -> Option<Vec<(String, String)>> {
    const MAGIC_BYTES: usize = 6;
    let (rest, length) = file.get(..file.len().checked_sub(MAGIC_BYTES)?)?.split_last_chunk()?;
    let footer =
        root_as_footer(rest.get(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?..)?)
            .ok()?;
    let steps = footer.schema()?.custom_metadata()?.iter();
    steps.map(|step| Some((step.key()?.to_owned(), step.value()?.to_owned()))).collect()
}
