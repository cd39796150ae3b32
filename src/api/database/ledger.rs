//! What a folder records of the earlier runs on one table, in the settings of their sources.

use std::collections::{HashMap, HashSet};

use permafrost_core::table::Snapshot;
use permafrost_format::layout::SourceRecord;

/// `postgres` or `sqlite`.
pub(super) const ENGINE: &str = "database";
/// A label of the database and the table.
pub(super) const ORIGIN: &str = "origin";
/// A random id of the `add`.
pub(super) const RUN: &str = "run";
/// If its rows were to be deleted: by which the database can say whether they were.
pub(super) const TRANSACTION: &str = "transaction";
/// The runs that were rolled back before it, and whose rows are out again as far as the table had them.
pub(super) const SETTLES: &str = "settles";
/// The rows that it deleted because other runs had archived them, as `run:count`.
pub(super) const DRAWS_ON: &str = "draws_on";

/// A source in one of the folder's archives.
#[derive(Clone)]
pub(super) struct Run {
    pub archive: usize,
    /// Among the sources of that archive.
    pub position: usize,
    pub record: SourceRecord,
}

impl Run {
    pub(super) fn all_of(folder: &Snapshot, origin: &str) -> Vec<Self> {
        let each = folder.archives.iter().enumerate().flat_map(|(archive, opened)| {
            let sources = opened.description.header.provenance.sources.iter().enumerate();
            let own = sources
                .filter(|(_, record)| record.settings.get(ORIGIN).is_some_and(|it| it == origin));
            own.map(move |(position, record)| Self { archive, position, record: record.clone() })
        });
        each.collect()
    }

    /// One that `freeze` has made goes by its digest.
    pub(super) fn id(&self) -> &str {
        self.record.settings.get(RUN).unwrap_or(&self.record.sha256)
    }

    pub(super) fn transaction(&self) -> Option<&str> {
        self.record.settings.get(TRANSACTION).map(String::as_str)
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.record.settings.get(name).into_iter().flat_map(|list| list.split(','))
    }
}

pub(super) fn settled(runs: &[Run]) -> HashSet<&str> {
    runs.iter().flat_map(|run| run.list(SETTLES)).collect()
}

/// Those whose rows may still be in the table. Without a key, an equal row of any other is a new one.
pub(super) fn undeleted<'a>(runs: &'a [Run], rolled_back: &HashSet<String>) -> Vec<&'a Run> {
    let (settled, mut drawn) = (settled(runs), HashMap::<&str, u64>::new());
    let has_committed = |run: &&Run| !rolled_back.contains(run.id()) && !settled.contains(run.id());
    for draw in runs.iter().filter(has_committed).flat_map(|run| run.list(DRAWS_ON)) {
        if let Some((id, count)) = draw.split_once(':') {
            let total = drawn.entry(id).or_default();
            *total = total.saturating_add(count.parse().unwrap_or(0));
        }
    }
    let is_copy = |run: &&Run| {
        run.transaction().is_none() || run.record.held_at.is_none() && !has_committed(run)
    };
    runs.iter()
        .filter(is_copy)
        .filter(|run| drawn.get(run.id()).is_none_or(|&count| count < run.record.rows))
        .collect()
}
