//! `permafrost verify`

use std::process::ExitCode;

use crate::{Damage, VerifyOptions, VerifyReport, verify};
use datafusion::prelude::SessionContext;

use super::{describe_rows, usage, verdict, wrong_option};
use crate::cli::progress::Bar;
use crate::cli::terminal::{self, counted, escape};

const EXAMPLES: &str = "\
Examples:
  permafrost verify --deep vendas.permafrost
  permafrost verify archive/ s3://bucket/archive/

Digests inside a file show accidents, not tampering. For that, keep the file's digest somewhere
else and pass it to --expect-digest.";

/// Check every byte of archives against their digests
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// Archives, folders, globs or URLs
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<String>,
    /// Also decode every value, and check the index's bounds and counts against them
    #[arg(long)]
    deep: bool,
    /// Also compare with this digest, as freeze or audit printed it
    #[arg(long, value_name = "SHA256")]
    expect_digest: Option<String>,
    /// Print a JSON array with a report for each file
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<ExitCode> {
        let mut options = VerifyOptions::new().with_deep(self.deep);
        if let Some(digest) = &self.expect_digest {
            if self.inputs.len() > 1 {
                return Err(usage("--expect-digest goes with one file").into());
            }
            options = options.with_expected_digest(digest);
        }
        options.validate().map_err(wrong_option)?;
        let (mut reports, mut found_all) = (Vec::new(), true);
        for input in &self.inputs {
            let bar = Bar::new();
            let outcome =
                verify(context, input, &options.clone().with_progress(bar.observer())).await;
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

fn describe(report: &VerifyReport) -> String {
    let path = escape(&report.path);
    if report.ok {
        let depth = if report.deep { "every digest and value" } else { "every digest" };
        return format!(
            "{path}: ok ({}, {}; {depth} checked)",
            counted(report.n_chunks.unwrap_or(0), "chunk"),
            terminal::bytes(report.bytes)
        );
    }
    if report.cold && report.damage.is_empty() {
        return format!(
            "{path}: COLD (it is there with its {}, but no byte of it was read; `permafrost retrieve` gets it)",
            terminal::bytes(report.bytes)
        );
    }
    let faults: Vec<String> =
        report.damage.iter().map(|damage| format!("  {}", describe_damage(damage))).collect();
    let advice = match report.damage.iter().any(|damage| damage.layer.is_some()) {
        _ if report.repairable => "All of this can be undone: run `permafrost repair`.",
        true => {
            "It cannot mend itself. Restore a copy, combine copies with `permafrost repair --from`, \
             or rescue the intact chunks with `permafrost salvage`."
        }
        false => return format!("{path}: FAILED\n{}", faults.join("\n")),
    };
    format!("{path}: DAMAGED\n{}\n  {advice}", faults.join("\n"))
}

pub(super) fn describe_damage(damage: &Damage) -> String {
    let details = [
        damage.row_start.map(|first| describe_rows(first, damage.row_end)),
        damage.part_key.as_ref().map(|key| format!("partition {key}")),
        (!damage.columns.is_empty()).then(|| format!("columns {}", damage.columns.join(", "))),
    ];
    let details = details.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let layer = damage.layer.map(|layer| format!("{layer}: ")).unwrap_or_default();
    escape(&if details.is_empty() {
        format!("{layer}{}", damage.message)
    } else {
        format!("{layer}{} ({details})", damage.message)
    })
}
