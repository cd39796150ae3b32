//! Takes JSON apart one level at a time, so that numbers keep the digits they were written with.

use std::borrow::Cow;
use std::fmt;

use permafrost_core::Result;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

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

/// The members of an object in order, with any repeated keys.
struct Members<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Unescaped(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

pub(super) fn members(json: &str, line: u64) -> Result<Vec<(Cow<'_, str>, &str)>> {
    parse(json, line).map(|Members(members)| members)
}

pub(super) fn elements(json: &str, line: u64) -> Result<impl Iterator<Item = &str>> {
    parse::<Vec<&RawValue>>(json, line).map(|elements| elements.into_iter().map(RawValue::get))
}

/// The text of a string, or the spelling of a number or a boolean.
pub(super) fn scalar(json: &str, line: u64) -> Result<Cow<'_, str>> {
    match Kind::of(json) {
        Kind::String => parse(json, line).map(|Unescaped(text)| text),
        _ => Ok(Cow::Borrowed(json)),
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
