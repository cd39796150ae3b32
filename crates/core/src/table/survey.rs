//! The one way to find a table's members.
//!
//! A manifest speaks for every file beneath it, whether the location is its folder, a parent, a
//! subfolder or a glob. Elsewhere the files that lie there count, but for those of a write that is
//! under way or was killed.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use object_store::ObjectMeta;
use object_store::path::Path;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::catalog::Catalog;
use super::manifest::{
    Entry, HOW_TO_REBUILD, Manifest, Marker, Records, append_id_in, without_change_id,
};
use super::member::Listed;
use super::{Member, Table};
use crate::store::{FolderKey, Listing, Object, Place, changed, joined, not_found};

/// A listing is not one moment's, so it is taken again while writes get in its way.
const ATTEMPTS: usize = 12;

/// What a location holds.
#[derive(Debug, Default)]
pub struct Survey {
    /// In the table's order.
    pub members: Vec<Member>,
    /// The archives that lie beneath a manifest, and are not listed in it.
    pub(super) strangers: Vec<Member>,
    /// The files that a manifest lists in vain.
    pub(super) missing: Vec<Place>,
    /// The manifests that speak for some part of it, none beneath another.
    pub(super) owners: Vec<Owner>,
    /// The folders that have a manifest although they lie beneath an owner's.
    pub(super) enclosed: Vec<Place>,
    /// Those of all the folders above and beneath it.
    pub(super) markers: Vec<Marker>,
    pub(super) is_one_file: bool,
    with_records: Vec<Path>,
    name: String,
}

#[derive(Debug)]
pub(super) struct Owner {
    pub root: Place,
    pub manifest: Manifest,
    pub catalog: Arc<Catalog>,
    /// Whether a killed writer has left older versions of either.
    pub has_older: bool,
    document: Option<ObjectMeta>,
}

/// The version of a manifest that a survey has seen.
#[derive(Debug)]
pub struct Version {
    root: Place,
    document: ObjectMeta,
}

impl Version {
    /// Whether nothing has been committed since. That takes no listing of the members.
    pub async fn is_newest(&self) -> Result<bool> {
        Ok(Records::of(self.root.clone()).await?.newest_document() == Some(&self.document))
    }
}

impl Survey {
    /// An error for each file that is missing or unlisted.
    pub fn faults(&self) -> Vec<Error> {
        let missing = self.missing.iter().map(|file| {
            let message = format!(
                "the folder's manifest lists this file, but it is missing; restore it. {HOW_TO_REBUILD}"
            );
            Error::new(ErrorKind::Changed, message).in_file(&file.name)
        });
        let unlisted = self.strangers.iter().map(|stranger| {
            let message = "the folder's manifest does not list this archive; take it in with \
                           `permafrost add FILE --to FOLDER`, or move it out";
            Error::input(message).in_file(&stranger.object.name)
        });
        missing.chain(unlisted).collect()
    }

    /// Fails if there is not even a fault.
    pub fn found(self) -> Result<Self> {
        self.check_found().map(|()| self)
    }

    /// The members, unless there is a fault.
    pub fn into_members(self) -> Result<Vec<Member>> {
        self.check_whole().map(|()| self.members)
    }

    /// The folder of the manifest that lists all the members, if one does.
    pub fn sole_manifest(&self) -> Option<&Place> {
        let owner = self.owner_of(&self.members.first()?.path)?;
        self.members.iter().all(|member| owner.root.holds(&member.path)).then_some(&owner.root)
    }

    /// `None` unless one manifest, with nothing left to do, speaks for all of `table`.
    pub fn version(&self, table: &Table) -> Option<Version> {
        let owner = self.owner_of(&table.place.path).filter(|it| !it.manifest.is_unfinished())?;
        Some(Version { root: owner.root.clone(), document: owner.document.clone()? })
    }

    pub(super) fn was_taken(&self) -> bool {
        !self.name.is_empty()
    }

    pub(super) fn check_found(&self) -> Result<()> {
        let is_empty =
            self.members.is_empty() && self.strangers.is_empty() && self.missing.is_empty();
        let error = match self.is_one_file {
            _ if !is_empty => return Ok(()),
            true => not_found(),
            false => no_archives(),
        };
        Err(error.in_file(&self.name))
    }

