//! SQLite, whose values each have a class of their own.

mod loader;
mod reader;
mod values;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use permafrost_core::store::blocking;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use rusqlite::{Connection, ErrorCode, InterruptHandle, OpenFlags, Params};

pub(crate) use self::loader::load;
pub(crate) use self::reader::read;

/// Of a field: the type that its column was declared with.
const TYPE_KEY: &str = "permafrost.sqlite.type";
/// How long another program's transaction is waited for.
const PATIENCE: Duration = Duration::from_secs(30);

/// A connection whose work is done off the runtime's threads. Dropping it rolls back.
struct Session {
    connection: Arc<Mutex<Connection>>,
    interrupt: InterruptHandle,
}

impl Session {
    fn open(path: &Path, flags: OpenFlags) -> Result<Self> {
        // An absolute path is never taken for a URI or for `:memory:`.
        let connection =
            Connection::open_with_flags(std::path::absolute(path)?, flags).map_err(failure)?;
        connection.busy_timeout(PATIENCE).map_err(failure)?;
        Ok(Self {
            interrupt: connection.get_interrupt_handle(),
            connection: Arc::new(connection.into()),
        })
    }

    fn run<T: Send + 'static, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        F: FnOnce(&Connection) -> Result<T> + Send + 'static,
    {
        let connection = self.connection.clone();
        blocking(move || work(&connection.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.interrupt.interrupt();
    }
}

/// One that is locked or damaged is one too. Reading it then says what is wrong.
pub(crate) async fn is_database(path: &Path) -> Result<bool> {
    let Ok(session) = Session::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE) else {
        return Ok(false);
    };
    let ask = |connection: &Connection| {
        connection.busy_timeout(Duration::ZERO).map_err(failure)?;
        let error = connection.query_row("PRAGMA schema_version", [], |_| Ok(())).err();
        Ok(error.and_then(|it| it.sqlite_error_code()) != Some(ErrorCode::NotADatabase))
    };
    session.run(ask).await
}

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
