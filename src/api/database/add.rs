//! Adding a table's rows to a folder, once each, and deleting them once they are proved to be there.
//!
//! All that the database does lies in one transaction:
//!
//! 1. Read the rows.
//! 2. Find those that earlier runs have put in the folder.
//! 3. Commit an archive of the others. Rows that are to be deleted move into it from earlier ones.
//! 4. Read that archive from the store, and compare it with what the deletion gives.
//! 5. Commit the deletion. Before that, any failure takes the archive out again, unless rows have moved.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use futures::FutureExt;
use permafrost_core::file::Environment;
use permafrost_core::store::{Location, Scratch};
use permafrost_core::table::{Intake, Replaced, Snapshot, Table, retrying};
use permafrost_database::{Block, Choice, Fetch, Reader, RowSum, fold_blocks};
use permafrost_format::layout::{Digest, KEEP_APART};
use permafrost_format::options::{Quant, ReadOptions, WriteOptionsExt};
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};
use tokio::sync::Mutex;

use super::earlier::{Earlier, History};
use super::ledger;
use super::overlap::{Counts, FolderRows};
use super::{DELETE_SOURCE, Database, Extracted, TABLE};
use crate::api::{AddOptions, AddReport, AddedFile, Stage, session_read};
use crate::sql::environment;

struct Job<'a> {
    ctx: &'a SessionContext,
    database: &'a Database,
    folder: &'a Table,
    location: Location,
    options: &'a AddOptions,
    read: ReadOptions,
    environment: Environment,
    id: String,
}

/// What step 3 has done.
struct Archived {
    report: AddReport,
    /// Absent if no archive was needed.
    digest: Option<Digest>,
    /// The rows that stay in earlier archives.
    known: Counts,
    /// Whether the new archive has rows that the folder had before, and so must stay.
    has_moved: bool,
}

pub(in crate::api) async fn add(
    ctx: &SessionContext,
    database: &Database,
    folder: &Table,
    options: &AddOptions,
    scratch: Scratch,
) -> Result<AddReport> {
    check_options(database, folder, options)?;
    let mut environment = environment(&ctx.task_ctx())?;
    (environment.scratch, environment.access) = (scratch, database.access);
    let job = Job {
        ctx,
        database,
        folder,
        location: Location::of_folder(folder.place()),
        options,
        read: session_read(ctx, &options.freeze.source.read),
        environment,
        id: uuid::Uuid::new_v4().simple().to_string(),
    };
    let url = job.location.url();
    let deletion = options.deletes_source.then_some((url.as_str(), job.id.as_str()));
    let mut reader = database.address.read(database.choice.clone(), deletion).await?;
    let (rows, archived) = match Box::pin(job.archive(&mut *reader)).await {
        Ok((_, archived)) if !options.deletes_source => return Ok(archived.report),
        Ok(archived) => archived,
        // The archive may be committed all the same, so the database must remember this run.
        Err(error) if error.kind() == ErrorKind::Io => return Err(error),
        Err(error) => {
            reader.roll_back().await;
            return Err(error);
        }
    };

    let digest = archived.digest.filter(|_| !archived.has_moved);
    let mut undoing = Undoing { folder: folder.clone(), digest };
    if let Err(error) = Box::pin(job.prove_and_delete(&mut *reader, &rows, &archived)).await {
        let outcome = match !archived.has_moved && undoing.run().await {
            true => reader.roll_back().map(|()| "Nothing was added, and nothing deleted").await,
            false => {
                "Nothing was deleted, and the rows are in the folder too; the same command again settles that"
            }
        };
        let message = format!("{}. {outcome}", error.message());
        return Err(
            Error::new(error.kind(), message).in_file(error.path().unwrap_or(&database.name))
        );
    }
    undoing.digest = None;
    reader.commit().await.map_err(|error| {
        let message = format!(
            "{}. The rows are in the folder, and may still be in the table too; the same command again settles that",
            error.message()
        );
        Error::new(ErrorKind::Io, message).in_file(&database.name)
    })?;
    Ok(AddReport { deleted: rows.rows.sum.rows, ..archived.report })
}

