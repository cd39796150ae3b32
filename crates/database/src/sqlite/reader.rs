//! Reading, and deleting under the write lock.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use permafrost_format::{Error, ErrorExt, Result};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use tokio::sync::mpsc;

use super::values::{Classes, Sqlite};
use super::{Session, execute, failure, find_table, texts};
use crate::block::Cell;
use crate::digest::label_of;
use crate::session::{
    DELETE_SOURCE, Surveys, bare, no_such_table, quoted, stopped, where_clause, would_change_others,
};
use crate::{Block, Choice, Facts, Fetch, Reader};

/// SQLite keeps no record of a transaction. So a table of this name and a label is made before a
/// deletion, and dropped by it: while it lists a run, that run's rows are still here.
const UNFINISHED: &str = "permafrost_unfinished_";

struct SqliteReader {
    session: Session,
    plan: Plan,
}

struct Plan {
    facts: Facts,
    columns: Vec<Classes>,
    select: String,
    condition: String,
    /// The quoted name of the table of unfinished runs, if rows are to be deleted.
    unfinished: Option<String>,
}

pub(crate) async fn read(
    path: &Path,
    choice: Option<Choice>,
    deletion: Option<(&str, &str)>,
) -> Result<Box<dyn Reader>> {
    let session = match deletion {
        Some(_) => Session::open(path)?,
        None => Session::open_to_read(path).await?,
    };
    let file = path.canonicalize()?.into_os_string().into_encoded_bytes();
    let deletion = deletion.map(|(folder, run)| (folder.to_owned(), run.to_owned()));
    let plan =
        session.run(move |connection| Plan::begin(connection, &file, choice, deletion)).await?;
    Ok(Box::new(SqliteReader { session, plan }))
}

impl Plan {
    fn begin(
        connection: &Connection,
        file: &[u8],
        choice: Option<Choice>,
        deletion: Option<(String, String)>,
    ) -> Result<Self> {
        let lacking = |name| {
            let query = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') \
                         AND name NOT GLOB 'sqlite_*' AND name NOT GLOB ? || '*' ORDER BY 1";
            texts(connection, query, [UNFINISHED])
                .map_or_else(|error| error, |all| no_such_table(name, &all))
        };
        let (table, select, condition) = match &choice {
            None => return Err(lacking(None)),
            Some(Choice::Query(query)) => (None, bare(query).to_owned(), String::new()),
            Some(Choice::Table { name, condition }) => {
                let table = find_table(connection, name)?.ok_or_else(|| lacking(Some(name)))?;
                let select = format!("SELECT * FROM {}", quoted(&table));
                (Some(table), select, where_clause(condition.as_deref()))
            }
        };
        // Otherwise a misspelt name in double quotes is a string, and the condition matches other rows.
        connection
            .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, table.is_none())
            .map_err(failure)?;
        let statement = connection.prepare(&format!("{select}{condition}"));
        connection
            .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, true)
            .map_err(failure)?;
        let statement = statement.map_err(failure)?;
        if !statement.readonly() {
            return Err(Error::option("the query must only read"));
        }
        let columns =
            Vec::from_iter(statement.columns().map(|it| Classes::new(it.name(), it.decl_type())));

        let origin = label_of(&[file, b"\0", select.as_bytes()].concat());
        let key = table.as_deref().map_or(Ok(Vec::new()), |table| key_of(connection, table))?;
        let key =
            (0..columns.len()).filter(|&column| key.contains(&columns[column].name)).collect();
        let mut plan = Self {
            facts: Facts {
                engine: "sqlite",
                table,
                origin,
                key,
                reuses_keys: false,
                frees_keys: false,
                transaction: None,
                dialect: Arc::new(Sqlite),
            },
            columns,
            select,
            condition,
            unfinished: None,
        };
        match deletion {
            Some((folder, run)) => plan.begin_deletion(connection, &folder, run)?,
            None => execute(connection, "PRAGMA query_only = ON; BEGIN")?,
        }
        let has_greatest = plan.has_greatest_row_id(connection)?;
        plan.facts.reuses_keys = has_greatest.is_some();
        plan.facts.frees_keys = has_greatest == Some(true);
        Ok(plan)
    }

    /// Without `AUTOINCREMENT`, SQLite gives a new row the id after the greatest that it has.
    /// `None` for any other kind of table.
    fn has_greatest_row_id(&self, connection: &Connection) -> Result<Option<bool>> {
        let (Some(table), &[key]) = (&self.facts.table, &self.facts.key[..]) else {
            return Ok(None);
        };
        let query = "SELECT name FROM sqlite_schema WHERE name = ?1 AND sql NOT LIKE '%AUTOINCREMENT%' \
                     AND NOT EXISTS (SELECT * FROM pragma_index_list(?1) WHERE origin = 'pk')";
        if texts(connection, query, [table])?.is_empty() {
            return Ok(None);
        }
        let greatest =
            format!("SELECT max({}) FROM {}", quoted(&self.columns[key].name), quoted(table));
        let query = format!("SELECT ({greatest}) = ({greatest}{}) IS TRUE", self.condition);
        connection.query_row(&query, [], |row| row.get(0)).map(Some).map_err(failure)
    }

    fn begin_deletion(&mut self, connection: &Connection, folder: &str, run: String) -> Result<()> {
        check_deletion(connection, self.facts.table.as_deref().unwrap_or_default())?;
        let label = label_of(format!("{}{folder}", self.facts.origin).as_bytes());
        let unfinished = quoted(&format!("{UNFINISHED}{label}"));
        execute(connection, "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")?;
        // Another run may commit between the two transactions, and drop the table with this run in it.
        loop {
            execute(
                connection,
                &format!("BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS {unfinished} (run)"),
            )?;
            connection
                .execute(&format!("INSERT INTO {unfinished} VALUES (?)"), [&run])
                .map_err(failure)?;
            execute(connection, "COMMIT; BEGIN IMMEDIATE")?;
            if lists(connection, &unfinished, &run)? {
                break;
            }
            execute(connection, "ROLLBACK")?;
        }
        (self.unfinished, self.facts.transaction) = (Some(unfinished), Some(run));
        Ok(())
    }
}

