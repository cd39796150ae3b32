//! What the earlier runs on a table mean for this one. Where that is in doubt, a row is archived again.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use permafrost_core::file::{Archive, Environment};
use permafrost_core::store::Location;
use permafrost_core::table::{Intake, Snapshot};
use permafrost_database::{Extract, Reader};
use permafrost_format::layout::{Header, SECONDS_PER_DAY};
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, Result};

use super::DELETE_SOURCE;
use super::ledger::{self, Run};
use super::overlap::{Counts, FolderRows, Overlap};

pub(super) struct History<'a> {
    pub ctx: &'a SessionContext,
    pub location: &'a Location,
    pub read: &'a ReadOptions,
    pub environment: &'a Environment,
    pub extract: &'a Arc<Extract>,
    pub deletes: bool,
}

#[derive(Default)]
pub(super) struct Earlier {
    /// The rows that need not be written.
    pub known: Counts,
    /// Whether rows were taken out of earlier archives, for the new one to hold.
    pub has_moved: bool,
    pub has_members: bool,
    /// Whether an archive must be written even if it has no rows.
    pub needs_archive: bool,
    /// The runs that the new archive must record as such.
    pub rolled_back: Vec<String>,
    pub warnings: Vec<String>,
    /// The archives that will have the only copy of some known rows.
    keepers: Vec<Archive>,
}

impl Earlier {
    /// Fails if rows that are to be deleted would be kept worse than under the `new` header.
    pub(super) fn check_is_kept_like(&self, new: &Header) -> Result<()> {
        let last_day = |it: &Header| it.expiry().map_or(i64::MAX, |it| it / SECONDS_PER_DAY);
        for archive in &self.keepers {
            let old = &archive.description.header;
            if last_day(old) < last_day(new) || old.recipients() != new.recipients() {
                let message = "it has some of these rows already, but expires sooner or has other \
                               recipients; give the same as it has, or add to another folder";
                return Err(Error::option(message).in_file(&archive.object.name));
            }
        }
        Ok(())
    }
}

