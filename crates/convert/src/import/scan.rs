//! The first pass over the files, whatever their formats.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use permafrost_core::store::Scratch;
use permafrost_format::{Error, ErrorExt, Result};

use super::columnar::{self, ColumnarFile};
use super::csv::{self, CsvFile};
use super::encoding_guess::find_encoding;
use super::json::{self, JsonFile, ObjectType};
use super::lines::{self, LINE_COLUMN, LinesFile};
use super::options::{ENCODING, Format, InputFormat, Settings};
use super::schema::ColumnGroup;
use super::target::Targets;
use super::text::Text;
use super::values::Candidates;
#[cfg(feature = "workbooks")]
use super::workbook::{self, Spool, WorkbookFile};
use super::{InputOptions, InputSummary, SourceFile, detect};

/// Progress is reported once in so many rows.
pub(super) const ROWS_PER_REPORT: u64 = 1024;

/// What the first pass over one file works with.
pub(super) struct Scanner<'a> {
    pub(super) file: &'a SourceFile,
    /// Whether there is no other file, whose columns the options might name.
    pub(super) is_alone: bool,
    pub(super) options: &'a InputOptions,
    pub(super) targets: &'a Targets,
    pub(super) scratch: &'a Scratch,
    /// Receives how many of the file's stored bytes have been read.
    pub(super) progress: &'a mut dyn FnMut(u64),
}

/// What the first pass found.
pub(super) struct Scan {
    pub(super) rows: u64,
    pub(super) summary: InputSummary,
    pub(super) settings: Settings,
    /// Absent for JSON, where all files share one [`ObjectType`].
    pub(super) columns: Option<ColumnGroup>,
    pub(super) reader: FileReader,
}

/// What the second pass needs to know of a file.
pub(super) enum FileReader {
    Csv(CsvFile),
    Json(JsonFile),
    Columnar(ColumnarFile),
    Lines(LinesFile),
    #[cfg(feature = "workbooks")]
    Workbook(WorkbookFile),
}

impl FileReader {
    /// Whether the types of its columns come from their text.
    pub(super) fn is_text(&self) -> bool {
        !matches!(self, Self::Columnar(_) | Self::Lines(_))
    }
}

/// What the first pass found in all the files.
#[derive(Default)]
pub(super) struct FirstPass {
    pub(super) scans: Vec<Scan>,
    /// The objects of all the JSON files. They share a group, whose columns are yet to be filled in.
    pub(super) json_rows: ObjectType,
    pub(super) groups: Vec<ColumnGroup>,
    pub(super) group_of_file: Vec<usize>,
    #[cfg(feature = "workbooks")]
    spool: Spool,
}

impl FirstPass {
    /// Meanwhile another thread hashes the files, which remember their digests.
    pub(super) fn run(
        files: &[SourceFile],
        options: &InputOptions,
        targets: &Targets,
        scratch: &Scratch,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Self> {
        let has_failed = AtomicBool::new(false);
        thread::scope(|scope| {
            // If this fails, the digest is asked for again later, and that gives the error.
            let hash = || files.iter().all(|file| file.sha256(&has_failed).is_ok());
            _ = thread::Builder::new().spawn_scoped(scope, hash);
            let scanned = Self::scan_all(files, options, targets, scratch, progress);
            has_failed.store(scanned.is_err(), Ordering::Relaxed);
            scanned
        })
    }

    fn scan_all(
        files: &[SourceFile],
        options: &InputOptions,
        targets: &Targets,
        scratch: &Scratch,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Self> {
        let mut pass = Self::default();
        let total = files.iter().map(SourceFile::size).sum();
        let (mut done, mut json_group) = (0, None);
        for file in files {
            let progress = &mut |position| progress(done + position, total);
            let is_alone = files.len() == 1;
            let mut scanner = Scanner { file, is_alone, options, targets, scratch, progress };
            let mut scan = scanner.scan(&mut pass).map_err(|error| file.blame(error))?;
            done += file.size();
            let next = pass.groups.len();
            let group = if scan.columns.is_some() { next } else { *json_group.get_or_insert(next) };
            if group == next {
                pass.groups.push(
                    scan.columns.take().unwrap_or_else(|| ColumnGroup::of_fields(file.name(), [])),
                );
            }
            pass.group_of_file.push(group);
            pass.scans.push(scan);
        }
        Ok(pass)
    }
}

impl Scanner<'_> {
    /// The types that a column of this name may turn out to have.
    pub(super) fn candidates_for(&self, name: &str, options: &InputOptions) -> Candidates {
        match self.targets.of_own(name) {
            Some(target) => Candidates::of_target(target, options.decimal, options),
            None if options.keeps_as_text(self.targets.naming.of(name)) => Candidates::text(),
            None => Candidates::fields(options.decimal),
        }
    }

    /// Adds to `pass` what files share: the objects of JSON, and the cells of workbooks.
    fn scan(&mut self, pass: &mut FirstPass) -> Result<Scan> {
        let json_rows = &mut pass.json_rows;
        let mut scan = match detect::format(self.file, self.options)? {
            Format::Archive => {
                return Err(Error::input(
                    "this is an archive, which cannot be read together with other files",
                ));
            }
            // A table that was made of logs in columns goes on like that.
            Format::Log if self.targets.lack(LINE_COLUMN) => self.scan_text(json_rows)?,
            Format::Lines | Format::Log => return lines::scan(self),
            Format::Parquet => columnar::scan_parquet(self)?,
            Format::Arrow => columnar::scan_arrow(self)?,
            #[cfg(feature = "workbooks")]
            Format::Workbook => workbook::scan(self, &mut pass.spool)?,
            #[cfg(not(feature = "workbooks"))]
            Format::Workbook => return Err(detect::needs_workbooks()),
            Format::Text => self.scan_text(json_rows)?,
        };
        if let Some(compression) = self.file.compression() {
            scan.summary.format = format!("{} ({})", scan.summary.format, compression.name());
        }
        Ok(scan)
    }

    fn scan_text(&mut self, json_rows: &mut ObjectType) -> Result<Scan> {
        let mut found = InputSummary::default();
        let encoding = find_encoding(self.file, self.options, &mut found)?;
        let is_json = match self.options.format {
            Some(format) => format == InputFormat::Json,
            None => {
                let mut text = Text::open(self.file, encoding)?;
                text.fill_sample()?;
                detect::is_json(text.unread(), self.file.name())?
            }
        };
        let mut scan = match is_json {
            true => json::scan(self, encoding, json_rows)?,
            false => csv::scan(self, encoding)?,
        };
        scan.summary.guesses.extend(found.guesses);
        scan.summary.warnings.extend(found.warnings);
        scan.settings.set(ENCODING, encoding.name());
        Ok(scan)
    }
}
