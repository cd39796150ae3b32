//! Committing by a manifest's next version, or by its first.

use std::collections::HashSet;

use object_store::path::Path;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::Transaction;
use super::sweep::{Reach, Sweep};
use super::transaction::Way;
use crate::store::{RECORDS, Selector, conflict, unknown_outcome};
use crate::table::catalog::version_of_part;
use crate::table::manifest::{Creation, Manifest, Marker, check_no_links, create, delete, finish};
use crate::table::survey::Aim;

impl Transaction {
    pub(super) async fn publish(&mut self) -> Result<()> {
        if self.drafts.are_abandoned_by(&self.base) {
            return Err(self.drafts.give_up());
        }
        self.check_no_links()?;
        if !self.drafts.renames().is_empty() {
            self.drafts.hide_all().await?;
            self.drafts.reveal().await?;
        }
        let known_markers = match self.way {
            Way::Founding => self.claim_folder().await?,
            _ => Vec::new(),
        };

        let paths = self.root.paths(&Selector::default()).await?;
        if !self.has_drafts_among(&paths) {
            return Err(self.drafts.give_up());
        }
        let mut next = self.next_version();
        let reach = match self.way {
            _ if self.erases => Reach::Everything,
            Way::Founding => Reach::EveryMarker,
            _ => Reach::Doomed,
        };
        let is_own = |id: &str| id.starts_with(&self.drafts.id) || self.change.is_own(id);
        let sweep =
            Sweep::of(&self.root, &paths, &next, reach, &is_own).with(known_markers, &is_own);
        sweep.add_to(&mut next);

        next.check_can_list()?;
        next.catalog = Some(Box::pin(self.write_catalog(&next)).await?);
        let is_news = !self.edits.is_empty()
            || self.way == Way::Founding
            || next.catalog != self.base.catalog;
        if !is_news && !sweep.needs_a_version(&self.base) {
            return sweep.delete_markers().await;
        }
        let is_newest = self.create_version(&mut next).await?;
        self.clear_up(is_newest.then_some(&next), &sweep).await?;
        self.delete_foreign_parts(&paths, &next).await
    }

    /// Those that were there before their number was reached are of a manifest that was deleted.
    async fn delete_foreign_parts(&self, paths: &[Path], committed: &Manifest) -> Result<()> {
        let records = self.root.path_to(RECORDS)?;
        let is_foreign = |path: &&Path| {
            path.filename().and_then(version_of_part).is_some_and(|it| it > committed.number)
                && path.parent().as_ref() == Some(&records)
        };
        let foreign = paths.iter().filter(is_foreign).filter_map(|path| self.root.relative(path));
        delete(&self.root, foreign.collect()).await.or_else(|error| match self.removes_any() {
            true => Err(not_cleared(error)),
            false => Ok(()),
        })
    }

    fn next_version(&self) -> Manifest {
        let mut next = self.base.next();
        for (path, edit) in &self.edits {
            if let Some(old) = self.base.entry(path) {
                next.retire(&old.digest);
            }
            next.removed.extend(edit.is_none().then(|| path.clone()));
        }
        next.files.retain(|file| !self.edits.contains_key(&file.path));
        next.files.extend(self.edits.values().flatten().cloned());
        next.files.sort_by(|one, other| one.path.cmp(&other.path));
        next
    }

    /// The commit itself. Says whether it is still the newest version.
    async fn create_version(&mut self, next: &mut Manifest) -> Result<bool> {
        next.writes.push(self.drafts.id.clone());
        next.request = self.request.clone().filter(|_| next.is_unfinished());
        self.change.new_folders.keep()?;
        self.drafts.keep();
        match create(&self.root, next, &self.drafts.id).await {
            Ok(Creation::Newest) => Ok(true),
            // The files that count may be those of another try.
            Ok(Creation::Superseded) if self.may_repeat => Err(conflict()),
            Ok(Creation::Superseded) => Ok(false),
            Ok(Creation::Lost) => {
                self.drafts.disown();
                Err(conflict())
            }
            // It may have taken effect, so nobody may just start again.
            Err(error) if error.kind() == ErrorKind::Changed => {
                Err(unknown_outcome(error.message()))
            }
            Err(error) => Err(error),
        }
    }

    async fn clear_up(&mut self, committed: Option<&Manifest>, sweep: &Sweep) -> Result<()> {
        if let Some(committed) = committed
            && let Err(error) = finish(&self.root, committed).await
            && (committed.files.iter().any(|file| file.staged.is_some()) || self.removes_any())
        {
            return Err(not_cleared(error));
        }
        // The rows are in, so an error would have the caller add them again. What stays holds none.
        let _ = sweep.delete_markers().await;
        let _ = self.drafts.tidy().await;
        Ok(())
    }

    fn removes_any(&self) -> bool {
        self.erases || self.edits.values().any(Option::is_none)
    }

    /// Makes every later write go through the manifest, and checks that no earlier one has changed
    /// what it is to list. Returns the markers of those that are under way.
    async fn claim_folder(&mut self) -> Result<Vec<Marker>> {
        self.drafts.announce_founding(&self.root).await?;
        let mut now = self.change.table.survey_to(Aim::Change).await?;

        let then = &self.change.survey.members;
        let is_unchanged = now.members.len() == then.len()
            && now.members.iter().zip(then).all(|(now, then)| now.is_same_as(then));
        let has_rival = now.founding().any(|marker| marker.folder.path != self.root.path);
        if !is_unchanged || has_rival || !now.owners.is_empty() {
            return Err(conflict());
        }
        now.markers.retain(|marker| self.root.holds(&marker.folder.path));
        Ok(now.markers)
    }

    /// An erasure may have removed them.
    fn has_drafts_among(&self, paths: &[Path]) -> bool {
        let paths: HashSet<&Path> = paths.iter().collect();
        let mut places = self.drafts.all().iter().map(|draft| match draft.moves_later {
            true => &draft.place,
            false => &draft.target,
        });
        places.all(|place| paths.contains(&place.path))
    }

    pub(super) fn check_no_links(&self) -> Result<()> {
        let removed = self.edits.iter().filter(|(_, edit)| edit.is_none());
        let written = self.drafts.all().iter().filter_map(|it| self.root.relative(&it.target.path));
        check_no_links(&self.root, removed.map(|(path, _)| path.clone()).chain(written))
    }
}

fn not_cleared(error: Error) -> Error {
    let message = format!(
        "the change is committed, but its old files are not cleared away yet ({}); the next write \
         to the folder does that",
        error.message()
    );
    Error::new(ErrorKind::Io, message).caused_by(error)
}