fn check_options(database: &Database, folder: &Table, options: &AddOptions) -> Result<()> {
    let class = options.freeze.write.storage_class();
    let refusal = match options.deletes_source {
        _ if options.policy.replaces => {
            format!(
                "{} is for files: the folder may hold the only copy of a table's earlier rows",
                OptionName("replace")
            )
        }
        true if matches!(database.choice, Some(Choice::Query(_))) => {
            format!("{DELETE_SOURCE} needs {TABLE}")
        }
        true if options.freeze.write.quant() != Quant::None => {
            format!("{DELETE_SOURCE} cannot go with {}, which rounds values", OptionName("quant"))
        }
        true if class.is_some_and(|class| folder.place().freezes_in(class)) => format!(
            "{DELETE_SOURCE} reads the archive back, which this {} forbids; let a rule of the bucket move it later",
            OptionName("storage_class")
        ),
        true if database.copy.is_some() => {
            format!(
                "{DELETE_SOURCE} needs the database's own file, and not a stream, a URL or a compressed copy"
            )
        }
        _ => return Ok(()),
    };
    Err(Error::option(refusal))
}

impl Job<'_> {
    fn rows_of<'a>(&'a self, folder: &'a Snapshot, rows: &'a Extracted) -> FolderRows<'a> {
        FolderRows {
            ctx: self.ctx,
            location: &self.location,
            folder,
            read: &self.read,
            extract: &rows.rows,
        }
    }

    async fn archive(&self, reader: &mut dyn Reader) -> Result<(Extracted, Archived)> {
        // Find out now, not after reading the table, that the folder takes no rows.
        let mut intake = self.folder.intake(&self.read).await?;
        intake.prepare(&self.options.freeze.write).await?;
        let precedent = intake.precedent().await?;
        drop(intake);

        let observer = &self.options.freeze.source.observer;
        let mut extract = self.database.read(reader, observer, &self.environment.scratch).await?;
        precedent.iter().for_each(|precedent| extract.follow(&precedent.schema));
        let (rows, reader) = (
            Extracted { rows: Arc::new(extract), access: self.database.access },
            Mutex::new(reader),
        );
        let attempt = || async {
            let mut intake = self.folder.intake(&self.read).await?;
            let outcome = Box::pin(self.fill(&mut intake, &rows, &mut **reader.lock().await)).await;
            intake.conclude(outcome).await
        };
        let archived = retrying(attempt).await?;
        Ok((rows, archived))
    }

    async fn fill(
        &self,
        intake: &mut Intake,
        rows: &Extracted,
        reader: &mut dyn Reader,
    ) -> Result<Archived> {
        let facts = &rows.rows.facts;
        intake.take_in(&[], None).await?;
        let options = intake.prepare(&self.options.freeze.write).await?;
        let history = History {
            ctx: self.ctx,
            location: &self.location,
            read: &self.read,
            environment: &self.environment,
            extract: &rows.rows,
            deletes: self.options.deletes_source,
        };
        let mut earlier = history.account_for(intake, reader).await?;
        let mut source = rows.source_without(earlier.known.clone());
        let mut report = AddReport {
            path: self.folder.place().name.clone(),
            known: earlier.known.values().sum(),
            input: source.summary.take(),
            ..AddReport::default()
        };
        report.input.iter_mut().for_each(|input| input.warnings.append(&mut earlier.warnings));

        // An archive without rows still gives a new folder its columns, and records what is noted.
        if source.rows == Some(0) && earlier.has_members && !earlier.needs_archive {
            return Ok(Archived { report, digest: None, known: earlier.known, has_moved: false });
        }
        let record = &mut source.past.provenance.sources[0];
        let flag = |is_set: bool| if is_set { "true" } else { "" }.to_owned();
        let notes = [
            (ledger::RUN, self.id.clone()),
            (ledger::TRANSACTION, facts.transaction.clone().unwrap_or_default()),
            (ledger::SETTLES, earlier.rolled_back.join(",")),
            (ledger::FREES_KEYS, flag(facts.frees_keys && self.options.deletes_source)),
            (ledger::TOOK_OVER, flag(earlier.has_moved)),
            (KEEP_APART, flag(facts.reuses_keys || facts.key.is_empty())),
        ];
        let notes = notes.into_iter().filter(|(_, value)| !value.is_empty());
        record.settings.extend(notes.map(|(name, value)| (name.to_owned(), value)));
        self.options.source_name.iter().for_each(|name| record.name.clone_from(name));
        let record = record.clone();

        let options = source.write_options(&options, &self.read)?;
        let mut environment = self.environment.clone();
        environment.on_rows =
            Arc::new(self.options.freeze.source.observer.counter(Stage::Writing, source.rows));
        let new_rows = source.into_rows(&options, &self.read).await?;
        let written = intake.write(&environment, new_rows, &options, &Replaced::default()).await?;
        earlier.check_is_kept_like(&written.description.header)?;
        if earlier.has_members {
            intake.check_is_one_table().await?;
        }
        (report.rows, report.stored_mb) = (record.rows, written.bytes as f64 / 1e6);
        report.added.push(AddedFile {
            input: self.database.name.clone(),
            name: record.name,
            sha256: record.sha256,
            rows: record.rows,
            path: written.name,
            replaced: false,
            encrypted: options.encrypts(),
        });
        let Earlier { known, has_moved, .. } = earlier;
        Ok(Archived { report, digest: Some(written.description.digest), known, has_moved })
    }

    async fn prove_and_delete(
        &self,
        reader: &mut dyn Reader,
        rows: &Extracted,
        archived: &Archived,
    ) -> Result<()> {
        let (observer, all) = (&self.options.freeze.source.observer, rows.rows.sum);
        let mut stored = RowSum::default();
        if let Some(digest) = archived.digest {
            let folder = self.folder.open(&self.read).await?;
            let position =
                folder.archives.iter().position(|archive| archive.description.digest == digest);
            let position = position.ok_or_else(|| {
                Error::new(ErrorKind::Changed, "another write has changed the new archive")
            })?;
            folder.archives[position].confirm().await?;
            let count = observer.counter(Stage::Comparing, Some(archived.report.rows));
            stored = self.rows_of(&folder, rows).sum_of(position, count).await?;
        }
        // These were read from the store a moment ago.
        for (digest, &count) in &archived.known {
            (0..count).for_each(|_| stored.add(digest));
        }
        if stored != all {
            return Err(Error::internal("the archive does not give back the rows that were read"));
        }

        let count = observer.counter(Stage::Deleting, Some(all.rows));
        let add = move |sum: &mut RowSum, block: Block| {
            sum.add_all(&block);
            count(block.len());
            Ok(())
        };
        let deleted = fold_blocks(reader, Fetch::Deleted, RowSum::default(), add).await?;
        let message = format!(
            "the deletion would take other rows than the archive has: {} of them, against {}. Does the condition \
             match the same rows each time?",
            deleted.rows, stored.rows
        );
        (deleted == stored).then_some(()).ok_or_else(|| Error::new(ErrorKind::Changed, message))
    }
}

/// Takes a new archive out again, also if the work is dropped, as by Ctrl-C.
struct Undoing {
    folder: Table,
    digest: Option<Digest>,
}

impl Undoing {
    /// Says whether the folder is without it now.
    async fn run(&mut self) -> bool {
        let Some(digest) = self.digest else { return true };
        let is_out = self.folder.withdraw(digest).await.unwrap_or(false);
        self.digest = None;
        is_out
    }
}

impl Drop for Undoing {
    fn drop(&mut self) {
        if let Some((digest, runtime)) = self.digest.zip(tokio::runtime::Handle::try_current().ok())
        {
            let folder = self.folder.clone();
            runtime.spawn(async move { folder.withdraw(digest).await });
        }
    }
}
