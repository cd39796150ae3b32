//! Putting rows into a table, with the types that their archive records.

use std::pin::Pin;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use async_trait::async_trait;
use bytes::Bytes;
use futures::SinkExt;
use permafrost_format::types::{is_bytes, is_json, is_text, value_type};
use permafrost_format::{Error, ErrorExt, Result};
use tokio_postgres::CopyInSink;

use super::connection::{Connection, SETTINGS};
use super::print::{Postgres, array_item, is_uuid};
use super::{MODIFIER_KEY, TYPE_KEY, copy, failure};
use crate::block::Cell;
use crate::session::{exists, quoted, warn_of_generated, would_change};
use crate::{Block, Dialect, Loader};

/// The server would cut a longer name short.
const MOST_NAME_BYTES: usize = 63;

struct PostgresLoader {
    connection: Connection,
    /// Quoted.
    table: String,
    /// One for each column of the rows.
    columns: Vec<Target>,
    sink: Option<Pin<Box<CopyInSink<Bytes>>>>,
    sent: u64,
}

struct Target {
    name: String,
    own_type: String,
    is_generated: bool,
    /// A type that holds each value as it is, if the column's own might round one.
    wider_type: Option<String>,
}

pub(crate) async fn load(
    url: &str,
    name: &str,
    schema: &Schema,
    appends: bool,
) -> Result<(Box<dyn Loader>, Arc<dyn Dialect>)> {
    let connection = Connection::open(url).await?;
    if let Some(long) = schema.fields().iter().find(|field| field.name().len() > MOST_NAME_BYTES) {
        return Err(Error::input(format!("its name is over {MOST_NAME_BYTES} bytes long"))
            .in_column(long.name()));
    }
    let mut recorded = Vec::new();
    for field in schema.fields() {
        recorded.push(recorded_type(&connection, field).await);
    }
    let found = connection.find_table(name).await?;
    connection.execute(&format!("BEGIN; {SETTINGS}; SET LOCAL TimeZone = UTC")).await?;
    let table = match found {
        Some(table) if !appends => return Err(exists(&table)),
        Some(table) => table,
        None => create(&connection, name, schema, &recorded).await?,
    };
    let mut columns = Vec::new();
    for (field, recorded) in schema.fields().iter().zip(&recorded) {
        columns.push(Target::new(&connection, &table, field, recorded.as_deref()).await?);
    }
    Ok((
        Box::new(PostgresLoader { connection, table, columns, sink: None, sent: 0 }),
        Arc::new(Postgres),
    ))
}

/// The name comes from a file. So the server parses it as a value, and spells what it has found.
async fn recorded_type(connection: &Connection, field: &Field) -> Option<String> {
    let name = field.metadata().get(TYPE_KEY)?;
    let modifier =
        field.metadata().get(MODIFIER_KEY).and_then(|it| it.parse().ok()).unwrap_or(-1i32);
    let found = connection.text("SELECT format_type(to_regtype($1), $2)", &[name, &modifier]).await;
    found.ok().flatten()
}

async fn create(
    connection: &Connection,
    name: &str,
    schema: &Schema,
    recorded: &[Option<String>],
) -> Result<String> {
    let mut table = quoted(name);
    if let Some((space, rest)) = name.split_once('.')
        && connection
            .text(
                "SELECT nspname::text FROM pg_catalog.pg_namespace WHERE nspname = $1::text",
                &[&space],
            )
            .await?
            .is_some()
    {
        table = format!("{}.{}", quoted(space), quoted(rest));
    }
    let column = |(field, recorded): (&Arc<Field>, &Option<String>)| {
        let own_type = recorded.clone().unwrap_or_else(|| usual_type(field));
        if let Some(lacking) = field.metadata().get(TYPE_KEY).filter(|_| recorded.is_none()) {
            log::warn!(
                "column {:?} is {own_type}, since this database has no type {lacking:?}",
                field.name()
            );
        }
        format!("{} {own_type}", quoted(field.name()))
    };
    let columns = Vec::from_iter(schema.fields().iter().zip(recorded).map(column)).join(", ");
    connection
        .client
        .execute(&format!("CREATE TABLE {table} ({columns})"), &[])
        .await
        .map_err(failure)?;
    Ok(table)
}

/// The type that holds every value of a field, spelt as the server spells it.
fn usual_type(field: &Field) -> String {
    use DataType::*;
    let name = match value_type(field.data_type()) {
        Boolean => "boolean",
        Int8 | Int16 | UInt8 => "smallint",
        Int32 | UInt16 => "integer",
        Int64 | UInt32 => "bigint",
        UInt64 => "numeric(20,0)",
        Float16 | Float32 => "real",
        Float64 => "double precision",
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits, scale) => {
            return if *scale < 0 {
                "numeric".to_owned()
            } else {
                format!("numeric({digits},{scale})")
            };
        }
        Date32 => "date",
        Date64 | Timestamp(_, None) => "timestamp without time zone",
        Timestamp(..) => "timestamp with time zone",
        Time32(_) | Time64(TimeUnit::Microsecond | TimeUnit::Nanosecond) => {
            "time without time zone"
        }
        Duration(_) | Interval(_) => "interval",
        FixedSizeBinary(16) if is_uuid(field) => "uuid",
        own if is_bytes(own) || matches!(own, FixedSizeBinary(_)) => "bytea",
        own => match array_item(own) {
            Some(item) => {
                return usual_type(&item.clone().with_metadata(Default::default())) + "[]";
            }
            // `jsonb` would put keys in another order, and refuses some text.
            None if own.is_nested() || is_json(field) => "json",
            None => "text",
        },
    };
    name.to_owned()
}

