//! Reading, and deleting in the same snapshot.

use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use tokio::sync::mpsc;

use super::connection::{Connection, SETTINGS};
use super::print::Postgres;
use super::survey::{Column, Shape};
use super::{copy, failure};
use crate::digest::label_of;
use crate::session::{
    DELETE_SOURCE, Surveys, bare, no_such_table, stopped, where_clause, would_change_others,
};
use crate::{Block, Choice, Facts, Fetch, Reader};

const TABLES: &str = "SELECT oid::regclass::text FROM pg_catalog.pg_class \
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition \
    AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema') ORDER BY 1";

/// The primary key, unless tables that merely inherit may repeat it.
const KEY: &str = "SELECT attname::text FROM pg_catalog.pg_index \
    JOIN pg_catalog.pg_class class ON class.oid = indrelid \
    JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) \
    WHERE indrelid = to_regclass($1) AND indisprimary AND (relkind = 'p' OR NOT relhassubclass)";

/// A line for each reason why a deletion from the table, its partitions or its heirs would change more.
const SIDE_EFFECTS: &str = "WITH RECURSIVE family (id) AS (SELECT to_regclass($1)::oid \
        UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = id), \
    widths AS (SELECT id, count(*) AS width FROM family JOIN pg_catalog.pg_attribute ON attrelid = id \
        WHERE attnum > 0 AND NOT attisdropped GROUP BY id) \
    SELECT format('%s has the foreign key %I with ON DELETE %s', conrelid::regclass, conname, \
        CASE confdeltype WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' ELSE 'SET DEFAULT' END) \
        FROM pg_catalog.pg_constraint JOIN family ON confrelid = id WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') \
    UNION ALL SELECT format('%s has the trigger %I on DELETE', tgrelid::regclass, tgname) \
        FROM pg_catalog.pg_trigger JOIN family ON tgrelid = id WHERE NOT tgisinternal AND tgenabled <> 'D' AND tgtype & 8 <> 0 \
    UNION ALL SELECT format('%s has the rule %I on DELETE', ev_class::regclass, rulename) \
        FROM pg_catalog.pg_rewrite JOIN family ON ev_class = id WHERE ev_type = '4' \
    UNION ALL SELECT format('%s inherits from it, and has more columns', id::regclass) FROM widths \
        WHERE width > (SELECT width FROM widths WHERE id = to_regclass($1)::oid) \
    UNION ALL SELECT format('%s is a foreign table', id::regclass) \
        FROM family JOIN pg_catalog.pg_class class ON class.oid = id WHERE relkind = 'f'";

struct PostgresReader {
    connection: Connection,
    facts: Facts,
    columns: Vec<Column>,
    /// Quoted. Empty for a query.
    table: String,
    select: String,
    condition: String,
}

