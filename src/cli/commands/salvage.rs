//! `permafrost salvage`

use std::process::ExitCode;

use crate::{SalvageOptions, SalvageReport, salvage};
use datafusion::prelude::SessionContext;

use super::verify::describe_damage;
use super::{describe_rows, verdict};
use crate::cli::progress::Bar;
use crate::cli::terminal::{self, counted, escape};

const EXAMPLES: &str = "\
Example:
  permafrost salvage damaged.permafrost -o rescued.permafrost

The input is never changed. The exit status is 1 if rows or values were lost, or if that cannot be known.";

/// Write the intact chunks of a damaged archive to a new one
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Salvage {
    /// The damaged archive
    input: String,
    /// The archive to write
    #[arg(short, long)]
    output: String,
    /// Keep the rows of a chunk that has lost only some columns, with NULL in those
    #[arg(long)]
    keep_partial: bool,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Salvage {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<ExitCode> {
        let bar = Bar::new();
        let options = SalvageOptions::new()
            .with_overwrite(self.force)
            .with_keep_partial(self.keep_partial)
            .with_progress(bar.observer());
        let report = salvage(context, &self.input, &self.output, &options).await?;
        drop(bar);
        match (report.was_encrypted, report.is_encrypted) {
            (true, false) => {
                terminal::note("warning: the input was encrypted, but the output is not encrypted")
            }
            (false, _) => terminal::warn_if_key_is_set(),
            (true, true) => {}
        }
        let printed = if self.json {
            terminal::print_json(&report)
        } else {
            terminal::print(describe(&report)).map_err(Into::into)
        };
        verdict(report.complete && report.originals_lost.is_empty(), printed)
    }
}

fn describe(report: &SalvageReport) -> String {
    let mut lines = vec![format!(
        "Saved {} from {} to {}",
        counted(report.rows_saved, "row"),
        counted(report.chunks_saved, "chunk"),
        escape(&report.path)
    )];
    lines.extend(report.damage.iter().map(|damage| format!("  {}", describe_damage(damage))));
    lines.push(match report.rows_lost {
        _ if report.lost.is_empty() => "No rows were lost.".to_owned(),
        Some(rows) if report.lost_is_exact => format!("Lost {}:", counted(rows, "row")),
        Some(rows) => format!("Lost {}, somewhere among these:", counted(rows, "row")),
        None => "The end of the file is gone, so the number of lost rows cannot be known. Lost:"
            .to_owned(),
    });
    lines.extend(
        report.lost.iter().map(|rows| format!("  {}", describe_rows(rows.row_start, rows.row_end))),
    );
    if !report.lost_cells.is_empty() {
        lines.push("These cells are lost, and are NULL in the new archive:".to_owned());
    }
    for cells in &report.lost_cells {
        let new_rows = describe_rows(cells.output_row_start, Some(cells.output_row_end));
        let old_rows = cells
            .row_start
            .map(|first| format!(" (the input's {})", describe_rows(first, cells.row_end)));
        let columns = escape(&cells.columns.join(", "));
        lines.push(format!("  {new_rows}{}; columns {columns}", old_rows.unwrap_or_default()));
    }
    if !report.originals_lost.is_empty() {
        let names = escape(&report.originals_lost.join(", "));
        lines.push(format!("These files can no longer be extracted byte for byte: {names}"));
    }
    lines.join("\n")
}
