//! The rows of one file or several, as one table.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use permafrost_core::store::Scratch;
use permafrost_format::types::{Precedent, decimal_for, widen};
use permafrost_format::{Error, ErrorExt, Result};

use super::file_rows::{FileRows, PlannedFile};
use super::json::JsonColumns;
use super::options::{ALL_TEXT, DATE_ORDER, DECIMAL, SOURCE_COLUMN, Settings, TEXT_COLUMNS};
use super::scan::{FileReader, FirstPass, Scan};
use super::schema::{ColumnGroup, ColumnPlan, SchemaBuilder};
use super::target::{Targets, conventions_of};
use super::values::{Conventions, Remarks};
use super::{InputOptions, InputSummary, SourceFile};
use crate::footer::common_keys;

/// What an archive records of one of its sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFacts {
    /// The file's name, without its folder.
    pub name: String,
    /// Its size as it is stored.
    pub bytes: u64,
    /// The rows that it gives.
    pub rows: u64,
    /// The digest of its bytes as they are stored.
    pub sha256: [u8; 32],
    /// Names and values for [`InputOptions::set`] that read it in the same way again. `decimal`
    /// and `date_order` are there only if they were stated or the values settled them.
    pub settings: BTreeMap<String, String>,
}

/// The rows of some files, file after file, in batches of at most 8,192 rows and about 8 MB.
///
/// The rows can be trusted only once the iterator has ended without an error: that a file has
/// not changed since it was opened is checked after its last row.
pub struct InputTable {
    schema: SchemaRef,
    summary: Box<InputSummary>,
    sources: Vec<SourceFacts>,
    waiting: VecDeque<PlannedFile>,
    current: Option<Box<FileRows>>,
    scratch: Scratch,
}

impl InputTable {
    /// Reads all the files once, to count their rows and find one schema. Columns match by name.
    ///
    /// Meanwhile `progress` receives the bytes read so far and the size of all the files.
    pub fn open(
        files: Vec<SourceFile>,
        options: &InputOptions,
        precedent: Option<&Precedent>,
        scratch: &Scratch,
        mut progress: impl FnMut(u64, u64) + Send,
    ) -> Result<Self> {
        let Some(first) = files.first() else {
            return Err(Error::option("there is no file to read"));
        };
        // Faults of the table as a whole are those of its file, if it has only one.
        let only_name = (files.len() == 1).then(|| first.name().to_owned());
        let opened = Targets::new(options, precedent).and_then(|targets| {
            let first_pass = FirstPass::run(&files, options, &targets, scratch, &mut progress)?;
            Self::plan(files, first_pass, options, &targets, precedent, scratch)
        });
        opened.map_err(|error| only_name.into_iter().fold(error, Error::in_file))
    }

