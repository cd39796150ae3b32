//! Adding files to a folder, once each, so that it stays one table.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};
use permafrost_convert::{InputOptionsExt, InputSummary, SourceFacts, SourceFile};
use permafrost_core::file::{Batches, Environment, Rows};
use permafrost_core::store::{Location, Place, Scratch, blocking};
use permafrost_core::table::{
    Admission, Intake, Offer, Policy, Replaced, SameContent, Table, retrying,
};
use permafrost_database::DELETE_SOURCE;
use permafrost_format::layout::RowHistory;
use permafrost_format::options::{FormatVersion, ReadOptions, WriteOptions, WriteOptionsExt};
use permafrost_format::spelling::Spelling;
use permafrost_format::types::Precedent;
use permafrost_format::{Error, ErrorExt, OptionName, Result};
use serde::Serialize;
use tokio::sync::Mutex;

use super::database::{self, check_names_no_rows, database_among};
use super::source::{Archives, Source, archives_keep_their_columns, record_of};
use super::upkeep::folder_at;
use super::{FreezeFileOptions, Stage, session_read};
use crate::sql::input::{
    STANDARD_STREAM, check_are_tables, expand, inputs_in, names_many, open_file,
};
use crate::sql::{environment, place, scratch};

/// The options of [`add`].
#[derive(Clone, Debug, Default)]
pub struct AddOptions {
    pub(super) freeze: FreezeFileOptions,
    pub(super) source_name: Option<String>,
    pub(super) policy: Policy,
    pub(super) deletes_source: bool,
}

impl AddOptions {
    /// Freezes each file with `options`.
    pub fn new(options: FreezeFileOptions) -> Self {
        Self { freeze: options, ..Self::default() }
    }

    /// The name under which the one input is recorded, instead of its own. It says nothing of the format.
    pub fn with_source_name(mut self, name: impl Into<String>) -> Self {
        self.source_name = Some(name.into());
        self
    }

    /// Whether a file takes the place of the rows that came from another of its name.
    pub fn with_replace(mut self, replace: bool) -> Self {
        self.policy.replaces = replace;
        self
    }

    /// Whether to replace a file even though rows were erased from it, which that may bring back.
    pub fn with_force(mut self, force: bool) -> Self {
        self.policy.forces = force;
        self
    }

    /// What to do with a file that has another's bytes under a new name. Without this it is refused.
    pub fn with_same_content(mut self, choice: SameContent) -> Self {
        self.policy.same_content = Some(choice);
        self
    }

    /// Whether a table's rows are deleted from their database, once they have been read back from the
    /// folder and compared.
    pub fn with_delete_source(mut self, delete_source: bool) -> Self {
        self.deletes_source = delete_source;
        self
    }

