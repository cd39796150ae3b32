//! Column names inside option values.

use std::fmt;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorExt, OptionName, Result};

/// Splits a comma-separated list of column names, as options and flags take them.
///
/// A name that holds `,` or `=`, or starts or ends with a space, is double-quoted.
///
/// ```
/// # mod datafusion_permafrost { pub use permafrost_format::{Error, options::*}; }
/// use datafusion_permafrost::parse_column_names;
///
/// let names = parse_column_names(r#"ano, "a,b""#)?;
/// assert_eq!(names, ["ano", "a,b"]);
/// # Ok::<(), datafusion_permafrost::Error>(())
/// ```
pub fn parse_column_names(list: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut rest = list.trim();
    while !rest.is_empty() {
        let (name, after) = take_name(rest, ',')?;
        names.push(name);
        rest = after;
    }
    Ok(names)
}

/// A column to sort by. A name converts to its ascending key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SortKey {
    /// The column's name.
    pub column: String,
    /// Whether the greatest values come first, after NULL.
    pub descending: bool,
}

impl SortKey {
    /// The key for the greatest values first.
    pub fn descending(column: impl Into<String>) -> Self {
        Self { column: column.into(), descending: true }
    }
}

/// `columns` ascending, and then `keys`.
pub fn order_of(columns: &[String], keys: &[SortKey]) -> Vec<SortKey> {
    let keys = keys.iter().filter(|key| !columns.contains(&key.column)).cloned();
    columns.iter().map(SortKey::from).chain(keys).collect()
}

impl<T: AsRef<str>> From<T> for SortKey {
    fn from(column: T) -> Self {
        Self { column: column.as_ref().to_owned(), descending: false }
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.column, if self.descending { " DESC" } else { "" })
    }
}

/// Splits `a DESC, "b c"` into keys.
pub(super) fn parse_sort_keys(list: &str) -> Result<Vec<SortKey>> {
    let mut is_quoted = false;
    let ends_key = |character: char| {
        is_quoted ^= character == '"';
        character == ',' && !is_quoted
    };
    let key = |text: &str| {
        let (name, word) = text.trim().rsplit_once(char::is_whitespace).unwrap_or_default();
        let descending = word.eq_ignore_ascii_case("desc");
        let name = if descending || word.eq_ignore_ascii_case("asc") { name } else { text };
        Ok(SortKey { column: take_name(name.trim(), ',')?.0, descending })
    };
    list.trim().split_terminator(ends_key).map(key).collect()
}

/// Splits `a=x,b=y` into pairs.
pub(super) fn parse_assignments(list: &str) -> Result<Vec<(String, &str)>> {
    let mut pairs = Vec::new();
    let mut rest = list.trim();
    while !rest.is_empty() {
        let (name, after) = take_name(rest, '=')?;
        let (value, after) = after.split_once(',').unwrap_or((after, ""));
        if value.is_empty() {
            return Err(Error::option(format!("expected COLUMN=PREDICTOR in {list:?}")));
        }
        pairs.push((name, value));
        rest = after.trim_start();
    }
    Ok(pairs)
}

/// Reads one name and returns it with what follows its `terminator`.
fn take_name(text: &str, terminator: char) -> Result<(String, &str)> {
    let malformed = || Error::option(format!("malformed column name at {text:?}"));
    let Some(mut rest) = text.strip_prefix('"') else {
        let (name, rest) = text.split_once(terminator).unwrap_or((text, ""));
        if name.trim().is_empty() {
            return Err(malformed());
        }
        return Ok((name.trim().to_owned(), rest.trim_start()));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"').ok_or_else(malformed)?;
        name.push_str(part);
        match after.strip_prefix('"') {
            Some(after) => {
                name.push('"');
                rest = after;
            }
            None if after.trim().is_empty() => return Ok((name, "")),
            None => {
                let after = after.trim_start().strip_prefix(terminator).ok_or_else(malformed)?;
                return Ok((name, after.trim_start()));
            }
        }
    }
}

/// Finds a column by its exact name, or explains that `option` names none.
pub fn column_index(schema: &Schema, name: &str, option: &str) -> Result<usize> {
    let names = schema.fields().iter().map(|field| field.name().as_str());
    names.clone().position(|known| known == name).ok_or_else(|| {
        Error::option(format!(
            "{}: there is no column {name:?}{}",
            OptionName(option),
            suggestion(name, names)
        ))
    })
}

/// A clause that offers the candidate nearest to a misspelt word.
pub(super) fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&word, &candidate.to_lowercase());
    candidates
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .map(|nearest| format!("; did you mean {nearest:?}?"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_names_keep_separators_and_quotes() {
        assert_eq!(parse_column_names(r#" a b ,"c,""d""" , e"#).unwrap(), ["a b", "c,\"d\"", "e"]);
        assert_eq!(
            parse_assignments(r#""a=b"=x, c=y"#).unwrap(),
            [("a=b".to_owned(), "x"), ("c".to_owned(), "y")]
        );
    }

    #[test]
    fn sort_keys_have_an_optional_direction() {
        let keys = parse_sort_keys(r#"a desc, b c ,"d, DESC", "e" ASC, desc"#).unwrap();
        assert_eq!(
            keys,
            [SortKey::descending("a"), "b c".into(), "d, DESC".into(), "e".into(), "desc".into()]
        );
    }

    #[test]
    fn malformed_lists_are_refused() {
        for list in ["\"a", "a,,b", "\"a\"b"] {
            assert!(parse_column_names(list).is_err(), "{list}");
        }
        assert!(parse_assignments("a").is_err());
    }
}
