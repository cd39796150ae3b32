//! Delimited text.
//!
//! `record` splits one record into fields. From a `sample` of the first records, `delimiter` and
//! `titles` guess the `layout`. `rows` then streams the table, the same way in both passes.

mod delimiter;
mod layout;
mod names;
mod record;
mod rows;
mod sample;
mod titles;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use permafrost_core::Result;

pub(crate) use self::delimiter::SEPARATORS;
use self::layout::Layout;
use self::rows::{Row, Rows};
use super::batch::{BATCH_BYTES, BATCH_ROWS, VALUE_BYTES};
use super::source::Source;
use super::text::Text;
use super::values::{Candidates, ColumnBuilder, Conventions, NullTokens, Remarks};
use super::{Batches, InputOptions, InputSummary, InputTable, Progress};

/// Makes the first pass and prepares the second.
pub(super) fn open(
    source: Source,
    mut text: Text,
    options: &InputOptions,
    progress: Progress,
) -> Result<InputTable> {
    let mut summary = InputSummary::new("csv");
    let layout = Layout::detect(&mut text, options, &mut summary)?;
    let (mut rows, header) = Rows::after_header(text, &layout)?;
    let mut names = names::column_names(header.as_deref(), layout.width);
    options.check_text_columns(names.iter().map(String::as_str))?;

    let nulls = NullTokens::new(options.null_values.as_deref());
    let candidates = |name: &String| {
        if options.keeps_as_text(name) {
            Candidates::text()
        } else {
            Candidates::fields(options.decimal)
        }
    };
    let mut all_candidates: Vec<_> = names.iter().map(candidates).collect();
    let (mut row_count, mut used_width) = (0, 0);
    while let Some(row) = rows.next()? {
        if let Row::Values(record) = row {
            for (index, (candidates, field)) in
                all_candidates.iter_mut().zip(record.fields()).enumerate()
            {
                if let Some(field) = field {
                    candidates.observe_field(field, &nulls, record.line);
                    used_width = used_width.max(index + 1);
                }
            }
        }
        row_count += 1;
        if row_count % 1024 == 0 {
            source.report(progress);
        }
    }
    source.report(progress);
    source.check_unchanged()?;

    if let Some(header) = &header {
        names::drop_unused(&mut names, header, used_width, &mut summary);
        names::report_renamed(&names, header, &mut summary);
    }
    summary.guesses.extend(rows.text().encoding_guess());
    rows.count_dropped(&mut summary.dropped_rows);
    let conventions = Conventions::stated(options).learn(&all_candidates, layout.syntax.delimiter);
    let mut remarks = Remarks::default();
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (name, candidates) in names.iter().zip(&all_candidates) {
        let column = conventions.type_of(candidates, name, &mut remarks);
        fields.push(Field::new(name, column.data_type.clone(), true));
        columns.push(ColumnBuilder::new(column));
    }
    remarks.write_to(&mut summary);

    let schema = Arc::new(Schema::new(fields));
    let checksum = rows.text().checksum();
    let mut text = Text::open(&source, options)?;
    rows::skip_lines(&mut text, layout.lines_above)?;
    let (rows, _) = Rows::after_header(text, &layout)?;
    let batches = CsvBatches { source, checksum, rows, nulls, columns, schema: schema.clone() };
    Ok(InputTable::new(schema, Some(row_count), summary, batches))
}

struct CsvBatches {
    source: Source,
    checksum: u32,
    rows: Rows,
    nulls: NullTokens,
    columns: Vec<ColumnBuilder>,
    schema: SchemaRef,
}

impl CsvBatches {
    /// Returns how many rows it appended to the columns.
    fn fill(&mut self) -> Result<usize> {
        let (mut count, mut bytes) = (0, 0);
        while count < BATCH_ROWS && bytes < BATCH_BYTES {
            match self.rows.next()? {
                None => break,
                Some(Row::Nulls) => self.columns.iter_mut().for_each(ColumnBuilder::append_null),
                Some(Row::Values(record)) => {
                    for (column, field) in self.columns.iter_mut().zip(record.fields()) {
                        match field {
                            Some(field) => column.append_field(field, &self.nulls)?,
                            None => column.append_null(),
                        }
                    }
                    bytes += record.bytes();
                }
            }
            count += 1;
            bytes += self.columns.len() * VALUE_BYTES;
        }
        Ok(count)
    }
}

impl Batches for CsvBatches {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let rows =
            self.fill().map_err(|error| self.source.check_unchanged().err().unwrap_or(error));
        if rows? == 0 {
            return self.rows.text().check_same(&self.source, self.checksum).map(|()| None);
        }
        let arrays = self.columns.iter_mut().map(ColumnBuilder::finish).collect::<Result<_>>()?;
        Ok(Some(RecordBatch::try_new(self.schema.clone(), arrays)?))
    }
}
