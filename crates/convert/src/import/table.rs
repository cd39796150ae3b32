//! The rows of one file or several, as one table.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use permafrost_core::store::Scratch;
use permafrost_format::spelling::{RecipeSlot, Spelling};
use permafrost_format::types::{Precedent, common_metadata, decimal_for, widen};
use permafrost_format::{Error, ErrorExt, Result};

use super::file_rows::{FileRows, PlannedFile};
use super::json::JsonColumns;
use super::naming::drift_of;
use super::options::{
    ALL_TEXT, DATE_ORDER, DECIMAL, DECLARED, FOLDER_KEYS, SOURCE_COLUMN, Settings, TEXT_COLUMNS,
};
use super::scan::{FileReader, FirstPass, Scan};
use super::schema::{ColumnGroup, ColumnPlan, SchemaBuilder};
use super::summary::name_columns;
use super::supplied::{key_columns, key_field};
use super::target::{Targets, conventions_of};
use super::values::{Conventions, Remarks};
use super::{InputOptions, InputOptionsExt, InputSummary, SourceFile, codes};

/// What an archive records of one of its sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFacts {
    /// The file's name, with no folders but those named `key=value`.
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
    /// The schema of batches that have their spelling.
    spelt_schema: Option<SchemaRef>,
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
        let mut scan = |options: &InputOptions| {
            let targets = Targets::new(options, precedent)?;
            let first_pass = FirstPass::run(&files, options, &targets, scratch, &mut progress)?;
            Self::plan(files.clone(), first_pass, options, &targets, precedent, scratch)
        };
        let opened = scan(options).and_then(|table| {
            let codes = table.codes(&mut scan, options)?;
            if codes.is_empty() {
                return Ok(table);
            }
            let warning = format!("{} kept as text: {}", name_columns(&codes), codes::REASON);
            let mut table = scan(&options.clone().with_text_columns(codes))?;
            table.summary.warnings.push(warning);
            Ok(table)
        });
        opened.map_err(|error| only_name.into_iter().fold(error, Error::in_file))
    }

    /// The columns of numbers that are likelier codes. Only a rare column takes a pass to tell.
    fn codes(
        &self,
        scan: &mut dyn FnMut(&InputOptions) -> Result<Self>,
        options: &InputOptions,
    ) -> Result<Vec<String>> {
        let files = self
            .waiting
            .iter()
            .filter(|file| file.reader.is_text() && !matches!(file.reader, FileReader::Json(_)));
        let columns = files.flat_map(|file| file.columns.iter()).filter(|it| it.may_be_codes);
        let suspect = |column: &ColumnPlan| {
            Some((column.name.clone(), column.conversion.as_ref()?.conventions.mark?))
        };
        match BTreeMap::from_iter(columns.filter_map(suspect)) {
            none if none.is_empty() => Ok(Vec::new()),
            suspects => codes::among(suspects.into_iter().collect(), scan(&options.as_text())?),
        }
    }

    fn plan(
        files: Vec<SourceFile>,
        first_pass: FirstPass,
        options: &InputOptions,
        targets: &Targets,
        precedent: Option<&Precedent>,
        scratch: &Scratch,
    ) -> Result<Self> {
        let FirstPass { scans, json_rows, mut groups, group_of_file, .. } = first_pass;
        let recorded = precedent.map(conventions_of).transpose()?.unwrap_or_default();
        let shown = Conventions::common_to(groups.iter().map(|group| group.shown));
        let mut remarks = Remarks::default();
        let digits_of = |group: usize, column: &str| {
            let own = files.iter().zip(&group_of_file).filter(|(_, own)| **own == group);
            let own = own.map(|(file, _)| file.clone()).collect();
            let mut options = options.for_any_columns();
            options.renames.retain(|(_, new)| new == column);
            Self::open(own, &options, precedent, scratch, no_progress)?.digits_of(column)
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
        targets.naming.clone().apply(&mut groups, builder.remarks)?;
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
        let mut supplied = key_columns(&files);
        let names = groups.iter().flat_map(ColumnGroup::names).chain(supplied.iter().copied());
        options.check_columns(names, has_text)?;
        let (mut fields, plans) = builder.build(&groups)?;
        for name in &supplied {
            if fields.iter().all(|field| field.name() != name) {
                remarks.guess(name, "from the names of folders (--folder-keys false)");
                fields.push(key_field(name, &files, targets));
            }
        }
        supplied.extend(options.source_column.as_deref());
        fields.extend(
            options.source_column.iter().map(|name| Field::new(name, DataType::Utf8, true)),
        );
        let described: Vec<_> = groups.iter().filter_map(|group| group.schema.as_deref()).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, common_metadata(&described)));

        let summaries = files.iter().zip(&scans).map(|(file, scan)| (file.name(), &scan.summary));
        let mut summary = Box::new(InputSummary::of_files(&summaries.collect::<Vec<_>>()));
        remarks.write_to(&mut summary, files.len() > 1);
        summary.warnings.extend(drift_of(&groups, precedent, &supplied));

        let json = Arc::new(json);
        let plans: Vec<Arc<[ColumnPlan]>> = plans.into_iter().map(Arc::from).collect();
        let (mut sources, mut waiting) = (Vec::new(), VecDeque::new());
        for ((file, scan), group) in files.into_iter().zip(scans).zip(group_of_file) {
            let Scan { rows, mut settings, reader, .. } = scan;
            record_choices(&mut settings, &reader, &plans[group], &json, options);
            let (bytes, sha256) = file.fingerprint()?;
            let name = file.file_name().to_owned();
            sources.push(SourceFacts { name, bytes, rows, sha256, settings: settings.0 });
            let keys = file.keys().iter().rev().map(|key| (&key.column, key.value.clone()));
            let constant = |(name, value): (&String, _)| Some((schema.index_of(name).ok()?, value));
            waiting.push_back(PlannedFile {
                constants: keys.filter_map(constant).collect(),
                source_column: options
                    .source_column
                    .as_ref()
                    .and_then(|it| schema.index_of(it).ok()),
                file,
                rows,
                reader,
                columns: plans[group].clone(),
                json: json.clone(),
                recipe: None,
            });
        }
        let scratch = scratch.clone();
        Ok(Self { schema, summary, sources, waiting, current: None, scratch, spelt_schema: None })
    }

    /// Has each batch end with the columns of its spelling, and returns a recipe for each source.
    pub fn keep_spelling(&mut self) -> Result<Vec<RecipeSlot>> {
        self.spelt_schema = Some(Spelling::widen(&self.schema));
        let slots = Vec::from_iter(self.sources.iter().map(|_| RecipeSlot::default()));
        for (mut file, recipe) in
            std::mem::take(&mut self.waiting).into_iter().zip(slots.iter().cloned().enumerate())
        {
            file.recipe = Some(recipe);
            match file.rows {
                // No batch would tell a writer when its recipe is there.
                0 => _ = file.open(&self.schema, &self.scratch)?.next_batch(&self.schema)?,
                _ => self.waiting.push_back(file),
            }
        }
        Ok(slots)
    }

    /// The columns of the table.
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
                && let Some((batch, spelling)) = current.next_batch(&self.schema)?
            {
                let Some(wide) = &self.spelt_schema else { return Ok(Some(batch)) };
                let spelling = spelling.unwrap_or_else(|| Spelling::absent(batch.num_rows()));
                return spelling.attach(batch, wide).map(Some);
            }
            self.current = None;
            let Some(next) = self.waiting.pop_front() else { return Ok(None) };
            self.current = Some(Box::new(next.open(&self.schema, &self.scratch)?));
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
    if !options.renames.is_empty() {
        settings.set_renames(&options.renames);
    }
    if let Some(takes_keys) = options.folder_keys {
        settings.set(FOLDER_KEYS, takes_keys);
    }
    if !reader.is_text() {
        return;
    }
    if !options.types.is_empty() {
        let names = options.types.iter().map(|(name, _)| name.as_str());
        settings.set_columns(DECLARED, &Vec::from_iter(names));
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
