//! The second pass over one file, whose columns become those of the table.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{Schema, SchemaRef};
use permafrost_core::store::{Scratch, Workers};
use permafrost_format::spelling::{RecipeSlot, Spelling};
use permafrost_format::{Error, ErrorExt, Result};

use super::SourceFile;
use super::batch::Batches;
use super::cast::cast_or_misfit;
use super::json::JsonColumns;
use super::options::TYPES;
use super::original::{Original, Reading};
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
    /// Its folders' keys. A column that it holds itself comes first.
    pub(super) constants: Vec<Constant>,
    /// The position of the column for its name.
    pub(super) source_column: Option<usize>,
    /// If its spelling is wanted, its position among the sources and the place for its recipe.
    pub(super) recipe: Option<(usize, RecipeSlot)>,
}

pub(super) struct FileRows {
    plan: PlannedFile,
    batches: Box<dyn Batches>,
    rows_read: u64,
    original: Option<Original>,
}

impl PlannedFile {
    pub(super) fn open(self, schema: &Schema, scratch: &Scratch) -> Result<FileRows> {
        let (Self { file, columns, .. }, is_taped) = (&self, self.recipe.is_some());
        let batches = match &self.reader {
            FileReader::Csv(csv) => csv.batches(file, columns, is_taped),
            FileReader::Json(json) => json.batches(file, &self.json, columns, is_taped),
            FileReader::Columnar(columnar) => columnar.batches(file, scratch),
            FileReader::Lines(lines) => lines.batches(file, is_taped),
            #[cfg(feature = "workbooks")]
            FileReader::Workbook(workbook) => Ok(workbook.batches(columns)),
        };
        let batches = batches.map_err(|error| file.blame(error))?;
        let wanted = self.recipe.clone().and_then(|recipe| Some((recipe, self.reading(schema)?)));
        let original = wanted.map(|(recipe, reading)| Original::new(recipe, file, reading));
        let original = original.transpose().map_err(|error| file.blame(error))?;
        Ok(FileRows { plan: self, batches, rows_read: 0, original })
    }

    fn reading(&self, schema: &Schema) -> Option<Reading> {
        let Self { file, columns, .. } = self;
        match &self.reader {
            FileReader::Csv(csv) => Some(csv.reading(file, columns)),
            FileReader::Json(json) => Some(json.reading(file, &self.json, (columns, schema))),
            FileReader::Lines(lines) => Some(lines.reading(file, columns)),
            _ => None,
        }
    }
}

impl FileRows {
    /// With their spelling, if that is wanted and the file is text.
    pub(super) fn next_batch(
        &mut self,
        schema: &SchemaRef,
    ) -> Result<Option<(RecordBatch, Option<Spelling>)>> {
        self.read_and_spell(schema).map_err(|error| self.plan.file.blame(error))
    }

    fn read_and_spell(
        &mut self,
        schema: &SchemaRef,
    ) -> Result<Option<(RecordBatch, Option<Spelling>)>> {
        let (first_row, batch) = (self.rows_read, self.read(schema)?);
        let mut spelling = None;
        if let (Some(batch), Some(original), Some(tape)) =
            (&batch, &mut self.original, self.batches.tape())
        {
            let spell = || tape.cut(batch.num_rows(), |cut| original.spell(batch, cut, first_row));
            spelling = Some(Workers::shared()?.install(spell)?);
        }
        // The writer needs the recipe as soon as it has the last row.
        if let Some(original) = self.original.take_if(|_| self.rows_read >= self.plan.rows) {
            while batch.is_some() && self.read(schema)?.is_some() {}
            let tape = self.batches.tape().ok_or_else(|| Error::internal("a file has no text"))?;
            original.finish(tape, &self.plan.file)?;
        }
        Ok(batch.map(|batch| (batch, spelling)))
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
        let name = self
            .batches
            .sheet()
            .map_or_else(|| file.file_name().to_owned(), |it| file.name_of_sheet(it));
        let own_name = self.plan.source_column.map(|position| (position, Some(name)));
        for (position, value) in own_name.iter().chain(&self.plan.constants) {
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
