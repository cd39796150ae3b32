//! JSON Lines, concatenated objects and arrays of objects.
//!
//! `records` finds each row's object, and `value` takes it apart. The first pass gathers the types
//! in `inference`, `conversion` settles them, and the second pass fills the arrays of `builder`.

mod builder;
mod conversion;
mod inference;
mod records;
mod value;

use arrow::array::ArrayRef;
use permafrost_core::Result;

use self::builder::ObjectBuilder;
pub(super) use self::conversion::JsonColumns;
use self::inference::Context;
pub(super) use self::inference::ObjectType;
use self::records::Records;
use super::batch::{BATCH_BYTES, BATCH_ROWS, Batches};
use super::encoding::TextEncoding;
use super::options::Settings;
use super::scan::{FileReader, ROWS_PER_REPORT, Scan, Scanner};
use super::schema::ColumnPlan;
use super::target::Line;
use super::text::Text;
use super::{InputSummary, SourceFile};

/// How to read a file again as the first pass did.
pub(super) struct JsonFile {
    encoding: TextEncoding,
    checksum: u32,
}

/// Adds the file's objects to `rows_type`.
pub(super) fn scan(
    scanner: &mut Scanner,
    encoding: TextEncoding,
    rows_type: &mut ObjectType,
) -> Result<Scan> {
    let mut records = Records::new(Text::open(scanner.file, encoding)?);
    let mut context = Context {
        options: scanner.options,
        targets: scanner.targets,
        line: Line { file: scanner.file.name(), number: 0 },
        fields: rows_type.count_fields(),
    };
    let mut rows = 0u64;
    while let Some((line, object)) = records.next()? {
        context.line.number = line;
        rows_type.observe_row(object, &mut context)?;
        rows += 1;
        if rows.is_multiple_of(ROWS_PER_REPORT) {
            (scanner.progress)(records.text().position());
        }
    }
    (scanner.progress)(records.text().position());

    let mut summary = InputSummary::new(if records.saw_array() { "json" } else { "jsonl" });
    if rows == 1 && !records.saw_array() && rows_type.has_list_of_objects() {
        summary.warnings.push(
            "the file is one object, so it is one row; if the rows are in an array inside it, \
             extract that first, as with jq -c '.data[]'"
                .to_owned(),
        );
    }
    let settings = Settings::of_format(&summary.format);
    let file = JsonFile { encoding, checksum: records.text().checksum() };
    Ok(Scan { rows, summary, settings, columns: None, reader: FileReader::Json(file) })
}

impl JsonFile {
    pub(super) fn batches(
        &self,
        file: &SourceFile,
        columns: &JsonColumns,
        plans: &[ColumnPlan],
    ) -> Result<Box<dyn Batches>> {
        Ok(Box::new(JsonBatches {
            checksum: self.checksum,
            records: Records::new(Text::open(file, self.encoding)?),
            columns: columns.builder(plans),
        }))
    }
}

struct JsonBatches {
    checksum: u32,
    records: Records,
    columns: ObjectBuilder,
}

impl Batches for JsonBatches {
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let (mut rows, mut bytes) = (0, 0);
        while rows < BATCH_ROWS && bytes < BATCH_BYTES {
            let Some((line, object)) = self.records.next()? else { break };
            bytes += object.len();
            self.columns.append(Some(object), line, &mut bytes)?;
            rows += 1;
        }
        if rows == 0 {
            return self.records.text().check_same(self.checksum).map(|()| None);
        }
        Ok(Some((self.columns.finish()?, rows)))
    }
}
