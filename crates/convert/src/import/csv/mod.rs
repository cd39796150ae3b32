//! Delimited text.
//!
//! `record` splits one record into fields. From a `sample` of the first records, `delimiter` and
//! `titles` guess the `layout`. `rows` then streams the table, the same way in both passes, and a `block` of them
//! goes to the cores by its columns. What
//! only the whole file can show, `header` and `quoting` gather in the `first_pass`.

mod block;
mod delimiter;
mod dialect;
mod first_pass;
mod header;
mod layout;
mod names;
mod quoting;
mod record;
mod rows;
mod sample;
mod titles;
mod totals;

use arrow::array::ArrayRef;
use permafrost_core::store::Workers;
use permafrost_format::Result;
use rayon::prelude::*;

use self::block::Block;
use self::dialect::CsvDialect;
use self::layout::Layout;
use self::rows::Rows;
use super::SourceFile;
use super::batch::Batches;
use super::encoding::TextEncoding;
use super::original::Reading;
use super::schema::ColumnPlan;
use super::tape::Tape;
use super::text::Text;
use super::values::{ColumnBuilder, NullTokens};

pub(crate) use self::delimiter::SEPARATORS;
pub(super) use self::first_pass::scan;
pub(super) use self::names::{column_names, report_renamed};
pub(super) use self::sample::{MAX_CELLS, MAX_ROWS, Sample, SampleRow};
pub(super) use self::titles::{find_header, names_data};
pub(super) use self::totals::LastRow;

/// How to read a file again as the first pass did.
pub(super) struct CsvFile {
    encoding: TextEncoding,
    layout: Layout,
    null_values: Option<Vec<String>>,
    checksum: u32,
}

impl CsvFile {
    pub(super) fn reading(&self, file: &SourceFile, plans: &[ColumnPlan]) -> Reading {
        let columns = plans.iter().map(|plan| plan.position).collect();
        Reading {
            dialect: Box::new(CsvDialect { syntax: self.layout.syntax, columns }),
            encoding: Some(self.encoding),
            is_unpacked: file.compression().is_some(),
            drops_totals: self.layout.totals_line.is_some(),
        }
    }

    pub(super) fn batches(
        &self,
        file: &SourceFile,
        plans: &[ColumnPlan],
        is_taped: bool,
    ) -> Result<Box<dyn Batches>> {
        let mut text = Text::open_taped(file, self.encoding, is_taped)?;
        rows::skip_lines(&mut text, self.layout.lines_above)?;
        let conversions = plans.iter().filter_map(|plan| plan.conversion.clone());
        Ok(Box::new(CsvBatches {
            checksum: self.checksum,
            rows: Rows::after_header(text, &self.layout)?,
            nulls: NullTokens::new(self.null_values.as_deref()),
            columns: conversions.map(ColumnBuilder::new).collect(),
            ahead: None,
        }))
    }
}

struct CsvBatches {
    checksum: u32,
    rows: Rows,
    nulls: NullTokens,
    columns: Vec<ColumnBuilder>,
    /// Split while the last batch was converted.
    ahead: Option<Result<Block>>,
}

impl Batches for CsvBatches {
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let Self { rows, nulls, columns, ahead, .. } = self;
        let width = columns.len();
        let block = ahead.take().unwrap_or_else(|| Block::read(rows, width, |_| ()))?;
        if block.lines.is_empty() {
            return rows.text().check_same(self.checksum).map(|()| None);
        }
        let convert = |(index, column): (usize, &mut ColumnBuilder)| {
            for field in block.column(index) {
                match field {
                    Some(field) => column.append_field(field, nulls)?,
                    None => column.append_null(),
                }
            }
            column.finish()
        };
        let (arrays, next): (Vec<_>, _) = Workers::shared()?.beside(
            || columns.par_iter_mut().enumerate().map(convert).collect(),
            || Block::read(rows, width, |_| ()),
        );
        *ahead = Some(next);
        Ok(Some((arrays.into_iter().collect::<Result<_>>()?, block.lines.len())))
    }

    fn tape(&mut self) -> Option<&mut Tape> {
        self.rows.tape()
    }
}