impl Target {
    async fn new(
        connection: &Connection,
        table: &str,
        field: &Field,
        recorded: Option<&str>,
    ) -> Result<Self> {
        let query = "SELECT format_type(atttypid, atttypmod), format_type(atttypid, -1), \
                     coalesce(to_jsonb(own) ->> 'attgenerated', '') <> '' FROM pg_catalog.pg_attribute own \
                     WHERE attrelid = to_regclass($1) AND attname = $2::text AND attnum > 0 AND NOT attisdropped";
        let row =
            connection.client.query_opt(query, &[&table, field.name()]).await.map_err(failure)?;
        let row = row.ok_or_else(|| {
            Error::input(format!("the table {table} has no such column")).in_column(field.name())
        })?;
        let (own_type, unsized_type): (String, String) =
            (row.try_get(0).map_err(failure)?, row.try_get(1).map_err(failure)?);

        let usual = usual_type(field);
        let values = array_item(field.data_type()).unwrap_or(field).data_type();
        let wider_type = match is_text(values) || values.is_nested() {
            _ if own_type == usual || own_type == "numeric" && values.is_decimal() => None,
            true => {
                Some(unsized_type).filter(|wider| *wider != own_type && recorded != Some(&own_type))
            }
            // A query may have given the column other values, and left its recorded type.
            false => Some(usual).filter(|usual| !usual.starts_with("json")),
        };
        let is_generated = row.try_get(2).map_err(failure)?;
        if is_generated {
            warn_of_generated(field.name());
        }
        Ok(Self {
            name: field.name().clone(),
            own_type,
            is_generated,
            wider_type: wider_type.filter(|_| !is_generated),
        })
    }
}

impl PostgresLoader {
    /// The server rounds to a column's type in silence.
    async fn check_values(&mut self, block: &Block) -> Result<()> {
        for column in 0..self.columns.len() {
            if self.columns[column].wider_type.is_some() {
                self.end_copy().await?;
            }
            let Target { name, own_type, wider_type: Some(wider), .. } = &self.columns[column]
            else {
                continue;
            };
            let cells = block.cells().skip(column).step_by(self.columns.len());
            let texts = Vec::from_iter(cells.filter_map(|cell| {
                if let Cell::Text(it) = cell { str::from_utf8(it).ok() } else { None }
            }));
            let query = format!(
                "SELECT value FROM unnest($1::text[]) value WHERE value::{wider} IS DISTINCT FROM value::{own_type}::text::{wider} LIMIT 1"
            );
            let changed = self
                .connection
                .text(&query, &[&texts])
                .await
                .map_err(|error| error.in_column(name))?;
            if let Some(value) = changed {
                return Err(would_change(name, &value, own_type));
            }
        }
        Ok(())
    }

    async fn end_copy(&mut self) -> Result<()> {
        let Some(mut sink) = self.sink.take() else { return Ok(()) };
        match sink.as_mut().finish().await.map_err(failure)? == std::mem::take(&mut self.sent) {
            true => Ok(()),
            false => Err(Error::input("a trigger of the table has dropped rows")),
        }
    }

    /// So that the table's next own row gets no number that has just come back.
    async fn advance_sequences(&self) -> Result<()> {
        let query = "SELECT own::text FROM to_regclass(pg_get_serial_sequence($1, $2)) own \
                     JOIN pg_catalog.pg_sequence ON seqrelid = own WHERE seqincrement > 0 \
                     AND has_sequence_privilege(own, 'UPDATE') AND has_sequence_privilege(own, 'SELECT')";
        for column in self.columns.iter().filter(|it| it.own_type.contains("int")) {
            if let Some(sequence) =
                self.connection.text(query, &[&self.table, &column.name]).await?
            {
                let (name, table) = (quoted(&column.name), &self.table);
                let advance = format!(
                    "SELECT setval(to_regclass($1), max({name}))::text FROM {table} HAVING max({name}) >= (SELECT last_value FROM {sequence})"
                );
                self.connection.text(&advance, &[&sequence]).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Loader for PostgresLoader {
    async fn load(&mut self, block: Block) -> Result<()> {
        self.connection.is_busy = true;
        self.check_values(&block).await?;
        let sink = match &mut self.sink {
            Some(sink) => sink,
            none => {
                let names =
                    self.columns.iter().filter(|it| !it.is_generated).map(|it| quoted(&it.name));
                let statement = format!(
                    "COPY {} ({}) FROM STDIN",
                    self.table,
                    Vec::from_iter(names).join(", ")
                );
                none.insert(Box::pin(
                    self.connection.client.copy_in(&statement).await.map_err(failure)?,
                ))
            }
        };
        let wanted = Vec::from_iter(self.columns.iter().map(|column| !column.is_generated));
        self.sent += block.len() as u64;
        sink.send(copy::lines_of(&block, &wanted).into()).await.map_err(failure)
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.end_copy().await?;
        self.advance_sequences().await?;
        self.connection.execute("SELECT; COMMIT").await?;
        self.connection.is_busy = false;
        Ok(())
    }
}
