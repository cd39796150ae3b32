//! `permafrost keygen` and `permafrost rekey`, and the flags that name recipients.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::{Key, RekeyOptions, WriteOptions, rekey};
use anyhow::anyhow;
use datafusion::prelude::SessionContext;
use permafrost_core::store::{sync_file, sync_folder};

use super::{usage, wrong_option};
use crate::cli::terminal::{self, escape};

const REKEY_HELP: &str = "\
Examples:
  permafrost rekey vendas.permafrost --key-file old.key --recipient age1…
  permafrost rekey archive/ --key-file old.key --recipients-file team.txt

The old keys open nothing of the new files. They still open any old copy.";

/// Make an age identity, and print its recipient
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  permafrost keygen -o archive.key")]
pub struct Keygen {
    /// The file for the identity, which must not exist
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// Give encrypted archives other recipients
#[derive(Debug, clap::Args)]
#[command(after_help = REKEY_HELP)]
pub struct Rekey {
    /// An archive, a folder or a glob
    input: String,
    /// The archive to write [default: the input is replaced]
    #[arg(short, long)]
    output: Option<String>,
    #[command(flatten)]
    recipients: RecipientFlags,
    /// A file with a key that opens it afterwards
    #[arg(long, value_name = "FILE")]
    new_key_file: Option<PathBuf>,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
pub(super) struct RecipientFlags {
    /// Encrypt for this age public key; may be repeated
    #[arg(long, visible_alias = "recipients", value_name = "age1…")]
    recipient: Vec<String>,
    /// Encrypt for the recipient on each line of this file
    #[arg(long, value_name = "FILE")]
    recipients_file: Vec<PathBuf>,
}

impl RecipientFlags {
    /// `None` if no flag was given.
    pub(super) fn all(self) -> anyhow::Result<Option<Vec<String>>> {
        let mut all = self.recipient;
        for path in self.recipients_file {
            all.push(
                std::fs::read_to_string(path)
                    .map_err(|error| anyhow!("cannot read --recipients-file: {error}"))?,
            );
        }
        if all.is_empty() {
            return Ok(None);
        }
        WriteOptions::new().with_recipients(&all).validate().map_err(wrong_option)?;
        Ok(Some(all))
    }
}

impl Keygen {
    pub fn run(self) -> anyhow::Result<()> {
        if self.output == Path::new("-") {
            return Err(usage("an identity is not printed; name a file").into());
        }
        let text = Key::generate();
        create_private(&self.output, &text)
            .map_err(|error| anyhow!("cannot create {}: {error}", self.output.display()))?;
        terminal::note("Keep a copy of this file elsewhere: without it, the data is lost.");
        Ok(terminal::print(Key::new(text)?.recipients().concat())?)
    }
}

fn create_private(path: &Path, text: &str) -> std::io::Result<()> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path)?;
    file.write_all(text.as_bytes())?;
    sync_file(&file)?;
    // Its name must outlast a power cut too, since archives will depend on it.
    sync_folder(std::path::absolute(path)?.parent().unwrap_or(path))
}

impl Rekey {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<()> {
        let recipients = self.recipients.all()?;
        if recipients.is_none() && self.new_key_file.is_none() {
            return Err(usage("give --recipient, --recipients-file or --new-key-file").into());
        }
        let mut options = RekeyOptions::new().with_overwrite(self.force);
        options = recipients.into_iter().fold(options, RekeyOptions::with_recipients);
        options = self.output.into_iter().fold(options, RekeyOptions::with_output);
        if let Some(path) = self.new_key_file {
            let bytes = std::fs::read(path)
                .map_err(|error| anyhow!("cannot read --new-key-file: {error}"))?;
            options = options.with_new_key(Key::new(bytes)?);
        }
        let reports = rekey(context, &self.input, &options).await?;
        terminal::note("The old keys still open any old copy.");
        if self.json {
            return terminal::print_json(&reports);
        }
        for report in reports {
            let (path, recipients) = (escape(&report.path), report.recipients.join(", "));
            terminal::print(format!(
                "Rekeyed {path} for {recipients}\n  digest  {}",
                report.digest
            ))?;
        }
        Ok(())
    }
}

/// Says who can open an archive that was just written, or that a key at hand went unused.
pub(super) fn tell_of(recipients: &[String]) {
    let holds = |prefix: &str| recipients.iter().any(|name| name.starts_with(prefix));
    let who = match (holds("age1"), holds("key:")) {
        (false, false) => return terminal::warn_if_key_is_set(),
        (true, false) => "the identities of its recipients",
        (false, true) => "its key",
        (true, true) => "its key and the identities of its recipients",
    };
    terminal::note(format_args!(
        "Encrypted: only {who} can open this archive. A lost key loses the data."
    ));
}
