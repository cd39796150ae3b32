//! Options that override the guesses about a file.

use arrow::datatypes::{DataType, Field, Schema};
use encoding_rs::Encoding;
use permafrost_core::internal::{ErrorExt, OptionName, column_index, unknown_option};
use permafrost_core::{Error, Result, parse_column_names};

use super::values::{DateOrder, DecimalMark};

/// What the first bytes of a file say that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Archive,
    Parquet,
    Arrow,
    Text,
}

/// What the user says that a file is. One reader serves JSON and JSON Lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InputFormat {
    Csv,
    Json,
    Parquet,
    Arrow,
}

/// How to read a file. Whatever is not set is found from the file's content.
#[derive(Clone, Debug, Default)]
pub struct InputOptions {
    pub(super) format: Option<InputFormat>,
    /// `Some(None)` makes each line one value.
    pub(super) delimiter: Option<Option<u8>>,
    /// `Some(None)` makes quotes ordinary characters.
    pub(super) quote: Option<Option<u8>>,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) skip_rows: Option<u64>,
    pub(super) header: Option<bool>,
    pub(super) trim: Option<bool>,
    pub(super) decimal: Option<DecimalMark>,
    pub(super) date_order: Option<DateOrder>,
    pub(super) null_values: Option<Vec<String>>,
    pub(super) text_columns: Vec<String>,
    pub(super) all_text: bool,
}

impl InputOptions {
    /// The names that [`InputOptions::set`] takes.
    pub const NAMES: [&str; 12] = [
        "input_format",
        "delimiter",
        "quote",
        "encoding",
        "skip_rows",
        "header",
        "trim",
        "decimal",
        "date_order",
        "null_values",
        "text_columns",
        "all_text",
    ];

    /// The defaults: find everything from the content.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option by its name, which is its command-line flag with `_` for `-`.
    pub fn set(mut self, name: &str, value: &str) -> Result<Self> {
        let invalid = |expected: &str| {
            Error::option(format!("{} must be {expected}, not {value:?}", OptionName(name)))
        };
        let word = value.trim().to_ascii_lowercase();
        let boolean = || word.parse::<bool>().map_err(|_| invalid("true or false"));
        let character = |expected| match (word.as_str(), value.as_bytes()) {
            ("none", _) => Ok(None),
            ("tab" | "\\t", _) => Ok(Some(b'\t')),
            (_, &[byte]) if !matches!(byte, b'\r' | b'\n') => Ok(Some(byte)),
            _ => Err(invalid(expected)),
        };
        match name {
            "input_format" => {
                self.format = Some(match word.as_str() {
                    "csv" | "tsv" => InputFormat::Csv,
                    "json" | "jsonl" | "ndjson" => InputFormat::Json,
                    "parquet" => InputFormat::Parquet,
                    "arrow" => InputFormat::Arrow,
                    _ => return Err(invalid("csv, json, jsonl, parquet or arrow")),
                });
            }
            "delimiter" => self.delimiter = Some(character("one ASCII character, tab or none")?),
            "quote" => self.quote = Some(character("one ASCII character or none")?),
            "encoding" => {
                let encoding = encoding_named(&word);
                let expected = "an encoding such as utf-8, utf-16le or windows-1252";
                self.encoding = Some(encoding.ok_or_else(|| invalid(expected))?);
            }
            "skip_rows" => {
                self.skip_rows = Some(word.parse().map_err(|_| invalid("a number of lines"))?);
            }
            "header" => self.header = Some(boolean()?),
            "trim" => self.trim = Some(boolean()?),
            "decimal" => {
                self.decimal = Some(match word.as_str() {
                    "." => DecimalMark::Point,
                    "," => DecimalMark::Comma,
                    _ => return Err(invalid("'.' or ','")),
                });
            }
            "date_order" => {
                let order = DateOrder::ALL.into_iter().find(|order| order.name() == word);
                self.date_order = Some(order.ok_or_else(|| invalid("dmy, mdy or ymd"))?);
            }
            "null_values" => {
                let tokens = value.split(',').map(str::trim).filter(|token| !token.is_empty());
                self.null_values = Some(tokens.map(str::to_owned).collect());
            }
            "text_columns" => self.text_columns = parse_column_names(value)?,
            "all_text" => self.all_text = boolean()?,
            _ => return Err(unknown_option(name, Self::NAMES)),
        }
        Ok(self)
    }

    pub(super) fn keeps_as_text(&self, column: &str) -> bool {
        self.all_text || self.text_columns.iter().any(|name| name == column)
    }

    /// Refuses a misspelt `text_columns`, which would otherwise leave the column typed.
    pub(super) fn check_text_columns<'a>(
        &self,
        columns: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let fields: Vec<_> = columns.map(|name| Field::new(name, DataType::Null, true)).collect();
        let schema = Schema::new(fields);
        self.text_columns
            .iter()
            .try_for_each(|name| column_index(&schema, name, "text_columns").map(drop))
    }
}

/// Also takes Python's spellings, such as `latin-1` and `utf_8`.
fn encoding_named(label: &str) -> Option<&'static Encoding> {
    [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], "")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}

// The options that errors point to.
pub(super) const INPUT_FORMAT: OptionName = OptionName("input_format");
pub(super) const DELIMITER: OptionName = OptionName("delimiter");
pub(super) const QUOTE: OptionName = OptionName("quote");
pub(super) const ENCODING: OptionName = OptionName("encoding");
pub(super) const SKIP_ROWS: OptionName = OptionName("skip_rows");
pub(super) const HEADER: OptionName = OptionName("header");
pub(super) const TEXT_COLUMNS: OptionName = OptionName("text_columns");
