//! Comparing any two things that can be read: source files, databases, archives and folders.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::prelude::SessionContext;
use futures::StreamExt;
use permafrost_convert::{InputOptions, InputOptionsExt, LineForm, SourceFile};
use permafrost_core::diff::DiffReport;
use permafrost_core::file::Batches;
use permafrost_core::store::{Location, Scratch, blocking};
use permafrost_format::layout::{SourceRecord, split_sheet};
use permafrost_format::options::{ReadOptions, column_index};
use permafrost_format::types::{Conformer, Precedent, unify};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::database::{Spelt, check_names_no_rows};
use super::originals::holds_bytes_of;
use super::progress::Observer;
use super::source::{Archives, Inputs, Source, SourceOptions};
use super::{Progress, Stage};
use crate::sql::input::{expand, names_many};
use crate::sql::{environment, scratch};

/// The options of [`diff`].
#[derive(Clone, Debug, Default)]
pub struct DiffOptions {
    key: Vec<String>,
    source: SourceOptions,
}

impl DiffOptions {
    /// Compares whole rows, and reads a source as the archive beside it records.
    pub fn new() -> Self {
        Self::default()
    }

    /// Pairs the rows that differ by these columns, to tell which of the others have changed.
    pub fn with_key(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.key = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Overrides guesses and recorded settings for an input that is no archive.
    pub fn with_input(mut self, options: InputOptions) -> Self {
        self.source.input = options;
        self
    }

    /// How to read an input that is an archive.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.source.read = options;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.source.observer = Observer::new(observe);
        self
    }
}

/// Compares the rows of two files, archives or folders. Their order does not count, duplicates do,
/// and floats compare by their bits. A difference is no error: it is in the report.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{DiffOptions, diff, freeze_file};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// std::fs::write("sales.csv", "id,total\n1,2.5\n")?;
/// freeze_file(&ctx, "sales.csv", "sales.permafrost", &Default::default()).await?;
/// assert!(diff(&ctx, "sales.csv", "sales.permafrost", &DiffOptions::new()).await?.same);
/// # Ok(()) }
/// ```
pub async fn diff(
    ctx: &SessionContext,
    left: &str,
    right: &str,
    options: &DiffOptions,
) -> Result<DiffReport> {
    let scratch = scratch(&ctx.runtime_env());
    let reader = Reader { ctx, options: &options.source, scratch: &scratch };
    let inputs = reader.open_both(left, right).await?;
    if !matches!(inputs, (Inputs::Database(_), _) | (_, Inputs::Database(_))) {
        check_names_no_rows(&options.source.input)?;
    }
    let mut report = reader.compare(inputs.clone(), options).await?;
    if let (Inputs::Database(table), Inputs::Archives(archives))
    | (Inputs::Archives(archives), Inputs::Database(table)) = &inputs
        && report.columns_only_left.is_empty()
        && report.columns_only_right.is_empty()
    {
        let spelt = Spelt { ctx, table, archives, read: &options.source.read };
        if spelt.overturns(report.same).await? {
            let mut sides = spelt.sources();
            if matches!(inputs.0, Inputs::Archives(_)) {
                sides.reverse();
            }
            report =
                compare_sources(&reader, sides, options, false).await?.ok_or_else(no_report)?;
        }
    }
    if let (Inputs::Files(files), Inputs::Archives(archives))
    | (Inputs::Archives(archives), Inputs::Files(files)) = &inputs
    {
        report.same_bytes = Some(holds_bytes_of(ctx, archives, files, &options.source).await?);
    }
    Ok(report)
}

/// A first try gives no report if the rows differ and are also in another order.
async fn try_comparing(
    reader: &Reader<'_>,
    inputs: (Inputs, Inputs),
    options: &DiffOptions,
    is_first_try: bool,
) -> Result<Option<DiffReport>> {
    let sides = match inputs {
        (Inputs::Archives(left), Inputs::Archives(right)) => {
            [reader.archives(left).await?, reader.archives(right).await?]
        }
        (Inputs::Files(files), Inputs::Archives(archives)) => {
            [reader.beside(files, &archives).await?, reader.archives(archives).await?]
        }
        (Inputs::Archives(archives), Inputs::Files(files)) => {
            let right = reader.beside(files, &archives).await?;
            [reader.archives(archives).await?, right]
        }
        (Inputs::Files(left), Inputs::Files(right)) => reader.files(left, right).await?,
        (Inputs::Database(left), right) => {
            [left.source(), reader.beside_rows(right, &left.schema()).await?]
        }
        (left, Inputs::Database(right)) => {
            [reader.beside_rows(left, &right.schema()).await?, right.source()]
        }
    };
    compare_sources(reader, sides, options, is_first_try).await
}

fn no_report() -> Error {
    Error::internal("no report")
}

