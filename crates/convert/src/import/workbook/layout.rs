//! Finds a sheet's table among its titles, notes and totals.

use std::collections::VecDeque;
use std::ops::Range;

use permafrost_format::{Error, ErrorExt, Result};

use super::cell::Kind;
use super::cell_label;
use super::header::Top;
use super::merges::Merges;
use super::rows::Rows;
use super::spool::{Row, Sheet};
use crate::import::csv::{
    LastRow, MAX_CELLS, MAX_ROWS, Sample, SampleRow, find_header, names_data,
};
use crate::import::options::{SKIP_ROWS, TOTALS};
use crate::import::summary::excerpt;
use crate::import::{InputOptions, InputSummary};

/// More lines of text below a table are likelier a part of it.
const MOST_NOTES: usize = 10;
/// Of the cells outside the tables of a workbook, which an archive keeps in its header.
const MOST_OTHER_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub(super) struct Layout {
    pub sheet: Sheet,
    pub merges: Merges,
    /// For each of the sheet's columns. Absent if there is no header.
    pub header: Option<Vec<String>>,
    /// The rows above the header.
    pub rows_above: u32,
    /// Counted from 0.
    pub body: Range<u32>,
    /// Whether a row that equals the header is that of another page, and not data.
    pub drops_repeated_header: bool,
    /// Whether a blank row is a NULL, as in a table of one column.
    pub keeps_blank_rows: bool,
    /// The first row of the notes below the table.
    notes: Option<u32>,
}

impl Layout {
    pub(super) fn detect(
        sheet: Sheet,
        merges: Merges,
        options: &InputOptions,
        summary: &mut InputSummary,
    ) -> Result<Self> {
        let skipped = options.skip_rows.unwrap_or(0).min(u32::MAX.into()) as u32;
        let (mut sample, titles_skipped) = sample_of(&sheet, skipped)?;
        let Some(first) = sample.rows.first() else {
            let rest = if skipped > 0 { format!(" after {SKIP_ROWS}") } else { String::new() };
            return Err(Error::input(format!("sheet {:?} has no rows{rest}", sheet.name)));
        };
        let start = first.lines_above as u32;
        let mut layout = Self {
            keeps_blank_rows: sheet.columns.len() == 1,
            sheet,
            merges,
            header: None,
            rows_above: start,
            body: start..u32::MAX,
            drops_repeated_header: false,
            notes: None,
        };
        summary.dropped_rows.title += titles_skipped;
        if options.header != Some(false) {
            layout.place_header(&mut sample, options, summary)?;
        }
        layout.place_end(options, summary)?;
        Ok(layout)
    }

    /// Appends a line for each cell above the header's last row and in the notes, up to a limit.
    pub(super) fn list_other_cells(&self, list: &mut String) -> Result<()> {
        let top = self.body.start - u32::from(self.header.is_some());
        let (mut rows, mut row) = (self.sheet.rows(), Row::default());
        while rows.read(&mut row)? && (row.index < top || self.notes.is_some()) {
            let is_outside = row.index < top || self.notes.is_some_and(|first| row.index >= first);
            for cell in row.filled().filter(|_| is_outside) {
                let label = cell_label(&self.sheet.name, cell.column);
                let line = format!("{label}{}: {}\n", row.index + 1, row.text_of(cell));
                if list.ends_with('…') || list.len() + line.len() > MOST_OTHER_BYTES {
                    list.extend((!list.ends_with('…')).then_some('…'));
                    return Ok(());
                }
                list.push_str(&line);
            }
        }
        Ok(())
    }

    fn place_header(
        &mut self,
        sample: &mut Sample,
        options: &InputOptions,
        summary: &mut InputSummary,
    ) -> Result<()> {
        let (name, columns) = (&self.sheet.name, &self.sheet.columns[..]);
        let top = Top { rows: &sample.rows, columns, merges: &self.merges };
        let banners = if options.skip_rows.is_none() { top.count_banners() } else { 0 };
        let banners: Vec<SampleRow> = sample.rows.drain(..banners).collect();
        sample.row_ends.drain(..banners.len());

        // Names of groups leave gaps, which would make the row below them look like no header.
        let top = Top { rows: &sample.rows, columns, merges: &self.merges };
        let at = match top.header_around(0).len() {
            1 => {
                let place = |row: u64| format!("{}{row}", cell_label(name, columns[0]));
                find_header(sample, options, 0, &place)?
            }
            _ => 0,
        };
        let at = at + banners.len();
        sample.rows.splice(..0, banners);
        let top = Top { rows: &sample.rows, columns, merges: &self.merges };
        let header = top.header_around(at);
        let (last, body) = (&sample.rows[header.end - 1], &sample.rows[header.end..]);

        self.rows_above = sample.rows[header.start].lines_above as u32;
        self.body.start = last.lines_above as u32 + 1;
        self.drops_repeated_header =
            columns.len() > 1 && (0..columns.len()).any(|column| names_data(last, body, column));
        self.header = Some(top.names(header.clone()));
        summary.dropped_rows.title += header.start as u64;

        let rows = match header.len() {
            1 => format!("row {}", self.body.start),
            _ => format!("rows {} to {}", self.rows_above + 1, self.body.start),
        };
        let titles =
            sample.rows[..header.start].iter().map(|it| excerpt(it.cells.join(" ").trim()));
        match Vec::from_iter(titles).join(", ") {
            none if none.is_empty() => summary.guesses.extend(
                options
                    .header
                    .is_none()
                    .then(|| format!("the header is in {rows} (--header false)")),
            ),
            titles => summary
                .guesses
                .push(format!("the header is in {rows}, below the title {titles} (--skip-rows)")),
        }
        Ok(())
    }

