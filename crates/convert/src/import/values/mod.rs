//! Finds the type that every value of a column fits, and converts text to it.

mod builder;
mod candidates;
mod choice;
mod nulls;
mod number;
mod number_statistics;
mod temporal;
mod temporal_statistics;

pub(super) use builder::ColumnBuilder;
pub(super) use candidates::{Profile, looks_like_data, looks_like_number};
pub(super) use choice::{ColumnType, Conventions, Notes};
pub(super) use nulls::NullTokens;
pub(super) use number::DecimalMark;
pub(super) use temporal::DateOrder;

/// Reads the spellings of JSON, Python, R and Excel in its commonest languages.
fn parse_boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "VERDADEIRO" | "VERDADERO" | "WAHR" | "VRAI" => Some(true),
        "false" | "False" | "FALSE" | "FALSO" | "FALSCH" | "FAUX" => Some(false),
        _ => None,
    }
}
