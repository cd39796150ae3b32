//! Giving encrypted archives other recipients.

use datafusion::prelude::SessionContext;
use permafrost_core::store::Location;
use permafrost_core::table::{Rekeyed, rekey_to};
use permafrost_format::encryption::Key;
use permafrost_format::options::{ReadOptions, WriteOptions, WriteOptionsExt};
use permafrost_format::{Error, ErrorExt, OptionName, Result};
use serde::Serialize;

use super::{check_distinct, session_read, table};
use crate::sql::{environment, place};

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

/// Encrypts each archive at `input` for new recipients, in place of its old ones.
///
/// The blocks are encrypted under a new file key, and are not compressed again.
pub async fn rekey(
    ctx: &SessionContext,
    input: &str,
    options: &RekeyOptions,
) -> Result<Vec<RekeyReport>> {
    if !options.write.encrypts() {
        return Err(Error::option(format!("name the new {}", OptionName("recipients"))));
    }
    options.write.validate()?;
    let recipients = options.write.recipients()?;
    let table = table(ctx, input)?;
    let read = session_read(ctx, &options.read);
    let environment = environment(&ctx.task_ctx())?;

    let rekeyed = match &options.output {
        None => table.rekey(&environment, &options.write, &read).await?,
        Some(output) => {
            let archives = table.open(&read).await?.archives;
            let [archive] = archives.as_slice() else {
                return Err(
                    Error::option("several archives can only be changed in place").in_file(input)
                );
            };
            let output = Location::parse_literal(output)?;
            check_distinct(ctx, input, &output).await?;
            let output = place(&ctx.runtime_env(), &output)?;
            vec![rekey_to(&environment, archive, &output, &options.write, &read).await?]
        }
    };
    let report = |Rekeyed { name, digest }| RekeyReport {
        path: name,
        recipients: recipients.clone(),
        digest,
    };
    Ok(rekeyed.into_iter().map(report).collect())
}
