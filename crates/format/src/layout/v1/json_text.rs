//! The predictor `json_schema_v2`: restoring keys and spacing exactly as Python prints them.

use std::fmt::Write;

use serde::de::IgnoredAny;

use super::settings::without_bare_floats;
use crate::layout::json::token_length;

/// Appends the original of `piece` to `out`, and stops early once `out` is longer than `limit`.
pub(super) fn restore(piece: &str, keys: &[String], limit: usize, out: &mut String) {
    // Stored objects are ASCII. Anything else was stored unchanged.
    let is_object = piece.starts_with('{')
        && piece.is_ascii()
        && serde_json::from_slice::<IgnoredAny>(&without_bare_floats(piece.as_bytes())).is_ok();
    if !is_object {
        return out.push_str(piece);
    }
    let (mut rest, mut depth) = (piece, 0);
    while !rest.is_empty() && out.len() <= limit {
        let (token, after) = rest.split_at(token_length(rest.as_bytes()));
        let is_top_key = depth == 1 && token.len() > 2 && after.starts_with(':');
        let digits = is_top_key
            .then(|| &token[1..token.len() - 1])
            .filter(|key| key.bytes().all(|byte| byte.is_ascii_digit()));
        match digits.and_then(|digits| keys.get(digits.parse::<usize>().ok()?)) {
            Some(key) => push_quoted(key, out),
            None => out.push_str(token),
        }
        match token {
            "{" | "[" => depth += 1,
            "}" | "]" => depth -= 1,
            "," | ":" => out.push(' '),
            _ => {}
        }
        rest = after;
    }
}

fn push_quoted(key: &str, out: &mut String) {
    out.push('"');
    for character in key.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ' '..='~' => out.push(character),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    // Writing to a string cannot fail.
                    let _ = write!(out, "\\u{unit:04x}");
                }
            }
        }
    }
    out.push('"');
}
