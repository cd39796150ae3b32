//! The flags for writing and for input, which several commands share.

use crate::{FreezeFileOptions, InputOptions, WriteOptions, parse_column_types};

use super::keys::RecipientFlags;
use super::wrong_option;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Archive")]
struct WriteFlags {
    /// zstd for quick reads, or lzma2 for the smallest file [default: zstd]
    #[arg(short, long)]
    codec: Option<String>,
    /// The codec's level [default: 19 for zstd, 9 for lzma2]
    #[arg(long, value_name = "N")]
    level: Option<String>,
    /// Lossy: high, medium or low keep 7, 5 or 3 digits of floats [default: none]
    #[arg(short, long)]
    quant: Option<String>,
    /// Group the rows by these columns, separated by commas
    #[arg(short, long, value_name = "COLUMNS")]
    partition_by: Vec<String>,
    /// Sort the rows of each partition by these columns, each with an optional DESC
    #[arg(long, value_name = "COLUMNS")]
    sort_by: Vec<String>,
    /// Give these columns Bloom filters, so that finding one value reads few chunks
    #[arg(long, value_name = "COLUMNS")]
    bloom_filter: Vec<String>,
    /// The most rows in a chunk [default: 65536]
    #[arg(long, value_name = "N")]
    chunk_rows: Option<String>,
    /// Parity from which damage is repaired, 0 to 50 [default: 2]
    #[arg(long, value_name = "PERCENT")]
    parity: Option<String>,
    /// A note to store in the header
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    comment: Option<String>,
    /// The days until it expires; only prune deletes what has
    #[arg(long, value_name = "DAYS")]
    retention_days: Option<String>,
    /// The last day that it must be kept
    #[arg(long, value_name = "YYYY-MM-DD")]
    expires: Option<String>,
    /// In a bucket, a class such as DEEP_ARCHIVE, GLACIER_IR, COLDLINE or Archive
    #[arg(long, value_name = "CLASS")]
    storage_class: Option<String>,
    /// Force a column's predictor
    #[arg(long, visible_alias = "predictors", value_name = "COLUMN=NAME")]
    predictor: Vec<String>,
    /// Decode each chunk and compare it before it is written [default: true]
    #[arg(long, value_name = "BOOL")]
    read_back: Option<String>,
    /// The same as --read-back false
    #[arg(long, conflicts_with = "read_back")]
    no_read_back: bool,
    /// Keep only the values of CSV, JSON and logs, and not what gives their bytes back
    #[arg(long)]
    no_originals: bool,
    /// 1 writes what permafrost-framework reads [default: 2]
    #[arg(long, value_name = "N")]
    format_version: Option<String>,
    #[command(flatten)]
    recipients: RecipientFlags,
    /// Encrypt with the key of --key-file or PERMAFROST_KEY
    #[arg(long)]
    encrypt: bool,
    /// Write a plain archive, although the input is encrypted
    #[arg(long, conflicts_with_all = ["encrypt", "recipient", "recipients_file"])]
    no_encrypt: bool,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Input (each is detected unless it is given)")]
pub(super) struct InputFlags {
    /// csv, json, jsonl, parquet, arrow, xlsx, or lines for any file
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<String>,
    /// A workbook's sheet, or '*' for all as one table
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The files of a zip, such as '*.csv'
    #[arg(long, value_name = "GLOB")]
    member: Option<String>,
    /// A database's table
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Only its rows for which this holds, in the database's own SQL
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    condition: Option<String>,
    /// The rows of a query instead, in the database's own SQL
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, conflicts_with_all = ["table", "condition"])]
    query: Option<String>,
    /// One character, tab, or none for a single column
    #[arg(long, visible_alias = "separator", value_name = "CHAR")]
    delimiter: Option<String>,
    /// One character, or none
    #[arg(long, value_name = "CHAR")]
    quote: Option<String>,
    /// The character before a quote inside quotes, such as \, or none
    #[arg(long, value_name = "CHAR")]
    escape: Option<String>,
    /// Such as utf-8, utf-16le, windows-1252 or cp850
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The lines above the header
    #[arg(long, value_name = "N")]
    skip_rows: Option<String>,
    /// Whether the first row names the columns
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    header: Option<String>,
    /// Whether spaces around unquoted text are padding
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    trim: Option<String>,
    /// The decimal mark, . or , and the other one then marks thousands
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// dmy, mdy or ymd
    #[arg(long, value_name = "ORDER")]
    date_order: Option<String>,
    /// The words that mean NULL outside text columns, separated by commas
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    null_values: Option<String>,
    /// Keep these columns as text
    #[arg(long, value_name = "COLUMNS")]
    text_columns: Option<String>,
    /// Keep every column as text
    #[arg(long)]
    all_text: bool,
    /// Declare types by their SQL names, such as 'total=decimal(12,2),cep=text'
    #[arg(long, value_name = "COLUMN=TYPE,…")]
    types: Vec<String>,
    /// Add a column with the name of each row's file
    #[arg(long, value_name = "NAME")]
    source_column: Option<String>,
    /// Give a file's column another name
    #[arg(long, value_name = "OLD=NEW")]
    rename: Vec<String>,
    /// Whether a last row of totals is kept as a row
    #[arg(long, value_name = "keep|drop")]
    totals: Option<String>,
    /// Whether folders named key=value become columns [default: true]
    #[arg(long, value_name = "BOOL")]
    folder_keys: Option<String>,
}

