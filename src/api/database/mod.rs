//! Databases as inputs and outputs.
//!
//! | Module | Job |
//! |---|---|
//! | `add` | Adds rows to a folder, and deletes them at their source once that is proved |
//! | `earlier` | What the earlier runs on the same table mean for this one |
//! | `ledger` | What a folder records of those runs |
//! | `overlap` | The rows of those runs that the table still has |
//! | `restore` | Puts rows back |
//! | `spelt` | Compares a table and its archives as the database spells their values |

mod add;
mod earlier;
mod ledger;
mod overlap;
mod restore;
mod spelt;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::prelude::SessionContext;
use permafrost_convert::{
    InputFile, InputOptions, InputOptionsExt, InputSummary, SourceFacts, SourceFile,
};
use permafrost_core::store::{Access, FolderKey, Scratch, blocking};
use permafrost_database::{Address, Choice, DELETE_SOURCE, Extract, Reader, RowDigest};
use permafrost_format::layout::RowHistory;
use permafrost_format::{Error, ErrorExt, OptionName, Result};

pub(super) use self::add::add;
pub(super) use self::restore::restore;
pub(super) use self::spelt::Spelt;
use super::Stage;
use super::progress::Observer;
use super::source::{Source, record_of};
use crate::sql::input::{STANDARD_STREAM, folder_keys, names_many, open_file, read_on_one_thread};

const FOLDER_KEYS: OptionName = OptionName("folder_keys");
const TABLE: OptionName = OptionName("table");
const WHERE: OptionName = OptionName("where");
const QUERY: OptionName = OptionName("query");

/// A database, and the rows that are wanted of it.
#[derive(Clone)]
pub(super) struct Database {
    address: Address,
    choice: Option<Choice>,
    /// How messages spell it.
    name: String,
    access: Access,
    /// Of an SQLite file that has no path as it is. It must last as long as it is read.
    copy: Option<Arc<InputFile>>,
}

impl Database {
    /// `None` unless `input` is a `postgres://` URL.
    fn at_url(input: &str, options: &InputOptions) -> Result<Option<Self>> {
        let Some(address) = Address::of_url(input) else { return Ok(None) };
        let (name, choice) = (address.name(), choice_of(options)?);
        Ok(Some(Self { address, choice, name, access: Access::default(), copy: None }))
    }

    /// `None` unless `input` is the path of an SQLite file, which may be in use.
    async fn at_path(input: &str, options: &InputOptions) -> Result<Option<Self>> {
        let path = Path::new(input);
        let Some(address) = Address::of_file(path).await? else { return Ok(None) };
        let (name, choice) = (input.to_owned(), choice_of(options)?);
        Ok(Some(Self { address, choice, name, access: Access::of(path), copy: None }))
    }

    async fn in_file(file: SourceFile, options: &InputOptions, scratch: &Scratch) -> Result<Self> {
        let (name, access, choice) = (file.name().to_owned(), file.access(), choice_of(options)?);
        let scratch = scratch.clone();
        let file = Arc::new(blocking(move || InputFile::of(&file, &scratch)).await?);
        Ok(Self {
            address: Address::Sqlite(file.path().to_owned()),
            choice,
            name,
            access,
            copy: file.is_copy().then_some(file),
        })
    }

    async fn read(
        &self,
        reader: &mut dyn Reader,
        observer: &Observer,
        scratch: &Scratch,
    ) -> Result<Extract> {
        let extract = Extract::read(reader, scratch, observer.counter(Stage::Reading, None)).await;
        extract.map_err(|error| error.in_file(&self.name))
    }

    /// Reads its rows, all as of one moment.
    pub(super) async fn extract(self, observer: &Observer, scratch: &Scratch) -> Result<Extracted> {
        let mut reader = self.address.read(self.choice.clone(), None).await?;
        let rows = Arc::new(self.read(&mut *reader, observer, scratch).await?);
        Ok(Extracted { rows, access: self.access })
    }
}

