//! The row labels that pandas keeps as a range in a schema's metadata, instead of in a column.
//!
//! Such labels go by position, so they land on other rows once any are moved or left out.

use arrow::array::Int64Array;
use arrow::datatypes::{DataType, Field, Schema};
use permafrost_format::types::PANDAS_KEY;
use serde::Deserialize;
use serde_json::{Value, json};

/// What pyarrow calls the column of an index that has no usable name.
const UNNAMED_INDEX: &str = "__index_level_0__";

/// A `RangeIndex` that says more than where a row is.
#[derive(Clone, Debug, Deserialize)]
pub struct RowLabels {
    #[serde(default)]
    name: Value,
    start: i64,
    stop: i64,
    step: i64,
}

impl RowLabels {
    /// `None` also for the unnamed range from 0 that every data frame starts with.
    pub fn of(schema: &Schema) -> Option<Self> {
        let pandas = pandas_metadata(schema)?;
        let [index] = pandas.get("index_columns")?.as_array()?.as_slice() else { return None };
        let labels = Self::deserialize(index).ok()?;
        let is_plain = labels.name.is_null() && (labels.start, labels.step) == (0, 1);
        (index.get("kind")? == "range" && labels.step != 0 && !is_plain).then_some(labels)
    }

    /// Whether there is one label for each of so many rows.
    pub fn covers(&self, rows: u64) -> bool {
        let span =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        let step = u128::from(self.step.unsigned_abs());
        span.max(0).unsigned_abs().div_ceil(step) == u128::from(rows)
    }

    /// `schema` without its labels, so that pandas numbers the rows afresh.
    pub fn removed_from(schema: &Schema) -> Schema {
        edit(schema, |pandas| pandas["index_columns"] = json!([]))
    }

    /// `schema` with a last column for the labels, which pandas makes its index again.
    pub(crate) fn as_column_of(&self, schema: &Schema) -> Schema {
        let is_free = |name: &str| schema.column_with_name(name).is_none();
        let mut name =
            self.name.as_str().filter(|name| is_free(name)).unwrap_or(UNNAMED_INDEX).to_owned();
        while !is_free(&name) {
            name.push('_');
        }
        let schema = edit(schema, |pandas| {
            pandas["index_columns"] = json!([name]);
            if let Some(columns) = pandas["columns"].as_array_mut() {
                columns.push(json!({
                    "name": self.name,
                    "field_name": name,
                    "pandas_type": "int64",
                    "numpy_type": "int64",
                    "metadata": null,
                }));
            }
        });
        let mut fields = schema.fields().to_vec();
        fields.push(Field::new(name, DataType::Int64, true).into());
        Schema::new_with_metadata(fields, schema.metadata)
    }

    /// The labels of `count` rows, of which the first has the number `first`.
    pub(crate) fn values(&self, first: u64, count: usize) -> Int64Array {
        let label = |row: u64| self.start.wrapping_add((row as i64).wrapping_mul(self.step));
        Int64Array::from_iter_values((first..first + count as u64).map(label))
    }
}

fn pandas_metadata(schema: &Schema) -> Option<Value> {
    serde_json::from_str(schema.metadata().get(PANDAS_KEY)?).ok().filter(Value::is_object)
}

fn edit(schema: &Schema, change: impl FnOnce(&mut Value)) -> Schema {
    let mut schema = schema.clone();
    if let Some(mut pandas) = pandas_metadata(&schema) {
        change(&mut pandas);
        schema.metadata.insert(PANDAS_KEY.to_owned(), pandas.to_string());
    }
    schema
}
