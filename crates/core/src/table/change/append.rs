//! Adding the files of one `COPY` or `INSERT` to a folder. A failed or repeated try adds no rows.

use std::collections::HashSet;

use object_store::path::Path;
use permafrost_format::options::{WriteOptions, WriteOptionsExt};
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};
use serde::{Deserialize, Serialize};

use super::Overwrite;
use super::stager::Stager;
use crate::file::{Ends, Environment, Rows, check_options};
use crate::store::{Location, Selector, is_denial};
use crate::table::commit::{Drafts, Intent, Transaction, back_off};
use crate::table::joining::Secrecy;
use crate::table::manifest::{Entry, append_id_in, delete, new_append_id};
use crate::table::{Change, Table, open_locked};

/// Files that are only added fit any version of a manifest, so a lost race costs just another commit.
const ATTEMPTS: u64 = 20;

/// One statement's write to a folder. Its tasks may run in other processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Append {
    /// The columns that name `key=value` folders. They are stored in the files too, so that each
    /// file stands alone and keeps their types.
    pub key_columns: Vec<String>,
    /// That of the files' names.
    pub extension: String,
    /// Whether an earlier try may have committed already, as on a cluster that lost its answer.
    pub may_repeat: bool,
    pub(in crate::table) secrecy: Secrecy,
    /// Unique to the statement, and shared by all its tasks.
    id: String,
}

/// A file that a task has written, and that does not count yet.
#[derive(Debug, Serialize, Deserialize)]
pub struct Appended {
    /// With its path from the statement's folder.
    pub(super) entry: Entry,
    pub(super) ends: Option<Ends>,
    pub(super) is_cold: bool,
    pub(super) task: String,
    pub(super) number: usize,
}

/// The names of `key=value` folders cannot be encrypted.
pub fn check_folder_keys(key_columns: &[String], options: &WriteOptions) -> Result<()> {
    if key_columns.is_empty() || !options.encrypts() {
        return Ok(());
    }
    Err(Error::option(format!(
        "PARTITIONED BY would show values in the names of folders; with encryption, use {}",
        OptionName("partition_by")
    )))
}

impl Append {
    /// A new statement, which runs once.
    pub fn new(key_columns: Vec<String>, extension: &str) -> Self {
        Self {
            key_columns,
            extension: extension.to_owned(),
            may_repeat: false,
            secrecy: Secrecy::Stated,
            id: new_append_id(),
        }
    }

    /// One task: writes `rows` to files in `folder`, one open at a time however many keys there are.
    pub async fn stage(
        &self,
        environment: &Environment,
        folder: &Table,
        rows: Rows,
        options: &WriteOptions,
    ) -> Result<Vec<Appended>> {
        check_options(&rows.schema, options)?;
        check_folder_keys(&self.key_columns, options)?;
        self.stager(environment, folder, options).await?.write_all(rows).await
    }

    /// Writes a file with the schema and history of `rows` but no rows, so that the folder has the table's columns.
    pub async fn stage_empty(
        &self,
        environment: &Environment,
        folder: &Table,
        rows: Rows,
        options: &WriteOptions,
    ) -> Result<Vec<Appended>> {
        self.stager(environment, folder, options).await?.write_empty(rows).await
    }

    async fn stager<'a>(
        &'a self,
        environment: &'a Environment,
        folder: &Table,
        options: &WriteOptions,
    ) -> Result<Stager<'a>> {
        // A task that runs again must not touch the files of its first try.
        let task = format!("{}-{}", self.id, &uuid::Uuid::new_v4().simple().to_string()[..8]);
        Ok(Stager::new(self, environment, folder.behind_links().await?.place, task, options))
    }

    /// Makes all of `files` count, or none, and returns their rows. With `overwrite`, they take the
    /// place of that table's members.
    pub async fn commit(
        &self,
        folder: &Table,
        files: &[Appended],
        overwrite: Option<&Overwrite>,
    ) -> Result<u64> {
        let folder = folder.behind_links().await?;
        let mut drafts = Drafts::new(&folder.place, self.id.clone());
        let mut targets = Vec::new();
        for file in files {
            let target = folder.place.join(&file.entry.path)?;
            targets.push(drafts.adopt(&file.task, file.number, target)?.target.path);
        }
        let mut commit = Commit { append: self, folder, files, targets, overwrite, drafts };
        if self.may_repeat {
            // An earlier try may have made them the table's.
            commit.drafts.keep();
        }

        let outcome = commit.run().await;
        commit.drafts.discard().await;
        outcome.map(|()| files.iter().map(|file| file.entry.rows).sum())
    }
}

struct Commit<'a> {
    append: &'a Append,
    folder: Table,
    files: &'a [Appended],
    /// Where each of `files` belongs.
    targets: Vec<Path>,
    overwrite: Option<&'a Overwrite>,
    drafts: Drafts,
}

