//! The start of a change: its turn, and the members that it will commit against.

use std::fs::File;

use object_store::path::Path;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::Intent;
use crate::store::{Location, NewFolders, Place, Selector, conflict, create_folder, joined, lock};
use crate::table::manifest::{Marker, Purpose, Records, delete, delete_older, finish};
use crate::table::survey::Aim;
use crate::table::{Member, Survey, Table};

/// Each is spent on a step that another write has left undone.
const ATTEMPTS: usize = 20;

/// A table that is about to change. Dropping it changes nothing.
pub struct Change {
    pub(in crate::table) table: Table,
    pub(in crate::table) survey: Survey,
    /// The id of the caller's own write, which nothing may take for a stranger's.
    pub(super) own_id: Option<String>,
    /// The id and the request of a write that was cut short, and has been finished now.
    pub(in crate::table) resumed: Option<(String, String)>,
    /// What finishing has deleted. The write that began that may still be about to.
    pub(super) just_removed: Vec<Path>,
    /// Writers on one machine take turns. Elsewhere, the loser of a race fails at its commit.
    turns: Vec<(Path, Option<File>)>,
    pub(super) new_folders: NewFolders,
}

impl Table {
    /// Waits for its turn, finishes any write that was cut short, and finds the members.
    pub async fn change(&self) -> Result<Change> {
        self.change_by(None).await
    }

    pub(in crate::table) async fn change_by(&self, own_id: Option<&str>) -> Result<Change> {
        for _ in 0..ATTEMPTS {
            let change = Box::pin(self.settle(own_id)).await?;
            let Some(founding) = change.survey.founding().next().cloned() else {
                change.clear_killed_appends().await?;
                return Ok(change);
            };
            // Nobody can tell whether that write is alive, so its manifest is made for it.
            drop(change);
            let root = self.at(Location::of_folder(&founding.folder));
            let founded = async {
                let mut transaction = root.settle(own_id).await?.begin(Intent::Curate, &[]).await?;
                let published = transaction.publish().await;
                transaction.drafts.discard().await;
                published
            };
            match Box::pin(founded).await {
                Err(error) if error.kind() != ErrorKind::Changed => return Err(error),
                _ => {}
            }
        }
        let message = "its first manifest is being made; if no command is running, delete each file \
                       `_permafrost/*.founding` in it and above it";
        Err(Error::new(ErrorKind::Io, message).in_file(&self.location))
    }

    async fn settle(&self, own_id: Option<&str>) -> Result<Change> {
        let mut change = Change::unseen(self.behind_links().await?);
        change.own_id = own_id.map(str::to_owned);
        change.wait_for_likely_root().await?;
        for _ in 0..ATTEMPTS {
            change.survey = change.table.survey_to(Aim::Change).await?;
            let has_waited = change.wait_for(change.roots()).await;
            if !has_waited && !change.finish_others().await? {
                return Ok(change);
            }
        }
        Err(conflict().in_file(&self.location))
    }
}

impl Survey {
    /// The markers of folders that are getting their first manifest.
    pub(super) fn founding(&self) -> impl Iterator<Item = &Marker> {
        let is_open = |marker: &&Marker| self.owner_of(&marker.folder.path).is_none();
        self.markers.iter().filter(|marker| marker.purpose == Purpose::Founding).filter(is_open)
    }
}

impl Change {
    /// For a table of which nothing is known, so that it counts as plain and empty.
    pub(in crate::table) fn unseen(table: Table) -> Self {
        Self {
            table,
            survey: Survey::default(),
            own_id: None,
            resumed: None,
            just_removed: Vec::new(),
            turns: Vec::new(),
            new_folders: NewFolders::default(),
        }
    }

    /// The members that the change will commit against. A missing or unlisted file is an error.
    pub fn members(&self) -> Result<&[Member]> {
        self.survey.check_whole().map(|()| &*self.survey.members)
    }

    /// The folder in which the location starts, or that holds its one file.
    pub(super) fn folder(&self) -> Place {
        let place = &self.table.place;
        place.parent().filter(|_| self.survey.is_one_file).unwrap_or_else(|| place.clone())
    }

    /// Whether all that lies in its folder is the table's.
    pub(in crate::table) fn is_whole_folder(&self) -> bool {
        !self.survey.is_one_file && !self.table.location.has_globs()
    }

