//! Any file as a column of its lines. A row is a line without its line feed.
//!
//! What else the column holds depends on whether a spelling is kept beside it: see [`LineForm`].

mod splitter;

use std::io::Read;
use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, BinaryBuilder, StringArray};
use arrow::datatypes::{DataType, Field};
use encoding_rs::{Encoding, UTF_8};
use permafrost_format::spelling::{Dialect, Outline, Part};
use permafrost_format::types::{is_bytes, widen};
use permafrost_format::{ErrorKind, Result};

use self::splitter::Splitter;
use super::batch::{BATCH_BYTES, BATCH_ROWS, Batches, MAX_RECORD_BYTES, VALUE_BYTES};
use super::detect::is_named_as_log;
use super::encoding::{DecodingReader, TextEncoding};
use super::options::{ENCODING, FOLDER_KEYS, LINES, LineForm, Settings};
use super::original::Reading;
use super::scan::{FileReader, ROWS_PER_REPORT, Scan, Scanner};
use super::schema::{ColumnGroup, ColumnPlan};
use super::source::changed;
use super::tape::Tape;
use super::target::{Line, Misfit, Target};
use super::{InputSummary, SourceFile};

/// The name of that column.
pub(crate) const LINE_COLUMN: &str = "line";

#[derive(Clone, Copy)]
pub(super) struct LinesFile {
    form: LineForm,
    /// Absent for UTF-8, which need not be valid.
    encoding: Option<TextEncoding>,
    is_valid: bool,
}

#[derive(Default)]
struct Tally {
    rows: u64,
    first: Option<Misfit>,
    first_invalid: Option<Misfit>,
}

pub(super) fn scan(scanner: &mut Scanner) -> Result<Scan> {
    let file = scanner.file;
    let mut lines = LinesFile::for_file(scanner);
    let tally = match lines.tally(scanner) {
        // Only a byte-order mark spoke for that encoding.
        Err(error)
            if error.kind() == ErrorKind::InvalidInput
                && lines.encoding != scanner.options.encoding =>
        {
            lines.encoding = None;
            lines.tally(scanner)?
        }
        tally => tally?,
    };
    lines.is_valid = tally.first_invalid.is_none();

    let mut settings = Settings::of_format("lines");
    lines.form.name().into_iter().for_each(|name| settings.set(LINES, name));
    lines.encoding.into_iter().for_each(|encoding| settings.set(ENCODING, encoding.name()));
    if !file.keys().is_empty() {
        settings.set(FOLDER_KEYS, true);
    }
    let (rows, summary) = (tally.rows, lines.summary(scanner, &tally));
    let columns = Some(ColumnGroup::of_fields(file.name(), [lines.field(scanner, tally)?]));
    Ok(Scan { rows, summary, settings, columns, reader: FileReader::Lines(lines) })
}

impl LinesFile {
    fn for_file(Scanner { file, options, .. }: &Scanner) -> Self {
        let head = file.head().ok();
        let marked = head.as_deref().and_then(Encoding::for_bom).map(|it| TextEncoding::Web(it.0));
        let encoding = marked.or(options.encoding).filter(|it| *it != TextEncoding::Web(UTF_8));
        let is_text = |head: Vec<u8>| {
            let is_valid = str::from_utf8(&head).err().is_none_or(|it| it.error_len().is_none());
            encoding.is_some() || !head.contains(&0) || is_valid && file.compression().is_none()
        };
        let form = match is_named_as_log(file.name()) || head.is_some_and(is_text) {
            true => options.line_form.unwrap_or(LineForm::Exact),
            false => LineForm::Stored,
        };
        Self { form, encoding: encoding.filter(|_| form == LineForm::Text), is_valid: true }
    }

    fn is_text(self) -> bool {
        self.is_valid || self.form == LineForm::Text
    }

    fn splitter(self, file: &SourceFile) -> Result<Splitter<Box<dyn Read + Send>>> {
        let reader: Box<dyn Read + Send> = match (self.form, self.encoding) {
            (LineForm::Stored, _) => file.stored()?,
            (_, Some(encoding)) => Box::new(DecodingReader::new(file.reader()?, encoding)),
            (_, None) => file.reader()?,
        };
        Ok(Splitter::new(reader, MAX_RECORD_BYTES, self.form != LineForm::Text))
    }