impl Commit<'_> {
    async fn run(&mut self) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        for attempt in 1..ATTEMPTS {
            match self.try_once().await {
                Err(error) if error.kind() == ErrorKind::Changed && self.drafts.can_commit() => {
                    back_off(attempt).await?;
                }
                outcome => return outcome,
            }
        }
        self.try_once().await
    }

    async fn try_once(&mut self) -> Result<()> {
        let location =
            self.overwrite.map_or(&self.folder.location, |overwrite| &overwrite.location);
        let table = self.folder.at(location.clone());
        let change = match table.change_by(Some(&self.append.id)).await {
            // Credentials may allow only writing.
            Err(error) if is_denial(&error) && self.overwrite.is_none() => Change::unseen(table),
            change => change?,
        };
        if self.append.may_repeat && self.has_committed(&change) {
            return self.yield_to_earlier_try(&change).await;
        }

        let mut transaction = self.begin(change).await?;
        if self.append.may_repeat {
            transaction.may_repeat = true;
            self.remove_other_tries(&mut transaction).await?;
        }
        for (file, target) in self.files.iter().zip(&self.targets) {
            let entry = Entry { path: transaction.path_of(target)?, ..file.entry.clone() };
            transaction.list_new(entry, file.ends.clone());
        }
        std::mem::swap(&mut transaction.drafts, &mut self.drafts);
        let committed = transaction.commit().await;
        std::mem::swap(&mut transaction.drafts, &mut self.drafts);
        if self.append.may_repeat {
            self.drafts.keep();
        }
        committed
    }

    fn has_committed(&self, change: &Change) -> bool {
        let survey = &change.survey;
        survey.owners.iter().any(|owner| owner.manifest.has_seen(&self.append.id))
            || survey.members.iter().any(|it| append_id_in(&it.path) == Some(&self.append.id))
    }

    /// This try may have written the rows again, under names that must not come to light.
    async fn yield_to_earlier_try(&mut self, change: &Change) -> Result<()> {
        let members: HashSet<&Path> = change.survey.members.iter().map(|it| &it.path).collect();
        let folder = &self.folder.place;
        let surplus = self.targets.iter().filter(|target| !members.contains(target));
        delete(folder, surplus.filter_map(|path| folder.relative(path)).collect()).await?;
        self.drafts.tidy().await
    }

    async fn begin(&mut self, change: Change) -> Result<Transaction> {
        let Some(overwrite) = self.overwrite else {
            if !self.append.secrecy.still_holds(&change.survey).await {
                return Err(self.drafts.give_up().in_file(&self.folder.location));
            }
            let intent = self.intent_for(&change).await;
            return change.begin(intent, &self.targets).await;
        };
        let members = change.members()?.to_vec();
        let archives = open_locked(&members).await?;
        overwrite.check(&archives).inspect_err(|_| drop(self.drafts.give_up()))?;

        let old = members.iter().map(|member| member.path.clone());
        let touched: Vec<Path> = old.chain(self.targets.iter().cloned()).collect();
        let intent =
            if members.is_empty() { self.intent_for(&change).await } else { Intent::Erase };
        let mut transaction = change.begin(intent, &touched).await?;
        for (member, archive) in members.iter().zip(&archives) {
            transaction.remove(member, archive)?;
        }
        Ok(transaction)
    }

    /// Only a catalog can speak for a cold file, so a plain folder that gets one gets a manifest.
    async fn intent_for(&self, change: &Change) -> Intent {
        let founds = self.files.iter().any(|file| file.is_cold)
            && change.survey.owners.is_empty()
            && change.survey.was_taken()
            && change.is_whole_folder()
            && open_locked(&change.survey.members).await.is_ok();
        if founds { Intent::Curate } else { Intent::Append }
    }

    /// Tasks that ran again have written the same rows under other names.
    async fn remove_other_tries(&mut self, transaction: &mut Transaction) -> Result<()> {
        let folder = &self.folder.place;
        let targets: HashSet<&Path> = self.targets.iter().collect();
        let is_other_try = |path: &Path| {
            let name = path.filename().unwrap_or_default();
            name.starts_with(&self.append.id) && Location::has_archive_extension(name)
        };
        let mut others = folder.paths(&Selector::default()).await?;
        others.retain(|path| is_other_try(path) && !targets.contains(path));
        if transaction.has_manifest() {
            // Only with the commit, since that try may still win.
            return others.iter().try_for_each(|path| transaction.remove_stranger(path));
        }
        if !others.is_empty() {
            // Such a try may commit them meanwhile, and readers must not see only some.
            self.drafts.hide_all().await?;
        }
        delete(folder, others.iter().filter_map(|path| folder.relative(path)).collect()).await
    }
}