    /// Checks what can be checked without the files. [`add`] does this first.
    pub fn validate(&self, inputs: &[&str]) -> Result<()> {
        let option = OptionName("source_name");
        self.freeze.write.validate()?;
        if self.freeze.write.format_version() == FormatVersion::V1 {
            let message = "format 1 records no sources, so a file could be added twice; use 2";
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
    /// The rows of a database that the folder had already.
    pub known: u64,
    /// The rows that were deleted from a database.
    pub deleted: u64,
    /// The size of the archives that hold the new rows, in millions of bytes.
    pub stored_mb: f64,
    /// The part of that which lets [`extract`](crate::extract) give the inputs back.
    pub spelling_mb: f64,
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
    /// The path or URL that was given.
    pub input: String,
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
/// folder a manifest. All are added or none, and one that it has already, by name and bytes, is skipped.
///
/// An archive that lies in the folder is taken in as it is; naming the folder takes in all of them.
/// Of a database, which must be the only input, the rows that the folder lacks are added.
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
    let folder = folder_at(ctx, folder)?;
    let (input, scratch) = (&options.freeze.source.input, scratch(&ctx.runtime_env()));
    if let Some(database) = database_among(ctx, inputs, input, &scratch).await? {
        return Box::pin(database::add(ctx, &database, &folder, options, scratch)).await;
    }
    check_names_no_rows(input)?;
    if options.deletes_source {
        return Err(Error::option(format!(
            "{DELETE_SOURCE} is for a database; for files, run `permafrost check` before deleting them"
        )));
    }
    let mut addition = Addition {
        ctx,
        options,
        read: session_read(ctx, &options.freeze.source.read),
        scratch,
        inside: Vec::new(),
        candidates: Vec::new(),
    };
    for input in inputs {
        addition.open(input, folder.place()).await?;
    }
    retrying(|| addition.run(&folder)).await
}

/// A file from outside the folder.
struct Candidate {
    file: SourceFile,
    offer: Offer,
    is_archive: bool,
}

/// A candidate that is to be written, with its position among them all.
struct Admitted<'a> {
    position: usize,
    candidate: &'a Candidate,
    replaced: &'a Replaced,
}

struct Addition<'a> {
    ctx: &'a SessionContext,
    options: &'a AddOptions,
    read: ReadOptions,
    scratch: Scratch,
    /// The inputs that are archives in the folder, or folders of those.
    inside: Vec<Place>,
    candidates: Vec<Candidate>,
}

/// What one try writes with.
struct Writer<'a> {
    intake: &'a mut Intake,
    environment: Environment,
    options: WriteOptions,
    /// By the position of their candidates.
    added: BTreeMap<usize, AddedFile>,
    /// The bytes of the new archives, and those of their spelling.
    bytes: [u64; 2],
}

