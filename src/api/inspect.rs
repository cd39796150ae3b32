//! Auditing, verifying and salvaging.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use permafrost_core::file::{
    self, Archive, Audit, Inspection, SalvageJob, SalvageReport, VerifyReport,
};
use permafrost_core::store::{Location, Place};
use permafrost_core::table::{Member, Survey, open_each, open_locked, put_file, verify_all};
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, OptionName, Result};

use super::progress::Observer;
use super::{Progress, Stage, check_distinct, table};
use crate::sql::{environment, place, read_options};

/// Reads the header and index of one archive. No chunk is decompressed, and no key is needed.
///
/// ```
/// use datafusion::prelude::SessionContext;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// # datafusion_permafrost::freeze(ctx.sql("SELECT * FROM range(10)").await?, "x.permafrost", &Default::default()).await?;
/// let audit = datafusion_permafrost::audit(&ctx, "x.permafrost").await?;
/// assert_eq!((audit.version.as_str(), audit.orig_rows), ("2.1", 10));
/// # Ok(()) }
/// ```
pub async fn audit(ctx: &SessionContext, path: &str) -> Result<Audit> {
    audit_of(ctx, only_file(ctx, path).await?.open().await).await
}

/// Like [`audit`], for each archive of a folder or glob.
pub async fn audit_all(ctx: &SessionContext, location: &str) -> Result<Vec<Audit>> {
    let members = table(ctx, location)?.survey().await?.found()?.into_members()?;
    let mut audits = Vec::new();
    for archive in open_locked(&members).await? {
        audits.push(audit_of(ctx, Ok(archive)).await?);
    }
    Ok(audits)
}

/// Like [`audit_all`], but a file that cannot be opened gives its error in its place.
pub async fn audit_each(ctx: &SessionContext, location: &str) -> Result<Vec<Result<Audit>>> {
    let survey = table(ctx, location)?.survey().await?.found()?;
    let opened = open_each(&survey.members).await.into_iter();
    let audits = futures::future::join_all(opened.map(|archive| audit_of(ctx, archive))).await;
    Ok(audits.into_iter().chain(survey.faults().into_iter().map(Err)).collect())
}

async fn audit_of(ctx: &SessionContext, opened: Result<Archive>) -> Result<Audit> {
    let mut archive = opened?;
    if archive.description.bytes_repaired > 0 || archive.description.header.is_locked() {
        let read = read_options(ctx.copied_config().options(), &ReadOptions::new());
        archive.disclose_repair(&read).await?;
        archive = archive.unlock_if_keyed(&read).await?;
    }
    Ok(archive.audit())
}

async fn only_file(ctx: &SessionContext, path: &str) -> Result<Member> {
    only_member(&table(ctx, path)?.survey().await?.found()?, path).cloned()
}

fn only_member<'a>(survey: &'a Survey, path: &str) -> Result<&'a Member> {
    match (survey.faults().into_iter().next(), survey.members.as_slice()) {
        (Some(fault), _) => Err(fault),
        (None, [only]) => Ok(only),
        (None, all) => {
            Err(Error::option(format!("this names {} archives; name one", all.len())).in_file(path))
        }
    }
}

/// The options of [`verify`].
#[derive(Clone, Debug, Default)]
pub struct VerifyOptions {
    deep: bool,
    expected_digest: Option<String>,
    read: ReadOptions,
    observer: Observer,
}

impl VerifyOptions {
    /// Checks every digest and decompresses no chunk.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also decodes every value, and checks the index's bounds and counts against them.
    pub fn with_deep(mut self, deep: bool) -> Self {
        self.deep = deep;
        self
    }

    /// Also compares the archive's fingerprint with this one, in hexadecimal.
    pub fn with_expected_digest(mut self, digest: impl AsRef<str>) -> Self {
        self.expected_digest = Some(digest.as_ref().trim().to_ascii_lowercase());
        self
    }

