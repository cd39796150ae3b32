//! Adding files to a folder, once each, so that it stays one table.

mod admission;
mod members;

use std::sync::Arc;

use admission::{Admission, Candidate, admit};
use arrow::array::RecordBatch;
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};
use members::{check_is_one_table, precedent_of_folder, take_in};
use permafrost_convert::InputSummary;
use permafrost_core::ReadOptions;
use permafrost_core::internal::{
    Archive, Batches, Environment, ErrorExt, Location, OptionName, Place, RowHistory, Scratch,
    Transaction, WriteOptionsExt, remove_source, retrying, write_file_after,
};
use permafrost_core::{Error, FormatVersion, Result, WriteOptions};
use serde::Serialize;
use tokio::sync::Mutex;

use super::source::{Archives, Source, archives_keep_their_columns};
use super::upkeep::folder_place;
use super::{FreezeFileOptions, Stage};
use crate::sql::input::STANDARD_STREAM;
use crate::sql::{environment, place, read_options, scratch};

/// File systems allow 255 bytes in a name, and a character may take four.
const MOST_NAME_CHARACTERS: usize = 50;

/// The options of [`add`].
#[derive(Clone, Debug, Default)]
pub struct AddOptions {
    freeze: FreezeFileOptions,
    source_name: Option<String>,
    replace: bool,
}

impl AddOptions {
    /// Freezes each file with `options`.
    pub fn new(options: FreezeFileOptions) -> Self {
        Self { freeze: options, ..Self::default() }
    }

    /// The name under which the one input is recorded, instead of its own.
    pub fn with_source_name(mut self, name: impl Into<String>) -> Self {
        self.source_name = Some(name.into());
        self
    }

    /// Whether a file takes the place of the rows that came from another of its name.
    pub fn with_replace(mut self, replace: bool) -> Self {
        self.replace = replace;
        self
    }

    /// Checks what can be checked without the files. [`add`] does this first.
    pub fn validate(&self, inputs: &[&str]) -> Result<()> {
        let option = OptionName("source_name");
        self.freeze.write.validate()?;
        if self.freeze.write.require_version("", FormatVersion::V2_1).is_err() {
            let message =
                "an older format records no sources, so a file could be added twice; use 2.1";
            return Err(Error::option(format!("{}: {message}", OptionName("format_version"))));
        }
        match &self.source_name {
            Some(name) if name.is_empty() || name.contains(std::path::is_separator) => {
                Err(Error::option(format!("{option} must be a name without a folder")))
            }
            Some(_) if inputs.len() != 1 => {
                Err(Error::option(format!("{option} goes with one input")))
            }
            _ if inputs.iter().filter(|input| **input == STANDARD_STREAM).count() > 1 => {
                Err(Error::option("standard input can be read only once"))
            }
            _ => Ok(()),
        }
    }
}

/// What [`add`] did. Its JSON is what `permafrost add --json` prints.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AddReport {
    /// The folder.
    pub path: String,
    /// The rows that were added.
    pub rows: u64,
    /// The inputs that were frozen now.
    pub added: Vec<AddedFile>,
    /// The inputs whose content the folder had already, each with the archive that holds it.
    pub skipped: Vec<AddedFile>,
    /// The archives that lay in the folder unlisted, and were taken in as they are.
    pub taken_in: Vec<String>,
    /// How the inputs were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<InputSummary>,
}

/// A source, and the archive that holds its rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AddedFile {
    /// The name under which it is recorded.
    pub name: String,
    /// What `sha256sum` prints for it.
    pub sha256: String,
    /// Its rows.
    pub rows: u64,
    /// The archive.
    pub path: String,
    /// Whether it took the place of an earlier file's rows.
    pub replaced: bool,
    /// Whether that archive is encrypted.
    pub encrypted: bool,
}

