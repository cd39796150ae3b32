//! Options for writing.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::encryption::Encryption;
use super::names::{SortKey, parse_assignments, parse_sort_keys};
use super::{
    Codec, FormatVersion, Predictor, Quant, WriteOptionsExt, parse_bool, parse_column_names,
    parse_date, unknown_option,
};
use crate::encryption::Key;
use crate::error::{Error, ErrorExt, OptionName, Result};
use crate::limits::{MAX_CHUNK_ROWS, MAX_PARITY_PERCENT};

pub(super) const DEFAULT_PARITY_PERCENT: u32 = 2;

/// How an archive is written: the `OPTIONS` of `COPY`, and the flags of `permafrost freeze`.
///
/// ```
/// # mod datafusion_permafrost { pub use permafrost_format::{Error, options::*}; }
/// use datafusion_permafrost::{Codec, WriteOptions};
///
/// let typed = WriteOptions::new().with_codec(Codec::Lzma2).with_partition_by(["ano"]);
/// let named = WriteOptions::new().set("codec", "LZMA2")?.set("partition_by", "ano")?;
/// assert_eq!(typed, named);
/// # Ok::<(), datafusion_permafrost::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteOptions {
    // What is `None` was not given, and may be kept from other archives: see `keeping`.
    pub(super) codec: Option<Codec>,
    pub(super) level: Option<u32>,
    pub(super) chunk_rows: Option<usize>,
    pub(super) parity: Option<u32>,
    pub(super) partition_by: Option<Vec<String>>,
    pub(super) sort_by: Option<Vec<SortKey>>,
    pub(super) bloom_filter: Option<Vec<String>>,
    pub(super) comment: Option<String>,
    pub(crate) retention_days: Option<u32>,
    pub(crate) expires: Option<String>,
    pub(crate) encryption: Encryption,
    pub(super) originals: Option<bool>,
    pub(super) storage_class: Option<String>,
    pub(super) quant: Quant,
    pub(super) predictors: Vec<(String, Predictor)>,
    pub(super) read_back: bool,
    pub(super) format_version: FormatVersion,
    pub(super) overwrite: bool,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            codec: None,
            level: None,
            chunk_rows: None,
            parity: None,
            partition_by: None,
            sort_by: None,
            bloom_filter: None,
            comment: None,
            retention_days: None,
            expires: None,
            encryption: Encryption::default(),
            originals: None,
            storage_class: None,
            quant: Quant::None,
            predictors: Vec::new(),
            read_back: true,
            format_version: FormatVersion::V2,
            overwrite: false,
        }
    }
}

impl WriteOptions {
    /// The defaults: format 2, zstd level 19, 2% parity, exact, and read back before it is written.
    pub fn new() -> Self {
        Self::default()
    }

    /// The codec. Format 2 defaults to zstd and format 1 to LZMA2.
    pub fn with_codec(mut self, codec: Codec) -> Self {
        self.codec = Some(codec);
        self
    }

    /// The codec's level: 1 to 22 for zstd (default 19), 0 to 9 for LZMA2 (default 9, extreme).
    pub fn with_level(mut self, level: u32) -> Self {
        self.level = Some(level);
        self
    }

    /// Rounds floats and timestamps before they are stored. This loses precision.
    pub fn with_quant(mut self, quant: Quant) -> Self {
        self.quant = quant;
        self
    }

    /// Whether CSV, JSON and lines can be had again byte for byte. That is so by default, but not
    /// with [`Self::with_quant`] or in format 1.
    pub fn with_originals(mut self, originals: bool) -> Self {
        self.originals = Some(originals);
        self
    }

