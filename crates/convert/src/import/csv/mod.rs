//! Delimited text.
//!
//! `record` splits one record into fields. From a `sample` of the first records, `delimiter` and
//! `titles` guess the `layout`. `rows` then streams the table, the same way in both passes. What
//! only the whole file can show, `header` and `quoting` gather in the `first_pass`.

mod delimiter;
mod first_pass;
mod header;
mod layout;
mod names;
mod quoting;
mod record;
mod rows;
mod sample;
mod titles;

use arrow::array::ArrayRef;
use permafrost_core::Result;

pub(crate) use self::delimiter::SEPARATORS;
pub(super) use self::first_pass::scan;
use self::layout::Layout;
use self::rows::{Row, Rows};
use super::SourceFile;
use super::batch::{BATCH_BYTES, BATCH_ROWS, Batches, VALUE_BYTES};
use super::encoding::TextEncoding;
use super::schema::ColumnPlan;
use super::text::Text;
use super::values::{ColumnBuilder, NullTokens};

/// How to read a file again as the first pass did.
pub(super) struct CsvFile {
    encoding: TextEncoding,
    layout: Layout,
    null_values: Option<Vec<String>>,
    checksum: u32,
}

impl CsvFile {
    pub(super) fn batches(
        &self,
        file: &SourceFile,
        plans: &[ColumnPlan],
    ) -> Result<Box<dyn Batches>> {
        let mut text = Text::open(file, self.encoding)?;
        rows::skip_lines(&mut text, self.layout.lines_above)?;
        let conversions = plans.iter().filter_map(|plan| plan.conversion.clone());
        Ok(Box::new(CsvBatches {
            checksum: self.checksum,
            rows: Rows::after_header(text, &self.layout)?,
            nulls: NullTokens::new(self.null_values.as_deref()),
            columns: conversions.map(ColumnBuilder::new).collect(),
        }))
    }
}

struct CsvBatches {
    checksum: u32,
    rows: Rows,
    nulls: NullTokens,
    columns: Vec<ColumnBuilder>,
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
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let rows = self.fill()?;
        if rows == 0 {
            return self.rows.text().check_same(self.checksum).map(|()| None);
        }
        let arrays = self.columns.iter_mut().map(ColumnBuilder::finish).collect::<Result<_>>()?;
        Ok(Some((arrays, rows)))
    }
}