fn lists(connection: &Connection, unfinished: &str, run: &str) -> Result<bool> {
    let query = format!("SELECT run FROM {unfinished} WHERE run = ?");
    Ok(find_table(connection, unfinished.trim_matches('"'))?.is_some()
        && !texts(connection, &query, [run])?.is_empty())
}

/// The primary key, unless it may hold NULL, which rows can share.
fn key_of(connection: &Connection, table: &str) -> Result<Vec<String>> {
    let query = "WITH key AS (SELECT * FROM pragma_table_info(?1) WHERE pk) SELECT name FROM key \
                 WHERE NOT EXISTS (SELECT * FROM key WHERE NOT \"notnull\") \
                 OR NOT EXISTS (SELECT * FROM pragma_index_list(?1) WHERE origin = 'pk')";
    texts(connection, query, [table])
}

fn check_deletion(connection: &Connection, table: &str) -> Result<()> {
    if texts(connection, "SELECT type FROM pragma_table_list(?)", [table])? != ["table"] {
        return Err(Error::option(format!(
            "{DELETE_SOURCE} needs an ordinary table, which {table:?} is not"
        )));
    }
    let query = "SELECT format('\"%s\" has a foreign key with ON DELETE %s', own.name, key.on_delete) \
                 FROM sqlite_schema own, pragma_foreign_key_list(own.name) key WHERE own.type = 'table' \
                 AND key.\"table\" = ? COLLATE NOCASE AND key.on_delete NOT IN ('NO ACTION', 'RESTRICT')";
    if let Some(cause) = texts(connection, query, [table])?.first() {
        return Err(would_change_others(cause));
    }
    // Without foreign keys, only a trigger makes the deletion run another program.
    execute(connection, "PRAGMA foreign_keys = OFF")?;
    let mut steps =
        connection.prepare(&format!("EXPLAIN DELETE FROM {}", quoted(table))).map_err(failure)?;
    let mut steps = steps.query_map([], |step| step.get::<_, String>("opcode")).map_err(failure)?;
    match steps.any(|step| step.is_ok_and(|step| step == "Program")) {
        true => Err(would_change_others("the table has a trigger on DELETE")),
        false => Ok(()),
    }
}

#[async_trait]
impl Reader for SqliteReader {
    fn facts(&self) -> &Facts {
        &self.plan.facts
    }

