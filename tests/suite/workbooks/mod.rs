//! Workbooks and zips, in and out.

mod reading;
mod writing;
mod zips;

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};

use crate::support::Lab;

/// Rows with `|` between their cells. `'` starts text, `=` a formula's saved value, `@` a date, and
/// `<2,3>` a cell that is merged over 2 rows and 3 columns.
fn fill(sheet: &mut Worksheet, rows: &[&str]) {
    let (plain, date) = (Format::new(), Format::new().set_num_format("dd/mm/yyyy"));
    for (row, line) in (0..).zip(rows) {
        for (column, cell) in (0..).zip(line.split('|')).filter(|(_, cell)| !cell.is_empty()) {
            let written =
                match (cell.split_at_checked(1).unwrap_or(("", cell)), cell.parse::<f64>()) {
                    (_, Ok(number)) => sheet.write(row, column, number),
                    (("'", text), _) => sheet.write(row, column, text),
                    (("=", saved), _) => {
                        sheet.write(row, column, Formula::new("1+1").set_result(saved))
                    }
                    (("@", text), _) => sheet.write_with_format(
                        row,
                        column,
                        ExcelDateTime::parse_from_str(text).unwrap(),
                        &date,
                    ),
                    (("<", rest), _) => {
                        let (down, across) =
                            (rest[..1].parse::<u32>().unwrap(), rest[2..3].parse::<u16>().unwrap());
                        sheet.merge_range(
                            row,
                            column,
                            row + down - 1,
                            column + across - 1,
                            &rest[4..],
                            &plain,
                        )
                    }
                    _ => sheet.write(row, column, cell),
                };
            written.unwrap();
        }
    }
}

fn workbook(sheets: &[(&str, &[&str])]) -> Vec<u8> {
    let mut book = Workbook::new();
    for (name, rows) in sheets {
        fill(book.add_worksheet().set_name(*name).unwrap(), rows);
    }
    book.save_to_buffer().unwrap()
}

fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// `book` with a change to the XML of its first sheet.
fn edited(book: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut zip = zip::ZipArchive::new(std::io::Cursor::new(book)).unwrap();
    let part = |index| {
        let mut part = zip.by_index(index).unwrap();
        let name = part.name().unwrap().into_owned();
        let text = std::io::read_to_string(&mut part).unwrap();
        let is_sheet = name.ends_with("sheet1.xml");
        assert!(!is_sheet || text.contains(old), "{text}");
        (name, if is_sheet { text.replace(old, new) } else { text })
    };
    let count = zip::ZipArchive::new(std::io::Cursor::new(book)).unwrap().len();
    let parts = Vec::from_iter((0..count).map(part));
    zip_of(&Vec::from_iter(parts.iter().map(|(name, text)| (name.as_str(), text.as_bytes()))))
}

impl Lab {
    /// The columns with their types, and then the rows.
    async fn described(&self, archive: &str) -> Vec<String> {
        let table = self.thaw(archive).await.unwrap();
        let fields = table
            .schema_ref()
            .fields()
            .iter()
            .map(|it| format!("{}:{}", it.name(), it.data_type()));
        [vec![Vec::from_iter(fields).join(" ")], crate::support::lines(&[table])].concat()
    }
}
