//! What a new header says of its rows' past.

use std::collections::BTreeMap;

use arrow::datatypes::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{Description, Header, Provenance};
use crate::encoding::quant::{ErrorBound, error_bound};
use crate::options::{SortKey, WriteOptions, WriteOptionsExt};
use crate::spelling::{RecipeSlot, Spelling};

/// When rows were frozen, what precision they have lost, and where they came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowHistory {
    pub created: i64,
    pub quant: u8,
    pub lossy: BTreeMap<String, ErrorBound>,
    pub provenance: Provenance,
    /// One for each source. If they are there, each batch ends with the columns of its spelling.
    #[serde(skip)]
    pub recipes: Option<Vec<RecipeSlot>>,
}

impl RowHistory {
    /// For rows that have no past.
    pub fn now() -> Self {
        let created = chrono::Utc::now().timestamp();
        let (lossy, provenance) = Default::default();
        Self { created, quant: 0, lossy, provenance, recipes: None }
    }

    /// For the rows of one archive.
    pub fn of(header: &Header) -> Self {
        let (lossy, provenance) = (header.lossy.clone(), Provenance::clone(&header.provenance));
        Self { created: header.created, quant: header.quant, lossy, provenance, recipes: None }
    }

    /// The columns of the batches that bring rows of `schema`.
    pub fn carried(&self, schema: &SchemaRef) -> SchemaRef {
        if self.recipes.is_some() { Spelling::widen(schema) } else { schema.clone() }
    }

    /// Marks the columns that `options` round. Those of `order` never are.
    pub fn rounded(mut self, schema: &Schema, options: &WriteOptions, order: &[SortKey]) -> Self {
        let is_key = |name: &String| order.iter().any(|key| key.column == *name);
        for field in schema.fields().iter().filter(|field| !is_key(field.name())) {
            if let Some(bound) = error_bound(options.quant(), field.data_type()) {
                self.add_rounding(field.name(), bound);
            }
        }
        self.quant = self.quant.max(options.quant().number());
        self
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

    /// For new rows of `schema` that were worked out from these. They need not be any source's, but
    /// what was rounded stays so.
    pub fn for_derived_rows(self, schema: &Schema) -> Self {
        let Self { quant, mut lossy, .. } = self;
        lossy.retain(|column, _| schema.index_of(column).is_ok());
        Self { quant: if lossy.is_empty() { 0 } else { quant }, lossy, ..Self::now() }
    }

    /// Marks a column as rounded, perhaps not for the first time.
    fn add_rounding(&mut self, column: &str, bound: ErrorBound) {
        let total = match (self.lossy.get(column), bound) {
            (Some(ErrorBound::Relative(old)), ErrorBound::Relative(new)) => {
                ErrorBound::Relative(old + new + old * new)
            }
            _ => bound,
        };
        self.lossy.insert(column.to_owned(), total);
    }
}
