//! JSON Lines, concatenated objects and arrays of objects.
//!
//! `records` finds each row's object, and `value` takes it apart. The first pass gathers the types
//! in `inference`, and the second fills the arrays of `builder`.

mod builder;
mod inference;
mod records;
mod value;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, Result};

use self::builder::ObjectBuilder;
use self::inference::{Context, ObjectType};
use self::records::Records;
use super::batch::{BATCH_BYTES, BATCH_ROWS};
use super::source::Source;
use super::text::Text;
use super::values::{Conventions, Remarks};
use super::{Batches, InputOptions, InputSummary, InputTable, Progress};

/// Makes the first pass and prepares the second.
pub(super) fn open(
    source: Source,
    text: Text,
    options: &InputOptions,
    progress: Progress,
) -> Result<InputTable> {
    let mut records = Records::new(text);
    let mut json_type = ObjectType::default();
    let mut context = Context { options, line: 0, fields: 0 };
    let mut row_count = 0;
    while let Some((line, object)) = records.next()? {
        context.line = line;
        json_type.observe(object, 0, &mut context)?;
        row_count += 1;
        if row_count % 1024 == 0 {
            source.report(progress);
        }
    }
    source.report(progress);
    source.check_unchanged()?;
    if json_type.names().next().is_none() {
        return Err(Error::input("the JSON holds no object with a key, so there are no columns"));
    }
    options.check_text_columns(json_type.names())?;

    let mut summary = InputSummary::new(if records.saw_array() { "json" } else { "jsonl" });
    summary.guesses.extend(records.text().encoding_guess());
    if row_count == 1 && !records.saw_array() && json_type.has_list_of_objects() {
        summary.warnings.push(
            "the file is one object, so it is one row; if the rows are in an array inside it, \
             extract that first, as with jq -c '.data[]'"
                .to_owned(),
        );
    }
    let mut remarks = Remarks::default();
    let columns = json_type.into_builder("", &Conventions::stated(options), &mut remarks);
    remarks.write_to(&mut summary);

    let schema = Arc::new(Schema::new(columns.fields()));
    let checksum = records.text().checksum();
    let records = Records::new(Text::open(&source, options)?);
    let batches = JsonBatches { source, checksum, records, columns, schema: schema.clone() };
    Ok(InputTable::new(schema, Some(row_count), summary, batches))
}

struct JsonBatches {
    source: Source,
    checksum: u32,
    records: Records,
    columns: ObjectBuilder,
    schema: SchemaRef,
}

impl JsonBatches {
    /// Returns how many rows it appended to the columns.
    fn fill(&mut self) -> Result<usize> {
        let (mut count, mut bytes) = (0, 0);
        while count < BATCH_ROWS && bytes < BATCH_BYTES {
            let Some((line, object)) = self.records.next()? else { break };
            bytes += object.len();
            self.columns.append(Some(object), line, &mut bytes)?;
            count += 1;
        }
        Ok(count)
    }
}

impl Batches for JsonBatches {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let rows =
            self.fill().map_err(|error| self.source.check_unchanged().err().unwrap_or(error));
        if rows? == 0 {
            return self.records.text().check_same(&self.source, self.checksum).map(|()| None);
        }
        Ok(Some(RecordBatch::try_new(self.schema.clone(), self.columns.finish()?)?))
    }
}