    fn surveys(&self) -> Surveys {
        Surveys(self.plan.columns.iter().map(|column| Box::new(column.clone()) as _).collect())
    }

    async fn fetch(&mut self, rows: Fetch, blocks: mpsc::Sender<Block>) -> Result<()> {
        let Plan { select, condition, facts, .. } = &self.plan;
        let table = facts.table.clone().unwrap_or_default();
        let statement = match rows {
            Fetch::Chosen => format!("{select}{condition}"),
            Fetch::WholeTable => select.clone(),
            Fetch::Deleted => {
                format!("DELETE FROM {}{condition} RETURNING *", quoted(&table))
            }
        };
        let fetching = self.session.run(move |connection| {
            let before = connection.total_changes();
            let orphans =
                if rows == Fetch::Deleted { count_orphans(connection, &table)? } else { 0 };
            let count = send_rows(connection, &statement, &blocks)?;
            if connection.total_changes() - before > count {
                return Err(would_change_others("a trigger or a foreign key has acted"));
            }
            match rows == Fetch::Deleted && count_orphans(connection, &table)? > orphans {
                true => Err(Error::input("rows of another table refer to these by a foreign key")),
                false => Ok(()),
            }
        });
        fetching.await
    }

    async fn rolled_back(&mut self, _: &[&str]) -> Result<Vec<String>> {
        // The folder may have been moved since, which gives its table another name.
        let list = |connection: &Connection| {
            let query =
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB ? || '*'";
            let runs = |table: String| {
                texts(connection, &format!("SELECT run FROM {}", quoted(&table)), [])
            };
            let lists = texts(connection, query, [UNFINISHED])?.into_iter().map(runs);
            Ok(lists.collect::<Result<Vec<_>>>()?.concat())
        };
        self.session.run(list).await
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        let drop = self.plan.unfinished.as_ref().map(|table| format!("DROP TABLE {table};"));
        self.session
            .run(move |connection| execute(connection, &(drop.unwrap_or_default() + "COMMIT")))
            .await
    }

    async fn roll_back(self: Box<Self>) {
        let Some((table, run)) = self.plan.unfinished.zip(self.plan.facts.transaction) else {
            return;
        };
        let forget = self.session.run(move |connection| {
            _ = execute(connection, "ROLLBACK");
            execute(connection, "BEGIN IMMEDIATE")?;
            connection
                .execute(&format!("DELETE FROM {table} WHERE run = ?"), [run])
                .map_err(failure)?;
            if texts(connection, &format!("SELECT run FROM {table}"), [])?.is_empty() {
                execute(connection, &format!("DROP TABLE {table}"))?;
            }
            execute(connection, "COMMIT")
        });
        // The next run drops the table otherwise.
        _ = forget.await;
    }
}

/// A deferred foreign key would fail only the commit, after which the archive could not be taken out.
fn count_orphans(connection: &Connection, table: &str) -> Result<i64> {
    let query = "SELECT count(*) FROM sqlite_schema own, pragma_foreign_key_check(own.name) fault \
                 WHERE own.type = 'table' AND own.sql LIKE '%DEFERRED%' AND fault.parent = ? COLLATE NOCASE";
    connection.query_row(query, [table], |row| row.get(0)).map_err(failure)
}

fn send_rows(
    connection: &Connection,
    statement: &str,
    blocks: &mpsc::Sender<Block>,
) -> Result<u64> {
    let mut statement = connection.prepare(statement).map_err(failure)?;
    let (width, mut block, mut count) = (statement.column_count(), Block::default(), 0);
    let mut rows = statement.query([]).map_err(failure)?;
    while let Some(row) = rows.next().map_err(failure)? {
        for column in 0..width {
            block.push(cell_of(row.get_ref(column).map_err(failure)?));
        }
        block.end_row();
        count += 1;
        if block.is_full() {
            blocks.blocking_send(std::mem::take(&mut block)).map_err(stopped)?;
        }
    }
    if !block.is_empty() {
        blocks.blocking_send(block).map_err(stopped)?;
    }
    Ok(count)
}

pub(super) fn cell_of(value: ValueRef<'_>) -> Cell<'_> {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Real(number) => Cell::Real(number),
        ValueRef::Text(bytes) => Cell::Text(bytes),
        ValueRef::Blob(bytes) => Cell::Blob(bytes),
    }
}
