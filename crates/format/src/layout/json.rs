//! Parsing JSON from a file, after a scan has shown that the result will fit in memory.

use std::fmt::Display;

use crate::error::{Error, ErrorExt, Result};
use crate::limits::MAX_JSON_STRING_BYTES;

/// An object counts as this many entries, because even the smallest allocates a table.
pub(super) const OBJECT_ENTRIES: usize = 4;
const MAX_QUOTED_CHARACTERS: usize = 200;

pub(crate) fn parse_json<'a, T: serde::Deserialize<'a>>(
    json: &'a [u8],
    most_entries: usize,
) -> Result<T> {
    check_size(json, most_entries)?;
    serde_json::from_slice(json)
        .map_err(|error| Error::damaged(format!("its JSON is wrong: {}", brief(error))))
}

fn check_size(json: &[u8], most_entries: usize) -> Result<()> {
    if json.len() <= (most_entries / OBJECT_ENTRIES).min(MAX_JSON_STRING_BYTES) {
        return Ok(());
    }
    let (mut rest, mut entries) = (json, 0);
    while let Some(&byte) = rest.first() {
        entries += match byte {
            b',' | b'[' => 1,
            b'{' => OBJECT_ENTRIES,
            _ => 0,
        };
        if entries > most_entries {
            return Err(Error::limit("the number of entries", most_entries));
        }
        let length = token_length(rest);
        if length > MAX_JSON_STRING_BYTES {
            return Err(Error::limit("the length of a string", "16 MiB"));
        }
        rest = &rest[length..];
    }
    Ok(())
}

/// The length of the string that `json` starts with, or 1 if it starts with anything else.
pub(super) fn token_length(json: &[u8]) -> usize {
    if json.first() != Some(&b'"') {
        return 1;
    }
    let mut position = 1;
    while let Some(skip) = json.get(position..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if json[position + skip] == b'"' {
            return position + skip + 1;
        }
        position += skip + 2;
    }
    json.len()
}

/// The start of a text that may quote the file at any length.
pub(super) fn brief(text: impl Display) -> String {
    text.to_string().chars().take(MAX_QUOTED_CHARACTERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stands_outside_strings_is_counted() {
        assert!(check_size(br#"[",,[{\",,", "\\", {}]"#, 3 + OBJECT_ENTRIES).is_ok());
        assert!(check_size(br#"[",,[{\",,", "\\", {}]"#, 2 + OBJECT_ENTRIES).is_err());
        assert!(check_size(br#"["unfinished\"#, 1).is_ok());
    }
}