    pub(super) fn check_whole(&self) -> Result<()> {
        if self.is_one_file {
            self.check_found()?;
        }
        self.faults().into_iter().next().map_or(Ok(()), Err)
    }

    pub(super) fn owner_of(&self, path: &Path) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.root.holds(path))
    }

    /// Equal in two surveys whose faults no write can explain.
    fn disagreement(&self) -> (Vec<u64>, Vec<Path>) {
        let missing = self.missing.iter().map(|file| file.path.clone());
        let unlisted = self.strangers.iter().map(|stranger| stranger.path.clone());
        let versions = self.owners.iter().map(|owner| owner.manifest.number);
        (versions.collect(), missing.chain(unlisted).collect())
    }
}

pub(super) fn no_archives() -> Error {
    Error::new(ErrorKind::NotFound, "no .permafrost or .pf file was found here")
}

/// Whether the manifest above a single file is asked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    /// A path to one file reads that file.
    Read,
    Change,
}

impl Table {
    /// Its members, and the files that differ from their manifest.
    pub async fn survey(&self) -> Result<Survey> {
        self.behind_links().await?.survey_to(Aim::Read).await
    }

    /// Its members. A missing or unlisted file is an error; an empty folder is not.
    pub async fn members(&self) -> Result<Vec<Member>> {
        self.survey().await?.into_members()
    }

    /// The same table by its real path, if only that leads to a manifest.
    pub async fn behind_links(&self) -> Result<Self> {
        let has_manifest = |all: Vec<Records>| all.iter().any(Records::has_manifest);
        if let Some(real) = self.place.behind_links()
            && !has_manifest(Records::above(&self.place).await?)
            && has_manifest(Records::above(&real).await?)
        {
            return Ok(self.at(self.location.starting_at(&real)));
        }
        Ok(self.clone())
    }

    pub(super) async fn survey_to(&self, aim: Aim) -> Result<Survey> {
        let mut previous = None;
        for _ in 0..ATTEMPTS {
            let survey = Box::pin(self.look(aim)).await?;
            let disagreement = survey.disagreement();
            if disagreement.1.is_empty() {
                if self.has_whole_writes(&survey).await? {
                    return Ok(survey);
                }
            } else if previous.as_ref() == Some(&disagreement) {
                return Ok(survey);
            }
            previous = Some(disagreement);
        }
        Err(changed().in_file(&self.location))
    }

    pub(super) async fn look(&self, aim: Aim) -> Result<Survey> {
        let listing = self.location.list(&self.place.store).await?;
        let mut survey = Survey {
            is_one_file: listing.is_one_file,
            with_records: listing.with_records.clone(),
            name: self.location.to_string(),
            ..Survey::default()
        };
        // Records are read last: what they do not tell of now was not there during the listing.
        if !(listing.is_one_file && aim == Aim::Read || self.location.is_http()) {
            self.read_records(&listing, &mut survey).await?;
        }

        let by_path = |meta: ObjectMeta| (meta.location.clone(), meta);
        let mut unclaimed: BTreeMap<_, _> = listing.archives.into_iter().map(by_path).collect();
        let mut ordered = Vec::new();
        for owner in &survey.owners {
            for (path, entry) in self.entries_of(owner)? {
                let in_place = unclaimed.remove(&path);
                let stored = match &entry.staged {
                    Some(staged) => find_moving(&owner.root, staged, entry).await?,
                    None => in_place,
                };
                match stored {
                    Some(meta) => {
                        let mut member = self.member(path, meta, Some(entry.digest.clone()));
                        let catalog = owner.catalog.clone();
                        member.listed =
                            Some(Listed { bytes: entry.bytes, rows: entry.rows, catalog });
                        ordered.push((joined(owner.root.path.as_ref(), &entry.order()), member));
                    }
                    None => survey.missing.push(self.place.at(&path)?),
                }
            }
            for removed in &owner.manifest.removed {
                unclaimed.remove(&owner.root.path_to(removed)?);
            }
        }

        for (path, meta) in unclaimed {
            let owner = survey.owner_of(&path);
            let is_abandoned = owner.is_some_and(|owner| owner.manifest.has_abandoned(&path));
            let is_pending = survey.markers.iter().any(|marker| marker.hides(&path));
            match owner {
                _ if is_abandoned || is_pending => {}
                Some(_) => survey.strangers.push(self.member(path, meta, None)),
                None => ordered.push((path.to_string(), self.member(path, meta, None))),
            }
        }
        ordered.sort_by(|(one, _), (other, _)| one.cmp(other));
        survey.members = ordered.into_iter().map(|(_, member)| member).collect();
        Ok(survey)
    }

