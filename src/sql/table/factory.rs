//! `CREATE EXTERNAL TABLE … STORED AS PERMAFROST`.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::logical_expr::CreateExternalTable;
use permafrost_core::file::check_options;
use permafrost_core::store::Location;
use permafrost_core::table::{Member, check_folder_keys, open_all};
use permafrost_format::options::{
    ReadOptions, ReadOptionsExt, WriteOptions, WriteOptionsExt, column_index, unknown_option,
};
use permafrost_format::{Error, ErrorExt, Result};

use super::{PermafrostTable, TableSettings};
use crate::sql::config::own_options;
use crate::sql::table_at;

#[derive(Debug)]
pub(in crate::sql) struct TableFactory;

#[async_trait]
impl TableProviderFactory for TableFactory {
    async fn create(
        &self,
        state: &dyn Session,
        command: &CreateExternalTable,
    ) -> datafusion::error::Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(create(state, command).await?))
    }
}

async fn create(state: &dyn Session, command: &CreateExternalTable) -> Result<PermafrostTable> {
    let (read, write) = parse_options(command)?;
    let read_now = crate::sql::read_options(state.config_options(), &read);
    let locations: Vec<Location> =
        command.locations.iter().map(|text| Location::parse(text)).collect::<Result<_>>()?;
    if locations.iter().any(|location| location.store_url != locations[0].store_url) {
        return Err(Error::option("the locations of one table must be in one store"));
    }
    let (declared, keys) = (command.schema.inner(), &command.table_partition_cols);
    let lists_all_columns = declared.fields().iter().any(|field| !keys.contains(field.name()));
    let mut listed = Vec::new();
    for location in &locations {
        // With its columns given, a table may start as an empty folder.
        let survey = table_at(state.runtime_env(), location)?.survey().await?;
        listed.extend(if lists_all_columns { survey } else { survey.found()? }.into_members()?);
    }
    let mut table = if lists_all_columns {
        refuse_wrong_case(declared, &listed, &read_now).await?;
        let key_columns = listed.first().map(|file| file.keys.iter().map(|key| key.column.clone()));
        let key_columns = key_columns
            .into_iter()
            .flatten()
            .filter(|name| declared.field_with_name(name).is_ok())
            .collect();
        PermafrostTable {
            schema: declared.clone(),
            locations,
            settings: TableSettings { read, key_columns, ..Default::default() },
        }
    } else {
        let mut table = PermafrostTable::infer(locations, listed, read, &read_now).await?;
        let retyped = table.schema.fields().iter().map(|field| {
            declared.fields().find(field.name()).map_or(field, |(_, typed)| typed).clone()
        });
        table.schema = Arc::new(Schema::new_with_metadata(
            retyped.collect::<Vec<_>>(),
            table.schema.metadata().clone(),
        ));
        table
    };
    if !keys.is_empty() {
        keys.iter()
            .try_for_each(|key| column_index(&table.schema, key, "PARTITIONED BY").map(drop))?;
        table.settings.key_columns.clone_from(keys);
        table.settings.trusted_keys.extend(keys.iter().cloned());
    }
    check_options(&table.schema, &write)?;
    check_folder_keys(keys, &write)?;
    table.settings.write = write;
    Ok(table)
}

/// SQL lowers the case of unquoted names, and a column that no file has would be NULL throughout.
async fn refuse_wrong_case(declared: &Schema, listed: &[Member], read: &ReadOptions) -> Result<()> {
    // A file that cannot be opened is reported by the first query that needs it.
    let archives = open_all(listed, read).await.unwrap_or_default();
    let schemas = archives.iter().map(|archive| &archive.description.header.schema);
    let stored: BTreeSet<&String> =
        schemas.flat_map(|schema| schema.fields()).map(|field| field.name()).collect();
    for name in
        declared.fields().iter().map(|field| field.name()).filter(|name| !stored.contains(name))
    {
        let is_meant = |other: &&&String| {
            other.to_lowercase() == name.to_lowercase() && declared.fields().find(other).is_none()
        };
        if let Some(meant) = stored.iter().find(is_meant) {
            return Err(Error::option(format!(
                "no file has a column {name:?}; for {meant:?}, put the name in double quotes"
            )));
        }
    }
    Ok(())
}

/// A table takes the options for reading, and those for the files that `INSERT` adds.
fn parse_options(command: &CreateExternalTable) -> Result<(ReadOptions, WriteOptions)> {
    let (mut read, mut write) = (ReadOptions::new(), WriteOptions::new());
    for (name, value) in own_options(&command.options) {
        if ReadOptions::NAMES.contains(&name) {
            read = read.set(name, value)?;
        } else if WriteOptions::NAMES.contains(&name) {
            write = write.set(name, value)?;
        } else {
            return Err(unknown_option(
                name,
                ReadOptions::NAMES.iter().chain(WriteOptions::NAMES).copied(),
            ));
        }
    }
    Ok((read, write))
}
