//! PostgreSQL and SQLite, in and out, with the databases themselves as judges.

mod again;
mod deleting;
mod in_use;
mod postgres;
mod server;
mod sqlite;

use std::process::Command;

use crate::support::{Lab, Run};

/// A database of one test's own, and the folder in which its commands run.
struct Shop {
    lab: Lab,
    /// As the command takes it.
    address: String,
}

impl Shop {
    fn sqlite() -> Self {
        let lab = Lab::new();
        Self { address: lab.path("shop.sqlite"), lab }
    }

    /// `None` if there is no server to start.
    fn postgres() -> Option<Self> {
        Some(Self { address: server::new_database()?, lab: Lab::new() })
    }

    fn both() -> impl Iterator<Item = Self> {
        [Some(Self::sqlite()), Self::postgres()].into_iter().flatten()
    }

    fn is_postgres(&self) -> bool {
        self.address.starts_with("postgres")
    }

    fn execute(&self, statements: &str) {
        self.try_execute(statements).unwrap_or_else(|error| panic!("{statements}: {error}"));
    }

    fn try_execute(&self, statements: &str) -> Result<(), String> {
        match self.is_postgres() {
            true => server::query(&self.address, statements).map(drop),
            false => self.connection().execute_batch(statements).map_err(|error| error.to_string()),
        }
    }

    /// The first column of each row, which must be text.
    fn texts(&self, query: &str) -> Vec<String> {
        if self.is_postgres() {
            return server::query(&self.address, query).unwrap();
        }
        let connection = self.connection();
        let mut statement = connection.prepare(query).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    fn connection(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(&self.address).unwrap();
        connection.busy_timeout(std::time::Duration::from_secs(60)).unwrap();
        connection
    }

    /// `DB` stands for the database, and `~` for a space within a word.
    fn command(&self, line: &str) -> Command {
        let words = Vec::from_iter(
            line.split(' ').map(|word| word.replace("DB", &self.address).replace('~', " ")),
        );
        self.lab.command(&Vec::from_iter(words.iter().map(String::as_str)))
    }

    fn run(&self, line: &str) -> Run {
        self.command(line).output().unwrap().into()
    }

    /// The rows of a query on archives, as CSV without its header.
    fn archived(&self, query: &str) -> Vec<String> {
        let csv = self.lab.run(&["-q", "--format", "csv", "-c", query]).ok();
        csv.lines().skip(1).map(str::to_owned).collect()
    }
}
