//! Telling a database from other inputs.

use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionContext;
use object_store::ObjectStoreExt;
use permafrost_convert::{InputFile, InputOptions, InputOptionsExt};
use permafrost_core::store::{Access, FolderKey, Location, Scratch, blocking};
use permafrost_database::{Address, Choice};
use permafrost_format::{Error, ErrorExt, OptionName, Result};

use super::{Database, QUERY, TABLE};
use crate::sql::input::{STANDARD_STREAM, folder_keys, names_many, open_file};
use crate::sql::place;

const FOLDER_KEYS: OptionName = OptionName("folder_keys");
const WHERE: OptionName = OptionName("where");
/// What SQLite keeps beside a file, and how that starts while the file needs it.
const LOGS: [(&str, &[u8]); 2] = [("-wal", b"\x37\x7F\x06"), ("-journal", b"\xD9\xD5\x05\xF9")];

/// The database that `inputs` are, if they are one.
pub(in crate::api) async fn database_among(
    ctx: &SessionContext,
    inputs: &[&str],
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<Option<Database>> {
    let &[input] = inputs else { return Ok(None) };
    if let Some(address) = Address::of_url(input) {
        let (name, choice) = (address.name(), choice_of(options)?);
        return Ok(Some(Database { address, choice, name, access: Access::default(), copy: None }));
    }
    if names_many(input) || options.reads_lines() {
        return Ok(None);
    }
    let runtime = ctx.runtime_env();
    let Some(database) = sqlite_at(&runtime, input, options, scratch).await? else {
        return Ok(None);
    };
    // Its rows are proved and put back as the table has them, so they can get no further column.
    if let Some(folder) = folder_keys(&runtime, input, options)?.iter().find_map(FolderKey::folder)
    {
        let message = format!(
            "its folder {folder} cannot become a column of a database's rows; set {FOLDER_KEYS} \
             to false to go without it"
        );
        return Err(Error::option(message).in_file(input));
    }
    Ok(Some(database))
}

async fn sqlite_at(
    runtime: &RuntimeEnv,
    input: &str,
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<Option<Database>> {
    let must_be_one = options.database_rows() != [None; 3];
    let path = match input.contains("://") {
        true => place(runtime, &Location::parse_literal(input)?)?.local_path,
        false => (input != STANDARD_STREAM).then(|| input.into()),
    };
    let path = path.filter(|path| path.is_file());
    if let Some(path) = &path
        && (must_be_one || Address::of_output(input).is_some())
        && let Some(address) = Address::of_file(path).await?
    {
        let (name, choice, access) = (input.to_owned(), choice_of(options)?, Access::of(path));
        return Ok(Some(Database { address, choice, name, access, copy: None }));
    }
    // A stream can be read only once, so it is opened here only if it must be a database.
    if !must_be_one && (path.is_none() || input.contains("://")) {
        return Ok(None);
    }
    let keyless = options.clone().set(FOLDER_KEYS.0, "false")?;
    let file = open_file(runtime, input, &keyless, scratch).await?;
    if !file.is_database(options)? {
        return Ok(None);
    }
    if input.contains("://") {
        check_has_no_log(runtime, input).await?;
    }
    let (name, access, choice) = (file.name().to_owned(), file.access(), choice_of(options)?);
    let scratch = scratch.clone();
    let file = Arc::new(blocking(move || InputFile::of(&file, &scratch)).await?);
    let address = Address::Sqlite(file.path().to_owned());
    Ok(Some(Database { address, choice, name, access, copy: file.is_copy().then_some(file) }))
}

/// A download of the file alone would lack committed rows, or have some that were never committed.
async fn check_has_no_log(runtime: &RuntimeEnv, url: &str) -> Result<()> {
    for (suffix, magic) in LOGS {
        let log = place(runtime, &Location::parse_literal(&format!("{url}{suffix}"))?)?;
        let start = log.store.get_range(&log.path, 0..magic.len() as u64).await;
        if start.is_ok_and(|start| start == magic) {
            let message = format!("a part of this database is in {}; download both", log.name);
            return Err(Error::input(message).in_file(url));
        }
    }
    Ok(())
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
pub(in crate::api) fn check_names_no_rows(options: &InputOptions) -> Result<()> {
    match options.database_rows() {
        [None, None, None] => Ok(()),
        _ => Err(Error::option(format!(
            "{TABLE}, {WHERE} and {QUERY} are for a database, which must be the only input"
        ))),
    }
}
