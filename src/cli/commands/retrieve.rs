//! `permafrost retrieve`

use datafusion::prelude::SessionContext;

use super::wrong_option;
use crate::cli::progress::Bar;
use crate::cli::terminal::{self, bytes, counted, escape};
use crate::{FileState, Filter, RetrieveOptions, RetrieveReport, RetrievedFile, retrieve};

const EXAMPLES: &str = "\
Examples:
  permafrost retrieve s3://bucket/vendas/ --where \"ano = 2015\"
  permafrost retrieve s3://bucket/vendas/ --where \"ano = 2015\" --yes --wait";

/// List the files that hold some rows, and have those in cold storage restored with --yes
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Retrieve {
    /// A folder, glob or file in a bucket
    folder: String,
    /// Only the files that may hold rows for which this holds
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    condition: Option<String>,
    /// How long S3 keeps them readable [default: 7]
    #[arg(long, value_name = "N")]
    days: Option<u32>,
    /// bulk, standard or expedited; sooner costs more
    #[arg(long, default_value = "bulk")]
    tier: String,
    /// Ask the store for the cold ones. That costs money
    #[arg(long)]
    yes: bool,
    /// Wait until no file is being restored, which takes hours
    #[arg(long)]
    wait: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Retrieve {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<()> {
        let options = RetrieveOptions::new().with_restore(self.yes).with_wait(self.wait);
        let options = options.with_tier(self.tier.parse().map_err(wrong_option)?);
        let options = self.days.into_iter().fold(options, RetrieveOptions::with_days);
        let options =
            self.condition.map(Filter::sql).into_iter().fold(options, RetrieveOptions::with_filter);
        options.validate().map_err(wrong_option)?;

        let bar = Bar::new();
        let report =
            retrieve(context, &self.folder, &options.with_progress(bar.observer())).await?;
        drop(bar);
        match self.json {
            true => terminal::print_json(&report),
            false => Ok(terminal::print(describe(&report))?),
        }
    }
}

fn describe(report: &RetrieveReport) -> String {
    if report.files.is_empty() {
        return format!("No file in {} holds such rows.", escape(&report.path));
    }
    let line = |file: &RetrievedFile| {
        let rows = file.rows.map(|rows| counted(rows, "row")).unwrap_or_default();
        vec![file.path.clone(), rows, bytes(file.bytes), format!("{:?}", file.state).to_lowercase()]
    };
    let total = |state: FileState| {
        let files = report.files.iter().filter(|file| file.state == state);
        let size = bytes(files.clone().map(|file| file.bytes).sum());
        Some(files.count())
            .filter(|&count| count > 0)
            .map(|it| format!("{} of {size}", counted(it, "file")))
    };
    let outlook = match (total(FileState::Cold), total(FileState::Restoring)) {
        (Some(cold), _) => format!("Cold: {cold}. Nothing was asked for; --yes does that."),
        (None, Some(restoring)) => format!("Being restored: {restoring}. --wait waits for that."),
        (None, None) => "All can be read now.".to_owned(),
    };
    format!("{}\n{outlook}", terminal::columns(&Vec::from_iter(report.files.iter().map(line))))
}
