//! Any file as a column of its lines, from which its bytes can be put together again.
//!
//! A row is a line without its line feed. A NULL says that the row above has none: it follows a
//! last line that lacks one, and each piece of a line that is too long for one row. Unlike a mark
//! on the whole file, that holds after any filter and when files are joined.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, BinaryBuilder, StringArray};
use arrow::datatypes::DataType;
use permafrost_format::Result;
use permafrost_format::types::{is_bytes, widen};

use super::batch::{BATCH_BYTES, BATCH_ROWS, Batches, MAX_RECORD_BYTES, VALUE_BYTES};
use super::options::Settings;
use super::scan::{FileReader, ROWS_PER_REPORT, Scan, Scanner};
use super::schema::ColumnGroup;
use super::source::{BLOCK_BYTES, changed};
use super::target::{Line, Misfit, Target};
use super::{InputSummary, SourceFile};

/// The name of that column.
pub(crate) const LINE_COLUMN: &str = "line";
/// A character of UTF-8 has at most so many bytes after its first.
const MAX_CONTINUATION_BYTES: usize = 3;

pub(super) struct LinesFile {
    is_text: bool,
}

pub(super) fn scan(scanner: &mut Scanner) -> Result<Scan> {
    let file = scanner.file;
    let mut splitter = Splitter::new(file.stored()?, MAX_RECORD_BYTES);
    let (mut rows, mut position) = (0, 0);
    let (mut first, mut first_invalid) = (None, None);
    while let Some(row) = splitter.next()? {
        rows += 1;
        let line = row.unwrap_or_default();
        let misfit = || {
            Misfit::on_line(
                Line { file: file.name(), number: rows },
                &String::from_utf8_lossy(line),
            )
        };
        first.get_or_insert_with(misfit);
        if first_invalid.is_none() && simdutf8::basic::from_utf8(line).is_err() {
            first_invalid = Some(misfit());
        }
        position += line.len() as u64 + 1;
        if rows % ROWS_PER_REPORT == 0 {
            (scanner.progress)(position.min(file.size()));
        }
    }
    (scanner.progress)(file.size());

    let mut summary = InputSummary::new("lines");
    if let Some(compression) = file.compression() {
        summary.warnings.push(format!(
            "the file is stored as it is, compressed with {}; decompress it first if its lines \
             are to be searched",
            compression.name()
        ));
    } else if let Some(Misfit { place, .. }) = &first_invalid {
        summary
            .warnings
            .push(format!("{place} is not valid UTF-8, so the column is bytes, not text"));
    }
    let is_text = first_invalid.is_none();
    let mut data_type = if is_text { DataType::Utf8 } else { DataType::Binary };
    let target = scanner.targets.of(LINE_COLUMN);
    if let Some(target) = target {
        let wanted = target.data_type();
        let is_usable = |wider: &DataType| {
            (wider.is_string() || is_bytes(wider)) && (wider == wanted || !target.is_declared)
        };
        data_type = match (widen(wanted, &data_type).filter(is_usable), first_invalid.or(first)) {
            (Some(wider), _) => wider,
            (None, Some(misfit)) => return Err(target.refuse(LINE_COLUMN, &misfit)),
            (None, None) => wanted.clone(),
        };
    }
    let field = Target::field_of(target, LINE_COLUMN, data_type);
    Ok(Scan {
        rows,
        summary,
        settings: Settings::of_format("lines"),
        columns: Some(ColumnGroup::of_fields(file.name(), [field])),
        reader: FileReader::Lines(LinesFile { is_text }),
    })
}

impl LinesFile {
    pub(super) fn batches(&self, file: &SourceFile) -> Result<Box<dyn Batches>> {
        let splitter = Splitter::new(file.stored()?, MAX_RECORD_BYTES);
        Ok(Box::new(LineBatches { splitter, is_text: self.is_text }))
    }
}

struct LineBatches<R> {
    splitter: Splitter<R>,
    is_text: bool,
}

impl<R: Read + Send> Batches for LineBatches<R> {
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let mut lines = BinaryBuilder::new();
        let mut bytes = 0;
        while lines.len() < BATCH_ROWS && bytes < BATCH_BYTES {
            let Some(row) = self.splitter.next()? else { break };
            bytes += VALUE_BYTES + row.map_or(0, <[u8]>::len);
            lines.append_option(row);
        }
        let rows = lines.len();
        let array: ArrayRef = match self.is_text {
            true => Arc::new(StringArray::try_from_binary(lines.finish()).map_err(|_| changed())?),
            false => Arc::new(lines.finish()),
        };
        Ok((rows > 0).then_some((vec![array], rows)))
    }
}

/// Cuts bytes into rows.
struct Splitter<R> {
    reader: BufReader<R>,
    longest: usize,
    line: Vec<u8>,
    owes_null: bool,
}

impl<R: Read> Splitter<R> {
    fn new(reader: R, longest: usize) -> Self {
        let reader = BufReader::with_capacity(BLOCK_BYTES, reader);
        Self { reader, longest, line: Vec::new(), owes_null: false }
    }

    /// The next row, which may be NULL.
    fn next(&mut self) -> Result<Option<Option<&[u8]>>> {
        if std::mem::take(&mut self.owes_null) {
            return Ok(Some(None));
        }
        self.line.clear();
        if (&mut self.reader).take(self.longest as u64).read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        if self.line.pop_if(|last| *last == b'\n').is_none() {
            self.owes_null = true;
            self.finish_character()?;
        }
        Ok(Some(Some(&self.line)))
    }

    /// Keeps the pieces of valid UTF-8 valid.
    fn finish_character(&mut self) -> Result<()> {
        for _ in 0..MAX_CONTINUATION_BYTES {
            let Some(byte @ 0x80..0xC0) = self.reader.fill_buf()?.first().copied() else { break };
            self.line.push(byte);
            self.reader.consume(1);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let mut splitter = Splitter::new("ab€cde\nx\n".as_bytes(), 3);
        let mut rows = Vec::new();
        while let Some(row) = splitter.next().unwrap() {
            rows.push(row.map_or("∅", |line| str::from_utf8(line).unwrap()).to_owned());
        }
        assert_eq!(rows, ["ab€", "∅", "cde", "∅", "", "x"]);
    }
}
