//! Typed options, parsed and validated once for SQL, Rust and the command line.

mod effective;
mod encryption;
pub mod keeping;
mod keywords;
mod names;
mod read;
mod write;

pub use effective::WriteOptionsExt;
pub use keywords::{Codec, FormatVersion, Predictor, Quant};
use names::suggestion;
pub use names::{SortKey, column_index, order_of, parse_column_names};
pub use read::{KEY_VARIABLE, ReadOptions, ReadOptionsExt};
pub use write::WriteOptions;

use crate::error::{Error, ErrorExt, OptionName, Result};

/// The value of the option `name`.
pub fn parse_bool(name: &str, value: &str) -> Result<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "true" => Ok(true),
        "false" => Ok(false),
        _ => {
            Err(Error::option(format!("{} must be true or false, not {value:?}", OptionName(name))))
        }
    }
}

/// The error for an option that is none of `known`, with the nearest of those.
pub fn unknown_option<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    Error::option(format!("unknown option {name:?}{}", suggestion(name, known)))
}

/// Only `YYYY-MM-DD`, so that no date is read in another order than was meant.
pub(crate) fn parse_date(text: &str) -> Option<chrono::NaiveDate> {
    chrono::NaiveDate::parse_from_str(text, "%Y-%m-%d")
        .ok()
        .filter(|date| text.len() == 10 && date.to_string() == text)
}
