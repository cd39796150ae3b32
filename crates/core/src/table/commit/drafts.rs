//! The archives that a write has made, until it commits.
//!
//! In a bucket, each is written once under the name that it keeps, and a marker hides it. On a disk
//! it first waits in a staging folder, where other programs do not take it for a finished one. A
//! file that takes a name which is in use is staged anywhere, and moves after the commit.

use std::collections::{BTreeSet, HashSet};

use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use crate::store::{Access, Place, blocking, conflict};
use crate::table::manifest::{Manifest, Marker, Purpose, delete, rename_all, staging_of};

/// One archive to be.
#[derive(Clone, Debug)]
pub(in crate::table) struct Draft {
    /// Where to write it.
    pub place: Place,
    /// Where readers will find it.
    pub target: Place,
    /// Whether it gets there only after the commit.
    pub moves_later: bool,
    /// The name by which it stands among its neighbours, if that is not its own.
    pub sorts_as: Option<String>,
}

/// Discards them if it is dropped before [`Drafts::keep`], as on Ctrl-C.
pub(in crate::table) struct Drafts {
    litter: Litter,
    pub id: String,
    /// That of the files whose rows they take.
    pub access: Access,
    /// In lower case, since some file systems know no other.
    names: HashSet<String>,
    is_revealed: bool,
    is_kept: bool,
    /// Set once no further try to commit can succeed.
    is_given_up: bool,
}

/// All that a write has put in its folder.
#[derive(Clone)]
struct Litter {
    folder: Place,
    drafts: Vec<Draft>,
    markers: Vec<Marker>,
    /// Of the catalog.
    parts: Vec<Place>,
    /// The ids of its staging folders.
    staging: BTreeSet<String>,
}

impl Drafts {
    pub(in crate::table) fn new(folder: &Place, id: String) -> Self {
        let (access, folder) = (folder.access, folder.clone());
        let litter = Litter {
            folder,
            drafts: Vec::new(),
            markers: Vec::new(),
            parts: Vec::new(),
            staging: BTreeSet::new(),
        };
        Self {
            litter,
            id,
            access,
            names: HashSet::new(),
            is_revealed: false,
            is_kept: false,
            is_given_up: false,
        }
    }

    /// A name in `folder` that starts with `stem`, and that no file has had.
    pub(super) fn name(&mut self, folder: &Place, stem: &str, extension: &str) -> Result<Place> {
        let mut place = folder.join(&format!("{stem}-{}.{extension}", self.id))?;
        let mut number = self.count();
        while !self.names.insert(place.path.as_ref().to_lowercase()) {
            place = folder.join(&format!("{stem}-{number:05}-{}.{extension}", self.id))?;
            number += 1;
        }
        Ok(place)
    }

    pub(in crate::table) fn count(&self) -> usize {
        self.litter.drafts.len()
    }

    /// A draft of `target`, whose name holds the write's id.
    pub(in crate::table) async fn fresh(&mut self, target: Place) -> Result<Draft> {
        let id = self.id.clone();
        let is_first = self.litter.markers.is_empty();
        let draft = self.adopt(&id, self.count(), target)?;
        if let Some(marker) = self.litter.markers.first().filter(|_| is_first) {
            marker.put().await?;
        }
        Ok(draft)
    }

    /// Takes on what [`Self::fresh`] has given the task with the id `task` as its draft `number`.
    pub(in crate::table) fn adopt(
        &mut self,
        task: &str,
        number: usize,
        target: Place,
    ) -> Result<Draft> {
        let place = match target.local_path {
            Some(_) => self.staging_place(task, number, &target)?,
            None => {
                self.note_marker(task);
                target.clone()
            }
        };
        Ok(self.note(Draft { place, target, moves_later: false, sorts_as: None }))
    }

    /// A draft of `target`, whose name may be in use.
    pub(super) fn staged(&mut self, target: Place) -> Result<Draft> {
        let place = self.staging_place(&self.id.clone(), self.count(), &target)?;
        Ok(self.note(Draft { place, target, moves_later: true, sorts_as: None }))
    }

    fn staging_place(&mut self, id: &str, number: usize, target: &Place) -> Result<Place> {
        self.litter.staging.insert(id.to_owned());
        let place = self.litter.folder.join(&format!("{}/{number}.staged", staging_of(id)))?;
        Ok(Place { name: target.name.clone(), ..place })
    }

    fn note(&mut self, mut draft: Draft) -> Draft {
        draft.place.access = Access::common_to([self.access, draft.target.access]);
        self.litter.drafts.push(draft.clone());
        draft
    }

    pub(super) fn note_part(&mut self, part: Place) {
        self.litter.parts.push(part);
    }