/// Freezes each input to an archive in `folder`, with the types that are there, and gives the
/// folder a manifest. All are added or none, and one whose content it has already is skipped.
///
/// An archive that lies in the folder is taken in as it is; naming the folder takes in all of them.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{AddOptions, add};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// std::fs::write("january.csv", "id,total\n1,2.5\n")?;
/// for rows in [1, 0] {
///     assert_eq!(add(&ctx, &["january.csv"], "archive/", &AddOptions::default()).await?.rows, rows);
/// }
/// # Ok(()) }
/// ```
pub async fn add(
    ctx: &SessionContext,
    inputs: &[&str],
    folder: &str,
    options: &AddOptions,
) -> Result<AddReport> {
    options.validate(inputs)?;
    let (folder, scratch) = (folder_place(ctx, folder)?, scratch(&ctx.runtime_env()));
    let (mut members, mut candidates) = (Vec::new(), Vec::new());
    for &input in inputs {
        let location = Location::parse_literal(input)?;
        let own = place(&ctx.runtime_env(), &location)?;
        let is_inside = own.is_in_store_of(&folder) && folder.relative(&own.path).is_some();
        if is_inside
            && (own.path == folder.path
                || location.is_folder()
                || Location::has_archive_extension(input))
        {
            members.push(own);
        } else {
            candidates.push(Candidate::open(ctx, input, options, &scratch).await?);
        }
    }
    let read = read_options(ctx.copied_config().options(), &options.freeze.source.read);
    let addition = Addition { ctx, folder: &folder, options, read, scratch };
    retrying(|| async {
        let mut transaction = Transaction::begin(&folder).await?;
        let report = addition.run(&mut transaction, &members, &candidates).await;
        transaction.conclude(report).await
    })
    .await
}

struct Addition<'a> {
    ctx: &'a SessionContext,
    folder: &'a Place,
    options: &'a AddOptions,
    read: ReadOptions,
    scratch: Scratch,
}

