//! The sources that a folder's archives hold, by their content and by their names.

use std::collections::HashMap;

use object_store::path::Path;
use permafrost_format::layout::split_sheet;

use crate::table::manifest::ListedSource;

/// A source, and the archive that holds it.
#[derive(Clone)]
pub(super) struct Held {
    pub archive: Path,
    pub source: ListedSource,
}

#[derive(Default)]
pub(super) struct Ledger {
    by_archive: HashMap<Path, Vec<ListedSource>>,
    by_sha256: HashMap<String, Vec<Held>>,
    by_name: HashMap<String, Vec<Held>>,
    /// Those that are single sheets.
    by_workbook: HashMap<String, Vec<Held>>,
}

impl Ledger {
    pub(super) fn insert(&mut self, archive: &Path, sources: Vec<ListedSource>) {
        for source in &sources {
            let held = Held { archive: archive.clone(), source: source.clone() };
            self.by_sha256.entry(source.sha256.clone()).or_default().push(held.clone());
            if let (workbook, Some(_)) = split_sheet(&source.name) {
                self.by_workbook.entry(workbook.to_owned()).or_default().push(held.clone());
            }
            self.by_name.entry(source.name.clone()).or_default().push(held);
        }
        self.by_archive.insert(archive.clone(), sources);
    }

    pub(super) fn remove(&mut self, archive: &Path) {
        for source in self.by_archive.remove(archive).unwrap_or_default() {
            let lists = [
                self.by_sha256.get_mut(&source.sha256),
                self.by_name.get_mut(&source.name),
                self.by_workbook.get_mut(split_sheet(&source.name).0),
            ];
            lists
                .into_iter()
                .flatten()
                .for_each(|list| list.retain(|held| held.archive != *archive));
        }
    }

    pub(super) fn of_archive(&self, archive: &Path) -> &[ListedSource] {
        self.by_archive.get(archive).map_or(&[], Vec::as_slice)
    }

    pub(super) fn with_content(&self, sha256: &str) -> &[Held] {
        self.by_sha256.get(sha256).map_or(&[], Vec::as_slice)
    }

    pub(super) fn sheets_of(&self, workbook: &str) -> &[Held] {
        self.by_workbook.get(workbook).map_or(&[], Vec::as_slice)
    }

    pub(super) fn with_name(&self, name: &str) -> &[Held] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}