async fn compare_sources(
    reader: &Reader<'_>,
    [left, right]: [Source; 2],
    options: &DiffOptions,
    is_first_try: bool,
) -> Result<Option<DiffReport>> {
    for warning in [&left, &right]
        .into_iter()
        .flat_map(|source| &source.summary)
        .flat_map(|summary| &summary.warnings)
    {
        log::warn!("{warning}");
    }
    let schema = common_schema(&left.schema, &right.schema)?;
    let mut key: Vec<usize> =
        options.key.iter().map(|name| column_index(&schema, name, "key")).collect::<Result<_>>()?;
    key.sort_unstable();
    key.dedup();
    let lacking = |other: &Schema| {
        let (names, other) = (schema.fields().iter().map(|field| field.name()), by_name(other));
        Vec::from_iter(names.filter(|name| !other.contains_key(name)).cloned())
    };
    let (columns_only_left, columns_only_right) = (lacking(&right.schema), lacking(&left.schema));
    let mut environment = environment(&reader.ctx.task_ctx())?;
    environment.scratch = reader.scratch.clone();
    environment.on_rows =
        Arc::new(options.source.observer.counter(Stage::Comparing, left.rows.max(right.rows)));
    let expects_same =
        is_first_try && left.rows.zip(right.rows).is_none_or(|(left, right)| left == right);
    let sides = [left, right].map(|source| with_schema(source.batches, schema.clone()));
    let Some(mut report) =
        permafrost_core::diff::diff(&environment, &schema, &key, sides, expects_same).await?
    else {
        return Ok(None);
    };
    report.same &= columns_only_left.is_empty() && columns_only_right.is_empty();
    (report.columns_only_left, report.columns_only_right) = (columns_only_left, columns_only_right);
    Ok(Some(report))
}

async fn is_named_as_archive(ctx: &SessionContext, input: &str) -> Result<bool> {
    let is_archive = |name: &String| Location::has_archive_extension(name);
    Ok(Location::has_archive_extension(input)
        || names_many(input) && expand(&ctx.runtime_env(), input).await?.iter().any(is_archive))
}

/// The options for opening a file that `archives` may hold. One of lines can start with any bytes.
pub(super) fn input_beside(archives: &Archives, options: &InputOptions) -> Result<InputOptions> {
    let headers = archives.opened.iter().map(|archive| &archive.description.header);
    let sources = headers.flat_map(|header| &header.provenance.sources);
    let settings =
        Vec::from_iter(sources.map(|source| &source.settings).filter(|it| !it.is_empty()));
    let are_lines = settings.iter().all(|it| LineForm::recorded(it).is_some());
    let Some(&first) = settings.first().filter(|_| are_lines) else { return Ok(options.clone()) };
    let mut meant = first.clone();
    meant.retain(|name, _| name == "folder_keys");
    options.or_recorded(&meant)?.set("input_format", "lines")
}

pub(super) struct Reader<'a> {
    pub ctx: &'a SessionContext,
    pub options: &'a SourceOptions,
    pub scratch: &'a Scratch,
}

