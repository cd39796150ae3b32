//! Where `INSERT INTO` and `INSERT OVERWRITE` write, and with which options.

use datafusion::catalog::Session;
use datafusion::logical_expr::dml::InsertOp;
use permafrost_core::internal::{
    Archive, ErrorExt, KEY_VARIABLE, RowHistory, Survey, WriteOptionsExt, fingerprint_of,
    inheriting, is_denial, joining,
};
use permafrost_core::{Error, ErrorKind, Result};

use super::PermafrostTable;
use crate::sql::copy::{Destination, Write};
use crate::sql::{open_all, open_each, read_options, store_for};
use datafusion::execution::runtime_env::RuntimeEnv;
use permafrost_core::ReadOptions;

pub(super) async fn write(
    table: &PermafrostTable,
    state: &dyn Session,
    operation: InsertOp,
) -> Result<Write> {
    let refuse = |message: &str| Err(Error::new(ErrorKind::Unsupported, message));
    let (settings, overwrites) = (&table.settings, operation == InsertOp::Overwrite);
    let mut destination = match table.locations.as_slice() {
        _ if operation == InsertOp::Replace => {
            return refuse("an archive has no keys to replace rows by");
        }
        _ if overwrites && settings.rows.is_some() => {
            return refuse("INSERT OVERWRITE replaces a whole table, not a range of its rows");
        }
        [folder] if folder.names_a_folder() && !folder.has_globs() => Destination::folder(
            folder.clone(),
            settings.key_columns.clone(),
            "permafrost",
            overwrites,
        ),
        [file] if overwrites && !file.has_globs() && !file.is_http() => {
            Destination::file(file.clone())
        }
        _ if overwrites => {
            return refuse("INSERT OVERWRITE needs a table over one folder or one file");
        }
        _ => {
            return refuse(
                "an archive is never changed in place. To add rows, make the table over a folder \
                 (LOCATION 'archive/'), where INSERT adds a file; or COPY the old and new rows to a new file",
            );
        }
    };
    let (runtime, read) =
        (state.runtime_env(), read_options(state.config_options(), &settings.read));
    let mut options = settings.write.clone().or_keys_of(&read);
    if !options.encrypts() {
        let encrypted = encrypted_files(table, runtime, &read).await?;
        let headers = Vec::from_iter(encrypted.iter().map(|archive| &archive.description.header));
        options = joining(&options, &headers, &read)?;
    }
    if overwrites {
        let old = open_all(runtime, &table.list(runtime).await?, &read).await?;
        if !options.encrypts() && old.iter().any(|archive| archive.description.header.encrypted) {
            return refuse("this table is encrypted, and would not be afterwards");
        }
        let headers = Vec::from_iter(old.iter().map(|archive| &archive.description.header));
        // The new rows may well come from the old ones, so they keep the mark of rounding. They
        // need not be those of any source.
        let mut past = RowHistory::of_all(old.iter().map(|archive| &*archive.description));
        past.provenance = Default::default();
        past.lossy.retain(|column, _| table.schema.index_of(column).is_ok());
        options = inheriting(&options, &headers, &mut past, &read)?.with_overwrite(true);
        options = options.fitted_to(&table.schema, &settings.write);
        if options.partition_by().iter().any(|column| table.schema.index_of(column).is_err()) {
            options = options.with_partition_by(settings.write.partition_by());
        }
        (destination.replaces, destination.past) = (Some(fingerprint_of(&old)), Some(past));
    }
    if !options.encrypts() && std::env::var_os(KEY_VARIABLE).is_some_and(|key| !key.is_empty()) {
        log::warn!(
            "{KEY_VARIABLE} is set, but the output is not encrypted; the key is used only for reading"
        );
    }
    Write::new(table.schema.clone(), destination, options)
}

/// Unlocked. Rows can join a plain folder that has a damaged file, or that the credentials can only
/// write to, so not knowing is a warning.
async fn encrypted_files(
    table: &PermafrostTable,
    runtime: &RuntimeEnv,
    read: &ReadOptions,
) -> Result<Vec<Archive>> {
    let (mut encrypted, mut doubts, mut unopened) = (Vec::new(), Vec::new(), None);
    for location in &table.locations {
        let Survey { listed, faults } = match location
            .survey(&store_for(runtime, &location.store_url)?)
            .await
        {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) if is_denial(&error) => Survey { listed: Vec::new(), faults: vec![error] },
            survey => survey?,
        };
        doubts.extend(faults);
        for (opened, file) in open_each(runtime, &listed).await.into_iter().zip(&listed) {
            match opened {
                Ok(archive) if archive.description.header.is_locked() => {
                    encrypted.push(archive.unlock(read).await?)
                }
                Ok(_) => {}
                Err(error) => match Archive::was_confidential(&file.object).await {
                    Some(true) => unopened = Some(error),
                    Some(false) => {}
                    None => doubts.push(error),
                },
            }
        }
    }
    match (encrypted.is_empty(), unopened, doubts.first()) {
        (true, Some(error), _) => return Err(error),
        (true, None, Some(doubt)) => log::warn!(
            "the new rows are not encrypted, and whether the table's others are cannot be told: {doubt}"
        ),
        _ => {}
    }
    Ok(encrypted)
}
