//! What each database must offer.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Field;
use async_trait::async_trait;
use permafrost_core::store::blocking;
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};
use tokio::sync::mpsc;

use crate::Block;
use crate::block::ColumnCells;

/// The option that has rows deleted from their table.
pub const DELETE_SOURCE: OptionName = OptionName("delete_source");
/// Of a field of numbers: each has no more digits after its point than it needs, and a whole one has no point.
pub(crate) const SHORTEST_KEY: &str = "permafrost.database.shortest";
const MOST_LISTED_TABLES: usize = 100;

/// The rows to read. Conditions and queries are in the database's own SQL.
#[derive(Clone, Debug)]
pub enum Choice {
    Table { name: String, condition: Option<String> },
    Query(String),
}

/// What is known of the rows before any is read.
#[derive(Clone)]
pub struct Facts {
    /// `postgres` or `sqlite`.
    pub engine: &'static str,
    /// As the database spells it. Absent for a query.
    pub table: Option<String>,
    /// The same for the same table or query of the same database. It tells nothing of them.
    pub origin: String,
    /// The columns that no two rows share, in order. Empty if the table has no such key.
    pub key: Vec<usize>,
    /// Whether the database gives a new row the key after the greatest that is left.
    pub reuses_keys: bool,
    /// Whether deleting these rows lets it give their keys to others.
    pub frees_keys: bool,
    /// By which a later run can ask whether this one's deletion took effect.
    pub transaction: Option<String>,
    pub dialect: Arc<dyn Dialect>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fetch {
    Chosen,
    /// The same rows, as their deletion gives them.
    Deleted,
    WholeTable,
}

/// One transaction that reads. Dropping it rolls back.
#[async_trait]
pub trait Reader: Send {
    fn facts(&self) -> &Facts;

    /// One for each column, yet to see its values.
    #[doc(hidden)]
    fn surveys(&self) -> Surveys;

    async fn fetch(&mut self, rows: Fetch, blocks: mpsc::Sender<Block>) -> Result<()>;

    /// The deletions that are known to have had no effect, of these at least. Beside a reader that
    /// deletes nothing they may be under way, and then they count too.
    async fn rolled_back(&mut self, transactions: &[&str]) -> Result<Vec<String>>;

    /// After an error it is not known whether this took effect.
    async fn commit(self: Box<Self>) -> Result<()>;

    /// For a run that leaves no rows in the folder.
    async fn roll_back(self: Box<Self>);
}

/// One transaction that writes. Dropping it rolls back.
#[async_trait]
pub trait Loader: Send {
    async fn load(&mut self, block: Block) -> Result<()>;

    async fn commit(self: Box<Self>) -> Result<()>;
}

/// How one database spells values.
pub trait Dialect: Send + Sync {
    /// The rows as the database gave them, or would.
    fn block_of(&self, batch: &RecordBatch) -> Result<Block>;
}

pub struct Surveys(pub(crate) Vec<Box<dyn Survey>>);

/// Finds the type that holds every value of a column, and converts them to it.
pub(crate) trait Survey: Send + Sync {
    fn observe(&mut self, cells: ColumnCells);

    /// Has it be text, if that keeps every value.
    fn prefer_text(&mut self) {}

    /// With the reason, if it has another type than is usual for the database's own.
    fn field(&self) -> (Field, Option<String>);

    fn array_of(&self, cells: ColumnCells) -> Result<ArrayRef>;
}

/// Gives each block of `rows` to `step`, on another thread, while the next are fetched.
pub async fn fold_blocks<T: Send + 'static>(
    reader: &mut dyn Reader,
    rows: Fetch,
    mut state: T,
    mut step: impl FnMut(&mut T, Block) -> Result<()> + Send + 'static,
) -> Result<T> {
    let (sender, mut receiver) = mpsc::channel(2);
    let folding = blocking(move || {
        while let Some(block) = receiver.blocking_recv() {
            step(&mut state, block)?;
        }
        Ok(state)
    });
    // If `step` fails, the fetch fails for that reason too.
    let (fetched, state) = futures::join!(reader.fetch(rows, sender), folding);
    state.and_then(|state| fetched.map(|()| state))
}

pub(crate) fn stopped<T>(_: T) -> Error {
    Error::internal("the rows are no longer wanted")
}

/// A name as both databases take it.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The condition may end in a comment.
pub(crate) fn where_clause(condition: Option<&str>) -> String {
    condition.map(|condition| format!(" WHERE ({}\n)", bare(condition))).unwrap_or_default()
}

pub(crate) fn bare(statement: &str) -> &str {
    statement.trim_end().trim_end_matches(';')
}

pub(crate) fn no_such_table(name: Option<&str>, tables: &[String]) -> Error {
    let shown =
        Vec::from_iter(tables.iter().take(MOST_LISTED_TABLES).map(String::as_str)).join(", ");
    let list = match tables.len() {
        0 => "it has no tables".to_owned(),
        1..=MOST_LISTED_TABLES => format!("its tables are {shown}"),
        count => format!("its {count} tables start with {shown}"),
    };
    match name {
        Some(name) => {
            Error::new(ErrorKind::NotFound, format!("there is no table {name:?}; {list}"))
        }
        None => Error::option(format!(
            "name the rows with {} or {}; {list}",
            OptionName("table"),
            OptionName("query")
        )),
    }
}

pub(crate) fn would_change_others(cause: &str) -> Error {
    Error::option(format!("{DELETE_SOURCE} would change rows that are not archived: {cause}"))
}

pub(crate) fn exists(table: &str) -> Error {
    let message = format!(
        "the table {table} exists; name another, or add to it with {}",
        OptionName("append")
    );
    Error::new(ErrorKind::AlreadyExists, message)
}

pub(crate) fn would_change(column: &str, value: &str, own_type: &str) -> Error {
    let value = String::from_iter(value.chars().take(60));
    Error::input(format!("its type {own_type} in the table would change the value {value:?}"))
        .in_column(column)
}

pub(crate) fn warn_of_generated(column: &str) {
    log::warn!(
        "the table computes its column {column:?}, so the archive's values of it are not loaded"
    );
}
