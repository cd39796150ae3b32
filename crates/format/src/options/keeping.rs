//! The one rule for what a write keeps of the archives that it rewrites or joins.
//!
//! An option that the statement gives always wins. This fills in those that are `None`:
//!
//! | | [`for_same_rows`] | [`for_new_rows`] | [`for_replacing_rows`] |
//! |---|---|---|---|
//! | Recipients | kept | the table's, or the write is refused | |
//! | Partitions, order, Bloom filters, codec | kept | the table's, where its files agree | |
//! | Parity | the most that any had | the table's, where its files agree | the most that any had |
//! | Expiry, comment | kept | none | kept |
//!
//! The same rows come from `DELETE`, `compact`, `rekey`, `salvage` and `freeze` of an archive. New
//! ones come from `add`, `INSERT` and `COPY`, and those of `add --replace` go through both rules.
//! Sources, erasures and losses travel in a [`RowHistory`]. No version is kept.

use arrow::datatypes::Schema;

use super::write::DEFAULT_PARITY_PERCENT;
use super::{FormatVersion, ReadOptions, WriteOptions, WriteOptionsExt};
use crate::error::{Error, ErrorExt, ErrorKind, OptionName, Result};
use crate::layout::v2::bloom::check_filterable;
use crate::layout::{Header, RowHistory, SECONDS_PER_DAY};
use crate::limits::{MAX_CHUNK_ROWS, MAX_PARITY_PERCENT};

/// The options for writing the rows of `headers` again. Format 1 keeps only its comment and expiry.
///
/// Days of retention count from the date in `history`, so this sets that too.
pub fn for_same_rows(
    options: &WriteOptions,
    headers: &[&Header],
    history: &mut RowHistory,
    read: &ReadOptions,
) -> Result<WriteOptions> {
    let mut options = for_replacing_rows(options, headers, history);
    options.encryption.inherit(headers, read)?;

    if headers.iter().all(|header| header.rows_are_grouped()) {
        keep_order(&mut options, headers);
        if options.format_version != FormatVersion::V1 {
            options.chunk_rows = options.chunk_rows.or(headers.iter().map(chunk_rows_of).max());
            keep_codec(&mut options, headers);
        }
    }
    Ok(options)
}

/// The options for rows that take the place of those of `headers`.
pub fn for_replacing_rows(
    options: &WriteOptions,
    headers: &[&Header],
    history: &mut RowHistory,
) -> WriteOptions {
    let mut options = options.clone();
    let comment = agreed(headers, |header| header.comment.clone());
    options.comment = options.comment.or(comment.filter(|comment| !comment.is_empty()));

    match (options.retention_days, &options.expires) {
        (None, None) => keep_expiry(&mut options, headers, history),
        (Some(1..), _) => history.created = RowHistory::now().created,
        _ => {}
    }

    if options.format_version != FormatVersion::V1 && headers.iter().any(chose_parity) {
        options.parity = options.parity.or(headers.iter().map(parity_of).max());
    }
    options
}

/// The options for rows of `schema` that join the table of `headers`.
pub fn for_new_rows(
    options: &WriteOptions,
    headers: &[&Header],
    schema: &Schema,
    read: &ReadOptions,
) -> Result<WriteOptions> {
    let given = with_table_recipients(options, headers, read)?;
    if given.format_version == FormatVersion::V1 {
        return Ok(given);
    }

    let has_a_say = |header: &&Header| header.rows_are_grouped() && !header.is_locked();
    let headers: Vec<&Header> = headers.iter().copied().filter(has_a_say).collect();
    let mut options = given.clone();
    keep_order(&mut options, &headers);
    keep_codec(&mut options, &headers);
    options.chunk_rows = options.chunk_rows.or(agreed(&headers, chunk_rows_of));
    options.parity = options.parity.or(agreed(&headers, parity_of));

    // The new rows need not have every column of the table.
    let field = |name: &String| schema.field_with_name(name).ok();
    if let (None, Some(columns)) = (&given.partition_by, &mut options.partition_by) {
        columns.retain(|name| field(name).is_some());
    }
    if let (None, Some(keys)) = (&given.sort_by, &mut options.sort_by) {
        keys.retain(|key| field(&key.column).is_some());
    }
    if let (None, Some(columns)) = (&given.bloom_filter, &mut options.bloom_filter) {
        columns.retain(|name| field(name).is_some_and(|field| check_filterable(field).is_ok()));
    }
    Ok(options)
}

