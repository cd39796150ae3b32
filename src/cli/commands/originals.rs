//! `permafrost check` and `permafrost extract`

use std::process::ExitCode;

use datafusion::prelude::SessionContext;

use super::{usage, verdict};
use crate::cli::progress::Bar;
use crate::cli::terminal::{self, bytes, counted, escape};
use crate::{CheckOptions, CheckedFile, ExtractOptions, ExtractedFile, check, extract};

const CHECK_EXAMPLES: &str = "\
Example:
  permafrost check exports/ --in archive/ && rm exports/*.csv

Text must match byte for byte, and other formats value for value. The exit status is 0 only if
every file can go.";

const EXTRACT_EXAMPLES: &str = "\
Examples:
  permafrost extract archive/ --source 2019.csv -o restored/
  permafrost extract vendas.permafrost -o - | sha256sum

The exit status is 1 if any source cannot be given exactly.";

/// Prove that an archive holds some files, before you delete them
#[derive(Debug, clap::Args)]
#[command(after_help = CHECK_EXAMPLES)]
pub struct Check {
    /// Files, folders, globs or URLs
    #[arg(value_name = "FILE", required = true)]
    files: Vec<String>,
    /// An archive, or a folder or glob of them
    #[arg(long = "in", value_name = "ARCHIVE")]
    archive: String,
    /// Let text pass whose values are held without its spelling
    #[arg(long)]
    values: bool,
    /// Print a JSON array with a verdict for each file
    #[arg(long)]
    json: bool,
}

impl Check {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<ExitCode> {
        let (files, bar) = (Vec::from_iter(self.files.iter().map(String::as_str)), Bar::new());
        let options = CheckOptions::new().with_values(self.values).with_progress(bar.observer());
        let reports = check(context, &files, &self.archive, &options).await?;
        drop(bar);
        let printed = match self.json {
            true => terminal::print_json(&reports),
            false => terminal::print(describe_checked(&reports)).map_err(Into::into),
        };
        verdict(reports.iter().all(|report| report.ok), printed)
    }
}

fn describe_checked(reports: &[CheckedFile]) -> String {
    let row = |report: &CheckedFile| {
        let place = report.archive.iter().map(|archive| format!("in {archive}"));
        let remark = report.reason.clone().unwrap_or_else(|| place.collect());
        vec![report.held.to_string(), report.path.clone(), remark]
    };
    let table = terminal::columns(&Vec::from_iter(reports.iter().map(row)));
    let files = counted(reports.len(), "file");
    match reports.iter().filter(|report| !report.ok).count() {
        0 => format!("{table}\n{files} can go."),
        staying => format!("{table}\nKeep {staying} of {files}."),
    }
}

/// Write the files that an archive was made from, byte for byte
#[derive(Debug, clap::Args)]
#[command(after_help = EXTRACT_EXAMPLES)]
pub struct Extract {
    /// An archive, a folder, a glob or a URL
    archive: String,
    /// Only the source of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    source: Vec<String>,
    /// The folder to write to, or - to print one source
    #[arg(short, long, value_name = "FOLDER", default_value = "./")]
    output: String,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
    /// Print a JSON array with a report for each source
    #[arg(long)]
    json: bool,
}

impl Extract {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<ExitCode> {
        let prints_source = self.output == "-";
        if prints_source && self.json {
            return Err(usage("--json and the source cannot both go to standard output").into());
        }
        let (options, bar) = (ExtractOptions::new().with_sources(self.source), Bar::new());
        let options = options.with_overwrite(self.force).with_progress(bar.observer());
        let reports = extract(context, &self.archive, &self.output, &options).await?;
        drop(bar);

        for ExtractedFile { name, reason, .. } in &reports {
            reason.iter().for_each(|it| terminal::note(escape(&format!("error: {name}: {it}"))));
        }
        let printed = match self.json {
            true => terminal::print_json(&reports),
            false if prints_source => Ok(()),
            false => reports
                .iter()
                .filter_map(describe_written)
                .try_for_each(terminal::print)
                .map_err(Into::into),
        };
        verdict(reports.iter().all(|report| report.exact), printed)
    }
}

fn describe_written(report: &ExtractedFile) -> Option<String> {
    let (path, sha256) = report.path.as_ref().zip(report.sha256.as_ref())?;
    let state = match report.exact {
        true => format!("SHA-256 {sha256} as recorded"),
        false => format!("without {}", counted(report.rows_gone, "row")),
    };
    Some(format!("Extracted {} ({}, {state})", escape(path), bytes(report.bytes)))
}
