//! Opens a workbook of any format, and walks the cells of its sheets.

use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use calamine::{
    Data, DataRef, Dimensions, Ods, OdsError, Reader, SheetType, Sheets, Xls, XlsError, XlsOptions,
    Xlsb, Xlsx, XlsxError,
};
use permafrost_core::store::Scratch;
use permafrost_format::{Error, ErrorExt, Result};

use super::cell::{self, Kind};
use super::ods;
use crate::import::options::{ALL_SHEETS, SHEET, is_sheet_named};
use crate::import::source::BLOCK_BYTES;
use crate::import::stored::StoredBytes;
use crate::import::zip::Directory;
use crate::import::{SourceFile, detect};

/// Only `.xlsx` is read as a stream. Of the others, every cell up to the last is in memory.
pub(super) const MOST_CELLS_IN_MEMORY: usize = 32_000_000;
/// Excel's own.
pub(super) const MOST_COLUMNS: u32 = 16_384;
const MERGE_TAG: &[u8] = b"mergeCell";

pub(in crate::import) struct Book {
    sheets: Sheets<BufReader<StoredBytes>>,
    /// Whether a sheet of an `.xlsx` may have any, which takes another parse to find.
    has_merges: bool,
    ods_merges: ods::Merges,
}

/// Receives a cell's row and column, counted from 0.
type Visit<'a> = dyn FnMut((u32, u32), Kind, &str) -> Result<ControlFlow<()>> + 'a;

/// Whether a zip is an office document, and no folder of files.
pub(in crate::import) fn is_document(zip: &Directory) -> bool {
    zip.has("[Content_Types].xml") || zip.has("mimetype") && zip.has("content.xml")
}

impl Book {
    pub(in crate::import) fn open(file: &SourceFile, scratch: &Scratch) -> Result<Self> {
        let (mut has_merges, mut ods_merges) = (false, ods::Merges::new());
        if !detect::is_zip(&file.head()?) {
            let bytes = BufReader::new(file.seekable(scratch)?);
            return Ok(Self { sheets: open_xls(bytes)?, has_merges, ods_merges });
        }
        let mut zip = Directory::open(file, scratch)?;
        if !is_document(&zip) {
            return Err(Error::input("this is a zip inside a zip; unpack the outer one first"));
        }
        if zip.has("word/document.xml") || zip.has("ppt/presentation.xml") {
            return Err(Error::input("this is an Office document, but no workbook"));
        }

        // calamine stops before the end of a part, and so before its checksum.
        let parts = zip.files()?;
        zip.check_readable(&parts, "save its sheets as CSV")?;
        for part in &parts {
            zip.check_name(part)?;
            has_merges |= mentions_merges(BufReader::with_capacity(BLOCK_BYTES, zip.read(part)?))?;
        }
        let bytes = BufReader::with_capacity(BLOCK_BYTES, zip.bytes.clone());
        let sheets = if let Some(content) = parts.iter().find(|part| part.name == "content.xml") {
            ods_merges = ods::survey(BufReader::new(zip.read(content)?))?;
            match guarded(|| Ods::new(bytes))? {
                Err(OdsError::Password) => return Err(protected()),
                book => Sheets::Ods(book.map_err(unreadable)?),
            }
        } else if zip.has("xl/workbook.bin") {
            Sheets::Xlsb(guarded(|| Xlsb::new(bytes))?.map_err(unreadable)?)
        } else {
            Sheets::Xlsx(guarded(|| Xlsx::new(bytes))?.map_err(unreadable)?)
        };
        Ok(Self { sheets, has_merges, ods_merges })
    }

    pub(super) fn format(&self) -> &'static str {
        match self.sheets {
            Sheets::Xls(_) => "xls",
            Sheets::Xlsx(_) => "xlsx",
            Sheets::Xlsb(_) => "xlsb",
            Sheets::Ods(_) => "ods",
        }
    }

    fn worksheets(&self) -> Vec<String> {
        let sheets = self.sheets.sheets_metadata().iter();
        sheets.filter(|it| it.typ == SheetType::WorkSheet).map(|it| it.name.clone()).collect()
    }

    /// Hidden ones too, since they would be lost with the workbook like any other.
    pub(in crate::import) fn sheets_with_data(&mut self) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for name in self.worksheets() {
            let mut has_data = false;
            self.walk(&name, &mut |_, kind, text| {
                has_data = kind == Kind::Unsaved || !text.trim().is_empty();
                Ok(if has_data { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            found.extend(has_data.then_some(name));
        }
        Ok(found)
    }

    /// The sheets that the option `sheet` stands for.
    pub(in crate::import) fn choose(&mut self, wanted: Option<&str>) -> Result<Vec<String>> {
        let list =
            |names: &[String]| Vec::from_iter(names.iter().map(|it| format!("{it:?}"))).join(", ");
        if let Some(wanted) = wanted.filter(|wanted| *wanted != ALL_SHEETS) {
            let names = self.worksheets();
            let is_like = |name: &&String| is_sheet_named(name, wanted);
            let found = names.iter().find(|name| *name == wanted).or(names.iter().find(is_like));
            return found.map(|name| vec![name.clone()]).ok_or_else(|| {
                Error::input(format!("{SHEET}: it has no sheet {wanted:?}, but {}", list(&names)))
            });
        }
        let names = self.sheets_with_data()?;
        match names.len() {
            0 => Err(Error::input("the workbook is empty")),
            2.. if wanted.is_none() => Err(Error::input(format!(
                "it has data in the sheets {}; name one with {SHEET}, or say {SHEET} '*' for all as one table",
                list(&names)
            ))),
            _ => Ok(names),
        }
    }

    /// Visits the cells that are not empty, row by row.
    pub(super) fn walk(&mut self, sheet: &str, visit: &mut Visit) -> Result<()> {
        let mut text = String::new();
        let mut take = |position, value: &DataRef, is_formula: bool, is_1904| {
            text.clear();
            match cell::spell(value, is_1904, &mut text).or(is_formula.then_some(Kind::Unsaved)) {
                Some(kind) => visit(position, kind, &text),
                None => Ok(ControlFlow::Continue(())),
            }
        };
        guarded(|| match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let is_1904 = book.has_1904_epoch();
                let mut cells = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
                while let Some(cell) =
                    cells.next_cell_with_formula_metadata().map_err(unreadable)?
                {
                    if take(cell.pos, &cell.value, cell.formula.is_some(), is_1904)?.is_break() {
                        break;
                    }
                }
                Ok(())
            }
            other => walk_in_memory(other, sheet, &mut take),
        })?
    }

    pub(super) fn merges(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        guarded(|| match &mut self.sheets {
            Sheets::Xlsx(book) if self.has_merges => {
                book.merge_cells_by_sheet_name(sheet).map_err(unreadable)
            }
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(unreadable),
            _ => Ok(self.ods_merges.remove(sheet).unwrap_or_default()),
        })?
    }
}

