//! Finding the cold files that hold some rows, and having their store restore them.

use std::collections::HashSet;
use std::time::Duration;

use datafusion::prelude::SessionContext;
use object_store::path::Path;
use permafrost_core::store::{FileState, Location, Object, Restore, RestoreTier, standings};
use permafrost_core::table::{Member, open_each};
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};
use serde::Serialize;

use super::progress::Observer;
use super::unfreeze::Selection;
use super::{Filter, Progress, Stage, UnfreezeOptions, session_read, table};
use crate::sql::PermafrostTable;

/// Longer than the two days that the slowest restore takes, so that the first file outlasts the last one's.
const DEFAULT_DAYS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// The options of [`retrieve`].
#[derive(Clone, Debug, Default)]
pub struct RetrieveOptions {
    rows: UnfreezeOptions,
    days: Option<u32>,
    tier: RestoreTier,
    restores: bool,
    waits: bool,
    observer: Observer,
}

impl RetrieveOptions {
    /// Only lists every file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the files that may hold rows which meet this condition too.
    pub fn with_filter(mut self, filter: impl Into<Filter>) -> Self {
        self.rows = self.rows.with_filter(filter);
        self
    }

    /// Whether to ask the store for those that are cold. That costs money.
    pub fn with_restore(mut self, restore: bool) -> Self {
        self.restores = restore;
        self
    }

    /// How long S3 keeps them readable, 7 days by default. Azure keeps them so for good.
    pub fn with_days(mut self, days: u32) -> Self {
        self.days = Some(days);
        self
    }

    /// How soon they are wanted.
    pub fn with_tier(mut self, tier: RestoreTier) -> Self {
        self.tier = tier;
        self
    }

    /// Whether to return only once no file is being restored, which takes hours.
    pub fn with_wait(mut self, wait: bool) -> Self {
        self.waits = wait;
        self
    }

    /// The key, for a filter on encrypted archives.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.rows = self.rows.with_read(options);
        self
    }

    /// Calls `observe` while it waits.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }

    /// Checks what can be checked without a store. [`retrieve`] does this first.
    pub fn validate(&self) -> Result<()> {
        match self.days {
            Some(0) => Err(Error::option(format!("{} must be at least 1", OptionName("days")))),
            _ => Ok(()),
        }
    }
}

/// The files that [`retrieve`] has found. Its JSON is what `permafrost retrieve --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RetrieveReport {
    /// The folder.
    pub path: String,
    /// In the table's order, after any of the folder's own records that were cold.
    pub files: Vec<RetrievedFile>,
}

/// A file that may hold some of the rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RetrievedFile {
    /// The file.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// Its rows, unless it is cold and no manifest lists it.
    pub rows: Option<u64>,
    /// Whether it can be read now.
    pub state: FileState,
}

/// Lists the files of a folder that may hold some rows, and has the cold ones restored if `options` say so.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{FileState, Filter, RetrieveOptions, retrieve};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// # datafusion_permafrost::freeze(ctx.sql("SELECT 2015 AS ano").await?, "archive/x.permafrost", &Default::default()).await?;
/// let options = RetrieveOptions::new().with_filter(Filter::equals("ano", 2015));
/// let report = retrieve(&ctx, "archive/", &options.with_restore(true).with_wait(true)).await?;
/// assert_eq!(report.files[0].state, FileState::Warm);
/// # Ok(()) }
/// ```
pub async fn retrieve(
    ctx: &SessionContext,
    location: &str,
    options: &RetrieveOptions,
) -> Result<RetrieveReport> {
    options.validate()?;
    let table = table(ctx, location)?;
    let mut records = table.records().await?;
    let mut found = standings(records.clone(), None).await?.into_iter();
    records.retain(|_| found.next().is_some_and(|standing| standing.state != FileState::Warm));
    let mut files = settle(records.into_iter().map(|it| (it, None)).collect(), options).await?;

    // Without its records every file would seem to be needed, and each costs money.
    if files.iter().all(|file| file.state == FileState::Warm) {
        let members = table.survey().await?.found()?.into_members()?;
        let wanted = Box::pin(holders(ctx, location, members, &options.rows)).await?;
        files.extend(settle(wanted, options).await?);
    } else {
        log::warn!(
            "a rule of the bucket has moved the folder's records to cold storage, so only they are \
             listed; run this again once they are warm"
        );
    }
    Ok(RetrieveReport { path: location.to_owned(), files })
}

/// Each with its rows. A cold file that has no copy in a catalog may hold anything.
async fn holders(
    ctx: &SessionContext,
    location: &str,
    members: Vec<Member>,
    rows: &UnfreezeOptions,
) -> Result<Vec<(Object, Option<u64>)>> {
    let (mut files, mut known) = (Vec::new(), Vec::new());
    for (opened, member) in open_each(&members).await.into_iter().zip(members) {
        let (object, listed) = (member.object.clone(), member.listed_rows());
        match opened {
            Err(error) if error.kind() == ErrorKind::Cold => files.push((object, listed, true)),
            opened => {
                files.push((object, Some(opened?.description.rows()), false));
                known.push(member);
            }
        }
    }

    if rows.leaves_rows_out() && !known.is_empty() {
        let (locations, read) = (vec![Location::parse(location)?], session_read(ctx, &rows.read));
        let mut table =
            PermafrostTable::infer(locations, known.clone(), read.clone(), &read).await?;
        table.settings.pinned_files = Some(known);
        let needs = Selection::of_table(ctx, table, rows).await?.needs()?;
        let needed: HashSet<&Path> =
            needs.iter().flat_map(|need| &need.files).map(|file| &file.meta.location).collect();
        files.retain(|(object, _, is_unknown)| {
            *is_unknown || needed.contains(&object.meta.location)
        });
    }
    Ok(files.into_iter().map(|(object, rows, _)| (object, rows)).collect())
}

/// Asks for `wanted` and waits, as far as `options` say, and reports how each stands then.
async fn settle(
    wanted: Vec<(Object, Option<u64>)>,
    options: &RetrieveOptions,
) -> Result<Vec<RetrievedFile>> {
    let restore = Restore { days: options.days.unwrap_or(DEFAULT_DAYS), tier: options.tier };
    let objects = Vec::from_iter(wanted.iter().map(|(object, _)| object.clone()));
    let found = standings(objects.clone(), options.restores.then_some(restore)).await?;
    let mut states = Vec::from_iter(found.into_iter().map(|standing| standing.state));

    let restoring = |states: &[FileState]| {
        Vec::from_iter((0..states.len()).filter(|&at| states[at] == FileState::Restoring))
    };
    let (mut pending, mut pause) = (restoring(&states), FIRST_PAUSE);
    let total = pending.len() as u64;
    while options.waits && !pending.is_empty() {
        options.observer.report(Stage::Restoring, total - pending.len() as u64, Some(total));
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
        let asked = Vec::from_iter(pending.iter().map(|&at| objects[at].clone()));
        for (at, standing) in pending.into_iter().zip(standings(asked, None).await?) {
            states[at] = standing.state;
        }
        pending = restoring(&states);
    }

    let report = |((object, rows), state): ((Object, Option<u64>), FileState)| RetrievedFile {
        path: object.name,
        bytes: object.meta.size,
        rows,
        state,
    };
    Ok(wanted.into_iter().zip(states).map(report).collect())
}