impl Reader<'_> {
    pub(super) async fn compare(
        &self,
        inputs: (Inputs, Inputs),
        options: &DiffOptions,
    ) -> Result<DiffReport> {
        if let Some(report) = try_comparing(self, inputs.clone(), options, true).await? {
            return Ok(report);
        }
        try_comparing(self, inputs, options, false).await?.ok_or_else(no_report)
    }

    async fn open_both(&self, left: &str, right: &str) -> Result<(Inputs, Inputs)> {
        if is_named_as_archive(self.ctx, left).await? {
            let left = self.open(left, None).await?;
            let right = self.open(right, Some(&left)).await?;
            return Ok((left, right));
        }
        let right = self.open(right, None).await?;
        Ok((self.open(left, Some(&right)).await?, right))
    }

    /// The input options are for the side that is no archive, even if they say to read lines.
    async fn open(&self, input: &str, other: Option<&Inputs>) -> Result<Inputs> {
        let options = match other {
            _ if is_named_as_archive(self.ctx, input).await? => InputOptions::new(),
            Some(Inputs::Archives(archives)) => input_beside(archives, &self.options.input)?,
            _ => self.options.input.clone(),
        };
        Inputs::open(
            self.ctx,
            &[input],
            &options,
            &self.options.read,
            (self.scratch, &self.options.observer),
        )
        .await
    }

    /// A proof reads every byte with its digest, whatever the session says.
    async fn archives(&self, archives: Archives) -> Result<Source> {
        Source::of_archives(self.ctx, archives, &self.options.read.clone().with_verify(true)).await
    }

    /// Reads a file with the types of `archives`, and as they record having read it.
    async fn beside(&self, files: Vec<SourceFile>, archives: &Archives) -> Result<Source> {
        let mut options = self.options.clone();
        let records = Vec::from_iter(
            archives
                .opened
                .iter()
                .flat_map(|archive| &archive.description.header.provenance.sources),
        );
        let file = files[0].clone();
        let sha256 = hex::encode(blocking(move || file.fingerprint()).await?.1);
        let mut files = files;
        options.input = with_sheets_of(&files[0], &records, &options.input)?;
        let twins = records.iter().rev().filter(|record| record.sha256 == sha256);
        let twin = twins.max_by_key(|record| record.name == files[0].file_name());
        if let Some(record) = twin.filter(|_| files.len() == 1) {
            options.input = options.input.or_recorded(&record.settings)?;
            if record.settings.contains_key("source_column") {
                files =
                    Vec::from_iter(files.into_iter().map(|file| file.recorded_as(&record.name)));
            }
        } else if let Some(record) =
            records.iter().rfind(|record| record.name == files[0].file_name()).or(records.last())
        {
            // Another file may have been saved in another way, so only what was meant applies to it.
            let mut meant = record.settings.clone();
            meant.retain(|name, value| {
                ["null_values", "source_column", "totals", "folder_keys", "lines", "sheet"]
                    .contains(&name.as_str())
                    || value == "lines"
                    || name == "rename" && twin.is_some()
            });
            options.input = options.input.or_recorded(&meant)?;
        }
        let precedent = archives.precedent(self.ctx, &options.read).await?;
        Source::of_files(files, &options, Some(precedent), self.scratch).await
    }

    /// Reads a file with the types of a database's rows.
    async fn beside_rows(&self, inputs: Inputs, schema: &SchemaRef) -> Result<Source> {
        let precedent =
            Precedent { schema: schema.clone(), settings: Default::default(), source_column: None };
        match inputs {
            Inputs::Archives(archives) => self.archives(archives).await,
            Inputs::Database(rows) => Ok(rows.source()),
            Inputs::Files(files) => {
                Source::of_files(files, self.options, Some(precedent), self.scratch).await
            }
        }
    }

    /// If their own types differ, both get those that they would have as one table.
    async fn files(&self, left: Vec<SourceFile>, right: Vec<SourceFile>) -> Result<[Source; 2]> {
        let read = |files: &[SourceFile], precedent| {
            Source::of_files(files.to_vec(), self.options, precedent, self.scratch)
        };
        let apart = [read(&left, None).await?, read(&right, None).await?];
        if apart[0].schema.fields() == apart[1].schema.fields() {
            return Ok(apart);
        }
        let together = match read(&[left.as_slice(), &right].concat(), None).await {
            Err(error) if error.kind() == ErrorKind::InvalidInput => return Ok(apart),
            together => together?,
        };
        let settings = together
            .past
            .provenance
            .sources
            .iter()
            .flat_map(|source| source.settings.clone())
            .collect();
        let precedent =
            Precedent { schema: together.schema.clone(), settings, source_column: None };
        Ok([read(&left, Some(precedent.clone())).await?, read(&right, Some(precedent)).await?])
    }
}

/// Beside archives that took a workbook's sheets one by one, it is read whole unless they have but one.
fn with_sheets_of(
    file: &SourceFile,
    records: &[&SourceRecord],
    options: &InputOptions,
) -> Result<InputOptions> {
    let names = records.iter().map(|record| split_sheet(&record.name));
    let own = names.filter(|(workbook, _)| *workbook == file.file_name());
    let sheet = match Vec::from_iter(own.filter_map(|(_, sheet)| sheet))[..] {
        [] => return Ok(options.clone()),
        [sheet] => {
            log::warn!("the archive has only the sheet {sheet:?} of {}", file.name());
            sheet
        }
        _ => "*",
    };
    options.or_recorded(&[("sheet".to_owned(), sheet.to_owned())].into())
}

fn common_schema(left: &Schema, right: &Schema) -> Result<SchemaRef> {
    let (in_left, in_right) = (by_name(left), by_name(right));
    let common = |field: &FieldRef| {
        let Some(other) = in_right.get(field.name()) else {
            return Ok(Field::clone(field).with_nullable(true));
        };
        let types = [field.data_type(), other.data_type()];
        // Exact numbers beside floats: each float is checked as it is converted.
        let decimal = types
            .into_iter()
            .find(|own| own.is_decimal())
            .filter(|_| types.iter().any(|own| own.is_floating()));
        let decimal = decimal.map(|_| Field::new(field.name(), DataType::Decimal256(76, 38), true));
        decimal
            .or_else(|| Some(Field::clone(&*unify(field, other)?).with_nullable(true)))
            .ok_or_else(|| {
                Error::input(format!(
                    "it is {} on the left and {} on the right, which cannot be compared",
                    types[0], types[1]
                ))
                .in_column(field.name())
            })
    };
    let only_right = right.fields().iter().filter(|field| !in_left.contains_key(field.name()));
    let fields = left
        .fields()
        .iter()
        .map(common)
        .chain(only_right.map(|field| Ok(Field::clone(field).with_nullable(true))));
    Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
}

fn with_schema(batches: Batches, schema: SchemaRef) -> Batches {
    let conformer = Conformer::new(schema);
    batches.map(move |batch| conformer.apply(&batch?)).boxed()
}

fn by_name(schema: &Schema) -> HashMap<&String, &FieldRef> {
    schema.fields().iter().rev().map(|field| (field.name(), field)).collect()
}
