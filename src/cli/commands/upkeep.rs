//! `permafrost compact` and `permafrost prune`

use crate::{PruneOptions, PruneReport, compact, prune};
use datafusion::prelude::SessionContext;

use crate::cli::terminal::{self, bytes, counted, escape};

/// Merge a folder's small archives into fewer, larger ones
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  permafrost compact archive/")]
pub struct Compact {
    /// A folder or URL
    folder: String,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Compact {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<()> {
        let report = compact(context, &self.folder).await?;
        if self.json {
            return terminal::print_json(&report);
        }
        Ok(terminal::print(format_args!(
            "Compacted {} from {} of {} to {} of {}",
            escape(&report.path),
            counted(report.files_before, "file"),
            bytes(report.bytes_before),
            counted(report.files_after, "file"),
            bytes(report.bytes_after),
        ))?)
    }
}

/// List the archives of a folder that have expired, and delete them with --yes
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  permafrost prune archive/ --yes")]
pub struct Prune {
    /// A folder or URL
    folder: String,
    /// Delete them. That cannot be undone
    #[arg(long)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Prune {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<()> {
        let report =
            prune(context, &self.folder, &PruneOptions::new().with_delete(self.yes)).await?;
        if self.json {
            terminal::print_json(&report)
        } else {
            Ok(terminal::print(describe(&report))?)
        }
    }
}

fn describe(report: &PruneReport) -> String {
    let rows = Vec::from_iter(report.expired.iter().map(|file| {
        vec![
            file.path.clone(),
            counted(file.rows, "row"),
            bytes(file.bytes),
            file.expires_at.clone().unwrap_or_default(),
        ]
    }));
    let (files, table) = (counted(rows.len(), "expired file"), terminal::columns(&rows));
    match report.deleted {
        _ if rows.is_empty() => format!("Nothing in {} has expired.", escape(&report.path)),
        true => format!("Deleted {files}:\n{table}"),
        false => format!("Found {files}:\n{table}\nNothing was deleted; --yes does that."),
    }
}
