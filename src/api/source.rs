//! The rows of anything that can be frozen or compared: files of other formats, or archives.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::prelude::SessionContext;
use futures::StreamExt;
use permafrost_convert::{
    InputFile, InputOptions, InputOptionsExt, InputSummary, LineForm, SourceFacts, SourceFile,
};
use permafrost_core::file::{Archive, Batches, Rows, with_originals};
use permafrost_core::store::{Access, Location, Scratch, blocking};
use permafrost_core::table::{Member, Snapshot, precedent_of};
use permafrost_format::layout::{RowHistory, SourceRecord, is_text_source};
use permafrost_format::options::keeping::for_same_rows;
use permafrost_format::options::{ReadOptions, WriteOptions, WriteOptionsExt};
use permafrost_format::types::Precedent;
use permafrost_format::{Error, ErrorExt, OptionName, Result};

use super::database::{Extracted, database_among};
use super::progress::Observer;
use super::unfreeze::Selection;
use super::{Stage, UnfreezeOptions, session_read};
use crate::sql::copy::to_batches;
use crate::sql::input::{
    check_are_tables, expand, inputs_in, open_file, open_table, read_on_one_thread,
};
use crate::sql::{PermafrostTable, table_at};

#[derive(Clone, Debug, Default)]
pub(super) struct SourceOptions {
    pub input: InputOptions,
    pub read: ReadOptions,
    pub observer: Observer,
    /// Whether the rows come with their spelling.
    pub keeps_spelling: bool,
}

impl SourceOptions {
    /// For rows that will be written with `write`.
    pub(super) fn for_writing(&self, write: &WriteOptions) -> Self {
        let keeps_spelling = write.keeps_originals();
        let form = if keeps_spelling { LineForm::Text } else { LineForm::Exact };
        Self { input: self.input.clone().with_line_form(form), keeps_spelling, ..self.clone() }
    }
}

/// What some paths or URLs have turned out to be.
#[derive(Clone)]
pub(super) enum Inputs {
    Files(Vec<SourceFile>),
    Archives(Archives),
    Database(Extracted),
}

#[derive(Clone, Default)]
pub(super) struct Archives {
    locations: Vec<Location>,
    members: Vec<Member>,
    pub opened: Vec<Archive>,
    /// Temporary copies, which must last as long as they are read.
    copies: Vec<Arc<InputFile>>,
    /// If there is only one, the rows of it that count.
    rows: Option<Range<u64>>,
}

impl Inputs {
    pub(super) async fn open(
        ctx: &SessionContext,
        inputs: &[&str],
        options: &InputOptions,
        read: &ReadOptions,
        (scratch, observer): (&Scratch, &Observer),
    ) -> Result<Self> {
        if let Some(database) = database_among(ctx, inputs, options, scratch).await? {
            return Ok(Self::Database(database.extract(observer, scratch).await?));
        }
        let (mut files, mut archives) = (Vec::new(), Archives::default());
        for &input in inputs {
            let runtime = ctx.runtime_env();
            let is_archive =
                |name: &str| !options.reads_lines() && Location::has_archive_extension(name);
            let paths =
                if is_archive(input) { Vec::new() } else { expand(&runtime, input).await? };
            // Where there are archives they are the table, and their sources may lie beside them.
            if paths.is_empty() && !options.reads_lines()
                || paths.iter().any(|path| is_archive(path))
            {
                archives.add(ctx, input, read).await?;
                continue;
            }
            check_are_tables(input, &paths, options)?;
            for path in &paths {
                let file = open_file(&runtime, path, options, scratch).await?;
                for file in inputs_in(file, options, scratch).await? {
                    match file.is_archive(options)? {
                        true => archives.add_file(ctx, file, read, scratch).await?,
                        false => files.push(file),
                    }
                }
            }
        }
        match (files.first(), archives.opened.is_empty()) {
            (None, true) => Err(Error::option("there is no input")),
            (None, false) => Ok(Self::Archives(archives)),
            (Some(_), true) => Ok(Self::Files(files)),
            (Some(file), false) => {
                Err(Error::option("this cannot be read together with archives; freeze it first")
                    .in_file(file.name()))
            }
        }
    }
}