    fn plan(
        files: Vec<SourceFile>,
        first_pass: FirstPass,
        options: &InputOptions,
        targets: &Targets,
        precedent: Option<&Precedent>,
        scratch: &Scratch,
    ) -> Result<Self> {
        let FirstPass { scans, json_rows, mut groups, group_of_file } = first_pass;
        let recorded = precedent.map(conventions_of).transpose()?.unwrap_or_default();
        let shown = Conventions::common_to(groups.iter().map(|group| group.shown));
        let mut remarks = Remarks::default();
        let digits_of = |group: usize, column: &str| {
            let own = files.iter().zip(&group_of_file).filter(|(_, own)| **own == group);
            let own = own.map(|(file, _)| file.clone()).collect();
            Self::open(own, &options.for_any_columns(), precedent, scratch, no_progress)?
                .digits_of(column)
        };
        let mut builder = SchemaBuilder {
            digits_of: &digits_of,
            targets,
            stated: Conventions::stated(options),
            fallback: shown.or(Conventions::stated(&recorded)),
            remarks: &mut remarks,
        };
        let mut json = JsonColumns::default();
        if let Some(file) = scans.iter().position(|scan| matches!(scan.reader, FileReader::Json(_)))
        {
            json = JsonColumns::new(json_rows, &mut groups[group_of_file[file]], &mut builder)?;
        }
        let has_text = scans.iter().any(|scan| scan.reader.is_text());
        if has_text && groups.iter().all(|group| group.columns.is_empty()) {
            return Err(Error::input(
                "the JSON holds no object with a key, so there are no columns",
            ));
        }
        let is_taken =
            |name: &&String| groups.iter().flat_map(ColumnGroup::names).any(|own| own == *name);
        let inherited = precedent.and_then(|precedent| precedent.source_column.as_ref());
        let source_column =
            options.source_column.as_ref().or(inherited.filter(|name| !is_taken(name)));
        let options = &InputOptions { source_column: source_column.cloned(), ..options.clone() };
        options.check_columns(groups.iter().flat_map(ColumnGroup::names), has_text)?;
        let (mut fields, plans) = builder.build(&groups)?;
        fields.extend(
            options.source_column.iter().map(|name| Field::new(name, DataType::Utf8, true)),
        );
        let metadata: Vec<_> = groups.iter().filter_map(|group| group.metadata.as_ref()).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, common_keys(&metadata)));

        let summaries = files.iter().zip(&scans).map(|(file, scan)| (file.name(), &scan.summary));
        let mut summary = Box::new(InputSummary::of_files(&summaries.collect::<Vec<_>>()));
        remarks.write_to(&mut summary, files.len() > 1);

        let json = Arc::new(json);
        let plans: Vec<Arc<[ColumnPlan]>> = plans.into_iter().map(Arc::from).collect();
        let (mut sources, mut waiting) = (Vec::new(), VecDeque::new());
        for ((file, scan), group) in files.into_iter().zip(scans).zip(group_of_file) {
            let Scan { rows, mut settings, reader, .. } = scan;
            record_choices(&mut settings, &reader, &plans[group], &json, options);
            let (bytes, sha256) = file.fingerprint()?;
            let name = file.file_name().to_owned();
            sources.push(SourceFacts { name, bytes, rows, sha256, settings: settings.0 });
            waiting.push_back(PlannedFile {
                file,
                rows,
                reader,
                columns: plans[group].clone(),
                json: json.clone(),
                has_source_column: options.source_column.is_some(),
            });
        }
        Ok(Self { schema, summary, sources, waiting, current: None, scratch: scratch.clone() })
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The number of rows in all, if it can be counted.
    pub fn rows(&self) -> Option<u64> {
        self.sources.iter().try_fold(0u64, |sum, source| sum.checked_add(source.rows))
    }

    /// What was guessed and what was left out.
    pub fn summary(&self) -> &InputSummary {
        &self.summary
    }

    /// The files, in the order of their rows.
    pub fn sources(&self) -> &[SourceFacts] {
        &self.sources
    }

    /// The decimal that holds the digits of a column of floats, if one does.
    fn digits_of(self, column: &str) -> Result<Option<DataType>> {
        let mut widest = Some(DataType::Null);
        for batch in self {
            let floats = batch?.column_by_name(column).cloned();
            let floats = floats.filter(|floats| floats.data_type().is_floating());
            widest = widest
                .zip(floats)
                .and_then(|(widest, floats)| widen(&widest, &decimal_for(&floats)?));
        }
        Ok(widest)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(current) = &mut self.current
                && let Some(batch) = current.next_batch(&self.schema)?
            {
                return Ok(Some(batch));
            }
            self.current = None;
            let Some(next) = self.waiting.pop_front() else { return Ok(None) };
            self.current = Some(Box::new(next.open(&self.scratch)?));
        }
    }
}

impl Iterator for InputTable {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch();
        if batch.is_err() {
            self.current = None;
            self.waiting.clear();
        }
        batch.transpose()
    }
}

impl fmt::Debug for InputTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputTable")
            .field("sources", &self.sources)
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}

fn no_progress(_: u64, _: u64) {}

/// Adds to a file's `settings` what was settled once all the files had been seen.
fn record_choices(
    settings: &mut Settings,
    reader: &FileReader,
    columns: &[ColumnPlan],
    json: &JsonColumns,
    options: &InputOptions,
) {
    if let Some(name) = &options.source_column {
        settings.set(SOURCE_COLUMN, name);
    }
    if !reader.is_text() {
        return;
    }
    let conversions = columns.iter().filter_map(|column| column.conversion.as_ref());
    let mut used = Conventions::common_to(conversions.map(|column| column.conventions));
    if matches!(reader, FileReader::Json(_)) {
        used = Conventions { mark: None, order: used.order.or(json.inner_conventions().order) };
    }
    let settled = Conventions::stated(options).or(used);
    if let Some(mark) = settled.mark {
        settings.set(DECIMAL, char::from(mark.byte()));
    }
    if let Some(order) = settled.order {
        settings.set(DATE_ORDER, order.name());
    }
    if options.all_text && options.types.is_empty() {
        return settings.set(ALL_TEXT, true);
    }
    // Once stated, a convention would also apply to the columns that stayed text for want of it.
    let states_more = settled.mark != options.decimal || settled.order != options.date_order;
    let is_text = |column: &&ColumnPlan| {
        options.keeps_as_text(&column.name) || (states_more && column.is_doubtful)
    };
    let names: Vec<_> = columns.iter().filter(is_text).map(|column| column.name.as_str()).collect();
    if !names.is_empty() {
        settings.set_columns(TEXT_COLUMNS, &names);
    }
}
