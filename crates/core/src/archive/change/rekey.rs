//! Wrapping an archive's file key for other recipients.

use crate::archive::write::rewrite::{Part, Step, rewrite};
use crate::archive::write::{Environment, Written, keeping_manifest};
use crate::archive::{Archive, Place};
use crate::error::{Error, ErrorExt, ErrorKind, OptionName, Result};
use crate::format::RowHistory;
use crate::options::{ReadOptions, WriteOptions, inheriting};

pub fn check_has_file_key(archive: &Archive) -> Result<()> {
    let header = &archive.description.header;
    if header.keys().is_some() {
        return Ok(());
    }
    let what = if header.encrypted { "of format 1" } else { "not encrypted" };
    let message =
        format!("it is {what}; freeze it to a new archive with {}", OptionName("recipients"));
    Err(Error::new(ErrorKind::Unsupported, message).in_file(&archive.object.name))
}

/// Writes the unlocked `archive` to `place` with its file id, file key and blocks, and with the
/// encryption that `options` ask for.
pub async fn rekey(
    environment: &Environment,
    archive: Archive,
    place: &Place,
    options: &WriteOptions,
    read: &ReadOptions,
) -> Result<Written> {
    check_has_file_key(&archive)?;
    let header = &archive.description.header;
    let mut history = RowHistory { kept_keys: header.keys().cloned(), ..RowHistory::of(header) };
    let options = &inheriting(options, &[header], &mut history, read)?;
    let steps = vec![Step::CopyCiphertext; archive.description.chunks.len()];
    let write = |place: Place| async move {
        let schema = archive.description.header.schema.clone();
        rewrite(environment, schema, vec![Part { archive, steps }], &place, options, history, read)
            .await
    };
    keeping_manifest(place, options.overwrite, write).await
}
