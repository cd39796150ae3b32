//! Putting rows into a table, and checking that each value is stored as it was given.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, SchemaRef};
use async_trait::async_trait;
use permafrost_core::store::Access;
use permafrost_format::types::{is_bytes, value_type};
use permafrost_format::{Error, ErrorExt, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::reader::cell_of;
use super::values::{Affinity, Sqlite, is_short_decimal};
use super::{Session, TYPE_KEY, execute, failure, find_table, texts};
use crate::block::{Cell, cells_of};
use crate::session::{exists, quoted, warn_of_generated, would_change};
use crate::{Block, Dialect, Loader};

/// They would start a constraint, and be no part of a type.
const KEYWORDS: [&str; 12] = [
    "AS",
    "CHECK",
    "COLLATE",
    "CONSTRAINT",
    "DEFAULT",
    "DEFERRABLE",
    "GENERATED",
    "NOT",
    "NULL",
    "PRIMARY",
    "REFERENCES",
    "UNIQUE",
];

struct SqliteLoader {
    session: Session,
    insertion: Arc<Insertion>,
    /// Declared last, so that it goes after the session has rolled back.
    new_file: NewFile,
}

struct Insertion {
    statement: String,
    /// For each column of the rows, its name and type, unless the table generates it.
    columns: Vec<Option<(String, String)>>,
}

/// Is removed again, unless it is kept.
struct NewFile(Option<PathBuf>);

impl Drop for NewFile {
    fn drop(&mut self) {
        // A rollback leaves it empty. Anything else is another program's.
        let is_unused = |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.len() == 0);
        _ = self.0.take().filter(is_unused).map(fs::remove_file);
    }
}

pub(crate) async fn load(
    path: &Path,
    table: &str,
    schema: SchemaRef,
    appends: bool,
    access: Access,
) -> Result<(Box<dyn Loader>, Arc<dyn Dialect>)> {
    let new_file = NewFile(access.create(path, None).is_ok().then(|| path.to_owned()));
    let (session, table) = (Session::open(path)?, table.to_owned());
    let begin = move |connection: &Connection| {
        execute(
            connection,
            "PRAGMA foreign_keys = ON; BEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON",
        )?;
        match find_table(connection, &table)? {
            Some(_) if !appends => return Err(exists(&quoted(&table))),
            Some(_) => {}
            None => {
                let columns = schema
                    .fields()
                    .iter()
                    .map(|it| format!("{} {}", quoted(it.name()), type_of(it)));
                let columns = Vec::from_iter(columns).join(", ");
                connection
                    .execute(&format!("CREATE TABLE {} ({columns})", quoted(&table)), [])
                    .map_err(failure)?;
            }
        }
        Insertion::new(connection, &table, &schema)
    };
    let insertion = Arc::new(session.run(begin).await?);
    Ok((Box::new(SqliteLoader { session, insertion, new_file }), Arc::new(Sqlite)))
}

fn type_of(field: &Field) -> &str {
    match (field.metadata().get(TYPE_KEY), value_type(field.data_type())) {
        (Some(declared), _) if is_plain_type(declared) => declared,
        (Some(declared), _) => match Affinity::of(declared) {
            Affinity::Integer => "INTEGER",
            Affinity::Text => "TEXT",
            Affinity::None => "",
            Affinity::Real => "REAL",
            Affinity::Numeric => "NUMERIC",
        },
        // Its greatest values are text, which any other type would make floats of.
        (None, DataType::UInt64) => "",
        (None, DataType::Boolean) => "BOOLEAN",
        (None, own) if own.is_integer() => "INTEGER",
        (None, own) if own.is_floating() => "REAL",
        (None, own) if is_short_decimal(own) => "NUMERIC",
        (None, own) if is_bytes(own) || matches!(own, DataType::FixedSizeBinary(_)) => "BLOB",
        (None, _) => "TEXT",
    }
}

/// Whether it is no more than words and one or two sizes, as `DECIMAL(10, 2)` is. It comes from a file.
fn is_plain_type(declared: &str) -> bool {
    let sized = declared.strip_suffix(')').and_then(|rest| rest.split_once('('));
    let (words, sizes) =
        sized.filter(|(words, _)| !words.trim().is_empty()).unwrap_or((declared, "0"));
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphabetic())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !KEYWORDS.iter().any(|keyword| word.eq_ignore_ascii_case(keyword))
    };
    words.split_ascii_whitespace().all(is_word)
        && sizes.splitn(2, ',').all(|size| size.trim().parse::<u32>().is_ok())
}

