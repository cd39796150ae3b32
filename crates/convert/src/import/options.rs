//! Options that override the guesses about a file.

use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field, Schema};
use permafrost_format::options::{column_index, parse_column_names, unknown_option};
use permafrost_format::{Error, ErrorExt, OptionName, Result};

use super::encoding::TextEncoding;
use super::values::{DateOrder, DecimalMark};

/// What the first bytes of a file say that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Archive,
    Parquet,
    Arrow,
    Text,
    /// Or a zip, if that has not been taken apart.
    Workbook,
    Lines,
    /// Only its name says that it is lines.
    Log,
}

/// What the user says that a file is. One reader serves JSON and JSON Lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InputFormat {
    Csv,
    Json,
    Parquet,
    Arrow,
    Workbook,
    Lines,
}

/// What the column holds of a file that is read as lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineForm {
    /// Text, with U+FFFD for a stray byte. The spelling has that byte, and the line feeds.
    Text,
    /// All there is to know: bytes if any are no text, and NULL after a line without a line feed.
    Exact,
    /// The same, of a file that stays compressed. It is the form of a source that records none.
    Stored,
}

impl LineForm {
    pub(super) fn name(self) -> Option<&'static str> {
        match self {
            Self::Text => Some("text"),
            Self::Exact => Some("exact"),
            Self::Stored => None,
        }
    }

    /// That of a source with these settings, if it was read as lines.
    pub fn recorded(settings: &BTreeMap<String, String>) -> Option<Self> {
        settings.get(INPUT_FORMAT.0).filter(|format| *format == "lines")?;
        let name = settings.get(LINES.0).map(String::as_str);
        [Self::Text, Self::Exact, Self::Stored].into_iter().find(|form| form.name() == name)
    }
}

/// How to read a file. Whatever is not set is found from the file's content.
#[derive(Clone, Debug, Default)]
pub struct InputOptions {
    pub(super) format: Option<InputFormat>,
    /// `Some(None)` makes each line one value.
    pub(super) delimiter: Option<Option<u8>>,
    /// `Some(None)` makes quotes ordinary characters.
    pub(super) quote: Option<Option<u8>>,
    /// `Some(None)` makes backslashes ordinary characters.
    pub(super) escape: Option<Option<u8>>,
    pub(super) encoding: Option<TextEncoding>,
    pub(super) skip_rows: Option<u64>,
    pub(super) header: Option<bool>,
    pub(super) trim: Option<bool>,
    pub(super) decimal: Option<DecimalMark>,
    pub(super) date_order: Option<DateOrder>,
    pub(super) null_values: Option<Vec<String>>,
    pub(super) text_columns: Vec<String>,
    pub(super) all_text: bool,
    pub(super) source_column: Option<String>,
    pub(super) types: Vec<(String, DataType)>,
    /// A file's name for a column, and the table's.
    pub(super) renames: Vec<(String, String)>,
    /// Whether a last row of totals is a row.
    pub(super) keeps_totals: Option<bool>,
    pub(super) folder_keys: Option<bool>,
    pub(super) sheet: Option<String>,
    /// A glob for the files of a zip.
    pub(super) member: Option<String>,
    /// Of a database: the table, a condition on its rows, or else a query.
    pub(super) rows: [Option<String>; 3],
    pub(super) line_form: Option<LineForm>,
}

impl InputOptions {
    /// The names that [`InputOptions::set`] takes. Later releases may add to them.
    pub const NAMES: &[&str] = &[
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
        "escape",
        "source_column",
        "rename",
        "totals",
        "folder_keys",
        "sheet",
        "member",
        "table",
        "where",
        "query",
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
                    "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => InputFormat::Workbook,
                    "lines" => InputFormat::Lines,
                    _ => return Err(invalid("csv, json, jsonl, parquet, arrow, xlsx or lines")),
                });
            }
            "delimiter" => self.delimiter = Some(character("one ASCII character, tab or none")?),
            "quote" => self.quote = Some(character("one ASCII character or none")?),
            "escape" => self.escape = Some(character("one ASCII character or none")?),
            "encoding" => {
                let encoding = TextEncoding::named(&word);
                let expected = "an encoding such as utf-8, utf-16le, windows-1252 or cp850";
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
            "source_column" if value.is_empty() => return Err(invalid("a name for a column")),
            "source_column" => self.source_column = Some(value.to_owned()),
            "rename" => self.renames = parse_renames(value)?,
            "totals" if word == "keep" || word == "drop" => {
                self.keeps_totals = Some(word == "keep")
            }
            "totals" => return Err(invalid("keep or drop")),
            "folder_keys" => self.folder_keys = Some(boolean()?),
            "sheet" | "member" if value.is_empty() => return Err(invalid("a name or '*'")),
            "sheet" => self.sheet = Some(value.to_owned()),
            "member" => self.member = Some(value.to_owned()),
            "table" | "where" | "query" if word.is_empty() => return Err(invalid("some text")),
            "table" => self.rows[0] = Some(value.to_owned()),
            "where" => self.rows[1] = Some(value.to_owned()),
            "query" => self.rows[2] = Some(value.to_owned()),
            _ => return Err(unknown_option(name, Self::NAMES.iter().copied())),
        }
        Ok(self)
    }

    /// Declares the types of columns. A value that its type cannot hold exactly is an error.
    pub fn with_types(
        mut self,
        types: impl IntoIterator<Item = (impl Into<String>, DataType)>,
    ) -> Self {
        self.types.extend(types.into_iter().map(|(name, data_type)| (name.into(), data_type)));
        self
    }

    /// Without the options that name columns, which only other files may have.
    pub(super) fn for_any_columns(&self) -> Self {
        Self { types: Vec::new(), text_columns: Vec::new(), ..self.clone() }
    }

    /// So that every column of text files is read as it is written.
    pub(super) fn as_text(&self) -> Self {
        Self { all_text: true, ..self.for_any_columns() }
    }

    pub(super) fn keeps_as_text(&self, column: &str) -> bool {
        let is_named = self.all_text || self.text_columns.iter().any(|name| name == column);
        is_named && !self.types.iter().any(|(name, _)| name == column)
    }

    /// Refuses a misspelt column, which would otherwise keep the type that is found for it.
    pub(super) fn check_columns<'a>(
        &self,
        columns: impl Iterator<Item = &'a str>,
        has_text: bool,
    ) -> Result<()> {
        let fields: Vec<_> = columns.map(|name| Field::new(name, DataType::Null, true)).collect();
        let schema = Schema::new(fields);
        for name in self.text_columns.iter().filter(|_| has_text) {
            column_index(&schema, name, TEXT_COLUMNS.0)?;
        }
        for (name, _) in &self.types {
            column_index(&schema, name, TYPES.0)?;
        }
        match self.source_column.as_ref().filter(|name| schema.column_with_name(name).is_some()) {
            Some(name) => Err(Error::option(format!(
                "{SOURCE_COLUMN}: there is a column {name:?} already; choose another name"
            ))),
            None => Ok(()),
        }
    }
}

