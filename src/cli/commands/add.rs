//! `permafrost add`

use datafusion::prelude::SessionContext;

use super::freeze::describe_spelling;
use super::options::FreezeFlags;
use super::{reading, wrong_option};
use crate::cli::progress::Bar;
use crate::cli::terminal::{self, counted, escape};
use crate::{AddOptions, AddReport, AddedFile, SameContent, add};

const EXAMPLES: &str = "\
Examples:
  permafrost add 2021-01.csv --to archive/ --types 'total=decimal(12,2)' --expires 2028-12-31
  permafrost add export.csv --to s3://bucket/archive/ --source-name 2021-02.csv
  permafrost add 2021-01.csv --to archive/ --replace
  permafrost add postgres://app@localhost/shop --table orders --where \"placed < '2020-01-01'\" --to archive/ --delete-source";

/// Freeze files into a folder, each once, with the types that the folder has
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Add {
    /// Files, folders, globs, URLs or one database, or - for standard input. An archive inside the folder is taken in as it is
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<String>,
    /// The folder, on disk or in a bucket
    #[arg(long, value_name = "FOLDER")]
    to: String,
    /// Record the input under this name instead of its own
    #[arg(long, value_name = "NAME")]
    source_name: Option<String>,
    /// Swap out the rows that came from another file of the same name
    #[arg(long)]
    replace: bool,
    /// Replace it even though rows were erased from it, which that may bring back
    #[arg(long)]
    force: bool,
    /// For a file that has another's bytes under a new name: add its rows too, or skip it
    #[arg(long, value_name = "add|skip")]
    same_content: Option<SameContent>,
    /// Delete a table's rows from the database, once they have been read back from the folder and compared
    #[arg(long)]
    delete_source: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: FreezeFlags,
}

impl Add {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<()> {
        let (inputs, bar) = (Vec::from_iter(self.inputs.iter().map(String::as_str)), Bar::new());
        let freeze = self.flags.options(false)?.with_progress(bar.observer());
        let options = AddOptions::new(freeze).with_replace(self.replace).with_force(self.force);
        let options = options.with_delete_source(self.delete_source);
        let options = self.same_content.into_iter().fold(options, AddOptions::with_same_content);
        let options = self.source_name.into_iter().fold(options, AddOptions::with_source_name);
        options.validate(&inputs).map_err(wrong_option)?;

        let report = add(context, &inputs, &self.to, &options).await?;
        drop(bar);
        if report.added.iter().any(|file| !file.encrypted) {
            terminal::warn_if_key_is_set();
        }
        report.input.iter().for_each(reading::warn);
        if self.json {
            terminal::print_json(&report)
        } else {
            Ok(terminal::print(describe(&report))?)
        }
    }
}

fn describe(report: &AddReport) -> String {
    let taken_in = report.taken_in.iter().map(|path| format!("Took in {path} as it is"));
    let skipped = report.skipped.iter().map(|file| {
        let AddedFile { input, path, name, .. } = file;
        format!("Skipped a file that was added already: {input}, which {path} holds as {name}")
    });
    let added = report.added.iter().map(|file| {
        let verb = if file.replaced { "Replaced" } else { "Added" };
        format!("{verb} {}: {} in {}", file.name, counted(file.rows, "row"), file.path)
    });
    let mut lines = Vec::from_iter(taken_in.chain(skipped).chain(added).map(|line| escape(&line)));
    lines.extend(
        (report.known > 0).then(|| {
            format!("Skipped {} that the folder has already", counted(report.known, "row"))
        }),
    );
    lines.extend((report.deleted > 0).then(|| {
        format!(
            "Deleted {} from the table, after reading them back from the folder",
            counted(report.deleted, "row")
        )
    }));
    if lines.is_empty() && report.input.is_some() {
        lines.push("There are no such rows.".to_owned());
    }
    let mut facts = Vec::from_iter(report.input.iter().flat_map(reading::describe));
    let spelling = describe_spelling(report.spelling_mb / report.stored_mb, report.spelling_mb);
    facts.extend((!spelling.is_empty()).then(|| vec!["original".to_owned(), spelling]));
    lines.extend((!facts.is_empty()).then(|| terminal::columns(&facts)));
    if lines.is_empty() {
        "The manifest lists all of these already.".to_owned()
    } else {
        lines.join("\n")
    }
}