    /// Leaves out notes below the table, and settles a last row of totals.
    fn place_end(&mut self, options: &InputOptions, summary: &mut InputSummary) -> Result<()> {
        if options.keeps_totals == Some(true) || self.sheet.columns.len() == 1 {
            return Ok(());
        }
        let (mut tail, lone_rows) = self.tail()?;
        let notes = tail.iter().rev().take_while(|row| is_lone_text(row)).count();
        if let Some(end) = tail.len().checked_sub(notes + 1)
            && notes > 0
            && notes as u64 == lone_rows
            && tail[end].index + 1 < tail[end + 1].index
        {
            let first = &tail[end + 1];
            summary.dropped_rows.title += notes as u64;
            summary.warnings.push(format!(
                "{}{}: the note {} and any below it are left out of the table (--totals keep)",
                cell_label(&self.sheet.name, first.cells[0].column),
                first.index + 1,
                excerpt(first.text.trim())
            ));
            (self.body.end, self.notes) = (first.index, Some(first.index));
            tail.truncate(end + 1);
        }

        let Some(row) = tail.back() else { return Ok(()) };
        let last =
            LastRow { line: u64::from(row.index) + 1, cells: cells_of(row, &self.sheet.columns) };
        let Some(label) = last.label() else { return Ok(()) };
        let above = Self { body: self.body.start..row.index, ..self.clone() };
        if options.keeps_totals == Some(false) {
            summary.guesses.push(format!("row {} is left out ({TOTALS})", last.line));
            *self = above;
        } else if row.cells.iter().any(|it| it.kind == Kind::Unsaved) || above.adds_up_to(&last)? {
            let place =
                format!("{}{}", cell_label(&self.sheet.name, row.cells[0].column), last.line);
            return Err(LastRow::refusal(&place, label));
        }
        Ok(())
    }

    /// The last rows that hold something, and how many of all hold only one text.
    fn tail(&self) -> Result<(VecDeque<Row>, u64)> {
        let (mut tail, mut lone_rows) = (VecDeque::new(), 0);
        let (mut rows, mut row) = (self.sheet.rows(), Row::default());
        while rows.read(&mut row)? {
            if row.index >= self.body.start && row.filled().next().is_some() {
                lone_rows += u64::from(is_lone_text(&row));
                let spare = (tail.len() > MOST_NOTES).then(|| tail.pop_front()).flatten();
                tail.push_back(std::mem::replace(&mut row, spare.unwrap_or_default()));
            }
        }
        Ok((tail, lone_rows))
    }

    fn adds_up_to(&self, last: &LastRow) -> Result<bool> {
        let (mut sums, mut rows) = (last.sums(), Rows::new(self.clone()));
        loop {
            let block = rows.next_block()?;
            if block.numbers.is_empty() {
                return Ok(sums.has_one_as_stated());
            }
            (0..block.numbers.len())
                .for_each(|row| sums.add(|column| Some(block.cell(row, column)?.1)));
        }
    }
}

fn is_lone_text(row: &Row) -> bool {
    let mut filled = row.filled();
    filled.next().is_some_and(|cell| cell.kind == Kind::Text) && filled.next().is_none()
}

/// A text for each of `columns`.
pub(super) fn cells_of(row: &Row, columns: &[u32]) -> Vec<String> {
    let mut cells = vec![String::new(); columns.len()];
    for cell in &row.cells {
        if let Ok(position) = columns.binary_search(&cell.column) {
            // It holds a value, most likely a number, and so is no gap.
            let text = if cell.kind == Kind::Unsaved { "0" } else { row.text_of(cell).trim() };
            text.clone_into(&mut cells[position]);
        }
    }
    cells
}

/// The first rows after the `skipped` ones, and how many of those held something.
fn sample_of(sheet: &Sheet, skipped: u32) -> Result<(Sample, u64)> {
    let (mut sample, mut titles) = (Sample::default(), 0);
    let (mut rows, mut row) = (sheet.rows(), Row::default());
    while sample.rows.len() < MAX_ROWS.min(MAX_CELLS / sheet.columns.len().max(1))
        && rows.read(&mut row)?
    {
        if row.filled().next().is_none() {
            continue;
        }
        if row.index < skipped {
            titles += 1;
            continue;
        }
        let (lines_above, cells) = (u64::from(row.index), cells_of(&row, &sheet.columns));
        sample.rows.push(SampleRow { lines_above, cells, spaced: false });
        sample.row_ends.push(lines_above + 1);
    }
    Ok((sample, titles))
}
