//! Printing text that came from files without letting it drive the terminal.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use datafusion_permafrost::Error;

/// Control characters, and those that reorder what is shown.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.extend(character.escape_default())
        } else {
            escaped.push(character)
        }
    }
    escaped
}

/// Like [`escape`], but line ends stay.
pub fn escape_lines(text: &str) -> String {
    text.split('\n').map(escape).collect::<Vec<_>>().join("\n")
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
    let escape = |character: char| match character {
        '\n' => "\n".to_owned(),
        _ if is_unsafe(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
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

/// The Python package would encrypt when this variable is set, so its users may expect that.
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