    fn tally(self, scanner: &mut Scanner) -> Result<Tally> {
        let (file, mut tally, mut position) = (scanner.file, Tally::default(), 0);
        let mut splitter = self.splitter(file)?;
        while let Some(row) = splitter.next()? {
            tally.rows += 1;
            let (line, place) = (row.unwrap_or_default(), Line::new(file.name(), tally.rows));
            let misfit = || Misfit::on_line(place, &String::from_utf8_lossy(line));
            tally.first.get_or_insert_with(misfit);
            if tally.first_invalid.is_none() && simdutf8::basic::from_utf8(line).is_err() {
                tally.first_invalid = Some(misfit());
            }
            position += line.len() as u64 + 1;
            if tally.rows % ROWS_PER_REPORT == 0 {
                (scanner.progress)(position.min(file.size()));
            }
        }
        (scanner.progress)(file.size());
        Ok(tally)
    }

    fn summary(self, scanner: &Scanner, tally: &Tally) -> InputSummary {
        let mut summary = InputSummary::new("lines");
        if scanner.options.format.is_none() {
            summary.guesses.push("a log, so each line is a row (--input-format)".to_owned());
        }
        match (scanner.file.compression().map(|it| it.name()), &tally.first_invalid) {
            (Some(name), _) if self.form == LineForm::Stored => {
                summary
                    .warnings
                    .push(format!("the file is stored as it is, compressed with {name}"));
            }
            (compression, invalid) => {
                summary.format.extend(compression.map(|name| format!(" ({name})")));
                let outcome = match self.form {
                    LineForm::Text => "such bytes are U+FFFD in the column (--encoding)",
                    _ => "the column is bytes, not text",
                };
                let warning =
                    |it: &Misfit| format!("{} is not valid UTF-8, so {outcome}", it.place);
                summary.warnings.extend(invalid.as_ref().map(warning));
            }
        }
        summary
    }

    fn field(self, scanner: &Scanner, tally: Tally) -> Result<Field> {
        let mut data_type = if self.is_text() { DataType::Utf8 } else { DataType::Binary };
        let target = scanner.targets.of(LINE_COLUMN);
        if let Some(target) = target {
            let wanted = target.data_type();
            let is_usable = |wider: &DataType| {
                (wider.is_string() || is_bytes(wider)) && (wider == wanted || !target.is_declared)
            };
            let misfit = tally.first_invalid.or(tally.first);
            data_type = match (widen(wanted, &data_type).filter(is_usable), misfit) {
                (Some(wider), _) => wider,
                (None, Some(misfit)) => return Err(target.refuse(LINE_COLUMN, &misfit)),
                (None, None) => wanted.clone(),
            };
        }
        Ok(Target::field_of(target, LINE_COLUMN, data_type))
    }

    pub(super) fn batches(self, file: &SourceFile, is_taped: bool) -> Result<Box<dyn Batches>> {
        let mut splitter = self.splitter(file)?;
        splitter.tape = is_taped.then(Tape::default);
        Ok(Box::new(LineBatches { splitter, file: self }))
    }

    pub(super) fn reading(self, file: &SourceFile, columns: &[ColumnPlan]) -> Reading {
        Reading {
            dialect: Box::new(LineDialect(columns.first().map_or(0, |column| column.position))),
            encoding: self.encoding,
            is_unpacked: file.compression().is_some() && self.form != LineForm::Stored,
            drops_totals: false,
        }
    }
}

/// With the place of the column.
struct LineDialect(usize);

impl Dialect for LineDialect {
    fn outline(&self, row: &[u8]) -> Option<Outline> {
        let outline = Outline::Value(0..row.strip_suffix(b"\n").unwrap_or(row).len());
        Some(Outline::Record(0..row.len(), vec![Part { at: self.0, start: 0, outline }]))
    }
}

struct LineBatches {
    splitter: Splitter<Box<dyn Read + Send>>,
    file: LinesFile,
}

impl Batches for LineBatches {
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let mut lines = BinaryBuilder::new();
        let mut bytes = 0;
        while lines.len() < BATCH_ROWS && bytes < BATCH_BYTES {
            let Some(row) = self.splitter.next()? else { break };
            bytes += VALUE_BYTES + row.map_or(0, <[u8]>::len);
            match row.filter(|_| self.file.is_text() && !self.file.is_valid) {
                Some(line) => lines.append_value(String::from_utf8_lossy(line).as_bytes()),
                None => lines.append_option(row),
            }
        }
        let rows = lines.len();
        let array: ArrayRef = match self.file.is_text() {
            true => Arc::new(StringArray::try_from_binary(lines.finish()).map_err(|_| changed())?),
            false => Arc::new(lines.finish()),
        };
        Ok((rows > 0).then_some((vec![array], rows)))
    }

    fn tape(&mut self) -> Option<&mut Tape> {
        self.splitter.tape.as_mut()
    }
}
