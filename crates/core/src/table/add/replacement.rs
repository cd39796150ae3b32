//! Taking the rows of replaced sources out of their archives.

use std::collections::BTreeMap;
use std::ops::Range;

use object_store::path::Path;
use permafrost_format::layout::{Deletion, RowHistory, SourceRecord};
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};

use super::ledger::Held;
use super::{Intake, Policy};
use crate::file::{Archive, Environment};
use crate::table::Removal;
use crate::table::manifest::ListedSource;

/// What a new file takes the place of.
#[derive(Clone, Default)]
pub struct Replaced {
    /// Those that held the old rows.
    pub(super) archives: Vec<Archive>,
    /// The record of erasures of an archive that has gone whole.
    pub(super) deletions: Vec<Deletion>,
}

impl Replaced {
    /// Whether there was anything.
    pub fn is_any(&self) -> bool {
        !self.archives.is_empty()
    }
}

impl Intake {
    /// Takes out each list of sources, and rewrites no archive twice for that.
    pub(super) async fn take_out(
        &mut self,
        environment: &Environment,
        lists: &[&[Held]],
        policy: Policy,
    ) -> Result<Vec<Replaced>> {
        let mut by_archive: BTreeMap<&Path, Vec<(usize, &ListedSource)>> = BTreeMap::new();
        for (list, sources) in lists.iter().enumerate() {
            for held in *sources {
                by_archive.entry(&held.archive).or_default().push((list, &held.source));
            }
        }

        let mut replaced = vec![Replaced::default(); lists.len()];
        for (path, sources) in by_archive {
            let file =
                self.files.remove(path).ok_or_else(|| Error::internal("a file is not listed"))?;
            self.ledger.remove(path);
            let archive = file.member.clone().open().await?.unlock(&self.read).await?;
            let named: Vec<&ListedSource> = sources.iter().map(|&(_, source)| source).collect();
            let removal = Removal::new(file.member, archive.clone());
            let deletions = self.take_out_of(environment, removal, &named, policy).await?;

            replaced[sources[0].0].deletions.extend(deletions);
            sources.iter().for_each(|&(list, _)| replaced[list].archives.push(archive.clone()));
        }
        Ok(replaced)
    }

    /// Returns the archive's record of erasures, if nothing is left of it to keep that.
    async fn take_out_of(
        &mut self,
        environment: &Environment,
        mut removal: Removal,
        named: &[&ListedSource],
        policy: Policy,
    ) -> Result<Vec<Deletion>> {
        let archive = removal.archive.clone();
        let header = &archive.description.header;
        let sources = &header.provenance.sources;
        let is_named = |source: &SourceRecord| {
            named.iter().any(|other| other.name == source.name && other.sha256 == source.sha256)
        };
        let mut goes = vec![false; sources.len()];
        for (position, source) in sources.iter().enumerate().filter(|(_, it)| is_named(it)) {
            let stretch = stretch_of(source, &archive)?;
            let is_whole_file = stretch == (0..archive.description.rows());
            goes[position] = true;
            mark_inner_sources(sources, position, &stretch, is_whole_file, &mut goes);
            stretch.into_iter().try_for_each(|row| removal.add(row))?;
        }
        let goes_whole = removal.empties_the_file() && !goes.contains(&false);

        let has_lost_rows = |source: &&SourceRecord| {
            goes_whole
                || source.held_at.as_ref().is_some_and(|held| held.end - held.start < source.rows)
        };
        let erased = sources.iter().filter(|source| is_named(source)).find(has_lost_rows);
        if let Some((source, last)) = erased.zip(header.provenance.deletions.last())
            && !policy.forces
        {
            let message = format!(
                "rows were erased from {:?} since it was added, last on {}, and the new file may \
                 bring them back. Take them out of it, and then say {}",
                source.name,
                last.at,
                OptionName("force")
            );
            return Err(Error::new(ErrorKind::AlreadyExists, message).in_file(&archive.object.name));
        }

        self.transaction.erase_leftovers();
        if goes_whole {
            self.transaction.remove(&removal.member, &archive)?;
            return Ok(header.provenance.deletions.clone());
        }
        let history = (RowHistory::of(header), goes.as_slice());
        let draft = self.transaction.replace(&removal.member, &archive).await?;
        let written = removal.write(environment, &draft.place, history, &self.read).await?;
        self.hold(&draft, &written, &draft.target.name).await?;
        Ok(Vec::new())
    }
}

fn stretch_of(source: &SourceRecord, archive: &Archive) -> Result<Range<u64>> {
    let is_inside =
        |held: &Range<u64>| held.start <= held.end && held.end <= archive.description.rows();
    source.held_at.clone().filter(is_inside).ok_or_else(|| {
        let message = format!(
            "the rows of {:?} are mixed with others in this file, so they cannot be replaced; \
             DELETE them, and add the new file under another name",
            source.name
        );
        Error::new(ErrorKind::Unsupported, message).in_file(&archive.object.name)
    })
}

/// An archive that was added whole follows its own sources, which go with it. Those that were
/// regrouped have no stretch, and are known by the rows that they account for.
fn mark_inner_sources(
    sources: &[SourceRecord],
    outer: usize,
    stretch: &Range<u64>,
    is_whole_file: bool,
    goes: &mut [bool],
) {
    let is_archive = |source: &SourceRecord| source.settings.is_empty();
    let is_within = |held: &Range<u64>| stretch.start <= held.start && held.end <= stretch.end;
    for (source, goes) in sources.iter().zip(goes.iter_mut()) {
        *goes |= source.held_at.as_ref().is_some_and(|held| !held.is_empty() && is_within(held));
    }
    if !is_archive(&sources[outer]) {
        return;
    }
    let mut unaccounted = sources[outer].rows;
    for (source, goes) in sources[..outer].iter().zip(&mut goes[..outer]).rev() {
        if unaccounted == 0 && !is_whole_file
            || source.held_at.as_ref().is_some_and(|it| !is_within(it))
        {
            break;
        }
        // One whose rows were all erased stays, unless it is certain to be a part of this.
        *goes |= source.held_at.is_none() || unaccounted > 0;
        if !is_archive(source) {
            unaccounted = unaccounted.saturating_sub(source.rows);
        }
    }
}
