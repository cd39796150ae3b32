//! Finds the type that every value of a column fits, and converts text to it.

mod builder;
mod nulls;
mod number;
mod number_profile;
mod profile;
mod temporal;
mod temporal_profile;
mod verdict;

pub(super) use builder::ColumnBuilder;
pub(super) use nulls::NullTokens;
pub(super) use number::DecimalMark;
pub(super) use profile::{Profile, looks_like_data, looks_like_number};
pub(super) use temporal::DateOrder;
pub(super) use verdict::{ColumnType, Conventions, Notes};

/// Reads the spellings of JSON, Python, R and Excel in its commonest languages.
fn parse_boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "VERDADEIRO" | "VERDADERO" | "WAHR" | "VRAI" => Some(true),
        "false" | "False" | "FALSE" | "FALSO" | "FALSCH" | "FAUX" => Some(false),
        _ => None,
    }
}
