//! Rows that have been split, so that their columns can go to the cores while more are split.

use std::ops::Range;

use permafrost_format::Result;

use super::record::Record;
use super::rows::{Row, Rows};
use super::totals::LastRow;
use crate::import::batch::{BATCH_BYTES, BATCH_ROWS, VALUE_BYTES};

const NULL: Range<u32> = u32::MAX..u32::MAX;

#[derive(Default)]
pub(super) struct Block {
    text: String,
    /// Row after row.
    spans: Vec<Range<u32>>,
    width: usize,
    /// The first line of each row.
    pub lines: Vec<u64>,
}

impl Block {
    /// The next rows, or none at the end. `visit` sees each that has values.
    pub(super) fn read(
        rows: &mut Rows,
        width: usize,
        mut visit: impl FnMut(&Record),
    ) -> Result<Self> {
        let mut block = Self { width, ..Self::default() };
        while block.lines.len() < BATCH_ROWS
            && block.text.len() + block.spans.len() * VALUE_BYTES < BATCH_BYTES
        {
            let end = block.spans.len() + width;
            match rows.next()? {
                None => break,
                Some(Row::Nulls) => block.lines.push(0),
                Some(Row::Values(record)) => {
                    visit(&record);
                    block.lines.push(record.line);
                    let spans = record.copy_to(&mut block.text).take(width);
                    block.spans.extend(
                        spans.map(|span| {
                            span.map_or(NULL, |span| span.start as u32..span.end as u32)
                        }),
                    );
                }
            }
            block.spans.resize(end, NULL);
        }
        Ok(block)
    }

    pub(super) fn last_row(&self) -> LastRow {
        let spans = &self.spans[self.spans.len().saturating_sub(self.width)..];
        let cell = |span: &Range<u32>| self.text.get(span.start as usize..span.end as usize);
        let cells = spans.iter().map(|span| cell(span).unwrap_or_default().to_owned()).collect();
        LastRow { line: self.lines.last().copied().unwrap_or(0), cells }
    }

    /// An empty field is `None`.
    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = Option<&str>> {
        let spans = self.spans.iter().skip(column).step_by(self.width);
        spans.map(|span| self.text.get(span.start as usize..span.end as usize))
    }
}