    /// The nearest manifest above speaks for all. Without one, each outermost one beneath does.
    async fn read_records(&self, listing: &Listing, survey: &mut Survey) -> Result<()> {
        let folder = self.place.parent().filter(|_| listing.is_one_file);
        let above = Records::above(folder.as_ref().unwrap_or(&self.place)).await?;
        let inner = listing.with_records.iter().filter(|folder| **folder != self.place.path);
        let mut inner: Vec<Place> = inner.map(|path| self.place.at(path)).collect::<Result<_>>()?;
        inner.sort_by(|one, other| one.path.cmp(&other.path));
        let beneath = Records::of_each(inner).await?;

        survey.markers = above.iter().chain(&beneath).flat_map(Records::markers).collect();
        let nearest = above.into_iter().find(Records::has_manifest);
        for mut records in nearest.into_iter().chain(beneath).filter(Records::has_manifest) {
            let root = records.folder.clone();
            if survey.owner_of(&root.path).is_some() {
                survey.enclosed.push(root);
            } else if let Some(manifest) = records.load().await? {
                survey.owners.push(Owner {
                    catalog: Arc::new(Catalog::new(root.clone(), records.parts())),
                    has_older: !records.older_documents().is_empty()
                        || !records.older_parts(&manifest).is_empty(),
                    document: records.newest_document().cloned(),
                    root,
                    manifest,
                });
            }
        }
        Ok(())
    }

    /// The files of a manifest that the location names.
    fn entries_of<'a>(&self, owner: &'a Owner) -> Result<Vec<(Path, &'a Entry)>> {
        let selector = self.location.selector()?;
        let mut named = Vec::new();
        for entry in &owner.manifest.files {
            let path = owner.root.path_to(&entry.path)?;
            if self.place.relative(&path).is_some_and(|below| selector.takes_path(&below)) {
                named.push((path, entry));
            }
        }
        Ok(named)
    }

    /// A write may have begun and ended during the listing, which then has only some of its files,
    /// or lacks the first manifest that it made. It has ended by now, so another listing has all.
    async fn has_whole_writes(&self, survey: &Survey) -> Result<bool> {
        let mut plain: Vec<&Path> =
            survey.members.iter().filter(|it| it.digest.is_none()).map(|it| &it.path).collect();
        plain.retain(|path| without_change_id(path).is_some());
        if plain.is_empty() || survey.is_one_file {
            return Ok(true);
        }
        let ids: HashSet<&str> = plain.iter().copied().filter_map(append_id_in).collect();
        let seen: HashSet<&Path> = survey.members.iter().map(|member| &member.path).collect();
        let was_missed = |path: &Path| {
            append_id_in(path).is_some_and(|id| ids.contains(id))
                && !seen.contains(path)
                && survey.owner_of(path).is_none()
                && !survey.markers.iter().any(|marker| marker.hides(path))
        };
        let again = self.location.list(&self.place.store).await?;
        let has_new_records = |folder: &Path| {
            *folder != self.place.path
                && !survey.with_records.contains(folder)
                && plain.iter().any(|path| path.prefix_matches(folder))
        };
        Ok(!again.archives.iter().any(|meta| was_missed(&meta.location))
            && !again.with_records.iter().any(has_new_records))
    }

    pub(super) fn member(&self, path: Path, meta: ObjectMeta, digest: Option<String>) -> Member {
        let below = self.place.relative(&path).unwrap_or_default();
        let object = Object { name: joined(&self.place.name, &below), ..self.place.object(meta) };
        let (keys, cache) = (FolderKey::of_file(&below), self.cache.clone());
        Member { path, object, keys, digest, cache, listed: None, known: None }
    }
}

/// A file that is committed, and either still staged or in its place by now.
async fn find_moving(root: &Place, staged: &str, entry: &Entry) -> Result<Option<ObjectMeta>> {
    let found = match root.join(staged)?.find().await? {
        None => root.join(&entry.path)?.find().await?,
        staged => staged,
    };
    Ok(found.map(|object| object.meta))
}