fn open_xls(bytes: BufReader<StoredBytes>) -> Result<Sheets<BufReader<StoredBytes>>> {
    // An .xlsx with a password is wrapped in the old format's container.
    let same = BufReader::new(bytes.get_ref().clone());
    if matches!(guarded(|| Xlsx::new(same))?, Err(XlsxError::Password)) {
        return Err(protected());
    }
    let mut options = XlsOptions::default();
    options.max_cells = MOST_CELLS_IN_MEMORY;
    match guarded(|| Xls::new_with_options(bytes, options))? {
        Err(XlsError::Password) => Err(protected()),
        book => Ok(Sheets::Xls(book.map_err(unreadable)?)),
    }
}

type Take<'a> = dyn FnMut((u32, u32), &DataRef, bool, bool) -> Result<ControlFlow<()>> + 'a;

fn walk_in_memory(
    book: &mut Sheets<BufReader<StoredBytes>>,
    sheet: &str,
    take: &mut Take,
) -> Result<()> {
    let is_1904 = match book {
        Sheets::Xls(book) => book.has_1904_epoch(),
        Sheets::Xlsb(book) => book.has_1904_epoch(),
        _ => false,
    };
    let values = book.worksheet_range(sheet).map_err(unreadable)?;
    let formulas = book.worksheet_formula(sheet).map_err(unreadable)?;
    let corners = [values.start(), values.end(), formulas.start(), formulas.end()];
    let span = |axis: fn((u32, u32)) -> u32| {
        let places = || corners.into_iter().flatten().map(axis);
        places().min().unwrap_or(1)..=places().max().unwrap_or(0)
    };
    let (rows, columns) = (span(|at| at.0), span(|at| at.1));
    if rows.clone().count().saturating_mul(columns.clone().count()) > MOST_CELLS_IN_MEMORY {
        return Err(too_many_cells());
    }
    for position in rows.flat_map(|row| columns.clone().map(move |column| (row, column))) {
        let formula = formulas.get_value(position).map_or("", String::as_str);
        let value = match values.get_value(position) {
            // LibreOffice saves the booleans of another format so, with the value 1 or 0.
            _ if matches!(formula, "of:=TRUE()" | "of:=FALSE()") => {
                DataRef::Bool(formula.contains("TRUE"))
            }
            None | Some(Data::Empty) => DataRef::Empty,
            Some(Data::String(text)) => DataRef::SharedString(text),
            Some(Data::Int(number)) => DataRef::Int(*number),
            Some(Data::Float(number)) => DataRef::Float(*number),
            Some(Data::Bool(truth)) => DataRef::Bool(*truth),
            Some(Data::DateTime(moment)) => DataRef::DateTime(*moment),
            Some(Data::DateTimeIso(text)) => DataRef::DateTimeIso(text.clone()),
            Some(Data::DurationIso(text)) => DataRef::DurationIso(text.clone()),
            Some(Data::Error(error)) => DataRef::Error(error.clone()),
        };
        // LibreOffice saves no value in an .ods for a formula that gives empty text.
        let is_formula = !formula.is_empty() && !formula.contains("\"\"");
        if take(position, &value, is_formula, is_1904)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// Reads `part` to its end.
fn mentions_merges(mut part: impl BufRead) -> Result<bool> {
    let (finder, mut seam, mut is_found) =
        (memchr::memmem::Finder::new(MERGE_TAG), Vec::new(), false);
    while let block @ [_, ..] = part.fill_buf()? {
        seam.extend(&block[..block.len().min(MERGE_TAG.len())]);
        is_found = is_found || finder.find(&seam).or(finder.find(block)).is_some();
        seam = block[block.len().saturating_sub(MERGE_TAG.len())..].to_vec();
        let length = block.len();
        part.consume(length);
    }
    Ok(is_found)
}

/// Runs a parser that may panic on a damaged file.
fn guarded<T>(parse: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(parse)).map_err(|_| unreadable("it is damaged"))
}

pub(super) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot read this as a workbook; it may be damaged: {cause}"))
}

pub(super) fn too_many_cells() -> Error {
    Error::input(format!(
        "its sheets span more than the limit of {MOST_CELLS_IN_MEMORY} cells; save it as .xlsx"
    ))
}

pub(super) fn protected() -> Error {
    Error::input("the workbook is protected by a password; save a copy without one")
}
