//! What other writes have left in a folder, and a commit clears away.
//!
//! Such a write may still be alive. The manifest names it as abandoned, so that it fails at its own
//! commit, and so that a file which it sends later is no stranger.

use std::collections::{BTreeSet, HashSet};

use object_store::path::Path;
use permafrost_format::Result;

use crate::store::{Location, Place, RECORDS, Selector};
use crate::table::manifest::{
    Manifest, Marker, Purpose, append_id_of, delete, is_leftover, is_running_append, staging_id_in,
};

/// Whose leftovers go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// Those of writes that can no longer commit.
    Doomed,
    /// Also those of appends that took the folder for plain, and would commit past its manifest.
    EveryMarker,
    /// Anyone's.
    Everything,
}

pub(super) struct Sweep {
    /// Paths from the root.
    files: Vec<String>,
    markers: Vec<Marker>,
    abandoned: Vec<String>,
}

fn holder_of_manifest(file: &Path) -> Option<Path> {
    Manifest::number_of(file.filename()?)?;
    file.parent().filter(|folder| folder.filename() == Some(RECORDS))?.parent()
}

impl Sweep {
    /// Whether a plain folder holds anything of other writes.
    pub(super) async fn finds_any(root: &Place) -> Result<bool> {
        let paths = root.paths(&Selector::default()).await?;
        let sweep = Self::of(root, &paths, &Manifest::default(), Reach::Everything, &|_| false);
        Ok(!sweep.files.is_empty())
    }

    /// `paths` are all the files beneath `root`, and `next` is the version that is to be committed.
    pub(super) fn of(
        root: &Place,
        paths: &[Path],
        next: &Manifest,
        reach: Reach,
        is_own: &dyn Fn(&str) -> bool,
    ) -> Self {
        // A table that was moved in here has committed by a manifest of its own.
        let enclosed: HashSet<Path> = paths.iter().filter_map(holder_of_manifest).collect();
        let is_enclosed = |path: &Path| {
            enclosed.iter().any(|folder| *folder != root.path && path.prefix_matches(folder))
        };
        let paths: Vec<&Path> = paths.iter().filter(|path| !is_enclosed(path)).collect();

        let is_doomed = |id: &str| !is_running_append(id) || next.has_seen(id);
        let mut markers: Vec<Marker> =
            paths.iter().filter_map(|path| Marker::at(path, root)).collect();
        // On a disk a marker lasts only for its writer's turn, which is ours now.
        let takes_every_marker = reach != Reach::Doomed || root.local_path.is_some();
        markers
            .retain(|marker| !is_own(&marker.id) && (takes_every_marker || is_doomed(&marker.id)));

        let removed: HashSet<&String> = next.removed.iter().collect();
        let goes = |path: &Path, relative: &String| match staging_id_in(relative) {
            _ if Location::has_archive_extension(relative) => {
                (next.has_abandoned(path) || markers.iter().any(|marker| marker.hides(path)))
                    && next.entry(relative).is_none()
                    && !removed.contains(relative)
            }
            _ if !is_leftover(relative) => false,
            Some(id) => !is_own(id) && (reach == Reach::Everything || is_doomed(id)),
            None => reach == Reach::Everything || relative.starts_with(RECORDS),
        };
        let doomed = |path: &Path| root.relative(path).filter(|relative| goes(path, relative));
        let files = paths.into_iter().filter_map(doomed).collect();

        let has_committed = |id: &String| {
            next.writes.contains(id) || next.files.iter().any(|file| file.path.contains(id))
        };
        let pending = markers.iter().filter(|marker| marker.purpose == Purpose::Pending);
        // One id stands for all the tasks of a statement, since a manifest remembers only so many.
        let widest = |task: String| {
            let statement = append_id_of(&task).map(str::to_owned);
            statement.filter(|id| !has_committed(id) && !is_own(id)).unwrap_or(task)
        };
        let abandoned = pending.map(|marker| marker.id.clone()).filter(|id| !has_committed(id));
        let abandoned = BTreeSet::from_iter(abandoned.map(widest)).into_iter().collect();
        Self { files, abandoned, markers }
    }

    /// Also abandons the writes of `markers`, which may be gone by now.
    pub(super) fn with(mut self, markers: Vec<Marker>, is_own: &dyn Fn(&str) -> bool) -> Self {
        for Marker { id, purpose, .. } in markers {
            if purpose == Purpose::Pending
                && !is_own(&id)
                && !self.abandoned.iter().any(|known| id.starts_with(known))
            {
                self.abandoned.push(id);
            }
        }
        self
    }

    pub(super) fn add_to(&self, next: &mut Manifest) {
        next.removed.extend(self.files.iter().cloned());
        next.abandoned.retain(|id| !self.abandoned.contains(id));
        next.abandoned.extend(self.abandoned.iter().cloned());
    }

    /// Whether it is worth a commit even if no member changes.
    pub(super) fn needs_a_version(&self, base: &Manifest) -> bool {
        !self.files.is_empty() || self.abandoned.iter().any(|id| !base.abandoned.contains(id))
    }

    /// Only once the manifest has abandoned their writes.
    pub(super) async fn delete_markers(&self) -> Result<()> {
        for marker in &self.markers {
            delete(&marker.folder, vec![marker.path()]).await?;
        }
        Ok(())
    }
}
