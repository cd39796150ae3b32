//! Options for writing.

use std::path::PathBuf;
use std::str::FromStr;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};

use super::encryption::Encryption;
use super::inherit::Given;
use super::names::{SortKey, parse_assignments, parse_sort_keys};
use super::{
    Codec, FormatVersion, Predictor, Quant, ReadOptions, ReadOptionsExt, parse_bool,
    parse_column_names, parse_date, unknown_option,
};
use crate::encoding::Compression;
use crate::encryption::Key;
use crate::error::{Error, ErrorExt, OptionName, Result};
use crate::limits::{MAX_CHUNK_ROWS, MAX_PARITY_PERCENT};

pub(super) const DEFAULT_PARITY_PERCENT: u32 = 2;

/// How an archive is written: the `OPTIONS` of `COPY`, and the flags of `permafrost freeze`.
///
/// ```
/// # use permafrost_core as datafusion_permafrost;
/// use datafusion_permafrost::{Codec, WriteOptions};
///
/// let typed = WriteOptions::new().with_codec(Codec::Lzma2).with_partition_by(["ano"]);
/// let named = WriteOptions::new().set("codec", "LZMA2")?.set("partition_by", "ano")?;
/// assert_eq!(typed, named);
/// # Ok::<(), datafusion_permafrost::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteOptions {
    pub(super) codec: Option<Codec>,
    pub(super) level: Option<u32>,
    pub(super) chunk_rows: Option<usize>,
    pub(super) parity: Option<u32>,
    pub(crate) quant: Quant,
    pub(crate) partition_by: Vec<String>,
    #[serde(default)]
    pub(crate) sort_by: Vec<SortKey>,
    #[serde(default)]
    pub(crate) bloom_filter: Vec<String>,
    pub(crate) comment: String,
    pub(crate) retention_days: u32,
    pub(crate) predictors: Vec<(String, Predictor)>,
    pub(crate) read_back: bool,
    pub(crate) format_version: FormatVersion,
    pub(crate) overwrite: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<String>,
    #[serde(default)]
    pub(crate) encryption: Encryption,
    #[serde(skip)]
    pub(super) given: Given,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            codec: None,
            level: None,
            chunk_rows: None,
            parity: None,
            quant: Quant::None,
            partition_by: Vec::new(),
            sort_by: Vec::new(),
            bloom_filter: Vec::new(),
            comment: String::new(),
            retention_days: 0,
            predictors: Vec::new(),
            read_back: true,
            format_version: FormatVersion::V2_1,
            overwrite: false,
            expires: None,
            encryption: Encryption::default(),
            given: Given::default(),
        }
    }
}

impl WriteOptions {
    /// The defaults: format 2.1, zstd level 19, 2% parity, exact, and read back before it is written.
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

    /// Groups the rows by these columns, keeping their order within a group.
    pub fn with_partition_by(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.partition_by = columns.into_iter().map(Into::into).collect();
        self.given.partition_by = true;
        self
    }

    /// Sorts the rows of each partition, stably, and records that for queries. NULL is the greatest value.
    pub fn with_sort_by(mut self, keys: impl IntoIterator<Item: Into<SortKey>>) -> Self {
        self.sort_by = keys.into_iter().map(Into::into).collect();
        self.given.sort_by = true;
        self
    }

    /// Gives these columns a Bloom filter in each chunk, by which `=`, `IN` and joins skip chunks.
    pub fn with_bloom_filter(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.bloom_filter = columns.into_iter().map(Into::into).collect();
        self.given.bloom_filter = true;
        self
    }

    /// The most rows in a chunk. Format 2 defaults to 65,536 and format 1 to 10,000.
    pub fn with_chunk_rows(mut self, rows: usize) -> Self {
        self.chunk_rows = Some(rows);
        self
    }

    /// The parity from which damage is repaired, as a percentage of the file: 0 to 50. It defaults
    /// to 2 in format 2.1, and older formats have none.
    pub fn with_parity(mut self, percent: u32) -> Self {
        self.parity = Some(percent);
        self
    }

    /// A note that is stored in the header.
    pub fn with_comment(mut self, comment: impl Into<String>) -> Self {
        self.comment = comment.into();
        self.given.comment = true;
        self
    }

    /// The days from now until it expires; 0 is never. Only `prune` deletes what has expired.
    pub fn with_retention_days(mut self, days: u32) -> Self {
        self.retention_days = days;
        self.given.expiry = true;
        self
    }

