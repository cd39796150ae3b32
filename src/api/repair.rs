//! Repairing archives from their parity and from other copies.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use permafrost_core::internal::{
    self, ErrorExt, Listed, Location, Object, OptionName, Output, Place, RepairJob, Survey, Workers,
};
use permafrost_core::{Error, RepairReport, Result};

use super::progress::Observer;
use super::{Progress, Stage, check_distinct};
use crate::sql::{place, survey};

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
    let runtime = ctx.runtime_env();
    let inputs = Files::list(ctx, location).await?;
    let output = options.output.as_deref().map(Location::parse_literal).transpose()?;
    if let Some(output) = &output {
        if inputs.objects.len() > 1 {
            let message = format!(
                "this names {} archives, and {} goes with one",
                inputs.objects.len(),
                OptionName("output")
            );
            return Err(Error::option(message).in_file(location));
        }
        for input in options.copies.iter().map(String::as_str).chain([location]) {
            check_distinct(ctx, input, output).await?;
        }
        Output::check(&place(&runtime, output)?, options.overwrite).await?;
    }
    let mut copies = Vec::new();
    for copy in &options.copies {
        let files = Files::list(ctx, copy).await?;
        if files.objects.contains_key("") && inputs.objects.len() > 1 {
            let message = "this is one file, and the input is many; name a folder of copies";
            return Err(Error::option(message).in_file(copy));
        }
        copies.push(files);
    }
    let workers = Workers::new(ctx.copied_config().target_partitions())?;
    let total = inputs.objects.values().map(|object| object.meta.size).sum();
    let mut done = 0;
    let mut reports = Vec::new();
    for (inner_path, object) in &inputs.objects {
        let observer = options.observer.clone();
        let size = object.meta.size;
        let progress = move |position: u64| {
            observer.report(Stage::Repairing, done + position.min(size), Some(total));
        };
        let job = RepairJob {
            copies: copies
                .iter()
                .filter_map(|files| files.copy_of(object, inner_path, inputs.objects.len()))
                .collect(),
            input: object.clone(),
            output: match &output {
                Some(output) => place(&runtime, output)?,
                None if inner_path.is_empty() => inputs.root.clone(),
                None => inputs.root.join(inner_path)?,
            },
            is_in_place: output.is_none(),
            overwrite: options.overwrite,
            workers: workers.clone(),
            progress: Arc::new(progress),
        };
        reports.push(internal::repair(job).await);
        done += size;
    }
    reports.extend(inputs.faults.iter().map(internal::unrepaired));
    Ok(reports)
}

/// The archives that a location names, by their paths inside its folder. A file has the empty path.
struct Files {
    /// The folder before any glob, or the file.
    root: Place,
    objects: BTreeMap<String, Object>,
    /// The files that are missing from a manifest's folder, or from the manifest.
    faults: Vec<Error>,
}

impl Files {
    async fn list(ctx: &SessionContext, location: &str) -> Result<Self> {
        let location = Location::parse(location)?;
        let root = place(&ctx.runtime_env(), &location)?;
        let keyed = |Listed { object, .. }| {
            let inner = object.meta.location.as_ref().get(root.path.as_ref().len()..);
            (inner.unwrap_or_default().trim_start_matches('/').to_owned(), object)
        };
        let Survey { listed, faults } = survey(&ctx.runtime_env(), &location).await?;
        let objects = listed.into_iter().map(keyed).collect();
        Ok(Self { root, objects, faults })
    }

    /// The copy of `input`, which lies at `inner_path` among `inputs` files.
    fn copy_of(&self, input: &Object, inner_path: &str, inputs: usize) -> Option<Object> {
        let only_file = self.objects.get("").filter(|_| inputs == 1);
        let path = if inner_path.is_empty() { input.meta.location.filename()? } else { inner_path };
        only_file.or_else(|| self.objects.get(path)).cloned()
    }
}