impl Archives {
    /// Adds those that a path, folder, glob or URL names.
    pub(super) async fn add(
        &mut self,
        ctx: &SessionContext,
        location: &str,
        read: &ReadOptions,
    ) -> Result<()> {
        let location = Location::parse(location)?;
        if self.locations.first().is_some_and(|first| first.store_url != location.store_url) {
            return Err(Error::option("archives that are read together must be in one store")
                .in_file(location));
        }
        let snapshot =
            table_at(&ctx.runtime_env(), &location)?.open(&session_read(ctx, read)).await?;
        self.extend(location, snapshot);
        Ok(())
    }

    pub(super) fn extend(&mut self, location: Location, snapshot: Snapshot) {
        self.opened.extend(snapshot.archives);
        self.members.extend(snapshot.members);
        self.locations.push(location);
    }

    pub(super) fn access(&self) -> Access {
        Access::common_to(self.opened.iter().map(|archive| archive.object.access()))
    }

    async fn table(&self, ctx: &SessionContext, read: &ReadOptions) -> Result<PermafrostTable> {
        let (locations, read) = (self.locations.clone(), session_read(ctx, read));
        let mut table =
            PermafrostTable::infer(locations, self.members.clone(), read.clone(), &read).await?;
        (table.settings.pinned_files, table.settings.rows) =
            (Some(self.members.clone()), self.rows.clone());
        Ok(table)
    }

    pub(super) async fn select(
        &self,
        ctx: &SessionContext,
        read: &ReadOptions,
        options: &UnfreezeOptions,
    ) -> Result<Selection> {
        Selection::of_table(ctx, self.table(ctx, read).await?, options).await
    }

    /// The selected rows with their table's types, in a part for each run of files that have one schema.
    pub(super) async fn by_schema(
        &self,
        ctx: &SessionContext,
        options: &UnfreezeOptions,
    ) -> Result<Vec<(SchemaRef, Selection)>> {
        let (whole, mut parts, mut start) = (self.table(ctx, &options.read).await?, Vec::new(), 0);
        let schema_of = |archive: &Archive| archive.description.header.schema.clone();
        for files in self.opened.chunk_by(|one, other| schema_of(one) == schema_of(other)) {
            let mut table = whole.clone();
            table.settings.pinned_files = Some(self.members[start..start + files.len()].to_vec());
            table.settings.rows = options.rows.clone();
            start += files.len();
            parts.push((schema_of(&files[0]), Selection::of_table(ctx, table, options).await?));
        }
        Ok(parts)
    }

    pub(super) async fn add_file(
        &mut self,
        ctx: &SessionContext,
        file: SourceFile,
        read: &ReadOptions,
        scratch: &Scratch,
    ) -> Result<()> {
        let scratch = scratch.clone();
        let copy = Arc::new(blocking(move || InputFile::of(&file, &scratch)).await?);
        self.copies.push(copy.clone());
        self.add(ctx, &copy.path().to_string_lossy(), read).await
    }

    /// Some `rows` of the one at `position`, without the keys of its folders.
    pub(super) fn part(&self, position: usize, rows: Option<Range<u64>>) -> Self {
        let mut member = self.members[position].clone();
        member.keys.clear();
        let (locations, copies) = (self.locations.clone(), self.copies.clone());
        Self {
            locations,
            members: vec![member],
            opened: vec![self.opened[position].clone()],
            copies,
            rows,
        }
    }

    pub(super) async fn precedent(
        &self,
        ctx: &SessionContext,
        read: &ReadOptions,
    ) -> Result<Precedent> {
        precedent_of(&self.members, &self.opened, &session_read(ctx, read)).await
    }
}

pub(super) struct Source {
    pub schema: SchemaRef,
    pub batches: Batches,
    pub rows: Option<u64>,
    /// Absent for archives.
    pub summary: Option<InputSummary>,
    /// What a new archive says of these rows.
    pub past: RowHistory,
    /// That of the files which the rows are from.
    pub access: Access,
    /// The archives that the rows are from, if they are.
    pub archives: Vec<Archive>,
}

