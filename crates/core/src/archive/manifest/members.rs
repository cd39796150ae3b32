//! The archives that are a folder's table, where a manifest has a say in that.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use object_store::ObjectStore;

use super::{Entry, HOW_TO_REBUILD, Manifest, store};
use crate::archive::{FolderKey, Listed, Location, Object, Place};
use crate::error::{Error, ErrorExt, ErrorKind, Result};

/// A listing is not one moment's, so a mismatch is believed only if it lasts this long.
const ATTEMPTS: usize = 3;

/// What a location holds.
#[derive(Debug, Default)]
pub struct Survey {
    pub listed: Vec<Listed>,
    /// One for each file that a manifest lists in vain, or that lies there unlisted.
    pub faults: Vec<Error>,
}

impl Location {
    /// The archives here, in order of their paths. A missing file is an error; an empty folder is not.
    pub async fn list(&self, store: &Arc<dyn ObjectStore>) -> Result<Vec<Listed>> {
        let Survey { listed, faults } = self.survey(store).await?;
        faults.into_iter().next().map_or(Ok(listed), Err)
    }

    /// Like [`Self::list`], for a check that goes on after a fault.
    pub async fn survey(&self, store: &Arc<dyn ObjectStore>) -> Result<Survey> {
        let (root, mut survey) = (self.place(store.clone()), Survey::default());
        for _ in 0..ATTEMPTS {
            let found = self.list_files(store).await?;
            let is_one_file =
                found.first().is_some_and(|file| file.object.meta.location == root.path);
            // The manifest is read last: if there is none now, there was none during the listing.
            let manifest = match self.has_globs() || self.is_http() || is_one_file {
                true => None,
                false => store::load(&root).await?,
            };
            let Some(manifest) = manifest else {
                return Ok(Survey { listed: found, faults: Vec::new() });
            };
            survey = manifest.compare(&root, found).await?;
            if survey.faults.is_empty() {
                break;
            }
        }
        Ok(survey)
    }
}

impl Manifest {
    pub(super) async fn compare(&self, root: &Place, found: Vec<Listed>) -> Result<Survey> {
        let by_path =
            |file: Listed| Some((root.relative(&file.object.meta.location)?, file.object));
        let (mut found, mut survey) =
            (BTreeMap::from_iter(found.into_iter().filter_map(by_path)), Survey::default());
        for entry in &self.files {
            let in_place = found.remove(&entry.path);
            let object = match &entry.staged {
                Some(staged) => moving(root, staged, entry).await?,
                None => in_place,
            };
            match object {
                Some(object) => survey.listed.push(entry.listed(object)),
                None => {
                    let message = format!(
                        "the folder's manifest lists this file, but it is missing; restore it. {HOW_TO_REBUILD}"
                    );
                    survey.faults.push(
                        Error::new(ErrorKind::Changed, message)
                            .in_file(root.join(&entry.path)?.name),
                    );
                }
            }
        }
        let removed = HashSet::<&String>::from_iter(&self.removed);
        for (_, stranger) in found.iter().filter(|(path, _)| !removed.contains(path)) {
            let message = "the folder's manifest does not list this archive; take it in with \
                           `permafrost add FILE --to FOLDER`, or move it out";
            survey.faults.push(Error::input(message).in_file(&stranger.name));
        }
        Ok(survey)
    }
}

/// A file that is committed, and either still staged or in its place by now.
async fn moving(root: &Place, staged: &str, entry: &Entry) -> Result<Option<Object>> {
    for path in [staged, &entry.path] {
        match root.join(path)?.head().await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            object => return Ok(Some(Object { name: root.join(&entry.path)?.name, ..object? })),
        }
    }
    Ok(None)
}

impl Entry {
    pub fn listed(&self, object: Object) -> Listed {
        Listed { object, keys: FolderKey::of_file(&self.path), digest: Some(self.digest.clone()) }
    }
}

impl Listed {
    /// Fails if the manifest knows the file by another digest than this one.
    pub fn check_digest(&self, digest: &str) -> Result<()> {
        if self.digest.as_ref().is_none_or(|listed| listed == digest) {
            return Ok(());
        }
        let message = "this is not the file that the folder's manifest lists. If a write was running, try again; \
                       otherwise restore it, or take this one in with `permafrost add FILE --to FOLDER`";
        Err(Error::new(ErrorKind::Changed, message).in_file(&self.object.name))
    }
}
