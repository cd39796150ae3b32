//! Batches of any columns as those of their table.

use std::collections::HashMap;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{FieldRef, SchemaRef};

use super::to_table_type;
use crate::error::Result;

/// Matches columns by name, casts them exactly, and fills those that a batch lacks with NULL.
pub struct Conformer(SchemaRef);

impl Conformer {
    /// For a table of `schema`.
    pub fn new(schema: SchemaRef) -> Self {
        Self(schema)
    }

    /// Fails if a value would change.
    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let own = batch.schema_ref().fields().iter().zip(batch.columns()).rev();
        let own: HashMap<&String, _> = own.map(|column| (column.0.name(), column)).collect();
        let column = |field: &FieldRef| match own.get(field.name()) {
            Some(&(own, array)) => to_table_type(array.clone(), own, field),
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        };
        let columns = self.0.fields().iter().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.0.clone(), columns, &options)?)
    }
}
