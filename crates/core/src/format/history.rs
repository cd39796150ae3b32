//! What a new header says of its rows' past.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Description, Header, Provenance};
use crate::encoding::quant::ErrorBound;
use crate::encryption::FileKeys;

/// When rows were frozen, what precision they have lost, and where they came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowHistory {
    pub created: i64,
    pub quant: u8,
    pub lossy: BTreeMap<String, ErrorBound>,
    pub provenance: Provenance,
    /// Set if the file is to be the same one under a new header, with its id and its blocks.
    #[serde(skip)]
    pub(crate) kept_keys: Option<Arc<FileKeys>>,
}

impl RowHistory {
    /// For rows that have no past.
    pub fn now() -> Self {
        let created = chrono::Utc::now().timestamp();
        Self {
            created,
            quant: 0,
            lossy: BTreeMap::new(),
            provenance: Provenance::default(),
            kept_keys: None,
        }
    }

    pub fn of(header: &Header) -> Self {
        let (lossy, provenance) = (header.lossy.clone(), Provenance::clone(&header.provenance));
        Self { created: header.created, quant: header.quant, lossy, provenance, kept_keys: None }
    }

    /// For the rows of these archives, one after another. The latest date counts, so that none
    /// expires early.
    pub fn of_all<'a>(archives: impl IntoIterator<Item = &'a Description>) -> Self {
        let (mut all, mut rows, mut created) = (Self::now(), 0, None);
        for archive in archives {
            let header = &archive.header;
            created = created.max(Some(header.created));
            all.provenance.append(&header.provenance, rows);
            rows += archive.rows();
            // A coarser level has a wider bound.
            for (column, &bound) in &header.lossy {
                if header.quant >= all.quant || !all.lossy.contains_key(column) {
                    all.lossy.insert(column.clone(), bound);
                }
            }
            all.quant = all.quant.max(header.quant);
        }
        Self { created: created.unwrap_or(all.created), ..all }
    }

    /// Marks a column as rounded, perhaps not for the first time.
    pub fn add_rounding(&mut self, column: &str, bound: ErrorBound) {
        let total = match (self.lossy.get(column), bound) {
            (Some(ErrorBound::Relative(old)), ErrorBound::Relative(new)) => {
                ErrorBound::Relative(old + new + old * new)
            }
            _ => bound,
        };
        self.lossy.insert(column.to_owned(), total);
    }
}
