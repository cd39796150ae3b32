//! `permafrost freeze`

use datafusion::prelude::SessionContext;
use datafusion_permafrost::{
    FreezeFileOptions, FreezeReport, InputOptions, WriteOptions, freeze_file,
};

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

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Archive")]
struct WriteFlags {
    /// zstd for quick reads, or lzma2 for the smallest file [default: zstd]
    #[arg(short, long)]
    codec: Option<String>,
    /// The codec's level [default: 19 for zstd, 9 for lzma2]
    #[arg(long, value_name = "N")]
    level: Option<String>,
    /// Lossy: high, medium or low keep 7, 5 or 3 digits of floats [default: none]
    #[arg(short, long)]
    quant: Option<String>,
    /// Group the rows by these columns, separated by commas
    #[arg(short, long, value_name = "COLUMNS")]
    partition_by: Vec<String>,
    /// The most rows in a chunk [default: 65536]
    #[arg(long, value_name = "N")]
    chunk_rows: Option<String>,
    /// A note to store in the header
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    comment: Option<String>,
    /// Sets the expiry date that audit reports; nothing is ever deleted
    #[arg(long, value_name = "DAYS")]
    retention_days: Option<String>,
    /// Force a column's predictor
    #[arg(long, visible_alias = "predictors", value_name = "COLUMN=NAME")]
    predictor: Vec<String>,
    /// Decode each chunk and compare it before it is written [default: true]
    #[arg(long, value_name = "BOOL")]
    read_back: Option<String>,
    /// The same as --read-back false
    #[arg(long, conflicts_with = "read_back")]
    no_read_back: bool,
    /// 2 writes only what the first release reads, and 1 what the Python package reads [default: 2.1]
    #[arg(long, value_name = "N")]
    format_version: Option<String>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Input (each is detected unless it is given)")]
struct InputFlags {
    /// csv, json, jsonl, parquet or arrow
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<String>,
    /// One character, tab, or none for a single column
    #[arg(long, visible_alias = "separator", value_name = "CHAR")]
    delimiter: Option<String>,
    /// One character, or none
    #[arg(long, value_name = "CHAR")]
    quote: Option<String>,
    /// Such as utf-8, utf-16le or windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The lines above the header
    #[arg(long, value_name = "N")]
    skip_rows: Option<String>,
    /// Whether the first row names the columns
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    header: Option<String>,
    /// Whether spaces around unquoted text are padding
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    trim: Option<String>,
    /// The decimal mark, . or , and the other one then marks thousands
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// dmy, mdy or ymd
    #[arg(long, value_name = "ORDER")]
    date_order: Option<String>,
    /// The words that mean NULL outside text columns, separated by commas
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    null_values: Option<String>,
    /// Keep these columns as text
    #[arg(long, value_name = "COLUMNS")]
    text_columns: Option<String>,
    /// Keep every column as text
    #[arg(long)]
    all_text: bool,
}

/// Applies the flags that were given, through the parser that SQL uses too.
fn apply<T>(
    options: T,
    set: fn(T, &str, &str) -> datafusion_permafrost::Result<T>,
    flags: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> datafusion_permafrost::Result<T> {
    let mut given = flags.into_iter().filter_map(|(name, value)| Some((name, value?)));
    given.try_fold(options, |options, (name, value)| set(options, name, &value))
}

impl WriteFlags {
    fn options(self) -> datafusion_permafrost::Result<WriteOptions> {
        let flags = [
            ("codec", self.codec),
            ("level", self.level),
            ("quant", self.quant),
            ("partition_by", Some(self.partition_by.join(","))),
            ("chunk_rows", self.chunk_rows),
            ("comment", self.comment),
            ("retention_days", self.retention_days),
            ("predictors", Some(self.predictor.join(","))),
            ("read_back", self.read_back),
            ("format_version", self.format_version),
        ];
        let options = apply(
            WriteOptions::new().with_read_back(!self.no_read_back),
            WriteOptions::set,
            flags,
        )?;
        options.validate().map(|()| options)
    }
}

impl InputFlags {
    fn options(self) -> datafusion_permafrost::Result<InputOptions> {
        let flags = [
            ("input_format", self.input_format),
            ("delimiter", self.delimiter),
            ("quote", self.quote),
            ("encoding", self.encoding),
            ("skip_rows", self.skip_rows),
            ("header", self.header),
            ("trim", self.trim),
            ("decimal", self.decimal),
            ("date_order", self.date_order),
            ("null_values", self.null_values),
            ("text_columns", self.text_columns),
            ("all_text", self.all_text.then(|| "true".to_owned())),
        ];
        apply(InputOptions::new(), InputOptions::set, flags)
    }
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
