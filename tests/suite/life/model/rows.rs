//! What a table should hold.

use std::collections::{BTreeMap, BTreeSet};

use super::steps::{Kind, Step};

#[derive(Clone, Debug)]
pub struct Origin {
    /// Where its file lies, from the parent of the table.
    pub folder: String,
    pub source: Option<String>,
    pub has_expired: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub rows: BTreeMap<i64, Origin>,
    pub sources: BTreeMap<String, Origin>,
    pub is_partitioned: bool,
    /// The keys that some file is for, by their numbers.
    pub keys: BTreeSet<u8>,
}

/// As much of a [`Model`] as a reader can see.
#[derive(Debug, PartialEq)]
pub struct Sight {
    pub ids: Vec<i64>,
    pub sources: Vec<String>,
    pub expired_rows: u64,
    pub keys: BTreeSet<u8>,
}

impl Model {
    pub fn sight(&self) -> Sight {
        Sight {
            ids: self.ids_in(""),
            sources: self.sources.keys().cloned().collect(),
            expired_rows: self.rows.values().filter(|row| row.has_expired).count() as u64,
            keys: self.keys.clone(),
        }
    }

    pub fn ids_in(&self, folder: &str) -> Vec<i64> {
        self.rows
            .iter()
            .filter(|(_, row)| row.folder.starts_with(folder))
            .map(|(&id, _)| id)
            .collect()
    }

    pub fn add_source(
        &mut self,
        name: &str,
        folder: &str,
        ids: impl Iterator<Item = i64>,
        has_expired: bool,
    ) {
        let origin =
            Origin { folder: folder.to_owned(), source: Some(name.to_owned()), has_expired };
        self.rows.extend(ids.map(|id| (id, origin.clone())));
        self.sources.insert(name.to_owned(), origin);
    }

    pub fn insert(&mut self, folder: &str, ids: impl Iterator<Item = i64>, by_keys: bool) {
        for id in ids {
            let folder =
                if by_keys { format!("{folder}part={}/", id % 2) } else { folder.to_owned() };
            self.rows.insert(id, Origin { folder, source: None, has_expired: false });
        }
    }

    /// `None` if the `count` that a `DELETE` has reported is not what it would have found here.
    pub fn after(&self, step: &Step, count: Option<u64>) -> Option<Self> {
        let mut next = self.clone();
        let is_inside = |origin: &Origin| origin.folder.starts_with(&step.folder);
        let ids = step.ids.clone();
        match step.kind {
            Kind::Add => next.add_source(&step.name, &step.folder, ids, step.has_expired),
            Kind::Replace => {
                let has_expired = self.sources.get(&step.name).is_some_and(|old| old.has_expired);
                next.rows.retain(|_, row| row.source.as_ref() != Some(&step.name));
                next.add_source(&step.name, &step.folder, ids, has_expired);
            }
            Kind::Insert | Kind::Copy => next.insert(&step.folder, ids, self.is_partitioned),
            Kind::Freeze => next.insert(&step.folder, ids, false),
            Kind::Delete => {
                next.rows.retain(|&id, row| !(is_inside(row) && step.erases(id)));
                let erased = (self.rows.len() - next.rows.len()) as u64;
                return count.is_none_or(|count| count == erased).then_some(next);
            }
            Kind::Overwrite => {
                next.rows.retain(|_, row| !is_inside(row));
                next.sources.retain(|_, source| !is_inside(source));
                let kept = self.ids_in(&step.folder).into_iter().filter(|&id| !step.erases(id));
                next.insert(&step.folder, kept, self.is_partitioned);
            }
            Kind::Prune => {
                next.rows.retain(|_, row| !(is_inside(row) && row.has_expired));
                next.sources.retain(|_, source| !(is_inside(source) && source.has_expired));
            }
            Kind::Rekey if self.keys.is_empty() => {}
            Kind::Rekey
                if step.location.ends_with(".permafrost") && !step.location.contains('*') =>
            {
                next.keys.insert(step.key);
            }
            Kind::Rekey => next.keys = [step.key].into(),
            Kind::Compact | Kind::Repair => {}
        }
        Some(next)
    }
}
