//! Where `INSERT INTO` and `INSERT OVERWRITE` write, and with which options.

use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::dml::InsertOp;
use permafrost_core::internal::{
    ErrorExt, RowHistory, WriteOptionsExt, fingerprint_of, inheriting,
};
use permafrost_core::{Error, ErrorKind, Result};

use super::PermafrostTable;
use crate::sql::copy::{Destination, Write};
use crate::sql::open_all;

pub(super) async fn write(
    table: &PermafrostTable,
    runtime: &RuntimeEnv,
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
    let mut options = settings.write.clone();
    if overwrites {
        let old = open_all(runtime, &table.list(runtime).await?).await?;
        if old.iter().any(|archive| archive.description.header.encrypted) {
            return refuse("this table is encrypted, and would not be afterwards");
        }
        let headers = Vec::from_iter(old.iter().map(|archive| &archive.description.header));
        // The new rows may well come from the old ones, so they keep the mark of rounding. They
        // need not be those of any source.
        let mut past = RowHistory::of_all(old.iter().map(|archive| &*archive.description));
        past.provenance = Default::default();
        past.lossy.retain(|column, _| table.schema.index_of(column).is_ok());
        options = inheriting(&options, &headers, &mut past).with_overwrite(true);
        if options.partition_by().iter().any(|column| table.schema.index_of(column).is_err()) {
            options = options.with_partition_by(settings.write.partition_by());
        }
        (destination.replaces, destination.past) = (Some(fingerprint_of(&old)), Some(past));
    }
    Write::new(table.schema.clone(), destination, options)
}
