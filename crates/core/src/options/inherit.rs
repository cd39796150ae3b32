//! The options under which rows that are written again keep what their archives said of them.

use super::write::DEFAULT_PARITY_PERCENT;
use super::{FormatVersion, ReadOptions, WriteOptions};
use crate::error::{Error, ErrorExt, OptionName, Result};
use crate::format::{Header, RowHistory};
use crate::limits::{MAX_CHUNK_ROWS, MAX_PARITY_PERCENT};

/// The options that were set, where their values cannot tell that from the default.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub(super) struct Given {
    pub partition_by: bool,
    pub sort_by: bool,
    pub bloom_filter: bool,
    pub comment: bool,
    pub expiry: bool,
    pub format_version: bool,
}

/// Options are equal if their values are.
impl PartialEq for Given {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The value that all `headers` have, if they agree.
fn agreed<T: PartialEq>(headers: &[&Header], value: impl Fn(&Header) -> T) -> Option<T> {
    let first = value(headers.first()?);
    headers.iter().all(|header| value(header) == first).then_some(first)
}

/// `options`, with whatever they leave open as the archives of `headers` have it. Format 1 is left
/// for the current format, and keeps only its comment and its expiry.
///
/// Days of retention count from the date in `history`, so new ones set that to today.
pub fn inheriting(
    options: &WriteOptions,
    headers: &[&Header],
    history: &mut RowHistory,
    read: &ReadOptions,
) -> Result<WriteOptions> {
    let (mut options, given) = (options.clone(), options.given);
    options.encryption.inherit(headers, read)?;
    if !given.comment && options.comment.is_empty() {
        options.comment = agreed(headers, |header| header.comment.clone()).unwrap_or_default();
    }
    if headers.iter().all(|header| header.rows_are_grouped()) {
        inherit_layout(&mut options, headers);
    }
    if options.retention_days > 0 {
        history.created = RowHistory::now().created;
    } else if !given.expiry && options.expires.is_none() {
        inherit_expiry(&mut options, headers, history);
    }
    inherit_parity(&mut options, headers);
    let is_version_open = !given.format_version && options.format_version == FormatVersion::V2_1;
    if is_version_open && agreed(headers, |header| header.version) == Some((2, 0)) {
        // An option that only 2.1 has is a wish for that version.
        let older = options.clone().with_format_version(FormatVersion::V2);
        if older.validate().is_ok() {
            return Ok(older);
        }
    }
    Ok(options)
}

/// `options` for rows that join the table of these headers, which must not become partly plain.
pub fn joining(
    options: &WriteOptions,
    headers: &[&Header],
    read: &ReadOptions,
) -> Result<WriteOptions> {
    let mut options = options.clone();
    options.encryption.inherit(headers, read)?;
    if !options.encryption.is_on() && headers.iter().any(|header| header.is_confidential()) {
        let option = OptionName("encrypt");
        return Err(Error::option(format!("this table is encrypted, so {option} cannot be false")));
    }
    Ok(options)
}

fn inherit_layout(options: &mut WriteOptions, headers: &[&Header]) {
    if !options.given.partition_by && options.partition_by.is_empty() {
        options.partition_by =
            agreed(headers, |header| header.partition_by.clone()).unwrap_or_default();
    }
    if options.format_version >= FormatVersion::V2_1 {
        if !options.given.sort_by && options.sort_by.is_empty() {
            options.sort_by = agreed(headers, |header| header.sort_by.clone()).unwrap_or_default();
        }
        if !options.given.bloom_filter && options.bloom_filter.is_empty() {
            options.bloom_filter =
                agreed(headers, |header| header.bloom_filter.clone()).unwrap_or_default();
        }
    }
    if options.format_version == FormatVersion::V1 {
        return;
    }
    let chunk_rows =
        headers.iter().map(|header| header.chunk_rows.clamp(1, MAX_CHUNK_ROWS as u64) as usize);
    options.chunk_rows = options.chunk_rows.or(chunk_rows.max());
    let Some(codec) = agreed(headers, |header| header.codec.parse().ok()).flatten() else {
        return;
    };
    let mut same = options.clone();
    same.codec = options.codec.or(Some(codec));
    same.level = options
        .level
        .or(agreed(headers, |header| header.level).flatten().filter(|_| same.codec == Some(codec)));
    if same.validate().is_ok() {
        *options = same;
    }
}

/// No rows end up with less parity than they had. A version without any did not choose that.
fn inherit_parity(options: &mut WriteOptions, headers: &[&Header]) {
    let could_choose = |header: &&Header| header.version >= (2, 1);
    if options.format_version < FormatVersion::V2_1 || !headers.iter().any(could_choose) {
        return;
    }
    let percents = headers.iter().map(|header| match could_choose(header) {
        true => header.parity_pct.min(MAX_PARITY_PERCENT),
        false => DEFAULT_PARITY_PERCENT,
    });
    options.parity = options.parity.or(percents.max());
}

/// The last of them to expire speaks for all, and one that never does for ever.
fn inherit_expiry(options: &mut WriteOptions, headers: &[&Header], history: &mut RowHistory) {
    let last = headers.iter().max_by_key(|header| header.expiry().unwrap_or(i64::MAX));
    let Some((last, expiry)) = last.and_then(|last| Some((last, last.expiry()?))) else {
        return;
    };
    history.created = last.created;
    match last.expires {
        None => options.retention_days = last.retention_days,
        Some(date) if options.format_version >= FormatVersion::V2_1 => {
            options.expires = Some(date.to_string())
        }
        // An older version can only count days, and never a day too few.
        Some(_) => {
            let days = expiry.saturating_sub(last.created) / crate::format::SECONDS_PER_DAY + 1;
            options.retention_days = days.clamp(1, u32::MAX.into()) as u32;
        }
    }
}