    /// Groups the rows by these columns, keeping their order within a group.
    pub fn with_partition_by(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.partition_by = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Sorts the rows of each partition, stably, and records that for queries. NULL is the greatest value.
    pub fn with_sort_by(mut self, keys: impl IntoIterator<Item: Into<SortKey>>) -> Self {
        self.sort_by = Some(keys.into_iter().map(Into::into).collect());
        self
    }

    /// Gives these columns a Bloom filter in each chunk, by which `=`, `IN` and joins skip chunks.
    pub fn with_bloom_filter(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.bloom_filter = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// The most rows in a chunk. Format 2 defaults to 65,536 and format 1 to 10,000.
    pub fn with_chunk_rows(mut self, rows: usize) -> Self {
        self.chunk_rows = Some(rows);
        self
    }

    /// The parity from which damage is repaired, as a percentage of the file: 0 to 50. It defaults
    /// to 2, and format 1 has none.
    pub fn with_parity(mut self, percent: u32) -> Self {
        self.parity = Some(percent);
        self
    }

    /// A note that is stored in the header.
    pub fn with_comment(mut self, comment: impl Into<String>) -> Self {
        self.comment = Some(comment.into());
        self
    }

    /// The days from now until it expires; 0 is never. Only `prune` deletes what has expired.
    pub fn with_retention_days(mut self, days: u32) -> Self {
        self.retention_days = Some(days);
        self
    }

    /// The last day that it must be kept, as `YYYY-MM-DD` in UTC.
    pub fn with_expires(mut self, date: impl Into<String>) -> Self {
        self.expires = Some(date.into());
        self
    }

    /// The class in which a bucket keeps the archive, such as `DEEP_ARCHIVE`, `COLDLINE` or `Archive`.
    pub fn with_storage_class(mut self, class: impl Into<String>) -> Self {
        self.storage_class = Some(class.into());
        self
    }

    /// Forces the predictor of one column.
    pub fn with_predictor(mut self, column: impl Into<String>, predictor: Predictor) -> Self {
        let column = column.into();
        self.predictors.retain(|(other, _)| *other != column);
        self.predictors.push((column, predictor));
        self
    }

    /// Whether each chunk is decoded and compared with its input before it is written.
    pub fn with_read_back(mut self, read_back: bool) -> Self {
        self.read_back = read_back;
        self
    }

    /// The file format. A feature that it lacks is off, and an error if it is asked for.
    pub fn with_format_version(mut self, version: FormatVersion) -> Self {
        self.format_version = version;
        self
    }

    /// Whether an existing file may be replaced. Off by default; `COPY` always replaces.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// Encrypts for these age recipients (`age1…`). Each entry may hold several, between commas or
    /// on lines as in a recipients file. Only their identities can open the archive.
    pub fn with_recipients(mut self, recipients: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut all = Vec::new();
        for entry in recipients {
            let before = all.len();
            let words = Key::lines_of(entry.as_ref()).flat_map(|line| line.split([',', ' ', '\t']));
            all.extend(words.filter(|word| !word.is_empty()).map(recipient_or_blank));
            // An unset variable or an empty file must not mean a plain archive.
            all.extend((all.len() == before).then(String::new));
        }
        self.encryption.recipients = if all.is_empty() { vec![String::new()] } else { all };
        self
    }

    /// Whether to encrypt for each key of [`Self::with_key`], [`Self::with_key_file`], the session
    /// or `PERMAFROST_KEY`, whichever comes first. Without this, rows from encrypted format 2
    /// archives stay encrypted for the same recipients, and others are plain.
    pub fn with_encrypt(mut self, encrypt: bool) -> Self {
        self.encryption.encrypt = Some(encrypt);
        self
    }

    /// The key for [`Self::with_encrypt`]. It encrypts nothing by itself.
    pub fn with_key(mut self, key: Key) -> Self {
        self.encryption.keys = self.encryption.keys.with_key(key);
        self
    }

    /// A file that holds the key for [`Self::with_encrypt`]. It encrypts nothing by itself.
    pub fn with_key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.encryption.keys = self.encryption.keys.with_key_file(path);
        self
    }

    /// Sets an option by its SQL name.
    pub fn set(self, name: &str, value: &str) -> Result<Self> {
        Ok(match name {
            "codec" => self.with_codec(value.parse()?),
            "level" => self.with_level(parse_number(name, value)?),
            "quant" => self.with_quant(value.parse()?),
            "partition_by" => self.with_partition_by(parse_column_names(value)?),
            "sort_by" => self.with_sort_by(parse_sort_keys(value)?),
            "bloom_filter" => self.with_bloom_filter(parse_column_names(value)?),
            "chunk_rows" => self.with_chunk_rows(parse_number(name, value)?),
            "parity" => self.with_parity(parse_number(name, value)?),
            "recipients" => self.with_recipients([value]),
            "encrypt" => self.with_encrypt(parse_bool(name, value)?),
            "key_file" => self.with_key_file(value),
            "comment" => self.with_comment(value),
            "retention_days" => self.with_retention_days(parse_number(name, value)?),
            "expires" => self.with_expires(value.trim()),
            "originals" => self.with_originals(parse_bool(name, value)?),
            "storage_class" => self.with_storage_class(value.trim()),
            "read_back" => self.with_read_back(parse_bool(name, value)?),
            "format_version" if value.trim() == "2.0" => {
                let option = OptionName(name);
                let message = format!("format 2.0 is read but not written; give {option} 2");
                return Err(Error::option(message));
            }
            "format_version" => self.with_format_version(value.parse()?),
            "predictors" => parse_assignments(value)?.into_iter().try_fold(
                self,
                |options, (column, predictor)| {
                    Ok::<_, Error>(options.with_predictor(column, predictor.parse()?))
                },
            )?,
            _ => return Err(unknown_option(name, Self::NAMES.iter().copied())),
        })
    }

    /// Checks what can be checked without the table. Every write does this first.
    pub fn validate(&self) -> Result<()> {
        self.check_level()?;
        if !(1..=MAX_CHUNK_ROWS).contains(&self.chunk_rows()) {
            let option = OptionName("chunk_rows");
            return Err(Error::option(format!("{option} must be 1 to {MAX_CHUNK_ROWS}")));
        }
        if self.parity() > MAX_PARITY_PERCENT {
            let option = OptionName("parity");
            return Err(Error::option(format!(
                "{option} must be 0 to {MAX_PARITY_PERCENT} percent"
            )));
        }
        if self.originals == Some(true) && self.quant != Quant::None {
            let [originals, quant] = ["originals", "quant"].map(OptionName);
            return Err(Error::option(format!("give {originals} or {quant}, not both")));
        }
        self.check_expiry()?;
        self.check_storage_class()?;
        self.encryption.validate()?;
        self.check_format_has_them()?;

        check_distinct("partition_by", self.partition_by())?;
        check_distinct("sort_by", self.sort_by().iter().map(|key| &key.column))?;
        check_distinct("bloom_filter", self.bloom_filter())
    }

    pub(super) fn check_level(&self) -> Result<()> {
        let (least, most) = match self.codec() {
            Codec::Zstd => (1, 22),
            Codec::Lzma2 => (0, 9),
        };
        if (least..=most).contains(&self.level()) {
            return Ok(());
        }
        Err(Error::option(format!(
            "{} must be {least} to {most} for {}, not {}",
            OptionName("level"),
            self.codec(),
            self.level()
        )))
    }

    fn check_expiry(&self) -> Result<()> {
        let [expires, retention_days] = ["expires", "retention_days"].map(OptionName);
        match &self.expires {
            Some(date) if parse_date(date).is_none() => Err(Error::option(format!(
                "{expires} must be a date such as 2033-12-31, not {date:?}"
            ))),
            Some(_) if self.retention_days.is_some_and(|days| days > 0) => {
                Err(Error::option(format!("give {expires} or {retention_days}, not both")))
            }
            _ => Ok(()),
        }
    }

    fn check_storage_class(&self) -> Result<()> {
        let is_plain = |mark: char| mark.is_ascii_alphanumeric() || mark == '_';
        match &self.storage_class {
            Some(class) if class.is_empty() || !class.chars().all(is_plain) => {
                let option = OptionName("storage_class");
                Err(Error::option(format!(
                    "{option} must be a name such as DEEP_ARCHIVE, not {class:?}"
                )))
            }
            _ => Ok(()),
        }
    }

    fn check_format_has_them(&self) -> Result<()> {
        let only_in_format_2 = [
            (OptionName("expires").to_string(), self.expires.is_some()),
            (OptionName("parity").to_string(), self.parity() > 0),
            (OptionName("originals").to_string(), self.originals == Some(true)),
            ("encryption".to_owned(), self.encrypts()),
            (OptionName("sort_by").to_string(), !self.sort_by().is_empty()),
            (OptionName("bloom_filter").to_string(), !self.bloom_filter().is_empty()),
        ];
        match only_in_format_2.into_iter().find(|(_, is_asked_for)| *is_asked_for) {
            Some((feature, _)) if self.format_version == FormatVersion::V1 => {
                let option = OptionName("format_version");
                Err(Error::option(format!("{feature} needs {option} 2, not 1")))
            }
            _ => Ok(()),
        }
    }
}

fn check_distinct<'a>(option: &str, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::option(format!("{} names {name:?} twice", OptionName(option)))),
        None => Ok(()),
    }
}

/// What is no recipient may be a secret, so it is not kept. `validate` refuses the blank.
fn recipient_or_blank(word: &str) -> String {
    Some(word.to_ascii_lowercase()).filter(|word| word.starts_with("age1")).unwrap_or_default()
}

fn parse_number<T: FromStr>(name: &str, value: &str) -> Result<T> {
    let name = OptionName(name);
    let error = |_| Error::option(format!("{name} must be a whole number in range, not {value:?}"));
    value.trim().parse().map_err(error)
}
