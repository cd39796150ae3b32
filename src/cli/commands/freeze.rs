//! `permafrost freeze`

use crate::{FreezeReport, freeze_files};
use datafusion::prelude::SessionContext;

use permafrost_database::Address;

use super::options::FreezeFlags;
use super::output::{Writes, check_positional, output_named_after};
use super::{keys, reading, usage};
use crate::cli::progress::Bar;
use crate::cli::terminal::{self, counted, escape};

const EXAMPLES: &str = "\
Examples:
  permafrost freeze vendas.csv -p ano
  permafrost freeze 2021-*.csv -o 2021.permafrost --types 'total=decimal(12,2)'
  permafrost freeze fechamento.xlsx --sheet '*'
  permafrost freeze logs.jsonl.gz -o s3://bucket/logs.permafrost -c lzma2
  permafrost freeze postgres://app@localhost/shop --table orders";

/// Write a table to an archive
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Freeze {
    /// CSV, TSV, JSON, Parquet, Arrow or Permafrost files, workbooks, zips, databases, folders, globs or URLs, or - for standard input. Without
    /// -o, a second one is the output
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<String>,
    /// The archive to write [default: named after the input or the table]
    #[arg(short, long)]
    output: Option<String>,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: FreezeFlags,
}

impl Freeze {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<()> {
        let mut inputs = Vec::from_iter(self.inputs.iter().map(String::as_str));
        let output = match (self.output, inputs.as_slice()) {
            (Some(output), _) => output,
            (None, &[input])
                if self.flags.table().is_some() || Address::of_url(input).is_some() =>
            {
                let table = self.flags.table().unwrap_or("query");
                table.replace(|mark: char| !mark.is_alphanumeric(), "_") + ".permafrost"
            }
            (None, &[input]) => output_named_after(input, "permafrost")?,
            (None, &[input, output]) => {
                check_positional(context, input, output, Writes::Archive).await?;
                inputs.truncate(1);
                output.to_owned()
            }
            (None, _) => {
                return Err(usage("several inputs make one archive; name it with -o").into());
            }
        };
        if output == "-" {
            return Err(usage("an archive cannot go to standard output; name a file").into());
        }
        if output.ends_with('/') {
            return Err(
                usage("the output must be a file; for a folder, use COPY … TO 'folder/'").into()
            );
        }
        let options = self.flags.options(self.force)?;
        let bar = Bar::new();
        let report =
            freeze_files(context, &inputs, &output, &options.with_progress(bar.observer())).await?;
        drop(bar);
        keys::tell_of(&report.recipients);
        report.input.iter().for_each(reading::warn);
        if self.json {
            terminal::print_json(&report)
        } else {
            Ok(terminal::print(summary(&report))?)
        }
    }
}

/// `share` is that of the archive which the spelling takes.
pub(super) fn describe_spelling(share: f64, megabytes: f64) -> String {
    const MUCH: f64 = 0.05;
    const LITTLE_MEGABYTES: f64 = 0.002;
    let kept = "kept, for `permafrost extract`";
    match megabytes {
        0.0 => String::new(),
        _ if share < MUCH || megabytes < LITTLE_MEGABYTES => kept.to_owned(),
        _ => format!(
            "{kept}; its spelling and its order of rows take {:.0}% of the size (--no-originals)",
            100.0 * share
        ),
    }
}

fn summary(report: &FreezeReport) -> String {
    let size = |megabytes: f64| terminal::bytes((megabytes * 1e6).round() as u64);
    let mut rows = vec![
        [
            "table".to_owned(),
            format!(
                "{}, {}, {}",
                counted(report.rows, "row"),
                counted(report.cols, "column"),
                counted(report.n_chunks, "chunk")
            ),
        ],
        [
            "size".to_owned(),
            format!(
                "{} with {}; {} as CSV, ratio {:.2}",
                size(report.stored_mb),
                report.codec,
                size(report.original_mb),
                report.ratio
            ),
        ],
    ];
    let mut add = |label: &str, text: String| {
        rows.extend((!text.is_empty()).then(|| [label.to_owned(), text]))
    };
    add("original", describe_spelling(report.spelling_mb / report.stored_mb, report.spelling_mb));
    add("partitions", report.partition_by.clone().unwrap_or_default());
    add("rounded", report.lossy_columns.join(", "));
    add("digest", report.digest.clone());
    let mut rows: Vec<Vec<String>> = rows.into_iter().map(Vec::from).collect();
    rows.extend(report.input.iter().flat_map(reading::describe));
    format!(
        "Froze {} in {:.2} s\n{}",
        escape(&report.path),
        report.freeze_s,
        terminal::columns(&rows)
    )
}