impl Source {
    pub(super) async fn of_files(
        files: Vec<SourceFile>,
        options: &SourceOptions,
        precedent: Option<Precedent>,
        scratch: &Scratch,
    ) -> Result<Self> {
        let access = Access::common_to(files.iter().map(SourceFile::access));
        let observer = options.observer.clone();
        let progress = move |done, total| observer.report(Stage::Scanning, done, Some(total));
        let mut table = open_table(files, &options.input, precedent, scratch, progress).await?;
        let (mut past, mut first_row) = (RowHistory::now(), 0);
        for facts in table.sources() {
            past.provenance.sources.push(record_of(facts.clone(), first_row));
            first_row += facts.rows;
        }
        if options.keeps_spelling && past.provenance.sources.iter().any(is_text_source) {
            (past.recipes, table) =
                blocking(move || Ok((Some(table.keep_spelling()?), table))).await?;
        }
        let (schema, rows, summary) = (table.schema(), table.rows(), Some(table.summary().clone()));
        Ok(Self {
            schema,
            rows,
            summary,
            past,
            access,
            archives: Vec::new(),
            batches: read_on_one_thread(table),
        })
    }

    pub(super) async fn of_archives(
        ctx: &SessionContext,
        archives: Archives,
        read: &ReadOptions,
    ) -> Result<Self> {
        let (selection, access) =
            (archives.select(ctx, read, &UnfreezeOptions::new()).await?, archives.access());
        let Archives { opened, copies, .. } = archives;
        let stream = selection.execute()?;
        Ok(Self {
            schema: stream.schema(),
            batches: to_batches(stream).inspect(move |_| _ = &copies).boxed(),
            rows: selection.rows,
            summary: None,
            past: RowHistory::of_all(opened.iter().map(|archive| &*archive.description)),
            access,
            archives: opened,
        })
    }

    /// `options`, with what they leave open as the source's archives have it.
    pub(super) fn write_options(
        &mut self,
        options: &WriteOptions,
        read: &ReadOptions,
    ) -> Result<WriteOptions> {
        let headers =
            Vec::from_iter(self.archives.iter().map(|archive| &archive.description.header));
        let options = for_same_rows(options, &headers, &mut self.past, read)?;
        if !options.encrypts() && headers.iter().any(|header| header.encrypted) {
            log::warn!("the input is encrypted, but the output is not encrypted");
        }
        let (partitions, keys) = (options.partition_by(), options.sort_by());
        let is_in_order = matches!(headers.as_slice(), [only] if only.rows_are_grouped() && only.partition_by == partitions && (keys.is_empty() || only.sort_by == keys));
        if !(partitions.is_empty() && keys.is_empty() || is_in_order) {
            self.past.provenance.shuffle_rows(self.rows);
        }
        Ok(options)
    }

    /// The rows for a write with `options`. Those of archives take their spelling along.
    pub(super) async fn into_rows(
        self,
        options: &WriteOptions,
        read: &ReadOptions,
    ) -> Result<Rows> {
        let Self { schema, batches, past: history, archives, .. } = self;
        let rows = Rows { schema, batches, history };
        let has_originals = archives.iter().any(|it| !it.description.originals.sources.is_empty());
        if has_originals && options.keeps_originals() {
            return with_originals(rows, &archives, read).await;
        }
        if has_originals && !options.waives_originals() {
            log::warn!("the input's sources can be extracted, but those of the output cannot");
        }
        Ok(rows)
    }
}

pub(super) fn record_of(
    SourceFacts { name, bytes, rows, sha256, settings }: SourceFacts,
    first_row: u64,
) -> SourceRecord {
    let mut record = SourceRecord::default();
    (record.name, record.bytes, record.rows, record.sha256) =
        (name, bytes, rows, hex::encode(sha256));
    (record.settings, record.complete, record.held_at) =
        (settings, true, Some(first_row..first_row + rows));
    record
}

pub(super) fn archives_keep_their_columns() -> Error {
    let [types, from, rename, column] =
        ["types", "types_from", "rename", "source_column"].map(OptionName);
    Error::option(format!(
        "{types}, {from}, {rename} and {column} are for files of other formats; for an archive, use COPY with a CAST"
    ))
}
