//! `permafrost audit`

use std::process::ExitCode;

use crate::{ChunkAudit, ColumnAudit, audit_each};
use datafusion::prelude::SessionContext;
use serde_json::{Value, json};

use super::verdict;
use crate::cli::terminal::{self, bytes, columns, counted, escape};

const EXAMPLES: &str = "\
Examples:
  permafrost audit vendas.permafrost --chunks
  permafrost audit s3://bucket/archive/ --json";

const BAR_WIDTH: f64 = 20.0;
const KEYS_SHOWN: usize = 12;

/// Show what an archive holds, from its header and index alone
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Audit {
    /// An archive, or a folder, glob or URL
    input: String,
    /// List the chunks too
    #[arg(long)]
    chunks: bool,
    /// Print JSON: an object for a file, an array for a folder or glob
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<ExitCode> {
        let outcomes = audit_each(context, &self.input).await?;
        let printed = match outcomes.as_slice() {
            [Ok(audit)] if self.json && audit.path == self.input => terminal::print_json(audit),
            [Err(error)] if error.path() == Some(&self.input) => return Err(error.clone().into()),
            _ if self.json => terminal::print_json(&Vec::from_iter(outcomes.iter().map(to_json))),
            _ => {
                let audits = Vec::from_iter(outcomes.iter().flatten());
                let mut parts =
                    Vec::from_iter(audits.iter().map(|audit| report(audit, self.chunks)));
                parts.extend(
                    audits.iter().any(|audit| audit.path != self.input).then(|| totals(&audits)),
                );
                terminal::print(parts.join("\n\n")).map_err(Into::into)
            }
        };
        for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
            crate::cli::report(&error.clone().into());
        }
        verdict(outcomes.iter().all(Result::is_ok), printed)
    }
}

fn to_json(outcome: &crate::Result<crate::Audit>) -> Value {
    match outcome {
        Ok(audit) => json!(audit),
        Err(error) => json!({ "path": error.path(), "error": error.to_string() }),
    }
}

fn totals(audits: &[&crate::Audit]) -> String {
    let rows: u64 = audits.iter().map(|audit| audit.orig_rows).sum();
    let stored: u64 = audits.iter().map(|audit| audit.file_bytes).sum();
    let ratio = audits.iter().map(|audit| audit.original_mb * 1e6).sum::<f64>() / stored as f64;
    // Dates in RFC 3339 sort as their text does.
    let next_expiry = audits.iter().filter_map(|audit| audit.expires_at.as_deref()).min();
    format!(
        "Total: {}, {}, {}, ratio {ratio:.2}; next expiry {}",
        counted(audits.len(), "file"),
        counted(rows, "row"),
        bytes(stored),
        next_expiry.unwrap_or("never")
    )
}

fn provenance(audit: &crate::Audit) -> impl Iterator<Item = Vec<String>> {
    let sources = audit.sources.iter().map(|source| {
        let (rows, size) = (counted(source.rows, "row"), bytes(source.bytes));
        let doubt = match (source.complete, source.extractable) {
            (false, _) => ", partly lost",
            (true, true) => ", extractable",
            (true, false) => "",
        };
        ("source", format!("{} ({rows}, {size}{doubt}) {}", source.name, source.sha256))
    });
    let deletions = audit.deletions.iter().map(|deletion| {
        ("erased", format!("{} on {}", counted(deletion.rows, "row"), deletion.at))
    });
    let losses = audit.losses.iter().map(|loss| {
        let rows = loss.rows.map_or_else(|| "some rows".to_owned(), |rows| counted(rows, "row"));
        let cells = match loss.columns.join(", ") {
            columns if columns.is_empty() => rows,
            columns => format!("{columns} of {rows}"),
        };
        ("lost", format!("{cells}, in a salvage on {}", loss.at))
    });
    sources.chain(deletions).chain(losses).map(|(label, text)| vec![label.to_owned(), text])
}

fn locked_report(audit: &crate::Audit) -> String {
    let facts = [
        ("format", format!("{}, encrypted; give --key-file to see more", audit.version)),
        (
            "table",
            format!("{}, {}", counted(audit.orig_rows, "row"), counted(audit.n_chunks, "chunk")),
        ),
        ("size", format!("{}, with {}% parity", bytes(audit.file_bytes), audit.parity_pct)),
        ("frozen", audit.freeze_date.clone().unwrap_or_default()),
        ("expires", audit.expires_at.clone().unwrap_or_else(|| "never".to_owned())),
        ("digest", audit.digest.clone()),
    ];
    let facts = facts.map(|(label, text)| vec![label.to_owned(), text]);
    format!("{}\n{}", escape(&audit.path), columns(&facts))
}

