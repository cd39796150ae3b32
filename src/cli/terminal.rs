//! Printing for people: escaped text, counts and columns.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{ErrorKind, Write};

use crate::{Error, escape_for_terminal};

pub fn escape(text: &str) -> String {
    escape_for_terminal(text, &[]).into_owned()
}

/// Like [`escape`], but line ends stay.
pub fn escape_lines(text: &str) -> String {
    escape_for_terminal(text, &['\n']).into_owned()
}

/// Prints a line to standard error. There is nowhere to report a failure of that.
pub fn note(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub fn print(text: impl Display) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{text}")
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    // JSON escapes only the controls below the space.
    let escape = |character: char| match escape_for_terminal(&character.to_string(), &['\n']) {
        Cow::Borrowed(_) => character.to_string(),
        Cow::Owned(_) => format!("\\u{:04x}", u32::from(character)),
    };
    Ok(print(serde_json::to_string_pretty(value)?.chars().map(escape).collect::<String>())?)
}

/// Whether `error` says only that the reader of our output has gone, as `head` does. A broken
/// connection to a store is the same kind of error, but names a file.
pub fn is_stdout_closed(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref::<Error>().filter(|error| error.path().is_none()) {
        Some(own) => std::error::Error::source(own).and_then(|source| source.downcast_ref()),
        None => error.downcast_ref::<std::io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}

/// `permafrost-framework` would encrypt when this variable is set, so its users may expect that.
pub fn warn_if_key_is_set() {
    if std::env::var_os("PERMAFROST_KEY").is_some_and(|key| !key.is_empty()) {
        note(
            "warning: PERMAFROST_KEY is set, but the output is not encrypted; the key is used only for reading",
        );
    }
}

pub fn bytes(count: u64) -> String {
    indicatif::DecimalBytes(count).to_string()
}

/// A count with its noun, such as `1 row` or `80,000 rows`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Lays rows out in columns, with every cell escaped.
pub fn columns(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| escape(cell)).collect()).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("  {}", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
