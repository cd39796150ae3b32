//! What a folder records of the earlier runs on one table, in the settings of their sources.

use std::collections::HashSet;
use std::ops::Range;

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
/// The runs before it that were rolled back, and still have rows in the folder.
pub(super) const SETTLES: &str = "settles";
/// Present if the database may give the keys of its rows to others, once they are deleted.
pub(super) const FREES_KEYS: &str = "frees_keys";
/// Present if some of its rows were in the folder before it, so that they stay whatever became of it.
pub(super) const TOOK_OVER: &str = "took_over";

/// A source in one of the folder's archives.
#[derive(Clone)]
pub(super) struct Run {
    pub archive: usize,
    /// Among the sources of that archive.
    pub position: usize,
    pub record: SourceRecord,
    /// Its rows in that archive, unless they are mixed with others.
    pub rows: Option<Range<u64>>,
}

impl Run {
    pub(super) fn all_of(folder: &Snapshot, origin: &str) -> Vec<Self> {
        let each = folder.archives.iter().enumerate().flat_map(|(archive, opened)| {
            let sources = &opened.description.header.provenance.sources;
            let whole = (sources.len() == 1).then(|| 0..opened.description.rows());
            let own = sources
                .iter()
                .enumerate()
                .filter(|(_, record)| record.settings.get(ORIGIN).is_some_and(|it| it == origin));
            own.map(move |(position, record)| Self {
                archive,
                position,
                record: record.clone(),
                rows: record.held_at.clone().or(whole.clone()),
            })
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

    pub(super) fn frees_keys(&self) -> bool {
        self.record.settings.contains_key(FREES_KEYS)
    }

    pub(super) fn took_over(&self) -> bool {
        self.record.settings.contains_key(TOOK_OVER)
    }

    /// Whether its rows were left in the table. Otherwise they are there only if they were put back.
    pub(super) fn is_copy(&self, rolled_back: &HashSet<String>) -> bool {
        self.transaction().is_none() || rolled_back.contains(self.id())
    }
}

pub(super) fn settled(runs: &[Run]) -> HashSet<String> {
    let lists = runs.iter().filter_map(|run| run.record.settings.get(SETTLES));
    lists.flat_map(|list| list.split(',')).map(str::to_owned).collect()
}