impl Insertion {
    fn new(connection: &Connection, table: &str, schema: &SchemaRef) -> Result<Self> {
        let mut columns = Vec::new();
        for name in schema.fields().iter().map(|field| field.name()) {
            let query = "SELECT iif(hidden IN (2, 3), '', '=' || type) FROM pragma_table_xinfo(?) WHERE name = ? COLLATE NOCASE";
            let own_type = texts(connection, query, [table, name])?.pop();
            let own_type = own_type
                .ok_or_else(|| Error::input("the table has no such column").in_column(name))?;
            if own_type.is_empty() {
                warn_of_generated(name);
            }
            columns.push(
                own_type.strip_prefix('=').map(|own_type| (name.clone(), own_type.to_owned())),
            );
        }
        let names = Vec::from_iter(columns.iter().flatten().map(|(name, _)| quoted(name)));
        let (marks, names) = (vec!["?"; names.len()].join(", "), names.join(", "));
        // A table's own rule for conflicts may be to drop either row.
        let statement = format!(
            "INSERT OR ABORT INTO {} ({names}) VALUES ({marks}) RETURNING {names}",
            quoted(table)
        );
        Ok(Self { statement, columns })
    }

    fn run(&self, connection: &Connection, block: &Block) -> Result<()> {
        let mut statement = connection.prepare(&self.statement).map_err(failure)?;
        for row in block.rows() {
            let cells = || {
                cells_of(row)
                    .zip(&self.columns)
                    .filter_map(|(cell, column)| Some((cell, column.as_ref()?)))
            };
            let values = cells().map(|(cell, _)| value_of(cell));
            let mut stored = statement.query(params_from_iter(values)).map_err(failure)?;
            let stored = stored.next().map_err(failure)?;
            let stored =
                stored.ok_or_else(|| Error::input("a trigger of the table has dropped a row"))?;
            for (position, (cell, (name, own_type))) in cells().enumerate() {
                if !is_same(cell, cell_of(stored.get_ref(position).map_err(failure)?)) {
                    return Err(would_change(name, &shown(cell), own_type));
                }
            }
        }
        Ok(())
    }
}

fn value_of(cell: Cell<'_>) -> ValueRef<'_> {
    match cell {
        Cell::Null => ValueRef::Null,
        Cell::Integer(number) => ValueRef::Integer(number),
        Cell::Real(number) => ValueRef::Real(number),
        Cell::Text(bytes) => ValueRef::Text(bytes),
        Cell::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

fn shown(cell: Cell) -> String {
    match cell {
        Cell::Null => "NULL".to_owned(),
        Cell::Integer(number) => number.to_string(),
        Cell::Real(number) => format!("{number:?}"),
        Cell::Text(bytes) | Cell::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
    }
}

/// A column's type may give a value another class, as long as it reads the same.
fn is_same(given: Cell, stored: Cell) -> bool {
    match (given, stored) {
        (Cell::Integer(whole), Cell::Real(real)) | (Cell::Real(real), Cell::Integer(whole)) => {
            real == whole as f64 && real as i128 == i128::from(whole)
        }
        (Cell::Text(_), Cell::Integer(_) | Cell::Real(_))
        | (Cell::Integer(_) | Cell::Real(_), Cell::Text(_)) => shown(given) == shown(stored),
        _ => given == stored,
    }
}

#[async_trait]
impl Loader for SqliteLoader {
    async fn load(&mut self, block: Block) -> Result<()> {
        let insertion = self.insertion.clone();
        self.session.run(move |connection| insertion.run(connection, &block)).await
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.session.run(|connection| execute(connection, "COMMIT")).await?;
        self.new_file.0 = None;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_type_gets_into_a_statement() {
        assert!(["", "DECIMAL(10, 2)", "unsigned big int"].into_iter().all(is_plain_type));
        assert!(
            !["int); DROP TABLE t; --", "int primary key", "x(1,2,3)", "(1)", "a,b"]
                .into_iter()
                .any(is_plain_type)
        );
    }
}