impl History<'_> {
    fn rows_of<'a>(&'a self, folder: &'a Snapshot) -> FolderRows<'a> {
        let Self { ctx, location, read, extract, .. } = *self;
        FolderRows { ctx, location, folder, read, extract }
    }

    fn runs_in(&self, folder: &Snapshot) -> Vec<Run> {
        Run::all_of(folder, &self.extract.facts.origin)
    }

    /// As the folder is now, since taking out rows moves others.
    async fn find(&self, intake: &mut Intake, id: &str) -> Result<Option<(Snapshot, Run)>> {
        let folder = intake.snapshot().await?;
        let run = self.runs_in(&folder).into_iter().find(|run| run.id() == id);
        Ok(run.map(|run| (folder, run)))
    }

    pub(super) async fn account_for(
        &self,
        intake: &mut Intake,
        reader: &mut dyn Reader,
    ) -> Result<Earlier> {
        let runs = self.runs_in(&intake.snapshot().await?);
        let (mut rolled_back, mut earlier) = (ledger::settled(&runs), Earlier::default());
        let failed =
            reader.rolled_back(&Vec::from_iter(runs.iter().filter_map(Run::transaction))).await?;
        let failed = HashSet::<&str>::from_iter(failed.iter().map(String::as_str));
        // The runs whose rows may yet leave the folder.
        let mut unsettled = Vec::new();
        for run in runs.iter().filter(|run| run.transaction().is_some_and(|it| failed.contains(it)))
        {
            if rolled_back.insert(run.id().to_owned()) {
                earlier.needs_archive |= self.deletes;
                unsettled.extend((!run.took_over()).then_some(run));
            }
        }
        for run in unsettled.iter().filter(|_| self.deletes) {
            self.withdraw_outdated(intake, run.id(), reader).await?;
        }

        let mut overlap =
            self.overlap(&intake.snapshot().await?, &rolled_back, &mut earlier).await?;
        if self.deletes {
            self.take_over(intake, &mut overlap, &mut earlier).await?;
        } else if let Some(run) = unsettled.iter().find(|it| overlap.by_run.contains_key(it.id())) {
            let message = format!(
                "some of these rows are in {:?}, whose {DELETE_SOURCE} has not finished; wait for \
                 it, or run it again",
                run.record.name
            );
            return Err(Error::input(message));
        }
        earlier.known = overlap.rows();
        let folder = intake.snapshot().await?;
        earlier.has_members = !folder.members.is_empty();
        // Only a run that deletes holds the lock which keeps those others from being alive.
        let ids = self.runs_in(&folder).into_iter().map(|run| run.id().to_owned());
        earlier.rolled_back = ids.filter(|id| self.deletes && rolled_back.contains(id)).collect();
        Ok(earlier)
    }

    async fn withdraw_outdated(
        &self,
        intake: &mut Intake,
        id: &str,
        reader: &mut dyn Reader,
    ) -> Result<()> {
        if let Some((folder, run)) = self.find(intake, id).await? {
            let removal = self.rows_of(&folder).outdated(&run, reader).await?;
            if removal.rows() > 0 {
                intake.withdraw(self.environment, removal, run.position).await?;
            }
        }
        Ok(())
    }

    async fn overlap(
        &self,
        folder: &Snapshot,
        rolled_back: &HashSet<String>,
        earlier: &mut Earlier,
    ) -> Result<Overlap> {
        let (runs, rows) = (self.runs_in(folder), self.rows_of(folder));
        // Otherwise a row that equals a deleted one is a new row.
        let keys_last = !self.extract.facts.key.is_empty() && !runs.iter().any(Run::frees_keys);
        let may_recur = |run: &&Run| keys_last || run.is_copy(rolled_back);
        let can_tell = |run: &&Run| {
            let sources = &folder.archives[run.archive].description.header.provenance.sources;
            let beside = runs.iter().filter(may_recur).filter(|it| it.archive == run.archive);
            // Rows that cannot move could stand for new ones again and again.
            (keys_last || !self.deletes || rows.replaceable(run).is_some())
                && (run.rows.is_some() || beside.count() == sources.len())
        };
        let (compared, others): (Vec<_>, Vec<_>) =
            runs.iter().filter(may_recur).partition(can_tell);
        for run in others.into_iter().filter(|run| run.is_copy(rolled_back)) {
            earlier.warnings.push(format!(
                "the rows of {:?} can no longer be told from new ones; any of them that the table \
                 still has are now in the folder twice",
                run.record.name
            ));
        }
        let overlap = rows.overlap(compared).await?;
        earlier.warnings.extend((overlap.changed > 0).then(|| {
            let count = overlap.changed;
            format!("the folder has the keys of {count} of these rows with other values, and now holds both")
        }));
        Ok(overlap)
    }

    /// Rows that are to be deleted leave their earlier archives. So they get this run's expiry and
    /// recipients, and stand for no equal row that comes later.
    async fn take_over(
        &self,
        intake: &mut Intake,
        overlap: &mut Overlap,
        earlier: &mut Earlier,
    ) -> Result<()> {
        for (id, wanted) in std::mem::take(&mut overlap.by_run) {
            let Some((folder, run)) = self.find(intake, &id).await? else { continue };
            let rows = self.rows_of(&folder);
            if let Some(held) = rows.replaceable(&run) {
                let removal = rows.find(&run, held, wanted).await?;
                intake.withdraw(self.environment, removal, run.position).await?;
                earlier.has_moved = true;
            } else {
                let archive = &folder.archives[run.archive];
                archive.confirm().await?;
                earlier.keepers.push(archive.clone());
                earlier.needs_archive = true;
                overlap.by_run.insert(id, wanted);
            }
        }
        Ok(())
    }
}