impl Addition<'_> {
    async fn run(
        &self,
        transaction: &mut Transaction,
        members: &[Place],
        candidates: &[Candidate],
    ) -> Result<AddReport> {
        let (ctx, freeze, read) = (self.ctx, &self.options.freeze, &self.read);
        let mut report = AddReport { path: self.folder.name.clone(), ..Default::default() };
        transaction.want_manifest();
        report.taken_in = take_in(ctx, transaction, members, !candidates.is_empty(), read).await?;
        let write = match candidates {
            [] => freeze.write.clone(),
            _ => members::options_in_folder(ctx, transaction, &freeze.write, read).await?,
        };
        let mut environment = environment(&ctx.task_ctx())?;
        environment.scratch = self.scratch.clone();
        let (mut new, mut twins) = (Vec::<(&Candidate, bool)>::new(), Vec::new());
        for candidate in candidates {
            if new.iter().any(|(other, _)| other.sha256 == candidate.sha256) {
                twins.push(candidate);
                continue;
            }
            candidate.check_name_is_unique(new.iter().map(|(other, _)| *other))?;
            match admit(ctx, transaction, candidate, self.options.replace, read).await? {
                Admission::Known(file) => report.skipped.push(file),
                Admission::New { replaces } => {
                    new.push((candidate, !replaces.is_empty()));
                    for (path, sha256) in replaces {
                        let archive = members::open(ctx, transaction, &path, read).await?;
                        remove_source(&environment, transaction, path, archive, &sha256, read)
                            .await?;
                    }
                }
            }
        }
        let (archives, files): (Vec<_>, Vec<_>) =
            new.into_iter().partition(|(candidate, _)| candidate.is_archive);
        // Files that are read together have one schema. Sparing the check spares a first key too.
        let is_one_table = archives.is_empty() && transaction.files().await?.is_empty();
        self.add_files(&mut environment, transaction, &files, &write, &mut report).await?;
        for (candidate, replaced) in archives {
            let file = self.add_archive(&environment, transaction, candidate, &write).await?;
            report.added.push(AddedFile { replaced, ..file });
        }
        let first_of =
            |twin: &Candidate| report.added.iter().find(|file| file.sha256 == twin.sha256).cloned();
        report.skipped.extend(twins.into_iter().filter_map(first_of));
        let has_changed =
            !report.added.is_empty() || !report.taken_in.is_empty() || !transaction.has_manifest();
        if has_changed && !is_one_table {
            check_is_one_table(ctx, transaction, read).await?;
        }
        report.rows = report.added.iter().map(|file| file.rows).sum();
        Ok(report)
    }

    /// They are read together, so that they get one schema, and each is written on its own.
    async fn add_files(
        &self,
        environment: &mut Environment,
        transaction: &mut Transaction,
        files: &[(&Candidate, bool)],
        write: &WriteOptions,
        report: &mut AddReport,
    ) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let freeze = &self.options.freeze;
        let precedent = match freeze.precedent(self.ctx).await? {
            None => precedent_of_folder(self.ctx, transaction, &self.read).await?,
            named => named,
        };
        let inputs = files.iter().map(|(candidate, _)| candidate.file.clone()).collect();
        let source = Source::of_files(inputs, &freeze.source, precedent, &self.scratch).await?;
        environment.on_rows = Arc::new(freeze.source.observer.counter(Stage::Writing, source.rows));
        let rows = Arc::new(Mutex::new(source.batches));
        let count = source.past.provenance.sources.len();
        for (position, (mut record, (_, replaced))) in
            source.past.provenance.sources.into_iter().zip(files).enumerate()
        {
            record.held_at = Some(0..record.rows);
            // The reader checks a file after its last row, so the last part runs to the end.
            let own =
                next_rows(rows.clone(), if position + 1 < count { record.rows } else { u64::MAX });
            let mut past = RowHistory::now();
            past.provenance.sources.push(record);
            let file = self
                .write(environment, transaction, source.schema.clone(), own, write, past)
                .await?;
            report.added.push(AddedFile { replaced: *replaced, ..file });
        }
        report.input = source.summary;
        Ok(())
    }

    async fn add_archive(
        &self,
        environment: &Environment,
        transaction: &mut Transaction,
        candidate: &Candidate,
        write: &WriteOptions,
    ) -> Result<AddedFile> {
        let (freeze, mut archives) = (&self.options.freeze, Archives::default());
        if freeze.changes_columns() {
            return Err(archives_keep_their_columns());
        }
        archives.add_file(self.ctx, candidate.file.clone(), &self.read, &self.scratch).await?;
        let rows = archives.opened.iter().map(|archive: &Archive| archive.description.rows()).sum();
        let mut source = Source::of_archives(self.ctx, archives, &freeze.source.read).await?;
        let files = members::with_sources(self.ctx, transaction, &self.read).await?;
        admission::check_sources_are_new(
            &files,
            &source.past.provenance.sources,
            candidate.file.name(),
        )?;
        source.past.provenance.sources.push(candidate.record(rows)?);
        let options = source
            .write_options(&write.clone().with_format_version(FormatVersion::V2_1), &self.read)?;
        self.write(environment, transaction, source.schema, source.batches, &options, source.past)
            .await
    }

    /// The last of the sources in `past` names the file.
    async fn write(
        &self,
        environment: &Environment,
        transaction: &mut Transaction,
        schema: arrow::datatypes::SchemaRef,
        rows: Batches,
        options: &WriteOptions,
        past: RowHistory,
    ) -> Result<AddedFile> {
        let source = past
            .provenance
            .sources
            .last()
            .cloned()
            .ok_or_else(|| Error::internal("a file has no source"))?;
        let shown_name = if options.encrypts() { "encrypted" } else { &source.name };
        let (staged, target) = (transaction.stage()?, self.folder.join(&archive_name(shown_name))?);
        let written = write_file_after(environment, schema, rows, &staged, options, past).await?;
        if written.description.rows() != source.rows {
            return Err(Error::internal("a source's rows were miscounted").in_file(&source.name));
        }
        transaction.put(transaction.path_of(&target.path)?, &staged, &written)?;
        Ok(AddedFile {
            name: source.name,
            sha256: source.sha256,
            rows: source.rows,
            path: target.name,
            replaced: false,
            encrypted: options.encrypts(),
        })
    }
}

/// The next `rows` rows of a stream whose batches end where its files do.
fn next_rows(batches: Arc<Mutex<Batches>>, rows: u64) -> Batches {
    let step = |(batches, left): (Arc<Mutex<Batches>>, u64)| async move {
        let batch: Option<RecordBatch> =
            if left == 0 { None } else { batches.lock().await.try_next().await? };
        let taken = batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
        Ok(batch.map(|batch| (batch, (batches, left.saturating_sub(taken)))))
    };
    futures::stream::try_unfold((batches, rows), step).boxed()
}

/// Starts with the source's name, so that a folder lists its months in their order.
fn archive_name(source: &str) -> String {
    let stem =
        source.rsplit_once('.').map_or(source, |(stem, _)| stem).trim_start_matches(['.', '_']);
    let plain =
        |mark: char| if mark.is_alphanumeric() || "-._".contains(mark) { mark } else { '_' };
    let stem = String::from_iter(stem.chars().take(MOST_NAME_CHARACTERS).map(plain));
    format!("{stem}-{}.permafrost", &uuid::Uuid::new_v4().simple().to_string()[..12])
}
