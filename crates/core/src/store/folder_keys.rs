//! Folders named `key=value`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// The value that Hive, Spark and DuckDB write for NULL.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// File systems allow 255 bytes in a name.
const MAX_PART_BYTES: usize = 120;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FolderKey {
    pub column: String,
    pub value: Option<String>,
}

impl FolderKey {
    /// The keys on the way to a file, outermost first.
    pub fn of_file(path: &str) -> Vec<Self> {
        let folders = path.rsplit_once(std::path::is_separator).map_or("", |(folders, _)| folders);
        folders.split(std::path::is_separator).filter_map(Self::parse).collect()
    }

    /// Whether there are `values`, and each is spelt as an integer is, so that `01` stays text.
    pub fn are_integers<'a>(values: impl Iterator<Item = &'a str>) -> bool {
        let is_integer = |text: &str| text.parse::<i64>().is_ok_and(|it| it.to_string() == text);
        let mut values = values.peekable();
        values.peek().is_some() && values.all(is_integer)
    }

    pub(crate) fn parse(folder: &str) -> Option<Self> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (column, value) = folder.split_once('=').filter(|(column, _)| !column.is_empty())?;
        Some(Self { column: decode(column), value: (value != NULL).then(|| decode(value)) })
    }

    /// The folder's name, or `None` if it would be too long.
    pub fn folder(&self) -> Option<String> {
        let encode = |text: &str| {
            Some(utf8_percent_encode(text, ESCAPED).to_string())
                .filter(|part| part.len() <= MAX_PART_BYTES)
        };
        let value = match self.value.as_deref() {
            None => NULL.to_owned(),
            Some(NULL) => NULL.replacen('_', "%5F", 1),
            Some(value) => encode(value)?,
        };
        Some(format!("{}={value}", encode(&self.column)?))
    }
}
