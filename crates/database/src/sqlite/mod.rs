//! SQLite, whose values each have a class of their own.

mod file;
mod loader;
mod reader;
mod values;

use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use rusqlite::{Connection, ErrorCode, Params};

use self::file::Session;
pub(crate) use self::file::is_database;
pub(crate) use self::loader::load;
pub(crate) use self::reader::read;

/// Of a field: the type that its column was declared with.
const TYPE_KEY: &str = "permafrost.sqlite.type";

fn execute(connection: &Connection, statements: &str) -> Result<()> {
    connection.execute_batch(statements).map_err(failure)
}

/// The first column of each row.
fn texts(connection: &Connection, query: &str, parameters: impl Params) -> Result<Vec<String>> {
    let mut statement = connection.prepare(query).map_err(failure)?;
    let rows = statement.query_map(parameters, |row| row.get(0)).map_err(failure)?;
    rows.collect::<Result<_, _>>().map_err(failure)
}

/// The name of a table or a view as the database spells it.
fn find_table(connection: &Connection, name: &str) -> Result<Option<String>> {
    let query = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE";
    Ok(texts(connection, query, [name])?.pop())
}

fn failure(error: rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code() {
        Some(
            ErrorCode::ConstraintViolation | ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase,
        ) => ErrorKind::InvalidInput,
        None | Some(ErrorCode::Unknown) => ErrorKind::Query,
        Some(_) => ErrorKind::Io,
    };
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => Error::new(kind, msg),
        other => Error::new(kind, other.to_string()),
    }
}