fn choice_of(options: &InputOptions) -> Result<Option<Choice>> {
    if options.changes_columns() {
        let message =
            format!("a database's columns keep their own names and types; for others, use {QUERY}");
        return Err(Error::option(message));
    }
    match options.database_rows().map(|text| text.map(str::to_owned)) {
        [None, None, None] => Ok(None),
        [Some(name), condition, None] => Ok(Some(Choice::Table { name, condition })),
        [None, None, Some(query)] => Ok(Some(Choice::Query(query))),
        _ => {
            Err(Error::option(format!("give either {TABLE}, with or without {WHERE}, or {QUERY}")))
        }
    }
}

/// A condition that was ignored would give more rows than were asked for.
pub(super) fn check_names_no_rows(options: &InputOptions) -> Result<()> {
    match options.database_rows() {
        [None, None, None] => Ok(()),
        _ => Err(Error::option(format!(
            "{TABLE}, {WHERE} and {QUERY} are for a database, which must be the only input"
        ))),
    }
}

/// The database that `inputs` are, if they are one and rows of it are named.
pub(super) async fn database_among(
    ctx: &SessionContext,
    inputs: &[&str],
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<Option<Database>> {
    let [input] = inputs else { return Ok(None) };
    if let Some(database) = Database::at_url(input, options)? {
        return Ok(Some(database));
    }
    let must_be_one = options.database_rows() != [None; 3];
    let is_local = *input != STANDARD_STREAM && Path::new(input).is_file();
    // A stream can be read only once, so it is opened here only if it must be a database.
    if names_many(input) || options.reads_lines() || !must_be_one && !is_local {
        return Ok(None);
    }
    let mut database = None;
    if is_local && (must_be_one || Address::of_output(input).is_some()) {
        database = Database::at_path(input, options).await?;
    }
    if database.is_none() {
        let keyless = options.clone().set(FOLDER_KEYS.0, "false")?;
        let file = open_file(&ctx.runtime_env(), input, &keyless, scratch).await?;
        if file.is_database(options)? {
            database = Some(Database::in_file(file, options, scratch).await?);
        }
    }
    database.map(|it| check_loses_no_key(ctx, input, options).map(|()| it)).transpose()
}

/// Its rows go back and are proved as the table has them, so they can get no further column.
fn check_loses_no_key(ctx: &SessionContext, input: &str, options: &InputOptions) -> Result<()> {
    let keys = folder_keys(&ctx.runtime_env(), input, options)?;
    let Some(folder) = keys.iter().find_map(FolderKey::folder) else { return Ok(()) };
    let message = format!(
        "its folder {folder} cannot become a column of a database's rows; set {FOLDER_KEYS} to false to go without it"
    );
    Err(Error::option(message).in_file(input))
}

/// Rows that have been read from a database.
#[derive(Clone)]
pub(super) struct Extracted {
    rows: Arc<Extract>,
    access: Access,
}

impl Extracted {
    pub(super) fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }

    /// All of them.
    pub(super) fn source(&self) -> Source {
        self.source_without(HashMap::new())
    }

    fn source_without(&self, left_out: HashMap<RowDigest, u64>) -> Source {
        let Extract { facts, sum, bytes, .. } = &*self.rows;
        let rows = sum.rows - left_out.values().sum::<u64>();
        // No condition or query is recorded: it may hold values, which no erasure would reach.
        let mut settings =
            BTreeMap::from([(ledger::ENGINE, facts.engine), (ledger::ORIGIN, &facts.origin)]);
        settings.extend(facts.table.as_deref().map(|table| (TABLE.0, table)));
        let settings =
            settings.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let name = format!(
            "{}@{}",
            facts.table.as_deref().unwrap_or(QUERY.0),
            chrono::Utc::now().format("%Y%m%dT%H%M%SZ")
        );
        let mut past = RowHistory::now();
        past.provenance.sources.push(record_of(
            SourceFacts { name, bytes: *bytes, rows, sha256: sum.sha256(), settings },
            0,
        ));

        let mut summary = InputSummary::default();
        (summary.format, summary.warnings) = (facts.engine.to_owned(), self.rows.warnings());
        Source {
            schema: self.rows.schema(),
            batches: read_on_one_thread(self.rows.clone().batches(left_out)),
            rows: Some(rows),
            summary: Some(summary),
            past,
            access: self.access,
            archives: Vec::new(),
        }
    }
}