impl Addition<'_> {
    async fn open(&mut self, input: &str, folder: &Place) -> Result<()> {
        let location = Location::parse_literal(input)?;
        let own = place(&self.ctx.runtime_env(), &location)?;
        let is_inside = own.is_in_store_of(folder) && folder.relative(&own.path).is_some();
        let may_be_archive = own.path == folder.path
            || location.is_folder()
            || Location::has_archive_extension(input);
        if is_inside && may_be_archive {
            self.inside.push(own);
            return Ok(());
        }

        let runtime = self.ctx.runtime_env();
        let mut paths = expand(&runtime, input).await?;
        if names_many(input) {
            // A parent of the folder holds its archives too.
            let is_own = |path: &String| {
                let own = Location::parse_literal(path).and_then(|it| place(&runtime, &it));
                own.is_ok_and(|own| {
                    own.is_in_store_of(folder) && folder.relative(&own.path).is_some()
                })
            };
            paths.retain(|path| !(Location::has_archive_extension(path) && is_own(path)));
            self.options.validate(&Vec::from_iter(paths.iter().map(String::as_str)))?;
        }
        check_are_tables(input, &paths, &self.options.freeze.source.input)?;
        for path in &paths {
            self.offer(path).await?;
        }
        Ok(())
    }

    async fn offer(&mut self, input: &str) -> Result<()> {
        let options = self.options.freeze.source.input.clone();
        let file = open_file(&self.ctx.runtime_env(), input, &options, &self.scratch).await?;
        let file = self.options.source_name.iter().fold(file, SourceFile::recorded_as);
        let inputs = inputs_in(file, &options, &self.scratch).await?;
        let candidate = move |file: SourceFile| {
            let offer = Offer {
                input: file.name().to_owned(),
                name: file.file_name().to_owned(),
                sha256: hex::encode(file.fingerprint()?.1),
            };
            Ok(Candidate { is_archive: file.is_archive(&options)?, offer, file })
        };
        let candidates =
            blocking(move || inputs.into_iter().map(candidate).collect::<Result<Vec<_>>>());
        self.candidates.extend(candidates.await?);
        Ok(())
    }

    async fn run(&self, folder: &Table) -> Result<AddReport> {
        let mut intake = folder.intake(&self.read).await?;
        let mut report = AddReport { path: folder.place().name.clone(), ..Default::default() };
        let outcome = self.fill(&mut intake, &mut report).await;
        intake.conclude(outcome).await.map(|()| report)
    }

    async fn fill(&self, intake: &mut Intake, report: &mut AddReport) -> Result<()> {
        report.taken_in = intake.take_in(&self.inside, self.options.policy.same_content).await?;
        // Files that are read together have one schema. Sparing the check spares a first key too.
        let is_one_table = intake.is_empty() && self.candidates.iter().all(|it| !it.is_archive);
        if !self.candidates.is_empty() {
            self.add_candidates(intake, report).await?;
        }
        let has_changed =
            !report.added.is_empty() || !report.taken_in.is_empty() || !intake.has_manifest();
        if has_changed && !is_one_table {
            intake.check_is_one_table().await?;
        }
        Ok(())
    }

    async fn add_candidates(&self, intake: &mut Intake, report: &mut AddReport) -> Result<()> {
        let options = intake.prepare(&self.options.freeze.write).await?;
        let mut environment = environment(&self.ctx.task_ctx())?;
        environment.scratch = self.scratch.clone();
        let offers: Vec<Offer> = self.candidates.iter().map(|it| it.offer.clone()).collect();
        let AddOptions { policy, freeze, .. } = self.options;
        let policy =
            Policy { reads_anew: policy.replaces && freeze.source.input.renames(), ..*policy };
        let admissions = intake.admit(&environment, &offers, policy).await?;

        let admitted =
            admissions.iter().enumerate().filter_map(|(position, admission)| match admission {
                Admission::New(replaced) => {
                    Some(Admitted { position, candidate: &self.candidates[position], replaced })
                }
                _ => None,
            });
        let (archives, files): (Vec<_>, Vec<_>) = admitted.partition(|it| it.candidate.is_archive);
        let mut writer =
            Writer { intake, environment, options, added: BTreeMap::new(), bytes: [0; 2] };
        if !files.is_empty() {
            report.input = self.add_files(&mut writer, &files).await?;
        }
        for archive in &archives {
            self.add_archive(&mut writer, archive).await?;
        }

        let skipped = offers.into_iter().zip(admissions.iter());
        report.skipped =
            skipped.filter_map(|(offer, admission)| writer.skipped(offer, admission)).collect();
        [report.stored_mb, report.spelling_mb] = writer.bytes.map(|bytes| bytes as f64 / 1e6);
        report.added = writer.added.into_values().collect();
        report.rows = report.added.iter().map(|file| file.rows).sum();
        Ok(())
    }

    /// They are read together, so that they get one schema, and each is written on its own.
    async fn add_files(
        &self,
        writer: &mut Writer<'_>,
        files: &[Admitted<'_>],
    ) -> Result<Option<InputSummary>> {
        let freeze = &self.options.freeze;
        let precedent = self.precedent(writer.intake).await?;
        let inputs = files.iter().map(|file| file.candidate.file.clone()).collect();
        let options = freeze.source.for_writing(&writer.options);
        let source = Source::of_files(inputs, &options, Some(precedent), &self.scratch).await?;
        writer.environment.on_rows =
            Arc::new(freeze.source.observer.counter(Stage::Writing, source.rows));

        let batches = Arc::new(Mutex::new(source.batches));
        let mut recipes = source.past.recipes.map(Vec::into_iter);
        let mut records = source.past.provenance.sources.into_iter().zip(files).peekable();
        while let Some((mut record, file)) = records.next() {
            // The reader checks a file after its last row, so the last part runs to the end.
            let count = if records.peek().is_some() { record.rows } else { u64::MAX };
            record.held_at = Some(0..record.rows);
            let mut history = RowHistory::now();
            history.provenance.sources.push(record);
            history.recipes = recipes.as_mut().map(|all| all.take(1).collect());
            let (schema, mut batches) = (source.schema.clone(), next_rows(batches.clone(), count));
            if history.recipes.is_some() {
                batches = as_only_source(batches, schema.clone());
            }
            let rows = Rows { schema, batches, history };
            writer.write(file, rows, &writer.options.clone()).await?;
        }
        Ok(source.summary)
    }

    async fn precedent(&self, intake: &Intake) -> Result<Precedent> {
        let precedent = match self.options.freeze.precedent(self.ctx).await? {
            None => intake.precedent().await?,
            named => named,
        };
        let (schema, settings) = precedent.map_or_else(
            || (Arc::new(Schema::empty()), BTreeMap::new()),
            |precedent| (precedent.schema, precedent.settings),
        );
        Ok(Precedent { schema, settings, source_column: intake.source_column() })
    }

    async fn add_archive(&self, writer: &mut Writer<'_>, admitted: &Admitted<'_>) -> Result<()> {
        let freeze = &self.options.freeze;
        let Candidate { file, offer, .. } = admitted.candidate;
        if freeze.changes_columns() {
            return Err(archives_keep_their_columns());
        }
        let mut archives = Archives::default();
        archives.add_file(self.ctx, file.clone(), &self.read, &self.scratch).await?;
        let rows = archives.opened.iter().map(|archive| archive.description.rows()).sum();
        let mut source = Source::of_archives(self.ctx, archives, &freeze.source.read).await?;

        // It is recorded as a source, after those that it has itself.
        let sources = &mut source.past.provenance.sources;
        writer.intake.check_sources_are_new(
            sources,
            &offer.input,
            self.options.policy.same_content,
        )?;
        let (bytes, sha256) = file.fingerprint()?;
        let name = offer.name.clone();
        sources.push(record_of(
            SourceFacts { name, bytes, rows, sha256, settings: BTreeMap::new() },
            0,
        ));

        let options = source.write_options(&writer.options, &self.read)?;
        let rows = source.into_rows(&options, &self.read).await?;
        writer.write(admitted, rows, &options).await
    }
}

