//! What a zip or a workbook is as an input.

use permafrost_core::store::Scratch;
use permafrost_format::Result;

use super::options::ALL_SHEETS;
use super::workbook::{self, Book};
use super::zip::{self, Directory, Wanted};
use super::{InputOptions, SourceFile, detect};

/// The files of a zip, and any other file itself. A workbook is named after a sheet that is chosen.
pub(super) fn inputs(
    file: SourceFile,
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<Vec<SourceFile>> {
    let files = unzipped(file, Wanted::Tables(options), scratch)?;
    let Some(wanted) = options.sheet.as_deref().filter(|it| *it != ALL_SHEETS) else {
        return Ok(files);
    };
    let with_sheet = |file: SourceFile| {
        if !detect::is_packed(&file.head()?) {
            return Ok(file);
        }
        let name =
            |mut book: Book| Ok((book.sheets_with_data()?.len(), book.choose(Some(wanted))?));
        let (count, chosen) =
            Book::open(&file, scratch).and_then(name).map_err(|it| file.blame(it))?;
        Ok(chosen.into_iter().filter(|_| count > 1).fold(file, SourceFile::of_sheet))
    };
    files.into_iter().map(with_sheet).collect()
}

/// All the files of a zip, and any other file itself.
pub(super) fn contents(file: SourceFile, scratch: &Scratch) -> Result<Vec<SourceFile>> {
    unzipped(file, Wanted::Everything, scratch)
}

fn unzipped(file: SourceFile, wanted: Wanted, scratch: &Scratch) -> Result<Vec<SourceFile>> {
    if !detect::is_zip(&file.head()?) {
        return Ok(vec![file]);
    }
    let directory = Directory::open(&file, scratch)?;
    match workbook::is_document(&directory) {
        true => Ok(vec![file]),
        false => zip::members(&file, directory, wanted, scratch),
    }
}

/// The sheets of a workbook that hold anything.
pub(super) fn sheets(file: &SourceFile, scratch: &Scratch) -> Result<Vec<String>> {
    Book::open(file, scratch)?.sheets_with_data()
}