    /// The one folder to commit to for a change of these files. Several are an error.
    pub(in crate::table) fn root_of(&self, touched: &[Path]) -> Result<Place> {
        let folder = self.folder();
        let root_of = |path| self.survey.owner_of(path).map_or(&folder, |owner| &owner.root);
        let mut roots: Vec<&Place> = touched.iter().map(root_of).collect();
        roots.sort_by_key(|root| &root.path);
        roots.dedup_by_key(|root| &root.path);

        let is_touched = |inner: &&Place| touched.iter().any(|path| inner.holds(path));
        if let Some(inner) = self.survey.enclosed.iter().find(is_touched) {
            let message = format!(
                "it has a manifest of its own, though it lies beneath that of {}; move it out, or \
                 delete its `_permafrost`",
                root_of(&inner.path).name
            );
            return Err(Error::new(ErrorKind::Unsupported, message).in_file(&inner.name));
        }
        match roots.as_slice() {
            [] => Ok(root_of(&folder.path).clone()),
            [root] => Ok(Place::clone(root)),
            _ => {
                let spell = |root: &&Place| match self.survey.owner_of(&root.path) {
                    Some(_) => root.name.clone(),
                    None => joined(&root.name, "*.permafrost"),
                };
                let names: Vec<String> = roots.iter().map(spell).collect();
                let message = format!(
                    "this would change several folders that do not share a manifest, which cannot \
                     be done in one step; run it on each of {}",
                    names.join(", ")
                );
                Err(Error::new(ErrorKind::Unsupported, message).in_file(&self.table.location))
            }
        }
    }

    /// Every folder that it might commit to, outermost first.
    fn roots(&self) -> Vec<Place> {
        let folder =
            Some(self.folder()).filter(|folder| self.survey.owner_of(&folder.path).is_none());
        folder
            .into_iter()
            .chain(self.survey.owners.iter().map(|owner| owner.root.clone()))
            .collect()
    }

    /// A good guess spares a second survey.
    async fn wait_for_likely_root(&mut self) -> Result<()> {
        let Table { location, place, .. } = &self.table;
        let Some(local_path) = &place.local_path else {
            return Ok(());
        };
        let is_file = local_path.is_file() || !location.names_a_folder() && !location.has_globs();
        let folder = place.parent().filter(|_| is_file).unwrap_or_else(|| place.clone());
        let above = Records::above(&folder).await?.into_iter().find(Records::has_manifest);
        let root = above.map_or(folder, |records| records.folder);
        if let Some(path) = &root.local_path {
            self.new_folders = create_folder(path).map_err(|error| error.in_file(&root.name))?;
        }
        self.wait_for(vec![root]).await;
        Ok(())
    }

    /// Says whether it had to, so that what was read before may be out of date.
    async fn wait_for(&mut self, mut roots: Vec<Place>) -> bool {
        roots.retain(|root| root.local_path.is_some());
        if roots.iter().map(|root| &root.path).eq(self.turns.iter().map(|(path, _)| path)) {
            return false;
        }
        // All take their turns in one order, so that no two wait for each other.
        self.turns.clear();
        for root in roots {
            self.turns.push((root.path, lock(root.local_path.as_deref()).await));
        }
        true
    }

    /// Says whether any file has moved.
    async fn finish_others(&mut self) -> Result<bool> {
        let mut has_moved = false;
        for owner in &self.survey.owners {
            let named = |error: Error| error.in_file(&owner.root.name);
            let manifest = &owner.manifest;
            if manifest.is_unfinished() {
                finish(&owner.root, manifest).await.map_err(named)?;
                for path in &manifest.removed {
                    self.just_removed.push(owner.root.path_to(path)?);
                }
                self.resumed = manifest.writes.last().cloned().zip(manifest.request.clone());
                has_moved = true;
            } else if owner.has_older {
                delete_older(&owner.root, manifest).await.map_err(named)?;
            }
        }
        Ok(has_moved)
    }

    /// A write to a plain folder on disk has a marker only during its turn, which is ours now.
    async fn clear_killed_appends(&self) -> Result<()> {
        let folder = self.folder();
        let has_turn = self.turns.iter().any(|(path, turn)| *path == folder.path && turn.is_some());
        if !has_turn || self.survey.owner_of(&folder.path).is_some() {
            return Ok(());
        }
        let is_dead =
            |marker: &&Marker| marker.folder.path == folder.path && !self.is_own(&marker.id);
        for marker in self.survey.markers.iter().filter(is_dead) {
            let mut paths = folder.paths(&Selector::default()).await?;
            paths.retain(|path| marker.hides(path));
            let names: Vec<String> = paths.iter().filter_map(|it| folder.relative(it)).collect();
            // It may have been killed after its commit to a manifest beneath, which sweeps for itself.
            if self.is_whole_folder()
                && paths.iter().all(|path| self.survey.owner_of(path).is_none())
                && names.iter().all(|name| folder.link_towards(name).is_none())
            {
                delete(&folder, names).await?;
                delete(&folder, vec![marker.path()]).await?;
            }
        }
        Ok(())
    }

    pub(super) fn is_own(&self, id: &str) -> bool {
        self.own_id.as_ref().is_some_and(|own| id.starts_with(own))
    }

    pub(super) fn end_turns(&mut self) {
        self.turns.clear();
    }
}
