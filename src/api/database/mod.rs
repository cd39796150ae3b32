//! Databases as inputs and outputs.
//!
//! | Module | Job |
//! |---|---|
//! | `add` | Adds rows to a folder, and deletes them at their source once that is proved |
//! | `earlier` | What the earlier runs on the same table mean for this one |
//! | `input` | Tells a database from other inputs |
//! | `ledger` | What a folder records of those runs |
//! | `overlap` | The rows of those runs that the table still has |
//! | `restore` | Puts rows back |
//! | `spelt` | Compares a table and its archives as the database spells their values |

mod add;
mod earlier;
mod input;
mod ledger;
mod overlap;
mod restore;
mod spelt;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use permafrost_convert::{InputFile, InputSummary, SourceFacts};
use permafrost_core::store::{Access, Scratch};
use permafrost_database::{Address, Choice, DELETE_SOURCE, Extract, Reader, RowDigest};
use permafrost_format::layout::RowHistory;
use permafrost_format::{ErrorExt, OptionName, Result};

pub(super) use self::add::add;
pub(super) use self::input::{check_names_no_rows, database_among};
pub(super) use self::restore::restore;
pub(super) use self::spelt::Spelt;
use super::Stage;
use super::progress::Observer;
use super::source::{Source, record_of};
use crate::sql::input::read_on_one_thread;

const TABLE: OptionName = OptionName("table");
const QUERY: OptionName = OptionName("query");

/// A database, and the rows that are wanted of it.
#[derive(Clone)]
pub(super) struct Database {
    address: Address,
    choice: Option<Choice>,
    /// How messages spell it.
    name: String,
    access: Access,
    /// Of an SQLite file that has no path as it is. It must last as long as it is read.
    copy: Option<Arc<InputFile>>,
}

impl Database {
    async fn read(
        &self,
        reader: &mut dyn Reader,
        observer: &Observer,
        scratch: &Scratch,
    ) -> Result<Extract> {
        let extract = Extract::read(reader, scratch, observer.counter(Stage::Reading, None)).await;
        extract.map_err(|error| error.in_file(&self.name))
    }

    /// Reads its rows, all as of one moment.
    pub(super) async fn extract(self, observer: &Observer, scratch: &Scratch) -> Result<Extracted> {
        let mut reader = self.address.read(self.choice.clone(), None).await?;
        let rows = Arc::new(self.read(&mut *reader, observer, scratch).await?);
        Ok(Extracted { rows, access: self.access })
    }
}

/// Rows that have been read from a database.
#[derive(Clone)]
pub(super) struct Extracted {
    rows: Arc<Extract>,
    access: Access,
}

impl Extracted {
    pub(super) fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }

    /// All of them.
    pub(super) fn source(&self) -> Source {
        self.source_without(HashMap::new())
    }

    fn source_without(&self, left_out: HashMap<RowDigest, u64>) -> Source {
        let Extract { facts, sum, bytes, .. } = &*self.rows;
        let rows = sum.rows - left_out.values().sum::<u64>();
        // No condition or query is recorded: it may hold values, which no erasure would reach.
        let mut settings =
            BTreeMap::from([(ledger::ENGINE, facts.engine), (ledger::ORIGIN, &facts.origin)]);
        settings.extend(facts.table.as_deref().map(|table| (TABLE.0, table)));
        let settings =
            settings.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let name = format!(
            "{}@{}",
            facts.table.as_deref().unwrap_or(QUERY.0),
            chrono::Utc::now().format("%Y%m%dT%H%M%SZ")
        );
        let mut past = RowHistory::now();
        past.provenance.sources.push(record_of(
            SourceFacts { name, bytes: *bytes, rows, sha256: sum.sha256(), settings },
            0,
        ));

        let mut summary = InputSummary::default();
        (summary.format, summary.warnings) = (facts.engine.to_owned(), self.rows.warnings());
        Source {
            schema: self.rows.schema(),
            batches: read_on_one_thread(self.rows.clone().batches(left_out)),
            rows: Some(rows),
            summary: Some(summary),
            past,
            access: self.access,
            archives: Vec::new(),
        }
    }
}
