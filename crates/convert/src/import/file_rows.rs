//! The second pass over one file, whose columns become those of the table.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::SchemaRef;
use permafrost_core::store::Scratch;
use permafrost_format::{Error, ErrorExt, Result};

use super::SourceFile;
use super::batch::Batches;
use super::cast::cast_or_misfit;
use super::json::JsonColumns;
use super::options::TYPES;
use super::scan::FileReader;
use super::schema::ColumnPlan;
use super::supplied::{Constant, repeated};

/// A file that waits for its turn, and is not open meanwhile.
pub(super) struct PlannedFile {
    pub(super) file: SourceFile,
    pub(super) rows: u64,
    pub(super) reader: FileReader,
    pub(super) columns: Arc<[ColumnPlan]>,
    pub(super) json: Arc<JsonColumns>,
    /// Its name and its folders' keys. A column that it holds itself comes first.
    pub(super) constants: Vec<Constant>,
}

pub(super) struct FileRows {
    plan: PlannedFile,
    batches: Box<dyn Batches>,
    rows_read: u64,
}

impl PlannedFile {
    pub(super) fn open(self, scratch: &Scratch) -> Result<FileRows> {
        let Self { file, columns, .. } = &self;
        let batches = match &self.reader {
            FileReader::Csv(csv) => csv.batches(file, columns),
            FileReader::Json(json) => json.batches(file, &self.json, columns),
            FileReader::Columnar(columnar) => columnar.batches(file, scratch),
            FileReader::Lines(lines) => lines.batches(file),
        };
        let batches = batches.map_err(|error| file.blame(error))?;
        Ok(FileRows { plan: self, batches, rows_read: 0 })
    }
}

impl FileRows {
    pub(super) fn next_batch(&mut self, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        self.read(schema).map_err(|error| self.plan.file.blame(error))
    }

    fn read(&mut self, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        let PlannedFile { file, columns, .. } = &self.plan;
        let Some((own_arrays, rows)) = self.batches.next_batch()? else {
            file.check_unchanged()?;
            let (expected, found) = (self.plan.rows, self.rows_read);
            if expected != found {
                let message =
                    format!("it should hold {expected} rows, but {found} were read; it is damaged");
                return Err(Error::input(message));
            }
            return Ok(None);
        };
        let mut arrays: Vec<Option<ArrayRef>> = vec![None; schema.fields().len()];
        for (column, array) in columns.iter().zip(own_arrays) {
            let field = schema.field(column.position);
            let own = column.field.clone().with_data_type(array.data_type().clone());
            let array = cast_or_misfit(&array, &own, field, file.name(), self.rows_read);
            let array = array.map_err(|misfit| {
                let why = format!(
                    "which the column's type {} cannot hold without loss; give it another in {TYPES}",
                    field.data_type()
                );
                misfit.error(&column.name, &why)
            })?;
            arrays[column.position] = Some(array);
        }
        for (position, value) in &self.plan.constants {
            if arrays[*position].is_none() {
                arrays[*position] =
                    Some(repeated(value.as_deref(), schema.field(*position), rows)?);
            }
        }
        let filled = arrays.into_iter().zip(schema.fields());
        let arrays = filled
            .map(|(array, field)| array.unwrap_or_else(|| new_null_array(field.data_type(), rows)));
        self.rows_read += rows as u64;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(Some(RecordBatch::try_new_with_options(schema.clone(), arrays.collect(), &options)?))
    }
}
