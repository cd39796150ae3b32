//! `permafrost diff`

use std::collections::BTreeMap;
use std::process::ExitCode;

use crate::{DiffOptions, DiffReport, diff, parse_column_names};
use datafusion::prelude::SessionContext;

use super::options::InputFlags;
use super::output::shown;
use super::{usage, verdict, wrong_option};
use crate::cli::progress::Bar;
use crate::cli::terminal::{self, columns, counted, escape};

const EXAMPLES: &str = "\
Examples:
  permafrost diff vendas.csv vendas.permafrost
  permafrost diff old/ new/ --key id

The order of rows does not count, and duplicates do. The exit status is 1 if they differ.";

/// Compare the rows of two files, archives or folders
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// A source file, a database, an archive, a folder, a glob or a URL
    left: String,
    /// Another one
    right: String,
    /// Pair the rows that differ by these columns, and show what has changed
    #[arg(long, value_name = "COLUMNS")]
    key: Vec<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputFlags,
}

impl Diff {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<ExitCode> {
        if self.left == "-" && self.right == "-" {
            return Err(usage("standard input can be only one of the two").into());
        }
        let key = parse_column_names(&self.key.join(",")).map_err(wrong_option)?;
        let (input, bar) = (self.input.options().map_err(wrong_option)?, Bar::new());
        let options =
            DiffOptions::new().with_key(key).with_input(input).with_progress(bar.observer());
        let report = diff(context, &self.left, &self.right, &options).await?;
        drop(bar);
        let printed = match self.json {
            true => terminal::print_json(&report),
            false => terminal::print(describe(&report, [&shown(&self.left), &shown(&self.right)]))
                .map_err(Into::into),
        };
        verdict(report.same, printed)
    }
}

fn show(value: &Option<String>) -> String {
    value.as_ref().map_or_else(|| "NULL".to_owned(), |text| format!("\"{text}\""))
}

fn describe(report: &DiffReport, [left, right]: [&str; 2]) -> String {
    if report.same {
        let bytes = match report.same_bytes {
            Some(true) => "\n`permafrost extract` gives the very same bytes.",
            Some(false) => {
                "\nOnly the values were compared: `permafrost extract` does not give these bytes."
            }
            None => "",
        };
        return format!(
            "{left} and {right} have the same {}{bytes}",
            counted(report.left_rows, "row")
        );
    }
    let mut parts = vec![format!("{left} and {right} differ")];
    for (name, own_columns, rows, all_rows, examples) in [
        (
            left,
            &report.columns_only_left,
            report.only_left,
            report.left_rows,
            &report.left_examples,
        ),
        (
            right,
            &report.columns_only_right,
            report.only_right,
            report.right_rows,
            &report.right_examples,
        ),
    ] {
        if !own_columns.is_empty() {
            parts.push(format!("Columns only in {name}: {}", escape(&own_columns.join(", "))));
        }
        parts.push(format!("Only in {name}: {} of {}", rows, counted(all_rows, "row")));
        let cells = |row: &BTreeMap<_, _>| {
            report.columns.iter().filter_map(|column| row.get(column)).map(show).collect()
        };
        let table =
            Vec::from_iter([report.columns.clone()].into_iter().chain(examples.iter().map(cells)));
        parts.extend((!examples.is_empty()).then(|| columns(&table)));
    }
    if let Some(changed) = report.changed.filter(|&changed| changed > 0) {
        let counts = Vec::from_iter(
            report.changed_columns.iter().map(|(name, count)| format!("{name} in {count}")),
        );
        parts.push(format!(
            "Of those, {} changed: {}",
            counted(changed, "row"),
            escape(&counts.join(", "))
        ));
        let mut table = Vec::new();
        for row in &report.changed_examples {
            let key = Vec::from_iter(
                row.key.iter().map(|(name, value)| format!("{name} = {}", show(value))),
            )
            .join(", ");
            let changes = row.left.iter().zip(row.right.values());
            table.extend(changes.map(|((name, old), new)| {
                vec![key.clone(), name.clone(), format!("{} → {}", show(old), show(new))]
            }));
        }
        parts.push(columns(&table));
    }
    parts.join("\n")
}