    /// The last day that it must be kept, as `YYYY-MM-DD` in UTC.
    pub fn with_expires(mut self, date: impl Into<String>) -> Self {
        self.expires = Some(date.into());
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
        self.given.format_version = true;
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
            "read_back" => self.with_read_back(parse_bool(name, value)?),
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
        let (codec, level) = (self.codec(), self.level());
        let (least, most) = match codec {
            Codec::Zstd => (1, 22),
            Codec::Lzma2 => (0, 9),
        };
        if !(least..=most).contains(&level) {
            let message = format!(
                "{} must be {least} to {most} for {codec}, not {level}",
                OptionName("level")
            );
            return Err(Error::option(message));
        }
        if !(1..=MAX_CHUNK_ROWS).contains(&self.chunk_rows()) {
            return Err(Error::option(format!(
                "{} must be 1 to {MAX_CHUNK_ROWS}",
                OptionName("chunk_rows")
            )));
        }
        if let Some(date) = &self.expires {
            let option = OptionName("expires");
            self.require_version("expires", FormatVersion::V2_1)?;
            if parse_date(date).is_none() {
                return Err(Error::option(format!(
                    "{option} must be a date such as 2033-12-31, not {date:?}"
                )));
            }
            if self.retention_days > 0 {
                return Err(Error::option(format!(
                    "give {option} or {}, not both",
                    OptionName("retention_days")
                )));
            }
        }
        if self.parity() > MAX_PARITY_PERCENT {
            let option = OptionName("parity");
            return Err(Error::option(format!(
                "{option} must be 0 to {MAX_PARITY_PERCENT} percent"
            )));
        }
        if self.parity() > 0 {
            self.require_version("parity", FormatVersion::V2_1)?;
        }
        self.encryption.validate()?;
        if self.encryption.is_on() && self.format_version < FormatVersion::V2_1 {
            let (option, version) = (OptionName("format_version"), self.format_version);
            return Err(Error::option(format!("encryption needs {option} 2.1, not {version}")));
        }
        let sorted = Vec::from_iter(self.sort_by.iter().map(|key| key.column.clone()));
        for (option, names) in [
            ("partition_by", &self.partition_by),
            ("sort_by", &sorted),
            ("bloom_filter", &self.bloom_filter),
        ] {
            if option != "partition_by" && !names.is_empty() {
                self.require_version(option, FormatVersion::V2_1)?;
            }
            if let Some((_, name)) =
                names.iter().enumerate().find(|(position, name)| names[..*position].contains(name))
            {
                return Err(Error::option(format!("{} names {name:?} twice", OptionName(option))));
            }
        }
        Ok(())
    }

    /// The order of the rows in a file.
    pub(crate) fn order(&self) -> Vec<SortKey> {
        SortKey::after(&self.partition_by, &self.sort_by)
    }

    pub(crate) fn codec(&self) -> Codec {
        self.codec.unwrap_or(match self.format_version {
            FormatVersion::V1 => Codec::Lzma2,
            FormatVersion::V2 | FormatVersion::V2_1 => Codec::Zstd,
        })
    }

    pub(crate) fn parity(&self) -> u32 {
        let has_parity = self.format_version >= FormatVersion::V2_1;
        self.parity.unwrap_or(if has_parity { DEFAULT_PARITY_PERCENT } else { 0 })
    }

    pub(crate) fn level(&self) -> u32 {
        self.level.unwrap_or(match self.codec() {
            Codec::Zstd => 19,
            Codec::Lzma2 => 9,
        })
    }

    pub(crate) fn chunk_rows(&self) -> usize {
        self.chunk_rows.unwrap_or(match self.format_version {
            FormatVersion::V1 => 10_000,
            FormatVersion::V2 | FormatVersion::V2_1 => 65_536,
        })
    }
}

/// What the workspace's crates read from [`WriteOptions`].
pub trait WriteOptionsExt {
    /// The names that [`WriteOptions::set`] takes.
    const NAMES: &[&str] = &[
        "codec",
        "level",
        "quant",
        "partition_by",
        "chunk_rows",
        "comment",
        "retention_days",
        "expires",
        "predictors",
        "read_back",
        "format_version",
        "parity",
        "recipients",
        "encrypt",
        "key_file",
        "sort_by",
        "bloom_filter",
    ];

    /// Refuses `option`, which was asked for, if the version to write is older than `least`.
    fn require_version(&self, option: &str, least: FormatVersion) -> Result<()>;

    fn overwrites(&self) -> bool;
    fn encrypts(&self) -> bool;
    /// Takes keys from where `read` has them, unless it has its own.
    fn or_keys_of(self, read: &ReadOptions) -> Self;
    /// Fails if a key that encrypting needs cannot be had.
    fn check_keys(&self) -> Result<()>;
    fn partition_by(&self) -> &[String];
    fn sort_by(&self) -> &[SortKey];
    /// Leaves out the sort keys and Bloom filters of columns that `schema` lacks, unless `own` asks for them.
    fn fitted_to(self, schema: &Schema, own: &Self) -> Self;
    /// The codec, its level and the rows in a chunk, with the defaults filled in.
    fn encoding(&self) -> (Codec, u32, usize);
    fn compression(&self) -> Compression;
}

impl WriteOptionsExt for WriteOptions {
    fn require_version(&self, option: &str, least: FormatVersion) -> Result<()> {
        if self.format_version >= least {
            return Ok(());
        }
        Err(Error::option(format!(
            "{} needs {} {least}, not {}",
            OptionName(option),
            OptionName("format_version"),
            self.format_version
        )))
    }

    fn encrypts(&self) -> bool {
        self.encryption.is_on()
    }

    fn or_keys_of(mut self, read: &ReadOptions) -> Self {
        self.encryption.keys = self.encryption.keys.or(read);
        self
    }

    fn check_keys(&self) -> Result<()> {
        self.encryption.resolve().map(drop)
    }

    fn compression(&self) -> Compression {
        Compression::new(self.codec(), self.level(), self.format_version)
    }

    fn sort_by(&self) -> &[SortKey] {
        &self.sort_by
    }

    fn fitted_to(mut self, schema: &Schema, own: &Self) -> Self {
        let is_known = |name: &String| schema.index_of(name).is_ok();
        self.bloom_filter.retain(|name| is_known(name) || own.bloom_filter.contains(name));
        self.sort_by.retain(|key| is_known(&key.column) || own.sort_by.contains(key));
        self
    }

    fn overwrites(&self) -> bool {
        self.overwrite
    }

    fn partition_by(&self) -> &[String] {
        &self.partition_by
    }

    fn encoding(&self) -> (Codec, u32, usize) {
        (self.codec(), self.level(), self.chunk_rows())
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