    fn note_marker(&mut self, id: &str) -> Marker {
        let marker = Marker::new(&self.litter.folder, id, Purpose::Pending);
        self.litter.markers.retain(|other| other.id != id || other.purpose != Purpose::Pending);
        self.litter.markers.push(marker.clone());
        marker
    }

    /// Puts a marker that hides the files of all its tasks.
    pub(in crate::table) async fn hide_all(&mut self) -> Result<()> {
        self.note_marker(&self.id.clone()).put().await
    }

    /// Says that the folder is getting its first manifest, until this is discarded or tidied.
    pub(super) async fn announce_founding(&mut self, root: &Place) -> Result<()> {
        let marker = Marker::new(root, &self.id, Purpose::Founding);
        self.litter.markers.push(marker.clone());
        marker.put().await?;
        marker.check_conditional_writes().await
    }

    pub(super) fn markers(&self) -> &[Marker] {
        &self.litter.markers
    }

    pub(super) fn all(&self) -> &[Draft] {
        &self.litter.drafts
    }

    /// The renames that the drafts on a disk still need before the commit.
    pub(super) fn renames(&self) -> Vec<[Place; 2]> {
        let waits = |draft: &&Draft| !draft.moves_later && draft.place.path != draft.target.path;
        let waiting = self.litter.drafts.iter().filter(|_| !self.is_revealed).filter(waits);
        waiting.map(|draft| [draft.place.clone(), draft.target.clone()]).collect()
    }

    /// Gives the drafts on a disk their names. A marker must hide them, unless that is the commit.
    pub(super) async fn reveal(&mut self) -> Result<()> {
        match rename_all(&self.renames()).await {
            // An erasure has cleared them away.
            Err(error) if error.kind() == ErrorKind::NotFound => Err(self.give_up()),
            renamed => renamed,
        }
        .map_err(|error| error.in_file(&self.litter.folder.name))?;
        self.is_revealed = true;
        Ok(())
    }

    /// From here on they may be the table's, so nothing but a sweep removes them.
    pub(in crate::table) fn keep(&mut self) {
        self.is_kept = true;
    }

    /// The error for drafts that another write has cleared away or outdated.
    pub(in crate::table) fn give_up(&mut self) -> Error {
        self.is_given_up = true;
        conflict()
    }

    pub(in crate::table) fn can_commit(&self) -> bool {
        !self.is_given_up
    }

    /// Whether a manifest forbids them to commit.
    pub(super) fn are_abandoned_by(&self, manifest: &Manifest) -> bool {
        let is_abandoned = |task: &str| manifest.abandoned.iter().any(|id| task.starts_with(id));
        self.litter.markers.iter().any(|marker| is_abandoned(&marker.id))
    }

    /// It is certain now that they are not the table's.
    pub(super) fn disown(&mut self) {
        self.is_kept = false;
    }

    /// Removes them unless they are kept. A failure leaves only files that readers ignore.
    pub(in crate::table) async fn discard(&mut self) {
        if !std::mem::replace(&mut self.is_kept, true) {
            let _ = self.litter.clone().discard().await;
        }
    }

    /// Removes the markers and staging folders of a write that has committed.
    pub(in crate::table) async fn tidy(&mut self) -> Result<()> {
        self.keep();
        self.litter.tidy().await
    }
}

impl Litter {
    /// The markers go last, since they hide whatever could not be deleted.
    async fn discard(self) -> Result<()> {
        let places = self.drafts.iter().map(|draft| match draft.moves_later {
            true => &draft.place,
            false => &draft.target,
        });
        let paths = places.filter_map(|place| self.folder.relative(&place.path));
        delete(&self.folder, paths.collect()).await?;
        for part in &self.parts {
            part.delete().await?;
        }
        self.tidy().await
    }

    async fn tidy(&self) -> Result<()> {
        for id in &self.staging {
            if let Some(staging) = self.folder.join(&staging_of(id))?.local_path {
                blocking(move || {
                    let _ = std::fs::remove_dir_all(&staging);
                    // The records go too, if they were made only for this.
                    let _ = staging.parent().map(std::fs::remove_dir);
                    Ok(())
                })
                .await?;
            }
        }
        for marker in &self.markers {
            delete(&marker.folder, vec![marker.path()]).await?;
        }
        Ok(())
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        let runtime = tokio::runtime::Handle::try_current();
        if let Some(runtime) = runtime.ok().filter(|_| !self.is_kept) {
            let mut litter = self.litter.clone();
            // A request that was cut off may still arrive, and must then stay hidden.
            litter.markers.retain(|marker| {
                marker.folder.local_path.is_some() || marker.purpose == Purpose::Founding
            });
            runtime.spawn(litter.discard());
        }
    }
}
