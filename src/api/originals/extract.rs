//! Writing an archive's sources as they were.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use permafrost_core::file::{self, Archive, Environment, Extracted, Piece};
use permafrost_core::store::{Location, Need, Output, Place};
use permafrost_format::layout::{SourceRecord, is_text_source};
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};
use serde::Serialize;

use super::names::{Names, answers_to, unpacked};
use crate::api::export::emit;
use crate::api::progress::Observer;
use crate::api::{Progress, STANDARD_STREAM, Stage, session_read, table};
use crate::sql::{environment, place};

/// The options of [`extract`].
#[derive(Clone, Debug, Default)]
pub struct ExtractOptions {
    sources: Vec<String>,
    overwrite: bool,
    read: ReadOptions,
    observer: Observer,
}

impl ExtractOptions {
    /// Extracts every source, and refuses to replace an existing file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the sources of these names. A compressor's extension may be left out.
    pub fn with_sources(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.sources = names.into_iter().map(Into::into).collect();
        self
    }

    /// Whether existing files may be replaced.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// The key, for encrypted archives.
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

/// What became of one source. A list of these is what `permafrost extract --json` prints.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ExtractedFile {
    /// The name under which it is recorded.
    pub name: String,
    /// The archive that holds it.
    pub archive: String,
    /// Where it was written, if it was.
    pub path: Option<String>,
    /// Whether that has its very bytes, or those inside it if it was compressed.
    pub exact: bool,
    /// The size of what was written.
    pub bytes: u64,
    /// What `sha256sum` prints for that.
    pub sha256: Option<String>,
    /// The rows that it had, and that were left out because they are erased or lost.
    pub rows_gone: u64,
    /// Why it is not exact.
    pub reason: Option<String>,
}

/// Writes the sources of an archive, or of a folder or glob of them, into `folder` under their own
/// names, and checks each against its SHA-256. A `folder` of `-` prints the one source.
///
/// A source that cannot be given exactly is no error: its report says why.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{ExtractOptions, extract, freeze_file};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let (ctx, text) = (SessionContext::new(), "id;total\r\n1;2,50\r\n2;NA");
/// std::fs::write("sales.csv", text)?;
/// freeze_file(&ctx, "sales.csv", "sales.permafrost", &Default::default()).await?;
/// assert!(extract(&ctx, "sales.permafrost", "restored/", &ExtractOptions::new()).await?[0].exact);
/// assert_eq!(std::fs::read_to_string("restored/sales.csv")?, text);
/// # Ok(()) }
/// ```
pub async fn extract(
    ctx: &SessionContext,
    location: &str,
    folder: &str,
    options: &ExtractOptions,
) -> Result<Vec<ExtractedFile>> {
    let read = session_read(ctx, &options.read);
    let archives = table(ctx, location)?.open(&read).await?.archives;
    let mut jobs = choose(&archives, &options.sources).map_err(|error| error.in_file(location))?;
    let count: usize = jobs.iter().map(|job| job.wanted.len()).sum();
    if folder == STANDARD_STREAM && count > 1 {
        let option = OptionName("source");
        let message =
            format!("only one of its {count} sources can be printed; name it with {option}");
        return Err(Error::option(message).in_file(location));
    }
    if folder != STANDARD_STREAM {
        let (folder, mut names) =
            (place(&ctx.runtime_env(), &Location::parse_literal(folder)?)?, Names::default());
        for job in &mut jobs {
            job.place_in(&folder, &mut names, options.overwrite, &archives).await?;
        }
    }

    let is_read = |job: &&Job| job.wanted.values().any(|wanted| wanted.report.reason.is_none());
    let need = Need::of(jobs.iter().filter(is_read).map(|job| &job.archive.object));
    need.check().await?;

    let environment = environment(&ctx.task_ctx())?;
    let sources = jobs.iter().flat_map(|job| job.wanted.values());
    let count =
        options.observer.counter(Stage::Writing, Some(sources.map(|it| it.record.rows).sum()));
    let mut reports = Vec::new();
    for mut job in jobs {
        match job.run(&environment, &read, options.overwrite, &count).await {
            Err(error) if error.is_fault_of_file() => job.fail(&error),
            outcome => outcome?,
        }
        reports.extend(job.wanted.into_values().map(|wanted| wanted.report));
    }
    Ok(reports)
}

/// The sources that are wanted of one archive, by their positions.
struct Job<'a> {
    archive: &'a Archive,
    wanted: BTreeMap<usize, Wanted<'a>>,
}

struct Wanted<'a> {
    record: &'a SourceRecord,
    /// Absent for standard output, and for what cannot be given.
    place: Option<Place>,
    report: ExtractedFile,
}

