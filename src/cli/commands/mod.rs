//! The subcommands.

mod add;
mod audit;
pub mod cluster;
mod diff;
mod freeze;
mod keys;
mod options;
mod originals;
mod output;
mod reading;
mod repair;
mod retrieve;
mod salvage;
mod unfreeze;
mod upkeep;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Subcommand};
use datafusion::prelude::SessionContext;

#[derive(Debug, Subcommand)]
pub enum Command {
    Freeze(Box<freeze::Freeze>),
    #[command(visible_alias = "thaw")]
    Unfreeze(unfreeze::Unfreeze),
    Audit(audit::Audit),
    Verify(verify::Verify),
    Repair(repair::Repair),
    Salvage(salvage::Salvage),
    Add(Box<add::Add>),
    Check(originals::Check),
    Extract(originals::Extract),
    Diff(Box<diff::Diff>),
    Compact(upkeep::Compact),
    Prune(upkeep::Prune),
    Retrieve(retrieve::Retrieve),
    Keygen(keys::Keygen),
    Rekey(keys::Rekey),
    Scheduler(cluster::Scheduler),
    Executor(cluster::Executor),
    /// Print a script that completes these commands in a shell
    #[command(
        after_help = "Example:\n  permafrost completions bash > ~/.local/share/bash-completion/completions/permafrost"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// A mistake in the arguments themselves, whatever the files hold.
#[derive(Debug)]
pub struct UsageError(String);

impl std::fmt::Display for UsageError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

fn usage(message: &str) -> UsageError {
    UsageError(message.to_owned())
}

/// For a check of the library's that needs no file.
fn wrong_option(error: crate::Error) -> UsageError {
    UsageError(crate::cli::flags::describe(&error))
}

pub async fn run(
    command: Command,
    context: &SessionContext,
    memory_limit: Option<usize>,
    key_file: Option<&str>,
) -> anyhow::Result<ExitCode> {
    match command {
        Command::Freeze(command) => command.run(context).await?,
        Command::Unfreeze(command) => command.run(context).await?,
        Command::Audit(command) => return command.run(context).await,
        Command::Verify(command) => return command.run(context).await,
        Command::Repair(command) => return command.run(context).await,
        Command::Salvage(command) => return command.run(context).await,
        Command::Add(command) => command.run(context).await?,
        Command::Check(command) => return command.run(context).await,
        Command::Extract(command) => return command.run(context).await,
        Command::Diff(command) => return command.run(context).await,
        Command::Compact(command) => command.run(context).await?,
        Command::Prune(command) => command.run(context).await?,
        Command::Retrieve(command) => command.run(context).await?,
        Command::Keygen(command) => command.run()?,
        Command::Rekey(command) => command.run(context).await?,
        Command::Scheduler(command) => command.run(key_file).await?,
        Command::Executor(command) => command.run(memory_limit, key_file).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut crate::cli::args::Args::command(),
                "permafrost",
                &mut script,
            );
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The exit code of a check, which a reader that closed our output must not turn into a success.
fn verdict(is_good: bool, printed: anyhow::Result<()>) -> anyhow::Result<ExitCode> {
    match printed {
        Err(error) if !crate::cli::terminal::is_stdout_closed(&error) => Err(error),
        _ => Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

fn describe_rows(first: u64, last: Option<u64>) -> String {
    last.map_or_else(|| format!("any rows from {first} on"), |last| format!("rows {first}-{last}"))
}
