//! Write options as the writer sees them, with the defaults filled in.

use super::write::DEFAULT_PARITY_PERCENT;
use super::{
    Codec, FormatVersion, Predictor, Quant, ReadOptions, ReadOptionsExt, SortKey, WriteOptions,
    order_of,
};
use crate::encoding::Compression;
use crate::encryption::Recipient;
use crate::error::Result;

/// What a writer reads from [`WriteOptions`]. Applications only set them.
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
        "originals",
        "storage_class",
    ];

    /// The format to write.
    fn format_version(&self) -> FormatVersion;
    /// The codec behind the predictors.
    fn codec(&self) -> Codec;
    /// The codec's level.
    fn level(&self) -> u32;
    /// The codec and its level, as the encoders take them.
    fn compression(&self) -> Compression;
    /// The most rows in a chunk.
    fn chunk_rows(&self) -> usize;
    /// The parity, as a percentage.
    fn parity(&self) -> u32;
    /// How much precision may go.
    fn quant(&self) -> Quant;
    /// Whether the spelling of sources is kept.
    fn keeps_originals(&self) -> bool;
    /// Whether it was asked not to keep it.
    fn waives_originals(&self) -> bool;
    /// The columns that rows are grouped by.
    fn partition_by(&self) -> &[String];
    /// The order within each group.
    fn sort_by(&self) -> &[SortKey];
    /// The order of all the rows in a file.
    fn order(&self) -> Vec<SortKey>;
    /// The columns that get Bloom filters.
    fn bloom_filter(&self) -> &[String];
    /// The predictors that are forced, by column.
    fn predictors(&self) -> &[(String, Predictor)];
    /// The note in the header.
    fn comment(&self) -> &str;
    /// The class in which a bucket is to keep it.
    fn storage_class(&self) -> Option<&str>;
    /// Whether each chunk is decoded and compared before it is written.
    fn reads_back(&self) -> bool;
    /// Whether an existing file may be replaced.
    fn overwrites(&self) -> bool;
    /// Whether the file will be encrypted.
    fn encrypts(&self) -> bool;
    /// Whether it was asked to be plain, whatever its rows come from or join.
    fn refuses_encryption(&self) -> bool;
    /// With the recipients and the keys of `other`.
    fn encrypted_like(self, other: &Self) -> Self;
    /// Where its keys are found.
    fn keys(&self) -> &ReadOptions;
    /// Takes keys from where `read` has them, unless it has its own.
    fn or_keys_of(self, read: &ReadOptions) -> Self;
    /// Whom the file will be for, as an audit names them. Fails if a key for that cannot be had.
    fn recipients(&self) -> Result<Vec<String>>;
}

impl WriteOptionsExt for WriteOptions {
    fn format_version(&self) -> FormatVersion {
        self.format_version
    }

    fn codec(&self) -> Codec {
        self.codec.unwrap_or(match self.format_version {
            FormatVersion::V1 => Codec::Lzma2,
            FormatVersion::V2 => Codec::Zstd,
        })
    }

    fn level(&self) -> u32 {
        self.level.unwrap_or(match self.codec() {
            Codec::Zstd => 19,
            Codec::Lzma2 => 9,
        })
    }

    fn compression(&self) -> Compression {
        Compression::new(self.codec(), self.level())
    }

    fn chunk_rows(&self) -> usize {
        self.chunk_rows.unwrap_or(match self.format_version {
            FormatVersion::V1 => 10_000,
            FormatVersion::V2 => 65_536,
        })
    }

    fn parity(&self) -> u32 {
        self.parity.unwrap_or(match self.format_version {
            FormatVersion::V1 => 0,
            FormatVersion::V2 => DEFAULT_PARITY_PERCENT,
        })
    }

    fn quant(&self) -> Quant {
        self.quant
    }

    fn keeps_originals(&self) -> bool {
        let can = self.quant == Quant::None && self.format_version != FormatVersion::V1;
        can && !self.waives_originals()
    }

    fn waives_originals(&self) -> bool {
        self.originals == Some(false)
    }

    fn partition_by(&self) -> &[String] {
        self.partition_by.as_deref().unwrap_or_default()
    }

    fn sort_by(&self) -> &[SortKey] {
        self.sort_by.as_deref().unwrap_or_default()
    }

    fn order(&self) -> Vec<SortKey> {
        order_of(self.partition_by(), self.sort_by())
    }

    fn bloom_filter(&self) -> &[String] {
        self.bloom_filter.as_deref().unwrap_or_default()
    }

    fn predictors(&self) -> &[(String, Predictor)] {
        &self.predictors
    }

    fn comment(&self) -> &str {
        self.comment.as_deref().unwrap_or_default()
    }

    fn storage_class(&self) -> Option<&str> {
        self.storage_class.as_deref()
    }

    fn reads_back(&self) -> bool {
        self.read_back
    }

    fn overwrites(&self) -> bool {
        self.overwrite
    }

    fn encrypts(&self) -> bool {
        self.encryption.is_on()
    }

    fn refuses_encryption(&self) -> bool {
        self.encryption.encrypt == Some(false)
    }

    fn encrypted_like(mut self, other: &Self) -> Self {
        self.encryption = other.encryption.clone();
        self
    }

    fn keys(&self) -> &ReadOptions {
        &self.encryption.keys
    }

    fn or_keys_of(mut self, read: &ReadOptions) -> Self {
        self.encryption.keys = self.encryption.keys.or(read);
        self
    }

    fn recipients(&self) -> Result<Vec<String>> {
        self.encryption.resolve()?.iter().map(Recipient::name).collect()
    }
}
