//! Running SQL from `-c`, `-f`, a pipe or the shell.
//!
//! The statement loop is our own. datafusion-cli's refuses the options of formats that it does
//! not know, and carries on after an error in a script.

mod print;
mod shell;
mod statement;

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{anyhow, bail};
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::dialect::dialect_from_str;
use datafusion_cli::command::{Command, OutputFormat};
use datafusion_cli::print_options::PrintOptions;

use crate::cli::args::SqlArgs;
use crate::cli::session::Session;
use crate::cli::terminal;

const MAX_INCLUDE_DEPTH: usize = 32;

struct Runner {
    context: SessionContext,
    print: PrintOptions,
    include_depth: usize,
}

pub async fn run(args: SqlArgs, session: Session) -> anyhow::Result<()> {
    let context = match &args.cluster {
        Some(scheduler) => {
            crate::cli::commands::cluster::connect(&session.context, scheduler).await?
        }
        None => session.context.clone(),
    };
    let SqlArgs { format, quiet, maxrows, color, .. } = args;
    let print = PrintOptions {
        format,
        quiet,
        maxrows,
        color,
        instrumented_registry: session.stores.clone(),
    };
    let mut runner = Runner { context, print, include_depth: 0 };
    let default_rc = || {
        std::env::home_dir()
            .map(|home| home.join(".datafusionrc"))
            .filter(|rc| rc.exists() && !args.has_statements())
    };
    for file in args
        .rc
        .clone()
        .unwrap_or_else(|| default_rc().into_iter().collect())
        .iter()
        .chain(&args.files)
    {
        if runner.file(file).await?.is_break() {
            return Ok(());
        }
    }
    for text in &args.commands {
        if runner.script(text).await?.is_break() {
            return Ok(());
        }
    }
    match (args.has_statements(), std::io::stdin().is_terminal()) {
        (true, _) => Ok(()),
        (false, true) => shell::run(&mut runner).await,
        (false, false) => {
            let script =
                tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin())).await??;
            runner.script(&script).await.map(drop)
        }
    }
}

impl Runner {
    async fn file(&mut self, path: &Path) -> anyhow::Result<ControlFlow<()>> {
        let text = std::fs::read_to_string(path)
            .map_err(|error| anyhow!("{}: {error}", path.display()))?;
        let text = text.trim_start_matches('\u{feff}');
        self.script(
            text.find('\n').filter(|_| text.starts_with("#!")).map_or(text, |end| &text[end..]),
        )
        .await
    }

    /// Runs statements and backslash commands, and stops at the first that fails or at `\q`.
    async fn script(&mut self, text: &str) -> anyhow::Result<ControlFlow<()>> {
        let mut sql = String::new();
        for line in text.split_inclusive('\n') {
            // Inside a string, what stands before such a line does not parse.
            match line
                .trim()
                .strip_prefix('\\')
                .and_then(|command| Some((command, self.parse(&sql).ok()?)))
            {
                None => sql.push_str(line),
                Some((command, statements)) => {
                    sql.clear();
                    self.statements(statements).await?;
                    if self.command(command).await?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
        }
        self.statements(self.parse(&sql)?).await.map(ControlFlow::Continue)
    }

    fn parse(&self, sql: &str) -> anyhow::Result<Vec<Statement>> {
        let name = self.context.copied_config().options().sql_parser.dialect;
        let dialect =
            dialect_from_str(name).ok_or_else(|| anyhow!("unknown SQL dialect {name}"))?;
        Ok(DFParser::parse_sql_with_dialect(sql, dialect.as_ref())?.into())
    }

    async fn statements(&self, statements: Vec<Statement>) -> anyhow::Result<()> {
        for statement in statements {
            statement::run(&self.context, statement, &self.print).await?;
        }
        Ok(())
    }

    async fn command(&mut self, text: &str) -> anyhow::Result<ControlFlow<()>> {
        let unknown = |()| anyhow!("\\{text} is not a command; \\? lists them");
        match text.parse().map_err(unknown)? {
            Command::Quit => return Ok(ControlFlow::Break(())),
            Command::OutputFormat(Some(format)) => {
                format.parse::<OutputFormat>().map_err(unknown)?.execute(&mut self.print)?
            }
            Command::OutputFormat(None) => {
                terminal::print(format_args!("Output format is {:?}.", self.print.format))?
            }
            Command::Include(Some(_)) if self.include_depth >= MAX_INCLUDE_DEPTH => {
                bail!("files include each other without end")
            }
            Command::Include(Some(path)) => {
                let mut nested = Self {
                    context: self.context.clone(),
                    print: self.print.clone(),
                    include_depth: self.include_depth + 1,
                };
                return Box::pin(nested.file(Path::new(&path))).await;
            }
            command => command.execute(&self.context, &mut self.print).await?,
        }
        Ok(ControlFlow::Continue(()))
    }
}