impl Writer<'_> {
    async fn write(
        &mut self,
        admitted: &Admitted<'_>,
        rows: Rows,
        options: &WriteOptions,
    ) -> Result<()> {
        let count = rows.history.provenance.sources.last().map_or(0, |source| source.rows);
        self.environment.access = admitted.candidate.file.access();
        let written =
            self.intake.write(&self.environment, rows, options, admitted.replaced).await?;
        self.bytes[0] += written.bytes;
        self.bytes[1] += written.description.originals.stored_bytes();
        let Offer { input, name, sha256 } = admitted.candidate.offer.clone();
        let replaced = admitted.replaced.is_any();
        let file = AddedFile {
            input,
            name,
            sha256,
            rows: count,
            path: written.name,
            replaced,
            encrypted: options.encrypts(),
        };
        self.added.insert(admitted.position, file);
        Ok(())
    }

    /// What holds the rows of an offer that was not written.
    fn skipped(
        &self,
        Offer { input, sha256, .. }: Offer,
        admission: &Admission,
    ) -> Option<AddedFile> {
        match admission {
            Admission::New(_) => None,
            Admission::SameAs(position) => {
                Some(AddedFile { input, replaced: false, ..self.added.get(position)?.clone() })
            }
            Admission::Known(known) => Some(AddedFile {
                input,
                name: known.name.clone(),
                sha256,
                rows: known.rows,
                path: known.archive.clone(),
                replaced: false,
                encrypted: known.encrypted,
            }),
        }
    }
}

/// With a spelling that points at the first source of an archive, not at one among all the inputs.
fn as_only_source(batches: Batches, schema: SchemaRef) -> Batches {
    let renumber = move |spelt: Result<RecordBatch>| {
        let spelt = spelt?;
        let (batch, spelling) = Spelling::detach(&spelt, &schema)?;
        spelling.moved(|_| Some(0)).attach(batch, spelt.schema_ref())
    };
    batches.map(renumber).boxed()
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
