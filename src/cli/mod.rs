//! The `permafrost` command: datafusion-cli with archives built in, and commands to keep them.

mod args;
mod commands;
mod flags;
mod progress;
mod session;
mod sql;
mod terminal;
mod warnings;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use crate::Error;
use args::Args;
use clap::Parser;
use commands::UsageError;

const WRONG_USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;
/// How long an interrupted write gets to remove its temporary file or abort its upload.
const CLEANUP_TIME: Duration = Duration::from_secs(3);

/// Runs the command. The first of `arguments` is its name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments = Vec::from_iter(arguments);
    let args = Args::try_parse_from(&arguments).unwrap_or_else(|error| {
        // Its message may repeat an argument, and a database's URL may hold a password.
        let shown = arguments.iter().map(|it| without_password(&it.to_string_lossy()));
        Args::try_parse_from(shown).err().unwrap_or(error).exit()
    });
    warnings::show();
    let runtime = match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => return exit_code(Err(error.into())),
    };
    flags::set_runs_sql(args.command.is_none());
    let handles_interrupts = args.handles_interrupts();
    let code = runtime.block_on(async {
        tokio::select! {
            biased;
            () = interrupted(handles_interrupts) => {}
            outcome = run(args) => return exit_code(outcome),
        }
        // Dropping the work has started its cleanup, in tasks of their own.
        let started = Instant::now();
        while runtime.metrics().num_alive_tasks() > 0 && started.elapsed() < CLEANUP_TIME {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        ExitCode::from(INTERRUPTED)
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    code
}

fn without_password(argument: &str) -> String {
    let address = permafrost_database::Address::of_url(argument);
    address.map_or_else(|| argument.to_owned(), |address| address.name())
}

async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let session = session::Session::new(&args)?;
    match args.command {
        Some(command) => {
            commands::run(command, &session.context, args.memory_limit, args.key_file.as_deref())
                .await
        }
        None => sql::run(args.sql, session).await.map(|()| ExitCode::SUCCESS),
    }
}

/// Resolves on a request to stop, other than a Ctrl-C that the work handles itself.
async fn interrupted(ignores_ctrl_c: bool) {
    let ctrl_c = async {
        if ignores_ctrl_c || tokio::signal::ctrl_c().await.is_err() {
            std::future::pending::<()>().await;
        }
    };
    #[cfg(unix)]
    if !ignores_ctrl_c {
        use std::io::IsTerminal;

        use tokio::signal::unix::{SignalKind, signal};
        let received = async |kind: SignalKind| match signal(kind) {
            Ok(mut signals) => drop(signals.recv().await),
            Err(_) => std::future::pending().await,
        };
        return tokio::select! {
            () = ctrl_c => {}
            () = received(SignalKind::terminate()) => {}
            // Listening would undo `nohup`, which leaves no terminal on standard error.
            () = received(SignalKind::hangup()), if std::io::stderr().is_terminal() => {}
        };
    }
    ctrl_c.await;
}

fn exit_code(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    let error = match outcome {
        Ok(code) => return code,
        Err(error) => error,
    };
    if terminal::is_stdout_closed(&error) {
        return ExitCode::SUCCESS;
    }
    report(&error);
    if error.is::<UsageError>() { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
}

/// Prints an error without the layers that DataFusion wraps around this crate's own.
fn report(error: &anyhow::Error) {
    let message = Error::find(error.as_ref()).map_or_else(|| error.to_string(), flags::describe);
    terminal::note(format_args!("error: {}", terminal::escape_lines(&message)));
}