/// How a file was read, as names and values for [`InputOptions::set`].
#[derive(Clone, Default)]
pub(super) struct Settings(pub(super) BTreeMap<String, String>);

impl Settings {
    pub(super) fn of_format(format: &str) -> Self {
        let mut settings = Self::default();
        settings.set(INPUT_FORMAT, format);
        settings
    }

    pub(super) fn set(&mut self, option: OptionName, value: impl ToString) {
        self.0.insert(option.0.to_owned(), value.to_string());
    }

    pub(super) fn set_character(&mut self, option: OptionName, character: Option<u8>) {
        match character {
            None => self.set(option, "none"),
            Some(b'\t') => self.set(option, "tab"),
            Some(byte) => self.set(option, char::from(byte)),
        }
    }

    pub(super) fn set_columns(&mut self, option: OptionName, columns: &[&str]) {
        self.set(option, Vec::from_iter(columns.iter().copied().map(quoted)).join(","));
    }

    pub(super) fn set_null_values_and_totals(&mut self, options: &InputOptions) {
        if let Some(null_values) = &options.null_values {
            self.set(NULL_VALUES, null_values.join(","));
        }
        if let Some(keeps) = options.keeps_totals {
            self.set(TOTALS, if keeps { "keep" } else { "drop" });
        }
    }

    pub(super) fn set_renames(&mut self, renames: &[(String, String)]) {
        let pairs = renames.iter().map(|(old, new)| format!("{}={}", quoted(old), quoted(new)));
        self.set(RENAME, Vec::from_iter(pairs).join(","));
    }
}

/// Excel lets no two sheets differ only in letter case.
pub(super) fn is_sheet_named(sheet: &str, name: &str) -> bool {
    sheet.trim().to_lowercase() == name.trim().to_lowercase()
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn parse_renames(text: &str) -> Result<Vec<(String, String)>> {
    let split = |text: &'_ str, separator: char| {
        let mut is_quoted = false;
        let is_separator = move |it: char| {
            is_quoted ^= it == '"';
            it == separator && !is_quoted
        };
        Vec::from_iter(text.split(is_separator).map(str::to_owned))
    };
    let pair = |pair: &String| match <[String; 2]>::try_from(parse_column_names(
        &split(pair, '=').join(","),
    )?) {
        Ok([old, new]) => Ok((old, new)),
        Err(_) => Err(Error::option(format!("{RENAME} must be OLD=NEW, not {pair:?}"))),
    };
    split(text, ',').iter().filter(|pair| !pair.trim().is_empty()).map(pair).collect()
}

// The options that errors and settings name.
pub(super) const INPUT_FORMAT: OptionName = OptionName("input_format");
pub(super) const DELIMITER: OptionName = OptionName("delimiter");
pub(super) const QUOTE: OptionName = OptionName("quote");
pub(super) const ENCODING: OptionName = OptionName("encoding");
pub(super) const SKIP_ROWS: OptionName = OptionName("skip_rows");
pub(super) const HEADER: OptionName = OptionName("header");
pub(super) const TEXT_COLUMNS: OptionName = OptionName("text_columns");
pub(super) const ESCAPE: OptionName = OptionName("escape");
pub(super) const TRIM: OptionName = OptionName("trim");
pub(super) const DECIMAL: OptionName = OptionName("decimal");
pub(super) const DATE_ORDER: OptionName = OptionName("date_order");
pub(super) const NULL_VALUES: OptionName = OptionName("null_values");
pub(super) const ALL_TEXT: OptionName = OptionName("all_text");
pub(super) const SOURCE_COLUMN: OptionName = OptionName("source_column");
pub(super) const RENAME: OptionName = OptionName("rename");
pub(super) const TOTALS: OptionName = OptionName("totals");
pub(super) const FOLDER_KEYS: OptionName = OptionName("folder_keys");
pub(super) const SHEET: OptionName = OptionName("sheet");
pub(super) const ALL_SHEETS: &str = "*";
pub(super) const MEMBER: OptionName = OptionName("member");
/// No option: the columns whose types were declared, which later files may spell as that one did.
pub(super) const DECLARED: OptionName = OptionName("declared");
/// No option: the name of a [`LineForm`].
pub(super) const LINES: OptionName = OptionName("lines");
pub(super) const TYPES: OptionName = OptionName("types");