fn choose<'a>(archives: &'a [Archive], names: &[String]) -> Result<Vec<Job<'a>>> {
    let (mut jobs, mut given) = (Vec::new(), HashSet::new());
    for archive in archives {
        let description = &archive.description;
        let mut wanted = BTreeMap::new();
        for (position, record) in description.header.provenance.sources.iter().enumerate() {
            let spelt = description.originals.sources.get(&position).map(|(_, rows)| *rows);
            // An archive that was added stands for its own sources, which are listed too.
            let is_wanted = match names {
                [] => !record.settings.is_empty(),
                _ => names.iter().any(|name| answers_to(record, name)),
            };
            if is_wanted
                && (spelt != Some(record.rows) || given.insert((&record.name, &record.sha256)))
            {
                let report = ExtractedFile {
                    name: record.name.clone(),
                    archive: archive.object.name.clone(),
                    reason: spelt
                        .is_none()
                        .then(|| why_not(record, description.header.has_spelling)),
                    ..ExtractedFile::default()
                };
                wanted.insert(position, Wanted { record, place: None, report });
            }
        }
        jobs.extend((!wanted.is_empty()).then_some(Job { archive, wanted }));
    }

    let records = || jobs.iter().flat_map(|job| job.wanted.values()).map(|wanted| wanted.record);
    let message = match names.iter().find(|name| !records().any(|it| answers_to(it, name))) {
        Some(name) => format!("it has no source named {name:?}; `permafrost audit` lists them"),
        None if jobs.is_empty() => "it records no file that its rows came from".to_owned(),
        None => return Ok(jobs),
    };
    Err(Error::new(ErrorKind::NotFound, message))
}

fn why_not(record: &SourceRecord, has_spelling: bool) -> String {
    let cause = match (is_text_source(record), record.complete) {
        (false, _) => "only CSV, JSON and lines are kept byte for byte",
        (true, false) if has_spelling => "its spelling was lost to damage",
        (true, _) => "it was frozen without its spelling",
    };
    format!("{cause}; `permafrost unfreeze` gives its values")
}

impl Job<'_> {
    /// Finds out before anything is written that a file is in the way.
    async fn place_in(
        &mut self,
        folder: &Place,
        names: &mut Names,
        overwrite: bool,
        archives: &[Archive],
    ) -> Result<()> {
        for wanted in self.wanted.values_mut().filter(|it| it.report.reason.is_none()) {
            let record = wanted.record;
            let stays_packed = record.settings.get("input_format").is_some_and(|it| it == "lines")
                && !record.settings.contains_key("lines");
            let path = names.take(if stays_packed { &record.name } else { unpacked(&record.name) });
            let mut place = folder.join(&path)?;
            place.access = self.archive.object.access();
            if let Some(link) = folder.link_towards(&path) {
                let message = "this is a link, which may lead out of the folder; remove it";
                return Err(Error::new(ErrorKind::AlreadyExists, message).in_file(link.display()));
            }
            if archives.iter().any(|archive| archive.object.meta.location == place.path) {
                let message = "the output would replace its own input; name another folder";
                return Err(Error::option(message).in_file(&place.name));
            }
            Output::check(&place, overwrite).await?;
            wanted.place = Some(place);
        }
        Ok(())
    }

    async fn run(
        &mut self,
        environment: &Environment,
        read: &ReadOptions,
        overwrite: bool,
        count: &(impl Fn(usize) + Sync),
    ) -> Result<()> {
        let possible = self.wanted.iter().filter(|(_, it)| it.report.reason.is_none());
        let positions = BTreeSet::from_iter(possible.map(|(&position, _)| position));
        let mut pieces = file::extract(environment, self.archive, &positions, read).await?;
        let (mut position, mut output) = (0, None);
        let copy = async {
            while let Some(piece) = pieces.try_next().await? {
                match piece {
                    Piece::Start(next) => {
                        position = next;
                        if let Some(place) = &self.wanted[&position].place {
                            output = Some(Output::create(place, overwrite).await?);
                        }
                    }
                    Piece::Bytes(bytes) => emit(&mut output, bytes).await?,
                    Piece::End(extracted) => {
                        if let Some(output) = output.take() {
                            output.commit(Ok(())).await?;
                        }
                        self.wanted.entry(position).and_modify(|wanted| wanted.succeed(extracted));
                        count(self.wanted[&position].record.rows as usize);
                    }
                }
            }
            Ok(())
        };
        let outcome = copy.await;
        match output {
            Some(unfinished) => unfinished.commit(outcome).await,
            None => outcome,
        }
    }

    /// For those that were not reached.
    fn fail(&mut self, error: &Error) {
        for wanted in self.wanted.values_mut().filter(|it| it.report.path.is_none()) {
            wanted.report.reason.get_or_insert_with(|| error.to_string());
        }
    }
}

impl Wanted<'_> {
    fn succeed(&mut self, Extracted { bytes, sha256, rows_gone }: Extracted) {
        let path = self.place.as_ref().map_or(STANDARD_STREAM, |place| &place.name);
        let cause = if self.record.complete { "erased" } else { "erased or lost to damage" };
        let reason =
            format!("it lacks {rows_gone} of its {} rows, which were {cause}", self.record.rows);
        self.report = ExtractedFile {
            path: Some(path.to_owned()),
            exact: rows_gone == 0,
            bytes,
            sha256: Some(hex::encode(sha256)),
            rows_gone,
            reason: (rows_gone > 0).then_some(reason),
            ..std::mem::take(&mut self.report)
        };
    }
}