pub(crate) async fn read(
    url: &str,
    choice: Option<Choice>,
    deletes: bool,
) -> Result<Box<dyn Reader>> {
    let mut connection = Connection::open(url).await?;
    let (table, select, condition) = match &choice {
        None => return Err(no_such_table(None, &connection.texts(TABLES, &[]).await?)),
        Some(Choice::Query(query)) => (String::new(), format!("{}\n", bare(query)), String::new()),
        Some(Choice::Table { name, condition }) => {
            let Some(table) = connection.find_table(name).await? else {
                return Err(no_such_table(Some(name), &connection.texts(TABLES, &[]).await?));
            };
            let select = format!("SELECT * FROM {table}");
            (table, select, where_clause(condition.as_deref()))
        }
    };
    let cluster = connection
        .text("SELECT system_identifier::text FROM pg_catalog.pg_control_system()", &[])
        .await;
    let cluster = cluster.ok().flatten().unwrap_or_else(|| connection.place.clone());
    let database =
        connection.text("SELECT current_database()::text", &[]).await?.unwrap_or_default();

    let mut transaction = None;
    if deletes {
        transaction = begin_deletion(&mut connection, &table).await?;
    } else {
        connection
            .execute(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {SETTINGS}"))
            .await?;
    }
    let columns = describe(&connection, &format!("{select}{condition}")).await?;
    let (mut name, mut key) = (None, Vec::new());
    if !table.is_empty() {
        name = connection
            .text(
                "SELECT relname::text FROM pg_catalog.pg_class WHERE oid = to_regclass($1)",
                &[&table],
            )
            .await?;
        key = connection.texts(KEY, &[&table]).await?;
    }
    let facts = Facts {
        engine: "postgres",
        table: name,
        origin: label_of(format!("{cluster}\0{database}\0{select}").as_bytes()),
        key: (0..columns.len()).filter(|&column| key.contains(&columns[column].name)).collect(),
        reuses_keys: false,
        frees_keys: false,
        transaction,
        dialect: Arc::new(Postgres),
    };
    Ok(Box::new(PostgresReader { connection, facts, columns, table, select, condition }))
}

/// Returns the id of the transaction.
async fn begin_deletion(connection: &mut Connection, table: &str) -> Result<Option<String>> {
    let kind = "SELECT relname::text FROM pg_catalog.pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'p')";
    if connection.text(kind, &[&table]).await?.is_none() {
        return Err(Error::option(format!(
            "{DELETE_SOURCE} needs an ordinary table, which {table} is not"
        )));
    }
    if connection
        .text("SELECT 'yes' WHERE has_table_privilege($1::text, 'DELETE')", &[&table])
        .await?
        .is_none()
    {
        return Err(Error::new(
            ErrorKind::Io,
            format!("permission denied to delete from the table {table}"),
        ));
    }
    // Others may still write rows, but can add no trigger or key, and a second run waits for this one.
    // It comes before the snapshot, which must see what that run has done.
    connection.is_busy = true;
    let lock = format!("LOCK TABLE {table} IN SHARE UPDATE EXCLUSIVE MODE");
    connection
        .execute(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {SETTINGS}; {lock}"))
        .await?;
    connection.is_busy = false;
    // No constraint may wait for the commit, after which the archive could no longer be taken out.
    connection.execute("SET LOCAL synchronous_commit = on; SET CONSTRAINTS ALL IMMEDIATE").await?;
    match connection.texts(SIDE_EFFECTS, &[&table]).await?.first() {
        Some(cause) => Err(would_change_others(cause)),
        None => connection.text("SELECT txid_current()::text", &[]).await,
    }
}

async fn describe(connection: &Connection, query: &str) -> Result<Vec<Column>> {
    let client = &connection.client;
    let statement = client.prepare(query).await.map_err(failure)?;
    // A result has the base type of a domain, and only its table knows the domain.
    let own_type = "SELECT format_type(coalesce(atttypid, $1), NULL), coalesce(atttypmod, $2) FROM (SELECT) one \
                    LEFT JOIN pg_catalog.pg_attribute ON attrelid = $3 AND attnum = $4";
    let own_type = &client.prepare(own_type).await.map_err(failure)?;
    let column = async |column: &tokio_postgres::Column| {
        let (base, modifier) = (column.type_(), column.type_modifier());
        let row = client
            .query_one(
                own_type,
                &[&base.oid(), &modifier, &column.table_oid(), &column.column_id()],
            )
            .await?;
        Ok(Column::new(column.name(), Shape::of(base, modifier), row.try_get(0)?, row.try_get(1)?))
    };
    let mut columns = Vec::new();
    for each in statement.columns() {
        columns.push(column(each).await.map_err(failure)?);
    }
    Ok(columns)
}

#[async_trait]
impl Reader for PostgresReader {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn surveys(&self) -> Surveys {
        Surveys(self.columns.iter().map(|column| Box::new(column.clone()) as _).collect())
    }

    async fn fetch(&mut self, rows: Fetch, blocks: mpsc::Sender<Block>) -> Result<()> {
        let Self { connection, table, select, condition, .. } = self;
        let statement = match rows {
            Fetch::Chosen => format!("{select}{condition}"),
            Fetch::WholeTable => select.clone(),
            Fetch::Deleted => format!("DELETE FROM {table}{condition} RETURNING *"),
        };
        let shapes = Vec::from_iter(self.columns.iter().map(|column| column.shape.clone()));
        connection.is_busy = true;
        let lines = connection.client.copy_out(&format!("COPY ({statement}) TO STDOUT")).await;
        let (mut lines, mut block) = (pin!(lines.map_err(failure)?), Block::default());
        // The protocol sends each row in a message of its own.
        while let Some(line) = lines.try_next().await.map_err(failure)? {
            copy::push_line(&line, &shapes, &mut block);
            if block.is_full() {
                let room = Block {
                    bytes: Vec::with_capacity(block.bytes.len() + line.len()),
                    ..Block::default()
                };
                blocks.send(std::mem::replace(&mut block, room)).await.map_err(stopped)?;
            }
        }
        // The driver drops an error that follows the last row, but it has spoilt the transaction.
        connection.execute("SELECT").await?;
        connection.is_busy = false;
        if !block.is_empty() {
            blocks.send(block).await.map_err(stopped)?;
        }
        Ok(())
    }

    async fn rolled_back(&mut self, transactions: &[&str]) -> Result<Vec<String>> {
        // An id from the future, as after a restore from a backup, is an error to ask about.
        let query = "SELECT id::text FROM unnest($1::int8[]) id WHERE 'aborted' = \
                     CASE WHEN id < txid_snapshot_xmax(txid_current_snapshot()) THEN txid_status(id) END \
                     OR $2 AND NOT txid_visible_in_snapshot(id, txid_current_snapshot())";
        let ids = Vec::from_iter(transactions.iter().filter_map(|id| id.parse::<i64>().ok()));
        self.connection.texts(query, &[&ids, &self.facts.transaction.is_none()]).await
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        // `COMMIT` alone would answer a spoilt transaction with a rollback, and no error.
        self.connection.execute("SELECT; COMMIT").await
    }

    async fn roll_back(self: Box<Self>) {}
}
