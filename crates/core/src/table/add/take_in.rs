//! Listing the archives that lie in a folder already.

use std::collections::HashMap;
use std::sync::Arc;

use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::{Holder, Intake, SameContent};
use crate::file::{Archive, Inspection, verify};
use crate::store::{FileState, Place, Standing, cold, standings};
use crate::table::manifest::{Entry, ListedSource};
use crate::table::survey::no_archives;
use crate::table::{Member, Snapshot};

impl Intake {
    /// Lists the archives at `places`, which lie in the folder, where the manifest lacks them or
    /// knows other bytes. Returns their names. This must be the first step, even for no places.
    pub async fn take_in(
        &mut self,
        places: &[Place],
        same_content: Option<SameContent>,
    ) -> Result<Vec<String>> {
        let Snapshot { members, archives } =
            Snapshot::of(self.found_at(places).await?, &self.read).await?;
        let mut taken = Vec::new();
        let mut unlisted = Vec::new();
        for (member, archive) in members.into_iter().zip(archives) {
            let digest = hex::encode(archive.description.digest);
            if self.files.get(&member.path).is_none_or(|file| file.entry.digest != digest) {
                self.files.remove(&member.path);
                unlisted.push((member, archive));
            } else if !self.has_manifest() {
                taken.push(archive.object.name);
            }
        }

        self.read_ledger().await?;
        if !places.is_empty() && !self.has_manifest() {
            self.check_no_source_is_twice()?;
        }
        let digest_and_path = |file: &Holder| (file.entry.digest.clone(), file.entry.path.clone());
        let mut paths: HashMap<String, String> = self.files.values().map(digest_and_path).collect();
        for (member, archive) in unlisted {
            let name = archive.object.name.clone();
            let path = self.transaction.path_of(&member.path)?;
            let entry = Entry::new(path, archive.object.meta.size, &archive.description)?;
            if let Some(other) = paths.insert(entry.digest.clone(), entry.path.clone()) {
                let message = format!("it is a copy of {other}, which the folder lists");
                return Err(Error::new(ErrorKind::AlreadyExists, message).in_file(name));
            }
            check_intact(&archive).await?;
            let sources = &archive.description.header.provenance.sources;
            self.check_sources_are_new(sources, &name, same_content)?;

            self.transaction.list(entry.clone());
            self.ledger.insert(&member.path, ListedSource::all_of(&archive.description));
            self.files.insert(member.path.clone(), Holder { entry, member });
            taken.push(name);
        }
        Ok(taken)
    }

    /// The archives at `places`, whatever the manifest says of them, unless they are cold.
    async fn found_at(&self, places: &[Place]) -> Result<Vec<Member>> {
        let survey = &self.transaction.change.survey;
        let mut all: Vec<&Member> = survey.members.iter().chain(&survey.strangers).collect();
        all.sort_by_key(|member| &member.path);

        let mut found = Vec::new();
        for place in places {
            let real = place.behind_links().filter(|_| !self.folder.holds(&place.path));
            let place = real.as_ref().unwrap_or(place);
            let from_there = &all[all.partition_point(|member| member.path < place.path)..];
            let alike = from_there
                .iter()
                .take_while(|it| it.path.as_ref().starts_with(place.path.as_ref()));
            let before = found.len();
            found.extend(alike.filter(|member| place.holds(&member.path)).copied());
            if found.len() == before {
                return Err(no_archives().in_file(&place.name));
            }
        }
        found.sort_by_key(|member| &member.path);
        found.dedup_by_key(|member| &member.path);
        let objects = Vec::from_iter(found.iter().map(|member| member.object.clone()));
        let found = found.into_iter().zip(standings(objects, None).await?);
        let unknown = |(member, standing): (&Member, Standing)| Member {
            digest: member.digest.clone().filter(|_| standing.state != FileState::Warm),
            ..member.clone()
        };
        Ok(found.map(unknown).collect())
    }

    /// A manifest leaves out the sources of encrypted files.
    async fn read_ledger(&mut self) -> Result<()> {
        for (path, file) in &self.files {
            self.ledger.insert(path, file.entry.sources.clone());
        }
        let encrypted =
            self.open(self.files.values().filter(|it| it.entry.encrypted).collect()).await?;
        for (member, archive) in encrypted.members.iter().zip(&encrypted.archives) {
            self.ledger.insert(&member.path, ListedSource::all_of(&archive.description));
        }
        Ok(())
    }

    /// A killed `compact` leaves rows both merged and in their old file, and only its manifest knew.
    fn check_no_source_is_twice(&self) -> Result<()> {
        let has_rows = |path| self.files.get(path).is_some_and(|file| file.entry.rows > 0);
        for (path, file) in self.files.iter().filter(|(_, file)| file.entry.rows > 0) {
            for source in self.ledger.of_archive(path) {
                let mut twins = self.ledger.with_name(&source.name).iter();
                let twin = twins.find(|held| {
                    held.archive < *path
                        && held.source.sha256 == source.sha256
                        && has_rows(&held.archive)
                });
                if let Some(twin) = twin {
                    let message = format!(
                        "it holds the rows of {:?}, which the folder has in {} already; move one \
                         of them out",
                        source.name,
                        self.transaction.path_of(&twin.archive)?
                    );
                    return Err(
                        Error::new(ErrorKind::AlreadyExists, message).in_file(&file.entry.path)
                    );
                }
            }
        }
        Ok(())
    }
}

pub(super) async fn check_intact(archive: &Archive) -> Result<()> {
    let inspection = Inspection {
        deep: false,
        expected_digest: None,
        read: ReadOptions::new(),
        progress: Arc::new(|_| ()),
    };
    let report = verify(&archive.object, inspection).await;
    if report.cold {
        return Err(cold(std::slice::from_ref(&archive.object)));
    }
    report.damage.first().map_or(Ok(()), |damage| {
        let kind = if damage.layer.is_some() { ErrorKind::Damaged } else { ErrorKind::Io };
        Err(Error::new(kind, &damage.message).in_file(&report.path))
    })
}
