//! A workbook with typed cells, in which Excel changes no value and runs no text.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Seek, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use permafrost_core::store::Scratch;
use permafrost_format::types::value_type;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use rust_xlsxwriter::{Format, FormatBorder, Workbook, Worksheet, XlsxError};

use super::csv::cell_speller;
use super::json::ExactValues;
use super::xlsx_cell::{Cell, Look, cell_of};

/// Below the header.
const SHEET_ROWS: u32 = 1_048_575;
const MOST_COLUMNS: usize = 16_384;
const MOST_CHARACTERS: usize = 32_767;
/// In characters. Longer text is there to be clicked on.
const WIDTHS: std::ops::RangeInclusive<usize> = 6..=60;
/// The room for a filter's button, and for letters that are wider than a digit.
const MARGIN: usize = 4;
/// About what a cell takes in XML beside its text, in which escapes may take more too.
const CELL_BYTES: u64 = 64;
/// Past 4 GB a zip needs wider fields, which some programs cannot read.
const LARGE_BYTES: u64 = 1 << 30;

pub(super) struct XlsxEncoder {
    workbook: Workbook,
    schema: SchemaRef,
    scratch: Scratch,
    sheet_rows: u32,
    /// The rows in each sheet so far.
    rows: Vec<u32>,
    formats: BTreeMap<Look, Format>,
    widths: Vec<usize>,
    bytes: u64,
    /// By what is to be said, the columns of which it is true.
    notes: BTreeMap<&'static str, Vec<bool>>,
    blank_rows: u64,
}

impl XlsxEncoder {
    pub(super) fn new(schema: SchemaRef, scratch: &Scratch) -> Result<Self> {
        Self::with_sheet_rows(schema, scratch, SHEET_ROWS)
    }

    pub(super) fn with_sheet_rows(
        schema: SchemaRef,
        scratch: &Scratch,
        sheet_rows: u32,
    ) -> Result<Self> {
        if schema.fields().len() > MOST_COLUMNS {
            let message = format!("a sheet holds {MOST_COLUMNS} columns at most; name fewer");
            return Err(Error::input(message));
        }
        let mut workbook = Workbook::new();
        workbook.set_tempdir(scratch.folder()?).map_err(failure)?;
        let mut encoder = Self {
            workbook,
            widths: schema.fields().iter().map(|field| width_of(field.name())).collect(),
            schema,
            scratch: scratch.clone(),
            sheet_rows,
            rows: Vec::new(),
            formats: BTreeMap::new(),
            bytes: 0,
            notes: BTreeMap::new(),
            blank_rows: 0,
        };
        encoder.add_sheet()?;
        Ok(encoder)
    }

    fn add_sheet(&mut self) -> Result<()> {
        let bold =
            Format::new().set_bold().set_border_bottom(FormatBorder::Thin).set_num_format("@");
        let sheet = self.workbook.add_worksheet_with_constant_memory().map_err(failure)?;
        for (column, field) in self.schema.fields().iter().enumerate() {
            sheet
                .write_string_with_format(0, column as u16, field.name(), &bold)
                .map_err(failure)?;
        }
        sheet.set_freeze_panes(1, 0).map_err(failure)?;
        self.rows.push(0);
        Ok(())
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let mut rest = batch.clone();
        while rest.num_rows() > 0 {
            if self.rows.last() == Some(&self.sheet_rows) {
                self.add_sheet()?;
            }
            let room = self.sheet_rows - self.rows.last().copied().unwrap_or(0);
            let count = rest.num_rows().min(room as usize);
            guarded(|| self.write_in_last_sheet(&rest.slice(0, count)))?;
            rest = rest.slice(count, rest.num_rows() - count);
        }
        Ok(Vec::new())
    }