    /// Checks what can be checked without a file. [`verify`] does this first.
    pub fn validate(&self) -> Result<()> {
        match &self.expected_digest {
            Some(digest) if hex::decode_to_slice(digest, &mut [0; 32]).is_err() => {
                let option = OptionName("expected_digest");
                Err(Error::option(format!("{option} takes 64 hexadecimal digits")))
            }
            _ => Ok(()),
        }
    }

    /// The key, for a deep check of encrypted archives.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.read = options;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }
}

/// Checks every byte of a file, or of each archive in a folder or glob, in constant memory.
///
/// Damage is no error: it is in the reports, one for each file.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{VerifyOptions, verify};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// # datafusion_permafrost::freeze(ctx.sql("SELECT * FROM range(10)").await?, "archive/x.permafrost", &Default::default()).await?;
/// let reports = verify(&ctx, "archive/", &VerifyOptions::new().with_deep(true)).await?;
/// assert!(reports.iter().all(|report| report.ok));
/// # Ok(()) }
/// ```
pub async fn verify(
    ctx: &SessionContext,
    location: &str,
    options: &VerifyOptions,
) -> Result<Vec<VerifyReport>> {
    options.validate()?;
    let found = table(ctx, location)?.survey().await?.found()?;
    if options.expected_digest.is_some() {
        only_member(&found, location)?;
    }
    let total = found.members.iter().map(|file| file.object.meta.size).sum();
    let observer = options.observer.clone();
    let inspection = Inspection {
        deep: options.deep,
        expected_digest: options.expected_digest.clone(),
        read: read_options(ctx.copied_config().options(), &options.read),
        progress: Arc::new(move |done| observer.report(Stage::Verifying, done, Some(total))),
    };
    Ok(verify_all(found, inspection).await)
}

/// The options of [`salvage`].
#[derive(Clone, Debug, Default)]
pub struct SalvageOptions {
    overwrite: bool,
    keep_partial: bool,
    read: ReadOptions,
    observer: Observer,
}

impl SalvageOptions {
    /// Refuses to replace an existing output.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether an existing output may be replaced. The input never is.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// Whether to keep the rows of a chunk that has lost only some columns, with NULL in those.
    /// The report's `lost_cells` says which cells they are.
    pub fn with_keep_partial(mut self, keep_partial: bool) -> Self {
        self.keep_partial = keep_partial;
        self
    }

    /// The key, for an encrypted input.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.read = options;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }
}

/// Writes every intact chunk of a damaged archive to a new one in format 2, and reports the rest.
/// What parity can rebuild counts as intact.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{SalvageOptions, salvage};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// # datafusion_permafrost::freeze(ctx.sql("SELECT * FROM range(10)").await?, "x.permafrost", &Default::default()).await?;
/// let bytes = std::fs::read("x.permafrost")?;
/// std::fs::write("cut.permafrost", &bytes[..bytes.len() - 50])?;
/// let report = salvage(&ctx, "cut.permafrost", "saved.permafrost", &SalvageOptions::new()).await?;
/// assert!(report.complete);
/// # Ok(()) }
/// ```
pub async fn salvage(
    ctx: &SessionContext,
    input: &str,
    output: &str,
    options: &SalvageOptions,
) -> Result<SalvageReport> {
    let input = only_file(ctx, input).await?;
    let output = Location::parse_literal(output)?;
    check_distinct(ctx, &input.object.name, &output).await?;
    let mut environment = environment(&ctx.task_ctx())?;
    environment.access = input.object.access();
    environment.on_rows = Arc::new(options.observer.counter(Stage::Writing, None));
    let read = read_options(ctx.copied_config().options(), &options.read);
    let job =
        SalvageJob { read, overwrite: options.overwrite, keeps_partial: options.keep_partial };
    let write =
        |place: Place| async move { file::salvage(&input.object, &place, job, &environment).await };
    let (_, report) =
        put_file(&place(&ctx.runtime_env(), &output)?, options.overwrite, write).await?;
    Ok(report)
}
