//! Opening an SQLite file, which other programs may be using.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use permafrost_core::store::blocking;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use rusqlite::{Connection, ErrorCode, InterruptHandle, OpenFlags};
use url::Url;

use super::failure;

/// How long another program's transaction is waited for.
const PATIENCE: Duration = Duration::from_secs(30);
const SMALLEST_PAGE: u64 = 512;

/// A connection whose work is done off the runtime's threads. Dropping it rolls back.
pub(super) struct Session {
    connection: Arc<Mutex<Connection>>,
    interrupt: InterruptHandle,
    /// The file, if no lock keeps it from changing.
    watched: Option<Stamp>,
}

#[derive(Clone, PartialEq)]
struct Stamp {
    path: PathBuf,
    bytes: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(path: &Path) -> Result<Self> {
        let found = path.metadata()?;
        Ok(Self { path: path.to_owned(), bytes: found.len(), modified: found.modified()? })
    }

    fn check(&self) -> Result<()> {
        let message = "the database changed while it was being read; try again, or with the right \
                       to write to its folder";
        (Self::of(&self.path)? == *self)
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::Changed, message))
    }
}

impl Session {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // An absolute path is never taken for a URI or for `:memory:`.
        let (path, flags) = (std::path::absolute(path)?, OpenFlags::SQLITE_OPEN_READ_WRITE);
        Self::of(Connection::open_with_flags(path, flags).map_err(failure)?, None)
    }

    /// Even to read, it may have to roll back what a killed writer has left, or to make a log.
    /// Where it can make none, and there is none, the file alone is the database.
    pub(super) async fn open_to_read(path: &Path) -> Result<Self> {
        let (session, path) = (Self::open(path)?, path.canonicalize()?);
        let stamp = Stamp::of(&path)?;
        let is_refused = matches!(
            session.first_error().await?,
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen)
        );
        let has_log = ["-wal", "-journal"].into_iter().any(|suffix| {
            let mut log = path.clone().into_os_string();
            log.push(suffix);
            Path::new(&log).metadata().is_ok_and(|log| log.len() > 0)
        });
        if is_refused && !has_log { Self::of(open_alone(&path)?, Some(stamp)) } else { Ok(session) }
    }

    fn of(connection: Connection, watched: Option<Stamp>) -> Result<Self> {
        connection.busy_timeout(PATIENCE).map_err(failure)?;
        let interrupt = connection.get_interrupt_handle();
        Ok(Self { interrupt, connection: Arc::new(connection.into()), watched })
    }

    /// That of reading the header. It waits for no lock.
    async fn first_error(&self) -> Result<Option<ErrorCode>> {
        let read = |connection: &Connection| {
            connection.busy_timeout(Duration::ZERO).map_err(failure)?;
            let error = connection.query_row("PRAGMA schema_version", [], |_| Ok(())).err();
            connection.busy_timeout(PATIENCE).map_err(failure)?;
            Ok(error.and_then(|it| it.sqlite_error_code()))
        };
        self.run(read).await
    }

    pub(super) fn run<T: Send + 'static, F>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        F: FnOnce(&Connection) -> Result<T> + Send + 'static,
    {
        let (connection, watched) = (self.connection.clone(), self.watched.clone());
        blocking(move || {
            let outcome = work(&connection.lock().unwrap_or_else(PoisonError::into_inner));
            watched.iter().try_for_each(Stamp::check).and(outcome)
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.interrupt.interrupt();
    }
}

/// It takes no lock, and touches no file beside it.
fn open_alone(path: &Path) -> Result<Connection> {
    let url = Url::from_file_path(path.canonicalize()?);
    let url = url.map_err(|()| Error::internal("a path has no URL"))?;
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("{url}?immutable=1"), flags).map_err(failure)
}

/// A damaged one is one too. Reading it then says what is wrong.
pub(crate) async fn is_database(path: &Path) -> Result<bool> {
    // SQLite would take an empty file.
    let has_a_page = path.metadata().is_ok_and(|file| file.len() >= SMALLEST_PAGE);
    let Some(Ok(connection)) = has_a_page.then(|| open_alone(path)) else { return Ok(false) };
    Ok(Session::of(connection, None)?.first_error().await? != Some(ErrorCode::NotADatabase))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sqlite::{execute, texts};

    #[test]
    fn a_file_that_changes_under_a_reader_without_locks_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shop.db");
        let writer = Connection::open(&path).unwrap();
        execute(&writer, "CREATE TABLE a (id)").unwrap();
        let stamp = Stamp::of(&path).unwrap();
        let reader = Session::of(open_alone(&path).unwrap(), Some(stamp)).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let read = || {
            runtime.block_on(async {
                reader.run(|it| texts(it, "SELECT name FROM sqlite_schema", [])).await
            })
        };
        assert_eq!(read().unwrap(), ["a"]);
        execute(&writer, "CREATE TABLE b (id)").unwrap();
        assert_eq!(read().unwrap_err().kind(), ErrorKind::Changed);
    }
}
