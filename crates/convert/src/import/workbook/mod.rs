//! Workbooks, whose cells have types of their own.
//!
//! The `book` is parsed once, and each `cell` of the chosen sheets goes to a `spool` as its kind and
//! its text. A sheet's `layout` is found by the code for CSV, and from its `merges`. Both passes then
//! read `rows` from the spool, so that columns get their types as those of any text do.

mod book;
mod cell;
mod first_pass;
mod header;
mod layout;
mod merges;
mod ods;
mod rows;
mod spool;

use std::collections::VecDeque;

use arrow::array::ArrayRef;
use permafrost_core::store::Workers;
use permafrost_format::Result;
use rayon::prelude::*;

use self::cell::Kind;
use self::layout::Layout;
use self::rows::Rows;
use super::batch::Batches;
use super::schema::ColumnPlan;
use super::values::{ColumnBuilder, NullTokens};

pub(super) use self::book::{Book, is_document};
pub(super) use self::first_pass::scan;
pub(super) use self::spool::Spool;

/// The chosen sheets, as the first pass left them.
pub(super) struct WorkbookFile {
    sheets: Vec<SheetPlan>,
    null_values: Option<Vec<String>>,
}

struct SheetPlan {
    layout: Layout,
    /// For each column of the workbook, its position in the layout, if this sheet has it.
    positions: Vec<Option<usize>>,
}

impl WorkbookFile {
    pub(super) fn batches(&self, plans: &[ColumnPlan]) -> Box<dyn Batches> {
        let conversions = plans.iter().filter_map(|plan| plan.conversion.clone());
        let open = |sheet: &SheetPlan| (Rows::new(sheet.layout.clone()), sheet.positions.clone());
        Box::new(WorkbookBatches {
            sheets: self.sheets.iter().map(open).collect(),
            has_several: self.sheets.len() > 1,
            nulls: NullTokens::new(self.null_values.as_deref()),
            columns: conversions.map(ColumnBuilder::new).collect(),
        })
    }
}

struct WorkbookBatches {
    sheets: VecDeque<(Rows, Vec<Option<usize>>)>,
    has_several: bool,
    nulls: NullTokens,
    columns: Vec<ColumnBuilder>,
}

impl Batches for WorkbookBatches {
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let Self { sheets, nulls, columns, .. } = self;
        while let Some((rows, positions)) = sheets.front_mut() {
            let block = rows.next_block()?;
            if block.numbers.is_empty() {
                sheets.pop_front();
                continue;
            }
            let convert = |(column, position): (&mut ColumnBuilder, &Option<usize>)| {
                for row in 0..block.numbers.len() {
                    match position.and_then(|position| block.cell(row, position)) {
                        Some((Kind::Text | Kind::Error, text)) => {
                            column.append_field(text, nulls)?
                        }
                        Some((Kind::Number | Kind::Typed, text)) => column.append_plain(text)?,
                        Some((Kind::NotAvailable | Kind::Unsaved, _)) | None => {
                            column.append_null()
                        }
                    }
                }
                column.finish()
            };
            let all = || columns.par_iter_mut().zip(&*positions).map(convert).collect::<Vec<_>>();
            let arrays = Workers::shared()?.install(all).into_iter().collect::<Result<_>>()?;
            return Ok(Some((arrays, block.numbers.len())));
        }
        Ok(None)
    }

    fn sheet(&self) -> Option<&str> {
        self.sheets.front().filter(|_| self.has_several).map(|(rows, _)| rows.sheet_name())
    }
}

/// How messages start to name a cell in `column`, counted from 0. Its row follows.
fn cell_label(sheet: &str, column: u32) -> String {
    let mut letters = String::new();
    let mut rest = u64::from(column) + 1;
    while rest > 0 {
        letters.insert(0, char::from(b'A' + ((rest - 1) % 26) as u8));
        rest = (rest - 1) / 26;
    }
    format!("sheet {sheet:?}, cell {letters}")
}
