//! `permafrost freeze`

use datafusion::prelude::SessionContext;
use datafusion_permafrost::{FreezeFileOptions, FreezeReport, freeze_file};

use super::options::{InputFlags, WriteFlags};
use super::output::{Writes, check_positional, output_named_after};
use super::{usage, wrong_option};
use crate::progress::Bar;
use crate::terminal::{self, counted, escape};

const EXAMPLES: &str = "\
Examples:
  permafrost freeze vendas.csv -p ano
  permafrost freeze logs.jsonl.gz -o s3://bucket/logs.permafrost -c lzma2
  psql -c 'COPY t TO STDOUT CSV HEADER' | permafrost freeze - -o t.permafrost";

/// Write a table to an archive
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Freeze {
    /// A CSV, TSV, JSON, Parquet, Arrow or Permafrost file or URL, or - for standard input
    input: String,
    /// The same as --output
    #[arg(value_name = "OUTPUT", conflicts_with = "output")]
    target: Option<String>,
    /// The archive to write [default: named after the input]
    #[arg(short, long)]
    output: Option<String>,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    write: WriteFlags,
    #[command(flatten)]
    read: InputFlags,
}

impl Freeze {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<()> {
        if let Some(target) = &self.target {
            check_positional(context, &self.input, target, Writes::Archive).await?;
        }
        let output = self
            .output
            .or(self.target)
            .map_or_else(|| output_named_after(&self.input, "permafrost"), Ok)?;
        if output == "-" {
            return Err(usage("an archive cannot go to standard output; name a file").into());
        }
        if output.ends_with('/') {
            return Err(
                usage("the output must be a file; for a folder, use COPY … TO 'folder/'").into()
            );
        }
        let write = self.write.options().map_err(wrong_option)?.with_overwrite(self.force);
        let options =
            FreezeFileOptions::new(write).with_input(self.read.options().map_err(wrong_option)?);
        terminal::warn_if_key_is_set();
        let bar = Bar::new();
        let report =
            freeze_file(context, &self.input, &output, &options.with_progress(bar.observer()))
                .await?;
        drop(bar);
        for warning in report.input.iter().flat_map(|input| &input.warnings) {
            terminal::note(format_args!("warning: {}", escape(warning)));
        }
        if self.json {
            terminal::print_json(&report)
        } else {
            Ok(terminal::print(summary(&report))?)
        }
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
    add("partitions", report.partition_by.clone().unwrap_or_default());
    add("rounded", report.lossy_columns.join(", "));
    add("digest", report.digest.clone());
    if let Some(input) = &report.input {
        add("read as", input.format.clone());
        input.guesses.iter().for_each(|guess| add("guessed", guess.clone()));
        let dropped = &input.dropped_rows;
        let counts = [
            (dropped.title, "title row"),
            (dropped.blank, "blank line"),
            (dropped.bare_separators, "bare-separator row"),
        ];
        add(
            "dropped",
            counts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|&(count, noun)| counted(count, noun))
                .collect::<Vec<_>>()
                .join(", "),
        );
    }
    let rows: Vec<Vec<String>> = rows.into_iter().map(Vec::from).collect();
    format!(
        "Froze {} in {:.2} s\n{}",
        escape(&report.path),
        report.freeze_s,
        terminal::columns(&rows)
    )
}
