//! Finds the type that every value of a column fits, and converts text to it.
//!
//! `number` and `temporal` take one value apart. In the first pass, a column's [`Candidates`] keep
//! statistics for each reading that no value has ruled out. `choice` turns those into a type, and
//! in the second pass a [`ColumnBuilder`] converts the values.

mod builder;
mod candidates;
mod choice;
mod conventions;
mod declared;
mod duration;
mod months;
mod nulls;
mod number;
mod number_statistics;
mod remarks;
mod temporal;
mod temporal_statistics;
mod text_sample;

pub(super) use builder::{ColumnBuilder, convert_plain_text};
pub(super) use candidates::{Candidates, looks_like_data, looks_like_number};
pub(super) use choice::{Choice, Chooser, ColumnType, NO_NUMBER_TYPE};
pub(super) use conventions::Conventions;
pub(super) use declared::amount_of;
pub(super) use nulls::NullTokens;
pub(super) use number::{DecimalMark, parse_non_finite};
pub(super) use number_statistics::NumberStatistics;
pub(super) use remarks::Remarks;
pub(super) use temporal::DateOrder;

/// Reads the spellings of JSON, Python, R and Excel in its commonest languages.
fn parse_boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "VERDADEIRO" | "VERDADERO" | "WAHR" | "VRAI" => Some(true),
        "false" | "False" | "FALSE" | "FALSO" | "FALSCH" | "FAUX" => Some(false),
        _ => None,
    }
}
