//! Parquet and Arrow IPC, which bring their own types.
//!
//! The first pass reads only their metadata, unless a column is to have another type than its own.

mod ipc;
mod parquet;
mod parquet_types;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow::datatypes::{Field, Schema, SchemaRef};
use permafrost_core::store::Scratch;
use permafrost_format::{Error, ErrorExt, Result};

use self::ipc::ARROW;
use self::parquet::PARQUET;
use super::batch::{BATCH_ROWS, Batches, rows_per_batch};
use super::cast::cast_or_misfit;
use super::options::Settings;
use super::scan::{FileReader, Scan, Scanner};
use super::schema::ColumnGroup;
use super::stored::StoredBytes;
use super::target::Target;
use super::{InputSummary, SourceFile};
use crate::nested::with_leaves_of;
use crate::pandas::RowLabels;

pub(super) use self::ipc::is_old_arrow_stream;

type Reader = Box<dyn RecordBatchReader + Send>;

/// What the metadata of a file says.
struct Description {
    /// The schema that the decoder is to give.
    decoded: SchemaRef,
    /// The same, with the metadata that the decoder drops.
    schema: Schema,
    rows: u64,
    warning: Option<String>,
}

#[derive(Clone)]
pub(super) struct ColumnarFile {
    format: &'static str,
    decoded: SchemaRef,
    /// With a last column for the `labels`, if there are any.
    schema: SchemaRef,
    labels: Option<RowLabels>,
    rows: u64,
}

pub(super) fn scan_parquet(scanner: &Scanner) -> Result<Scan> {
    scan(scanner, PARQUET, parquet::describe)
}

pub(super) fn scan_arrow(scanner: &Scanner) -> Result<Scan> {
    scan(scanner, ARROW, ipc::describe)
}

fn scan(
    scanner: &Scanner,
    format: &'static str,
    describe: fn(&StoredBytes) -> Result<Description>,
) -> Result<Scan> {
    let bytes = scanner.file.seekable(scanner.scratch)?;
    let Description { decoded, mut schema, rows, warning } = describe(&bytes)?;
    let mut summary = InputSummary::new(&format.to_lowercase());
    summary.warnings.extend(warning);
    if scanner.options.all_text || !scanner.options.text_columns.is_empty() {
        summary.warnings.push(format!(
            "{format} columns keep their own types; --all-text and --text-columns do not apply"
        ));
    }
    let mut labels = RowLabels::of(&schema);
    // pandas ignores a range that does not match the rows, as after a filter by another program.
    if labels.take_if(|labels| !labels.covers(rows)).is_some() {
        schema = RowLabels::removed_from(&schema);
    }
    if let Some(labels) = &labels {
        schema = labels.as_column_of(&schema);
        let name = schema.fields().last().map_or("", |field| field.name());
        summary.guesses.push(format!("the pandas index is the column {name:?}"));
    }
    let file = ColumnarFile { format, decoded, schema: Arc::new(schema), labels, rows };
    let fields = file.fields_for_targets(scanner, bytes)?;
    Ok(Scan {
        rows,
        settings: Settings::of_format(&summary.format),
        summary,
        columns: Some(ColumnGroup {
            schema: Some(file.schema.clone()),
            ..ColumnGroup::of_fields(scanner.file.name(), fields)
        }),
        reader: FileReader::Columnar(file),
    })
}

impl ColumnarFile {
    pub(super) fn batches(&self, file: &SourceFile, scratch: &Scratch) -> Result<Box<dyn Batches>> {
        Ok(Box::new(self.slices(file.seekable(scratch)?)?))
    }

    fn slices(&self, bytes: StoredBytes) -> Result<Slices> {
        let reader = match self.format {
            PARQUET => parquet::read(bytes, &self.decoded, self.rows)?,
            _ => ipc::read(bytes)?,
        };
        let rest = RecordBatch::new_empty(Schema::empty().into());
        Ok(Slices { file: self.clone(), reader, rest, slice_rows: BATCH_ROWS, rows_read: 0 })
    }

    /// The fields, each with its target's type if that holds its values. Reads them to find out.
    fn fields_for_targets(&self, scanner: &Scanner, bytes: StoredBytes) -> Result<Vec<Field>> {
        let own = self.schema.fields();
        let mut fields: Vec<_> = own.iter().map(|field| Field::clone(field)).collect();
        let mut on_trial = Vec::new();
        for (column, field) in fields.iter_mut().enumerate() {
            if let Some(target) = scanner.targets.of_own(field.name())
                && target.field.data_type() != field.data_type()
            {
                *field = Field::clone(&target.field).with_name(field.name());
                on_trial.push((column, target));
            }
        }
        if on_trial.is_empty() {
            return Ok(fields);
        }
        let mut slices = self.slices(bytes)?;
        let mut rows_above = 0;
        while let Some((arrays, rows)) = slices.next_batch()? {
            for (column, target) in std::mem::take(&mut on_trial) {
                let name = own[column].name();
                let file = scanner.file.name();
                match cast_or_misfit(&arrays[column], &own[column], &target.field, file, rows_above)
                {
                    Ok(_) => on_trial.push((column, target)),
                    Err(misfit) => {
                        let wider = target.widened(own[column].data_type());
                        let wider = wider.ok_or_else(|| target.refuse(name, &misfit))?;
                        fields[column] = Target::field_of(None, name, wider);
                    }
                }
            }
            rows_above += rows as u64;
        }
        Ok(fields)
    }
}

/// Runs a decoder that may panic on a damaged file.
fn catching_panics<T, E: ToString>(
    format: &str,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged".to_owned(),
    };
    Err(Error::input(format!("cannot read this as a {format} file: {cause}")))
}

/// Cuts the batches of a reader down to size.
struct Slices {
    file: ColumnarFile,
    reader: Reader,
    rest: RecordBatch,
    slice_rows: usize,
    rows_read: u64,
}

impl Batches for Slices {
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        while self.rest.num_rows() == 0 {
            let next = catching_panics(self.file.format, || self.reader.next().transpose())?;
            let Some(batch) = next else { return Ok(None) };
            let sizes =
                batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
            self.slice_rows = rows_per_batch(batch.num_rows(), sizes.flatten().sum());
            self.rest = batch;
        }
        let rows = self.slice_rows.min(self.rest.num_rows());
        let slice = self.rest.slice(0, rows);
        self.rest = self.rest.slice(rows, self.rest.num_rows() - rows);
        // The types differ at most by the metadata of their inner fields.
        let annotated = slice.columns().iter().zip(self.file.schema.fields());
        let annotated = annotated.map(|(array, field)| {
            with_leaves_of(array, field.data_type(), &|leaf, _| Ok(leaf.clone()))
        });
        let mut arrays = annotated.collect::<Result<Vec<_>>>()?;
        if let Some(labels) = &self.file.labels {
            arrays.push(Arc::new(labels.values(self.rows_read, rows)));
        }
        self.rows_read += rows as u64;
        Ok(Some((arrays, rows)))
    }
}
