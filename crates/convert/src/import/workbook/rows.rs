//! The rows of a sheet's table, the same way in both passes.

use std::ops::Range;

use permafrost_format::Result;

use super::cell::Kind;
use super::layout::{Layout, cells_of};
use super::merges::Filler;
use super::spool::{Row, SpooledRows};
use crate::import::DroppedRows;
use crate::import::batch::{BATCH_BYTES, BATCH_ROWS, VALUE_BYTES};

pub(super) struct Rows {
    layout: Layout,
    spooled: SpooledRows,
    pub filler: Filler,
    row: Row,
    /// Whether `row` has yet to be taken.
    is_waiting: bool,
    /// The row after the last that was taken or dropped.
    next_index: u32,
    pub dropped: DroppedRows,
}

/// Some rows, with a place for each column of their sheet.
pub(super) struct Block {
    text: String,
    cells: Vec<Option<(Kind, Range<u32>)>>,
    width: usize,
    /// As a spreadsheet shows them, from 1.
    pub numbers: Vec<u64>,
}

impl Block {
    pub(super) fn cell(&self, row: usize, position: usize) -> Option<(Kind, &str)> {
        let (kind, range) = self.cells.get(row * self.width + position)?.as_ref()?;
        Some((*kind, self.text.get(range.start as usize..range.end as usize)?))
    }

    fn is_full(&self) -> bool {
        self.numbers.len() >= BATCH_ROWS
            || self.text.len() + self.cells.len() * VALUE_BYTES >= BATCH_BYTES
    }

    fn push(&mut self, row: &Row, columns: &[u32]) {
        let (first, offset) = (self.cells.len(), self.text.len());
        self.cells.resize(first + self.width, None);
        self.text.push_str(&row.text);
        self.numbers.push(u64::from(row.index) + 1);
        for cell in &row.cells {
            if let Ok(position) = columns.binary_search(&cell.column) {
                let range = (offset + cell.range.start) as u32..(offset + cell.range.end) as u32;
                self.cells[first + position] = Some((cell.kind, range));
            }
        }
    }
}

impl Rows {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            spooled: layout.sheet.rows(),
            filler: Filler::new(layout.merges.clone()),
            row: Row::default(),
            is_waiting: false,
            next_index: layout.body.start,
            dropped: DroppedRows::default(),
            layout,
        }
    }

    pub(super) fn sheet_name(&self) -> &str {
        &self.layout.sheet.name
    }

    /// The next rows, or none at the end.
    pub(super) fn next_block(&mut self) -> Result<Block> {
        let width = self.layout.sheet.columns.len();
        let mut block =
            Block { text: String::new(), cells: Vec::new(), width, numbers: Vec::new() };
        while !block.is_full() && (self.is_waiting || self.advance()?) {
            if self.layout.keeps_blank_rows && self.next_index < self.row.index {
                block.push(&Row { index: self.next_index, ..Row::default() }, &[]);
                self.next_index += 1;
                continue;
            }
            self.dropped.blank += u64::from(self.row.index - self.next_index);
            (self.next_index, self.is_waiting) = (self.row.index + 1, false);
            match self.is_header_again() {
                true => self.dropped.repeated_header += 1,
                false => block.push(&self.row, &self.layout.sheet.columns),
            }
        }
        Ok(block)
    }

    /// Moves to the next row of the table that holds something.
    fn advance(&mut self) -> Result<bool> {
        let Self { layout, row, .. } = self;
        while !self.is_waiting && self.spooled.read(row)? && row.index < layout.body.end {
            let is_blank =
                row.filled().next().is_none() && (!layout.keeps_blank_rows || row.text.is_empty());
            self.is_waiting = row.index >= layout.body.start && !is_blank;
        }
        if self.is_waiting {
            self.filler.fill(row);
        }
        Ok(self.is_waiting)
    }

    fn is_header_again(&self) -> bool {
        let Layout { header, sheet, drops_repeated_header, .. } = &self.layout;
        *drops_repeated_header
            && self.row.cells.iter().all(|cell| cell.kind == Kind::Text)
            && header.as_ref().is_some_and(|names| cells_of(&self.row, &sheet.columns) == *names)
    }
}
