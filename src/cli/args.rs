//! The command line.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Parser;
use datafusion_cli::object_storage::instrumented::InstrumentedObjectStoreMode;
use datafusion_cli::pool_type::PoolType;
use datafusion_cli::print_format::PrintFormat;
use datafusion_cli::print_options::MaxRows;

use crate::cli::commands::Command;

const EXAMPLES: &str = "\
Examples:
  permafrost freeze vendas.csv -p ano
  permafrost -c \"SELECT regiao, sum(total) FROM 'vendas.permafrost' WHERE ano = 2021 GROUP BY regiao\"
  permafrost -c \"COPY (SELECT * FROM read_source('vendas.csv')) TO 'vendas.permafrost' OPTIONS (partition_by 'ano')\"
  permafrost verify --deep vendas.permafrost
  permafrost                 the interactive SQL shell

Exit status: 0 for success; 1 for an error, damage or lost rows; 2 for wrong usage.";

/// Freeze tables into small, verified archives, and query them in place with SQL.
#[derive(Debug, Parser)]
#[command(name = "permafrost", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,

    #[command(flatten)]
    pub sql: SqlArgs,

    /// The most memory for buffers, such as 512m or 4g
    #[arg(short, long, global = true, value_name = "SIZE", value_parser = parse_size, help_heading = "Resources")]
    pub memory_limit: Option<usize>,

    /// The most disk space for temporary files [default: 100g]
    #[arg(short, long, global = true, value_name = "SIZE", value_parser = parse_size, help_heading = "Resources")]
    pub disk_limit: Option<usize>,

    /// A file with keys or age identities, for encrypted archives [default: $PERMAFROST_KEY]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Resources")]
    pub key_file: Option<String>,
}

/// The flags of datafusion-cli.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "SQL")]
pub struct SqlArgs {
    /// Run this SQL and exit
    #[arg(short, long = "command", value_name = "SQL", num_args = 1..)]
    pub commands: Vec<String>,

    /// Run the SQL in this file and exit
    #[arg(short, long = "file", value_name = "FILE", num_args = 1..)]
    pub files: Vec<PathBuf>,

    /// Run these files when the shell starts, instead of ~/.datafusionrc
    #[arg(short, long, value_name = "FILE", num_args = 0.., conflicts_with = "files")]
    pub rc: Option<Vec<PathBuf>>,

    /// How to print results
    #[arg(long, value_enum, default_value_t = PrintFormat::Automatic)]
    pub format: PrintFormat,

    /// Print results only, without counts and times
    #[arg(short, long)]
    pub quiet: bool,

    /// The most rows that a table shows, or inf
    #[arg(long, value_name = "ROWS", default_value = "40")]
    pub maxrows: MaxRows,

    /// Highlight SQL in the shell
    #[arg(long)]
    pub color: bool,

    /// Change to this folder first
    #[arg(short = 'p', long, value_name = "FOLDER")]
    pub data_path: Option<PathBuf>,

    /// The rows in a batch
    #[arg(short, long, value_name = "ROWS")]
    pub batch_size: Option<NonZeroUsize>,

    /// How operators share the memory limit: greedy or fair
    #[arg(long, value_name = "TYPE", default_value_t = PoolType::Greedy)]
    pub mem_pool_type: PoolType,

    /// How many of the largest users of memory an error names
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    pub top_memory_consumers: usize,

    /// Report requests to object stores: disabled, summary or trace
    #[arg(long, value_name = "MODE", default_value_t = InstrumentedObjectStoreMode::Disabled)]
    pub object_store_profiling: InstrumentedObjectStoreMode,

    /// Run queries on the Ballista scheduler at this address
    #[arg(long, value_name = "HOST:PORT")]
    pub cluster: Option<String>,
}

impl SqlArgs {
    pub fn has_statements(&self) -> bool {
        !self.commands.is_empty() || !self.files.is_empty()
    }
}

impl Args {
    /// The shell stops one statement on Ctrl-C, and an executor first finishes its tasks.
    pub fn handles_interrupts(&self) -> bool {
        match &self.command {
            Some(command) => matches!(command, Command::Executor(_)),
            None => !self.sql.has_statements() && std::io::stdin().is_terminal(),
        }
    }
}

fn parse_size(text: &str) -> Result<usize, String> {
    let text = text.to_ascii_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].trim_end_matches('b').trim_end_matches('i');
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => {
            Ok((number * 1024f64.powi(power as i32)) as usize)
        }
        _ => Err("expected a size such as 512m or 4g".to_owned()),
    }
}
