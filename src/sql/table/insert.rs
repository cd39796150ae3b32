//! Where `INSERT INTO` and `INSERT OVERWRITE` write, and with which options.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::logical_expr::dml::InsertOp;
use permafrost_core::store::{Access, Location};
use permafrost_core::table::{Overwrite, Snapshot, Table};
use permafrost_format::layout::RowHistory;
use permafrost_format::options::keeping::for_new_rows;
use permafrost_format::options::{ReadOptions, WriteOptions, WriteOptionsExt};
use permafrost_format::types::without_value_lists;
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};

use super::PermafrostTable;
use crate::sql::copy::{Destination, Listed, Write};
use crate::sql::writing::Inheritance;
use crate::sql::{read_options, table_at};

pub(super) async fn write(
    provider: &PermafrostTable,
    state: &dyn Session,
    operation: InsertOp,
) -> Result<Write> {
    let mut destination = destination_of(provider, operation)?;
    let table = table_at(state.runtime_env(), &destination.location)?;
    let read = read_options(state.config_options(), &provider.settings.read);
    let given = provider.settings.write.clone().or_keys_of(&read);

    let location = destination.location.clone();
    if destination.append.is_some() && provider.settings.key_columns.is_empty() {
        destination.location = home_of(&table).await.unwrap_or(destination.location);
    }

    let mut write = match &mut destination.append {
        Some(append) if operation == InsertOp::Append => {
            let options = append.join(&table, &given, &provider.schema, &read).await?;
            Write::new(provider.schema.clone(), destination, options)?
        }
        _ => overwrite(provider, &table, location, destination, &given, &read).await?,
    };

    let lineage = provider.settings.lineage.clone().unwrap_or_default();
    let Inheritance { options, mut history, access } =
        lineage.bequeath(state.runtime_env(), &write.options, &provider.schema, &read).await?;
    if options.encrypts() != write.options.encrypts() {
        let [recipients, encrypt] = ["recipients", "encrypt"].map(OptionName);
        return Err(Error::option(format!(
            "the query reads encrypted rows, and this table is not encrypted; in its OPTIONS, name \
             the {recipients} or set {encrypt} to false"
        )));
    }
    if let Some(replaced) = write.destination.history.take() {
        history.lossy.extend(replaced.lossy);
        history.quant = history.quant.max(replaced.quant);
    }
    write.destination.history = Some(history);
    write.destination.access = Access::common_to([write.destination.access, access]);
    // The table's lists of categories may name values that are erased, and lack the new ones.
    write.schema = Arc::new(without_value_lists(&write.schema));
    Ok(write)
}

/// The subfolder whose manifest lists all of `table`. New rows go there, so that it stays one table
/// which can change in one step.
async fn home_of(table: &Table) -> Option<Location> {
    let survey = table.survey().await.ok()?;
    let root = survey.sole_manifest()?;
    table.place().relative(&root.path).map(|_| Location::of_folder(root))
}

fn unsupported(message: &str) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

fn destination_of(provider: &PermafrostTable, operation: InsertOp) -> Result<Destination> {
    let settings = &provider.settings;
    let overwrites = operation == InsertOp::Overwrite;
    match provider.locations.as_slice() {
        _ if operation == InsertOp::Replace => {
            Err(unsupported("an archive has no keys to replace rows by"))
        }
        _ if overwrites && settings.rows.is_some() => {
            Err(unsupported("INSERT OVERWRITE replaces a whole table, not a range of its rows"))
        }
        [folder] if folder.names_a_folder() && !folder.has_globs() => {
            let mut destination =
                Destination::folder(folder.clone(), settings.key_columns.clone(), "permafrost");
            destination.keeps_empty = overwrites;
            Ok(destination)
        }
        [file] if overwrites && !file.has_globs() && !file.is_http() => {
            Ok(Destination::file(file.clone()))
        }
        _ if overwrites => {
            Err(unsupported("INSERT OVERWRITE needs a table over one folder or one file"))
        }
        _ => Err(unsupported(
            "an archive is never changed in place. To add rows, make the table over a folder \
             (LOCATION 'archive/'), where INSERT adds a file; or COPY the old and new rows to a new file",
        )),
    }
}

async fn overwrite(
    provider: &PermafrostTable,
    table: &Table,
    location: Location,
    mut destination: Destination,
    given: &WriteOptions,
    read: &ReadOptions,
) -> Result<Write> {
    let Snapshot { members, archives } = Snapshot::of(table.members().await?, read).await?;

    let headers: Vec<_> = archives.iter().map(|archive| &archive.description.header).collect();
    let options = match &mut destination.append {
        Some(append) if headers.is_empty() => {
            append.join(table, given, &provider.schema, read).await?
        }
        _ => for_new_rows(given, &headers, &provider.schema, read)?,
    };
    if !options.encrypts() && headers.iter().any(|header| header.encrypted) {
        return Err(unsupported("this table is encrypted, and would not be afterwards"));
    }

    // The new rows may well come from the old ones, so they keep the mark of rounding.
    let descriptions = archives.iter().map(|archive| &*archive.description);
    destination.history = Some(RowHistory::of_all(descriptions).for_derived_rows(&provider.schema));
    destination.access = Access::common_to(archives.iter().map(|it| it.object.access()));
    destination.overwrite = Some(Overwrite::new(location.clone(), &archives));
    let mut write = Write::new(provider.schema.clone(), destination, options.with_overwrite(true))?;
    write.replaced = Some(Arc::new(Listed { locations: vec![location], members }));
    Ok(write)
}