fn report(audit: &crate::Audit, lists_chunks: bool) -> String {
    if audit.locked {
        return locked_report(audit);
    }
    let encrypted = if audit.encrypted { ", encrypted" } else { "" };
    let quant =
        ["none", "high", "medium", "low"].get(usize::from(audit.quant)).unwrap_or(&"unknown");
    let more = if audit.partition_keys.len() > KEYS_SHOWN {
        format!(", … ({} in all)", audit.partition_keys.len())
    } else {
        String::new()
    };
    let keys = audit.partition_keys[..audit.partition_keys.len().min(KEYS_SHOWN)].join(", ");
    let facts = [
        (
            "format",
            Some(format!("{}, codec {}, quant {quant}{encrypted}", audit.version, audit.codec)),
        ),
        (
            "table",
            Some(format!(
                "{}, {}, {}",
                counted(audit.orig_rows, "row"),
                counted(audit.columns.len(), "column"),
                counted(audit.n_chunks, "chunk")
            )),
        ),
        ("size", Some(format!("{}, ratio {:.2}", bytes(audit.file_bytes), audit.ratio))),
        (
            "partitions",
            audit
                .partition_col
                .as_ref()
                .map(|_| format!("{}: {keys}{more}", audit.partition_cols.join(", "))),
        ),
        (
            "parity",
            Some(if audit.parity_pct == 0 {
                "none".to_owned()
            } else {
                format!("{}%", audit.parity_pct)
            }),
        ),
        ("frozen", audit.freeze_date.clone()),
        ("expires", Some(audit.expires_at.clone().unwrap_or_else(|| "never".to_owned()))),
        ("comment", Some(audit.comment.clone()).filter(|comment| !comment.is_empty())),
        ("sorted by", Some(audit.sort_by.join(", ")).filter(|keys| !keys.is_empty())),
        ("bloom filter", Some(audit.bloom_filter.join(", ")).filter(|names| !names.is_empty())),
        ("recipients", Some(audit.recipients.join(", ")).filter(|names| !names.is_empty())),
        ("digest", Some(audit.digest.clone())),
    ];
    let facts: Vec<_> = facts
        .into_iter()
        .filter_map(|(label, text)| Some(vec![label.to_owned(), text?]))
        .chain(provenance(audit))
        .collect();
    let table = |titles: &[&str], rows: Vec<Vec<String>>| {
        columns(&[vec![titles.iter().map(ToString::to_string).collect()], rows].concat())
    };
    let mut parts = vec![
        format!("{}\n{}", escape(&audit.path), columns(&facts)),
        table(
            &["column", "type", "predictor", "size", "share"],
            audit.col_predictors.iter().map(column_row).collect(),
        ),
    ];
    if lists_chunks {
        parts.push(table(
            &["chunk", "rows", "partition", "offset", "size", "sha256"],
            audit.index_entries.iter().map(chunk_row).collect(),
        ));
    }
    parts.join("\n\n")
}

fn column_row(column: &ColumnAudit) -> Vec<String> {
    let mut predictor = column.predictor.map(|predictor| predictor.to_string()).unwrap_or_default();
    if !column.depends_on.is_empty() {
        predictor += &format!(" (from {})", column.depends_on.join(", "));
    }
    let share = |percent: f64| {
        format!("{percent:5.1}% {}", "█".repeat((percent * BAR_WIDTH / 100.0).round() as usize))
    };
    vec![
        column.name.clone(),
        column.data_type.clone(),
        predictor,
        column.stored_bytes.map_or_else(|| "-".to_owned(), bytes),
        column.share_pct.map_or_else(|| "-".to_owned(), share),
        column.error_bound.map(|bound| format!("lossy: error {bound}")).unwrap_or_default(),
    ]
}

fn chunk_row(chunk: &ChunkAudit) -> Vec<String> {
    vec![
        chunk.chunk_id.to_string(),
        format!("{}-{}", chunk.row_start, chunk.row_end),
        chunk.part_key.clone(),
        chunk.byte_offset.to_string(),
        bytes(chunk.byte_len),
        chunk.sha256.chars().take(16).chain(['…']).collect(),
    ]
}