    fn write_in_last_sheet(&mut self, batch: &RecordBatch) -> Result<()> {
        let exact = ExactValues::default();
        let (json, fields) = (exact.options(), batch.schema_ref().fields());
        let mut columns = Vec::new();
        for (field, array) in fields.iter().zip(batch.columns()) {
            columns.push((cell_speller(field, array, &json)?, array.logical_nulls()));
        }
        let last = self.rows.len() - 1;
        let sheet = self.workbook.worksheet_from_index(last).map_err(failure)?;
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            self.rows[last] += 1;
            let mut is_blank = true;
            for (column, (spell, nulls)) in columns.iter_mut().enumerate() {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    continue;
                }
                text.clear();
                let in_column = |error: Error| error.in_column(fields[column].name());
                spell(row, &mut text).map_err(in_column)?;
                let data_type: &DataType = value_type(fields[column].data_type());
                let cell = cell_of(&text, data_type);
                if let Cell::Text(Some(note)) = cell {
                    self.notes.entry(note).or_insert_with(|| vec![false; fields.len()])[column] =
                        true;
                }
                let place = (self.rows[last], column as u16);
                put(sheet, place, cell, &text, &mut self.formats).map_err(in_column)?;
                self.widths[column] = self.widths[column].max(width_of(&text));
                self.bytes += CELL_BYTES + text.len() as u64;
                is_blank &= text.trim().is_empty();
            }
            self.blank_rows += u64::from(is_blank);
        }
        exact.check()
    }

    pub(super) fn finish(mut self, warnings: &mut Vec<String>) -> Result<Box<dyn Read + Send>> {
        for (sheet, &rows) in self.workbook.worksheets_mut().iter_mut().zip(&self.rows) {
            for (column, width) in self.widths.iter().enumerate() {
                let width = width.clamp(WIDTHS.start(), WIDTHS.end()) + MARGIN;
                sheet.set_column_width(column as u16, width as f64).map_err(failure)?;
            }
            if let Some(last) = self.widths.len().checked_sub(1) {
                sheet.autofilter(0, 0, rows, last as u16).map_err(failure)?;
            }
        }
        for (note, columns) in &self.notes {
            let fields = self.schema.fields().iter().zip(columns).filter(|(_, is_so)| **is_so);
            let names = Vec::from_iter(fields.map(|(field, _)| field.name()));
            warnings.push(format!("{}: {note}", crate::import::name_columns(&names)));
        }
        if self.blank_rows > 0 {
            let count = self.blank_rows;
            warnings.push(format!(
                "{count} of the rows hold no value, and are blank rows, which readers skip"
            ));
        }
        if self.rows.len() > 1 {
            let sheets = self.rows.len();
            warnings.push(format!(
                "a sheet holds {} rows, so they go on in {sheets} sheets",
                self.sheet_rows
            ));
        }

        let mut file = self.scratch.file()?;
        let mut buffered = BufWriter::new(&mut file);
        self.workbook.use_zip_large_file(self.bytes > LARGE_BYTES * self.rows.len() as u64);
        guarded(|| self.workbook.save_to_writer(&mut buffered).map_err(failure))?;
        buffered.flush()?;
        drop(buffered);
        file.rewind()?;
        Ok(Box::new(file))
    }
}

fn put(
    sheet: &mut Worksheet,
    (row, column): (u32, u16),
    cell: Cell,
    text: &str,
    formats: &mut BTreeMap<Look, Format>,
) -> Result<()> {
    let look = if let Cell::Number(_, look) = cell { look } else { Look::Text };
    let format = formats.entry(look).or_insert_with(|| Format::new().set_num_format(look.code()));
    let written = match cell {
        Cell::Boolean(truth) => sheet.write_boolean(row, column, truth),
        Cell::Number(number, _) => sheet.write_number_with_format(row, column, number, format),
        Cell::Text(_) => sheet.write_string_with_format(row, column, text, format),
    };
    match written {
        Err(XlsxError::MaxStringLengthExceeded) => Err(Error::input(format!(
            "row {} has text of over {MOST_CHARACTERS} characters, which no cell holds; leave the column \
             out, or unfreeze to another format",
            row + 1
        ))),
        written => written.map(drop).map_err(failure),
    }
}

/// Of its longest line. Scripts of East Asia take two places a character.
fn width_of(text: &str) -> usize {
    let width =
        |line: &str| line.chars().take(*WIDTHS.end()).map(|it| it.len_utf8().div_ceil(2)).sum();
    text.lines().map(width).max().unwrap_or(0)
}

/// The library panics if its temporary file cannot be written.
fn guarded(write: impl FnOnce() -> Result<()>) -> Result<()> {
    let message = "the workbook's temporary file cannot be written; TMPDIR sets where it goes";
    catch_unwind(AssertUnwindSafe(write)).map_err(|_| Error::new(ErrorKind::Io, message))?
}

fn failure(error: XlsxError) -> Error {
    match error {
        XlsxError::IoError(error) => error.into(),
        other => Error::new(ErrorKind::Io, format!("cannot write the workbook: {other}")),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array};
    use calamine::{Reader, Xlsx};

    use super::*;

    #[test]
    fn rows_go_on_in_the_next_sheet_below_the_header() {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..3));
        let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
        let mut encoder =
            XlsxEncoder::with_sheet_rows(batch.schema(), &Scratch::default(), 2).unwrap();
        (0..2).for_each(|_| _ = encoder.write(&batch).unwrap());
        let mut bytes = Vec::new();
        encoder.finish(&mut Vec::new()).unwrap().read_to_end(&mut bytes).unwrap();

        let sheets = Xlsx::new(Cursor::new(bytes)).unwrap().worksheets();
        let cells = sheets.iter().flat_map(|(_, sheet)| sheet.cells()).map(|it| it.2.to_string());
        assert_eq!(Vec::from_iter(cells), ["id", "0", "1", "id", "2", "0", "id", "1", "2"]);
    }
}
