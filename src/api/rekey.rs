//! Giving encrypted archives other recipients.

use datafusion::prelude::SessionContext;
use permafrost_core::internal::{
    self, Archive, ErrorExt, Location, OptionName, Place, WriteOptionsExt,
};
use permafrost_core::{Error, Key, ReadOptions, Result, WriteOptions};
use serde::Serialize;

use crate::sql::{environment, list_some, open_all, place, read_options};

/// The options of [`rekey`].
#[derive(Clone, Debug, Default)]
pub struct RekeyOptions {
    read: ReadOptions,
    write: WriteOptions,
    output: Option<String>,
}

impl RekeyOptions {
    /// Changes archives in place. Recipients or a new key must follow.
    pub fn new() -> Self {
        Self::default()
    }

    /// The age recipients who can open it afterwards, as in [`WriteOptions::with_recipients`].
    pub fn with_recipients(mut self, recipients: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.write = self.write.with_recipients(recipients);
        self
    }

    /// A key that opens it afterwards.
    pub fn with_new_key(mut self, key: Key) -> Self {
        self.write = self.write.with_encrypt(true).with_key(key);
        self
    }

    /// Where the key that opens it now is found.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.read = options;
        self
    }

    /// Writes a new file, and leaves the input, which must be one file, as it is.
    pub fn with_output(mut self, path: impl Into<String>) -> Self {
        self.output = Some(path.into());
        self
    }

    /// Whether to replace the output if it exists.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.write = self.write.with_overwrite(overwrite);
        self
    }
}

/// One archive after [`rekey`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RekeyReport {
    /// The file that was written.
    pub path: String,
    /// Whom it is encrypted for, as in an audit.
    pub recipients: Vec<String>,
    /// Its new fingerprint.
    pub digest: String,
}

/// Wraps the file key of each archive at `input` for new recipients, in place of its old ones.
///
/// The blocks are copied as they are. So whoever has an old key and an old copy can still read
/// the new file; [`freeze_file`](crate::freeze_file) with new recipients encrypts anew.
pub async fn rekey(
    ctx: &SessionContext,
    input: &str,
    options: &RekeyOptions,
) -> Result<Vec<RekeyReport>> {
    if !options.write.encrypts() {
        return Err(Error::option(format!("name the new {}", OptionName("recipients"))));
    }
    options.write.validate()?;
    let (runtime, location) = (ctx.runtime_env(), Location::parse(input)?);
    let read = read_options(ctx.copied_config().options(), &options.read);
    let archives = open_all(&runtime, &list_some(&runtime, &location).await?, &read).await?;
    archives.iter().try_for_each(internal::check_has_file_key)?;
    if options.output.is_some() && archives.len() > 1 {
        return Err(Error::option("several archives can only be changed in place").in_file(input));
    }
    let (environment, mut reports) = (environment(&ctx.task_ctx())?, Vec::new());
    for archive in archives {
        let (place, write) = match &options.output {
            Some(output) => {
                let output = Location::parse_literal(output)?;
                super::check_distinct(ctx, input, &output).await?;
                (place(&runtime, &output)?, options.write.clone())
            }
            None => (own_place(ctx, &archive)?, options.write.clone().with_overwrite(true)),
        };
        let written = internal::rekey(&environment, archive, &place, &write, &read).await?;
        reports.push(RekeyReport {
            path: written.name,
            recipients: written.description.header.recipients().to_vec(),
            digest: hex::encode(written.description.digest),
        });
    }
    Ok(reports)
}

/// A write there fails if another has replaced the archive meanwhile.
fn own_place(ctx: &SessionContext, archive: &Archive) -> Result<Place> {
    let mut place = place(&ctx.runtime_env(), &Location::parse_literal(&archive.object.name)?)?;
    if place.path != archive.object.meta.location {
        let message = "this name cannot be written to; name another output";
        return Err(Error::option(message).in_file(&archive.object.name));
    }
    place.replaces = Some(archive.object.meta.clone());
    Ok(place)
}
