//! Writing one archive under a name that the user chose.

use permafrost_format::Result;
use permafrost_format::options::{WriteOptions, WriteOptionsExt};

use super::Intent;
use super::plain::Edit;
use crate::file::{Environment, Rows, Written, write_file};
use crate::store::{Location, Output, Place};
use crate::table::Table;
use crate::table::manifest::{Entry, Records};

/// Writes `rows` to the archive at `place`, by way of a manifest if one has a say there.
pub async fn write_archive(
    environment: &Environment,
    rows: Rows,
    place: &Place,
    options: &WriteOptions,
) -> Result<Written> {
    let write = |place: Place| async move {
        Ok((Box::pin(write_file(environment, rows, &place, options)).await?, ()))
    };
    put_file(place, options.overwrites(), write).await.map(|(written, ())| written)
}

/// Like [`write_archive`], for any way to `write` it. That is told where, and may return more.
pub async fn put_file<T, F: Future<Output = Result<(Written, T)>>>(
    place: &Place,
    overwrite: bool,
    write: impl FnOnce(Place) -> F,
) -> Result<(Written, T)> {
    if !Location::has_archive_extension(place.path.as_ref()) {
        return write(place.clone()).await;
    }
    let table = Table::new(Location::of_file(place), place.store.clone()).behind_links().await?;
    let target = Place { access: place.access, ..table.place.clone() };
    let above = Records::above(&target.parent().unwrap_or_else(|| target.clone())).await?;
    if !above.iter().any(Records::has_a_say) {
        let (written, more) = write(place.clone()).await?;
        let new = Some(Entry::new(String::new(), written.bytes, &written.description)?);
        Edit { place: target, old_digest: None, new }.confirm(&table).await?;
        return Ok((written, more));
    }

    let touched = [target.path.clone()];
    let mut transaction = table.change().await?.begin(Intent::Curate, &touched).await?;
    let written = async {
        Output::check(&target, overwrite).await?;
        let draft = transaction.create_named(&target)?;
        let (written, more) = write(draft.place.clone()).await?;
        transaction.put(&draft, &written)?;
        Ok((written, more))
    };
    let written = written.await;
    transaction.conclude(written).await
}