/// The part of [`for_new_rows`] that needs no schema: a table must not become partly plain.
pub fn with_table_recipients(
    options: &WriteOptions,
    headers: &[&Header],
    read: &ReadOptions,
) -> Result<WriteOptions> {
    let mut options = options.clone();
    options.encryption.inherit(headers, read)?;
    if !options.encrypts() && headers.iter().any(|header| header.is_confidential()) {
        let option = OptionName("encrypt");
        return Err(Error::option(format!("this table is encrypted, so {option} cannot be false")));
    }
    Ok(options)
}

/// For rows that a query has worked out from the files of `headers`: they stay as secret as those.
pub fn with_source_recipients(
    options: &WriteOptions,
    headers: &[&Header],
    read: &ReadOptions,
) -> Result<WriteOptions> {
    let mut options = options.clone();
    let [recipients, encrypt] = ["recipients", "encrypt"].map(OptionName);
    if headers.iter().all(|header| !header.is_locked()) {
        options.encryption.inherit(headers, read)?;
    }
    if !options.encrypts() && headers.iter().any(|header| header.encrypted) {
        let kind = if headers.iter().any(|it| it.is_locked()) {
            ErrorKind::MissingKey
        } else {
            ErrorKind::InvalidOption
        };
        return Err(Error::new(
            kind,
            format!(
                "the query reads encrypted rows, and it cannot be told here for whom; give the key, \
             name the {recipients}, or set {encrypt} to false"
            ),
        ));
    }
    Ok(options)
}

/// The value that all `headers` have, if they agree.
fn agreed<T: PartialEq>(headers: &[&Header], value: impl Fn(&&Header) -> T) -> Option<T> {
    let first = value(headers.first()?);
    headers.iter().all(|header| value(header) == first).then_some(first)
}

/// An empty list is no choice, so a later rule may still fill it.
fn keep_list<T: Clone + PartialEq>(
    option: &mut Option<Vec<T>>,
    headers: &[&Header],
    list: fn(&Header) -> &Vec<T>,
) {
    if option.is_none() {
        *option = agreed(headers, |header| list(header).clone()).filter(|list| !list.is_empty());
    }
}

fn keep_order(options: &mut WriteOptions, headers: &[&Header]) {
    keep_list(&mut options.partition_by, headers, |header| &header.partition_by);
    if options.format_version != FormatVersion::V1 {
        keep_list(&mut options.sort_by, headers, |header| &header.sort_by);
        keep_list(&mut options.bloom_filter, headers, |header| &header.bloom_filter);
    }
}

/// A level belongs to its codec, so neither is kept where it would not suit what was given.
fn keep_codec(options: &mut WriteOptions, headers: &[&Header]) {
    let Some(codec) = agreed(headers, |header| header.codec.parse().ok()).flatten() else {
        return;
    };
    let mut kept = options.clone();
    if *kept.codec.get_or_insert(codec) == codec {
        kept.level = kept.level.or(agreed(headers, |header| header.level).flatten());
    }
    if kept.check_level().is_ok() {
        *options = kept;
    }
}

fn chunk_rows_of(header: &&Header) -> usize {
    header.chunk_rows.clamp(1, MAX_CHUNK_ROWS as u64) as usize
}

/// A version that has no parity did not choose to go without.
fn chose_parity(header: &&Header) -> bool {
    header.version >= (2, 1)
}

fn parity_of(header: &&Header) -> u32 {
    match chose_parity(header) {
        true => header.parity_pct.min(MAX_PARITY_PERCENT),
        false => DEFAULT_PARITY_PERCENT,
    }
}

/// The last of them to expire speaks for all, and one that never does for ever.
fn keep_expiry(options: &mut WriteOptions, headers: &[&Header], history: &mut RowHistory) {
    let last = headers.iter().max_by_key(|header| header.expiry().unwrap_or(i64::MAX));
    let Some((last, expiry)) = last.and_then(|last| Some((last, last.expiry()?))) else {
        return;
    };
    history.created = last.created;
    match last.expires {
        None => options.retention_days = Some(last.retention_days),
        // Format 1 can only count days, and never a day too few.
        Some(_) if options.format_version == FormatVersion::V1 => {
            let days = expiry.saturating_sub(last.created) / SECONDS_PER_DAY + 1;
            options.retention_days = Some(days.clamp(1, u32::MAX.into()) as u32);
        }
        Some(date) => options.expires = Some(date.to_string()),
    }
}
