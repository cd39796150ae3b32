//! Repairing archives from their parity and from other copies.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use permafrost_core::file::{RepairJob, RepairReport};
use permafrost_core::store::{Location, Object, Output, Place, Workers};
use permafrost_core::table::{Member, RepairTarget, Table};
use permafrost_format::{Error, ErrorExt, OptionName, Result};

use super::progress::Observer;
use super::{Progress, Stage, check_distinct, place_for_rows_of, table};

/// The options of [`repair`].
#[derive(Clone, Debug, Default)]
pub struct RepairOptions {
    output: Option<String>,
    copies: Vec<String>,
    overwrite: bool,
    observer: Observer,
}

impl RepairOptions {
    /// Replaces each damaged file where it lies, from its own parity.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves the input alone and writes the original here, also if the input is intact. The
    /// input must then be one file.
    pub fn with_output(mut self, output: impl Into<String>) -> Self {
        self.output = Some(output.into());
        self
    }

    /// Adds another copy to take intact parts from. It may be damaged too, and is never changed.
    ///
    /// For a folder, name a folder: its files are matched by their paths inside it.
    pub fn with_copy(mut self, copy: impl Into<String>) -> Self {
        self.copies.push(copy.into());
        self
    }

    /// Whether an existing output may be replaced.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }
}

/// Restores a file, or each archive in a folder or glob, byte for byte.
///
/// A file is replaced atomically, and only once every byte of the result has matched its digest.
/// One that is intact or beyond repair is left alone. That is no error: it is in the reports, one
/// for each file.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{RepairOptions, repair};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// # datafusion_permafrost::freeze(ctx.sql("SELECT * FROM range(10)").await?, "x.permafrost", &Default::default()).await?;
/// let original = std::fs::read("x.permafrost")?;
/// std::fs::write("x.permafrost", [b"oops", &original[4..]].concat())?;
/// let reports = repair(&ctx, "x.permafrost", &RepairOptions::new()).await?;
/// assert!(reports[0].repaired);
/// assert_eq!(std::fs::read("x.permafrost")?, original);
/// # Ok(()) }
/// ```
pub async fn repair(
    ctx: &SessionContext,
    location: &str,
    options: &RepairOptions,
) -> Result<Vec<RepairReport>> {
    let inputs = Files::list(ctx, location).await?;
    let output = output_for(ctx, location, &inputs, options).await?;
    let target = output.as_ref().map_or(RepairTarget::InPlace, |place| RepairTarget::Output {
        place,
        overwrite: options.overwrite,
    });
    let mut copies = Vec::new();
    for copy in &options.copies {
        let files = Files::list(ctx, copy).await?;
        if files.members.contains_key("") && inputs.members.len() > 1 {
            let message = "this is one file, and the input is many; name a folder of copies";
            return Err(Error::option(message).in_file(copy));
        }
        copies.push(files);
    }

    let workers = Workers::new(ctx.copied_config().target_partitions())?;
    let total = inputs.members.values().map(|member| member.object.meta.size).sum();
    let mut done = 0;
    let mut reports = Vec::new();
    for (inner_path, member) in &inputs.members {
        let observer = options.observer.clone();
        let size = member.object.meta.size;
        let progress = move |position: u64| {
            observer.report(Stage::Repairing, done + position.min(size), Some(total));
        };
        let copy_in = |files: &Files| files.copy_of(member, inner_path, inputs.members.len());
        let job = RepairJob {
            input: member.object.clone(),
            copies: copies.iter().filter_map(copy_in).collect(),
            workers: workers.clone(),
            progress: Arc::new(progress),
        };
        reports.push(inputs.table.repair(member, job, target).await);
        done += size;
    }
    reports.extend(inputs.unrepaired);
    Ok(reports)
}

/// The place of the output, if one is named and can be written.
async fn output_for(
    ctx: &SessionContext,
    location: &str,
    inputs: &Files,
    options: &RepairOptions,
) -> Result<Option<Place>> {
    let Some(output) = &options.output else {
        return Ok(None);
    };
    if let count @ 2.. = inputs.members.len() {
        let message =
            format!("this names {count} archives, and {} goes with one", OptionName("output"));
        return Err(Error::option(message).in_file(location));
    }
    let output = Location::parse_literal(output)?;
    for input in options.copies.iter().map(String::as_str).chain([location]) {
        check_distinct(ctx, input, &output).await?;
    }
    let output = place_for_rows_of(ctx, location, &output).await?;
    Output::check(&output, options.overwrite).await.map(|()| Some(output))
}

/// The archives that a location names, by their paths inside its folder. A file has the empty path.
struct Files {
    table: Table,
    members: BTreeMap<String, Member>,
    /// For the files that are missing from a manifest's folder, or from the manifest.
    unrepaired: Vec<RepairReport>,
}

impl Files {
    async fn list(ctx: &SessionContext, location: &str) -> Result<Self> {
        let table = table(ctx, location)?.behind_links().await?;
        let survey = table.survey().await?.found()?;
        let unrepaired = survey.unrepaired();
        let keyed =
            |member: Member| (table.place().relative(&member.path).unwrap_or_default(), member);
        let members = survey.members.into_iter().map(keyed).collect();
        Ok(Self { table, members, unrepaired })
    }

    /// The copy of `input`, which lies at `inner_path` among `inputs` files.
    fn copy_of(&self, input: &Member, inner_path: &str, inputs: usize) -> Option<Object> {
        let only_file = self.members.get("").filter(|_| inputs == 1);
        let path = if inner_path.is_empty() { input.path.filename()? } else { inner_path };
        only_file.or_else(|| self.members.get(path)).map(|copy| copy.object.clone())
    }
}
