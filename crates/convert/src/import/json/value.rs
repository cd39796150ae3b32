//! Takes JSON apart one level at a time, so that numbers keep the digits they were written with.

use std::borrow::Cow;

use permafrost_format::Result;
use serde::Deserialize;

use crate::import::text::error_at;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    pub(super) fn of(json: &str) -> Self {
        match json.as_bytes().first() {
            None | Some(b'n') => Self::Null,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'"') => Self::String,
            Some(b'[') => Self::Array,
            Some(b'{') => Self::Object,
            Some(_) => Self::Number,
        }
    }
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Unescaped<'a>(#[serde(borrow)] Cow<'a, str>);

/// The length of the value at the start of `json`, or `None` if it goes on past the end.
///
/// The first pass has checked the syntax, so only strings and brackets need to be followed.
pub(super) fn length(json: &[u8]) -> Option<usize> {
    let string_end = |mut at: usize| loop {
        at += json.get(at..)?.iter().position(|&byte| byte == b'"' || byte == b'\\')?;
        if json[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    };
    match json.first()? {
        b'"' => return string_end(1),
        b'{' | b'[' => {}
        _ => {
            return json
                .iter()
                .position(|&byte| matches!(byte, b',' | b'}' | b']') || byte <= b' ');
        }
    }
    let (mut at, mut depth) = (1, 1usize);
    while depth > 0 {
        at = match json.get(at)? {
            b'"' => string_end(at + 1)?,
            byte => {
                depth = depth + usize::from(matches!(byte, b'{' | b'['))
                    - usize::from(matches!(byte, b'}' | b']'));
                at + 1
            }
        };
    }
    Some(at)
}

/// `json` with a number of the same length for each bare `NaN` and `Infinity`, to check its syntax.
pub(super) fn with_finite_numbers(json: &str) -> String {
    let (mut standard, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(start) = rest.find(['"', 'N', 'I']) {
        let (before, found) = rest.split_at(start);
        let follows_a_value = before.ends_with(|it: char| it.is_ascii_alphanumeric() || it == '.');
        let word = [("NaN", "0.0"), ("Infinity", "0.000000")].into_iter().find(|(word, _)| {
            let after = found.strip_prefix(word).filter(|_| !follows_a_value);
            after.is_some_and(|after| !after.starts_with(|it: char| it.is_ascii_alphanumeric()))
                && !(*word == "NaN" && before.ends_with('-'))
        });
        let taken = match word {
            Some((_, number)) => number,
            None if found.starts_with('"') => {
                &found[..length(found.as_bytes()).unwrap_or(found.len())]
            }
            None => &found[..1],
        };
        standard.extend([before, taken]);
        rest = &found[taken.len()..];
    }
    standard + rest
}

/// The values inside an array, or the keys and values inside an object.
pub(super) fn elements(json: &str) -> impl Iterator<Item = &str> {
    let mut at = 1;
    std::iter::from_fn(move || {
        let is_between = |&byte: &u8| matches!(byte, b',' | b':') || byte <= b' ';
        let start = at + json.as_bytes().get(at..)?.iter().position(|byte| !is_between(byte))?;
        at = start + length(&json.as_bytes()[start..]).filter(|&length| length > 0)?;
        json.get(start..at)
    })
}

/// The members of an object in order, with any repeated keys.
pub(super) fn members(json: &str, line: u64) -> impl Iterator<Item = Result<(Cow<'_, str>, &str)>> {
    let mut parts = elements(json);
    std::iter::from_fn(move || {
        let (key, value) = (parts.next()?, parts.next()?);
        Some(scalar(key, line).map(|key| (key, value)))
    })
}

/// The text of a string, or the spelling of a number or a boolean.
pub(super) fn scalar(json: &str, line: u64) -> Result<Cow<'_, str>> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if text.as_bytes().contains(&b'\\') => {
            parse(json, line).map(|Unescaped(text)| text)
        }
        text => Ok(Cow::Borrowed(text.unwrap_or(json))),
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str, line: u64) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| error_at(line, format!("bad JSON: {}", describe(&error))))
}

/// The parser's message without its position, which counts from the start of a fragment.
pub(super) fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.split(" at line ").next().unwrap_or_default().to_owned()
}
