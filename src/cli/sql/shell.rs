//! The interactive shell.

use datafusion_cli::helper::CliHelper;
use rustyline::Editor;
use rustyline::error::ReadlineError;

use super::Runner;
use crate::cli::terminal;

pub(super) async fn run(runner: &mut Runner) -> anyhow::Result<()> {
    if !runner.print.quiet {
        let versions = format!(
            "Permafrost {} on DataFusion {}",
            env!("CARGO_PKG_VERSION"),
            datafusion::DATAFUSION_VERSION
        );
        terminal::note(format_args!("{versions}. End statements with ; and type \\? for help."));
    }
    let history = std::env::home_dir().map(|home| home.join(".permafrost_history"));
    let mut editor = Editor::new()?;
    // A shell is still useful without its history.
    let _ = history.as_ref().map(|path| editor.load_history(path));
    loop {
        let dialect = runner.context.copied_config().options().sql_parser.dialect;
        editor.set_helper(Some(CliHelper::new(&dialect, runner.print.color)));
        let line = match editor.readline("> ") {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(line.trim_end())?;
        let _ = history.as_ref().map(|path| editor.append_history(path));
        tokio::select! {
            outcome = runner.script(&line) => match outcome {
                Ok(flow) if flow.is_break() => return Ok(()),
                Ok(_) => {}
                Err(error) => crate::cli::report(&error),
            },
            _ = tokio::signal::ctrl_c() => terminal::note("^C"),
        }
    }
}
