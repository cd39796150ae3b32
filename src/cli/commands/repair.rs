//! `permafrost repair`

use std::process::ExitCode;

use crate::{RepairOptions, RepairReport, repair};
use datafusion::prelude::SessionContext;

use super::verify::describe_damage;
use super::{usage, verdict};
use crate::cli::progress::Bar;
use crate::cli::terminal::{self, counted, escape};

const EXAMPLES: &str = "\
Examples:
  permafrost repair archive/
  permafrost repair vendas.permafrost --from /mnt/backup/vendas.permafrost

A file is replaced only once all of the result has verified. One that is intact is left alone. So is
one that is beyond repair, and the exit status is then 1.";

/// Restore damaged archives byte for byte, from their parity or from other copies
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Repair {
    /// Archives, folders, globs or URLs
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<String>,
    /// Write the result here, and leave the input alone
    #[arg(short, long)]
    output: Option<String>,
    /// Another copy of the file or folder, which may be damaged too; repeat it for several
    #[arg(long, value_name = "OTHER_COPY")]
    from: Vec<String>,
    /// Replace the output if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Print a JSON array with a report for each file
    #[arg(long)]
    json: bool,
}

impl Repair {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<ExitCode> {
        let options = RepairOptions::new().with_overwrite(self.force);
        let mut options = self.from.iter().fold(options, RepairOptions::with_copy);
        if let Some(output) = &self.output {
            if self.inputs.len() > 1 {
                return Err(usage("--output goes with one file").into());
            }
            options = options.with_output(output);
        }
        let (mut reports, mut found_all) = (Vec::new(), true);
        for input in &self.inputs {
            let bar = Bar::new();
            let outcome =
                repair(context, input, &options.clone().with_progress(bar.observer())).await;
            drop(bar);
            match outcome {
                Ok(found) => reports.extend(found),
                Err(error) => {
                    crate::cli::report(&error.into());
                    found_all = false;
                }
            }
        }
        let printed = match self.json {
            true => terminal::print_json(&reports),
            false => reports.iter().try_for_each(|report| Ok(terminal::print(describe(report))?)),
        };
        verdict(found_all && reports.iter().all(|report| report.ok), printed)
    }
}

fn describe(report: &RepairReport) -> String {
    let path = escape(&report.path);
    if let Some(failure) = &report.failure {
        let advice = match failure.layer {
            Some(_) => {
                " Name another copy with --from, or rescue the intact chunks with `permafrost salvage`."
            }
            None => "",
        };
        return format!(
            "{path}: NOT REPAIRED\n  {}\n  Nothing was changed.{advice}",
            describe_damage(failure)
        );
    }
    let state = match report.repaired {
        true => format!("repaired {}", counted(report.bytes_repaired, "byte")),
        false => "intact".to_owned(),
    };
    match report.output.as_ref().filter(|output| **output != report.path) {
        Some(output) => format!("{path}: {state}; written to {}", escape(output)),
        None => format!("{path}: {state}"),
    }
}