/// Applies the flags that were given, through the parser that SQL uses too.
fn apply<T>(
    options: T,
    set: fn(T, &str, &str) -> crate::Result<T>,
    flags: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> crate::Result<T> {
    let mut given = flags.into_iter().filter_map(|(name, value)| Some((name, value?)));
    given.try_fold(options, |options, (name, value)| set(options, name, &value))
}

impl WriteFlags {
    fn options(self) -> anyhow::Result<WriteOptions> {
        let flags = [
            ("codec", self.codec),
            ("level", self.level),
            ("quant", self.quant),
            ("sort_by", (!self.sort_by.is_empty()).then(|| self.sort_by.join(","))),
            ("bloom_filter", (!self.bloom_filter.is_empty()).then(|| self.bloom_filter.join(","))),
            ("partition_by", (!self.partition_by.is_empty()).then(|| self.partition_by.join(","))),
            ("chunk_rows", self.chunk_rows),
            ("parity", self.parity),
            ("comment", self.comment),
            ("retention_days", self.retention_days),
            ("expires", self.expires),
            ("storage_class", self.storage_class),
            ("predictors", Some(self.predictor.join(","))),
            ("read_back", self.read_back),
            ("originals", self.no_originals.then(|| "false".to_owned())),
            ("format_version", self.format_version),
        ];
        let mut options = WriteOptions::new().with_read_back(!self.no_read_back);
        options = self.recipients.all()?.into_iter().fold(options, WriteOptions::with_recipients);
        if self.encrypt || self.no_encrypt {
            options = options.with_encrypt(self.encrypt);
        }
        let options = apply(options, WriteOptions::set, flags).map_err(wrong_option)?;
        options.validate().map_err(wrong_option)?;
        Ok(options)
    }
}

impl InputFlags {
    pub(super) fn options(self) -> crate::Result<InputOptions> {
        let flags = [
            ("input_format", self.input_format),
            ("sheet", self.sheet),
            ("member", self.member),
            ("table", self.table),
            ("where", self.condition),
            ("query", self.query),
            ("delimiter", self.delimiter),
            ("quote", self.quote),
            ("escape", self.escape),
            ("source_column", self.source_column),
            ("rename", Some(self.rename.join(","))),
            ("totals", self.totals),
            ("folder_keys", self.folder_keys),
            ("encoding", self.encoding),
            ("skip_rows", self.skip_rows),
            ("header", self.header),
            ("trim", self.trim),
            ("decimal", self.decimal),
            ("date_order", self.date_order),
            ("null_values", self.null_values),
            ("text_columns", self.text_columns),
            ("all_text", self.all_text.then(|| "true".to_owned())),
        ];
        let types = parse_column_types(&self.types.join(","))?;
        apply(InputOptions::new().with_types(types), InputOptions::set, flags)
    }
}

/// All that says how a file is frozen.
#[derive(Debug, clap::Args)]
pub(super) struct FreezeFlags {
    #[command(flatten)]
    write: WriteFlags,
    #[command(flatten)]
    input: InputFlags,
    /// Take the types, the order of dates and the decimal mark from these archives
    #[arg(long, value_name = "ARCHIVE")]
    types_from: Option<String>,
}

impl FreezeFlags {
    pub(super) fn table(&self) -> Option<&str> {
        self.input.table.as_deref()
    }

    pub(super) fn options(self, overwrite: bool) -> anyhow::Result<FreezeFileOptions> {
        let options = FreezeFileOptions::new(self.write.options()?.with_overwrite(overwrite));
        let options = options.with_input(self.input.options().map_err(wrong_option)?);
        Ok(self.types_from.into_iter().fold(options, FreezeFileOptions::with_types_from))
    }
}
