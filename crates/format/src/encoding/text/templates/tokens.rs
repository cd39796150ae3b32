//! Cutting values into tokens, and deciding which are constant, typed or free text.
//!
//! A token's *shape* is its text without its typed fields. One whose shape is common is cut into
//! literals and fields; any other is a field of text.

use std::ops::Range;

use ahash::HashMap;
use twox_hash::XxHash64;

use super::Kind;
use super::fields::{self, Field};

/// A word's shape is common from this many uses, and one use in [`ROWS_PER_USE`] rows.
const MIN_USES: usize = 4;
const ROWS_PER_USE: usize = 500;
/// A key's values are typed if so many shapes make up this percentage of them.
const SHAPES_OF_A_KEY: usize = 3;
const TYPED_PERCENT: usize = 95;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Before `=`, or quoted and before `:`.
    Key,
    /// After a key, or quoted.
    Value,
    Word,
}

/// What comes before a field, by which it finds its lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    /// A hash of the last key and of the constant words since.
    pub path: u64,
    /// A hash of the last key or constant word.
    pub label: u64,
    /// The fields since then.
    pub place: u32,
}

/// The same on every machine, unlike a map's hash, so that the file is too.
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn is_delimiter(byte: u8) -> bool {
    matches!(
        byte,
        0..=b' '
            | b'"'
            | b'='
            | b','
            | b';'
            | b'['
            | b']'
            | b'('
            | b')'
            | b'{'
            | b'}'
            | b'|'
            | b'<'
            | b'>'
            | b'&'
            | b'?'
    )
}

fn closing_quote(value: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', value.get(at..)?)?;
        if value[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

fn for_each_token(value: &[u8], mut visit: impl FnMut(Range<usize>, Role)) {
    let (mut at, mut follows_key, mut has_quotes) = (0, false, true);
    while let Some(&byte) = value.get(at) {
        if byte == b'"' && has_quotes {
            let Some(end) = closing_quote(value, at + 1) else {
                has_quotes = false;
                continue;
            };
            follows_key = value.get(end + 1) == Some(&b':');
            visit(at + 1..end, if follows_key { Role::Key } else { Role::Value });
            at = end + 1 + usize::from(follows_key);
        } else if is_delimiter(byte) {
            follows_key &= matches!(byte, b' ' | b'=');
            at += 1;
        } else {
            let end = at + value[at..].iter().take_while(|&&byte| !is_delimiter(byte)).count();
            let is_key = value.get(end) == Some(&b'=');
            visit(
                at..end,
                if is_key {
                    Role::Key
                } else if follows_key {
                    Role::Value
                } else {
                    Role::Word
                },
            );
            (at, follows_key) = (end, is_key);
        }
    }
}

/// A token that has been searched for fields.
struct Shape {
    hash: u64,
    has_letters: bool,
}

/// Leaves the token's fields in `found`.
fn shape_of(value: &[u8], token: Range<usize>, found: &mut Vec<Field>) -> Shape {
    found.clear();
    fields::find(value, token.clone(), found);
    let mut shape = Shape { hash: 0, has_letters: false };
    let mut start = token.start;
    let ends = found.iter().map(|field| (field.span.clone(), field.format.kind));
    for (span, kind) in ends.chain([(token.end..token.end, Kind::None)]) {
        let literal = &value[start..span.start];
        if !literal.is_empty() {
            shape.hash = XxHash64::oneshot(shape.hash, literal);
            shape.has_letters |=
                literal.iter().any(|&byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
        }
        shape.hash = mix(shape.hash, kind as u64);
        start = span.end;
    }
    shape
}

/// Which shapes are cut into literals and fields.
pub(super) struct Shapes {
    uses: HashMap<u64, usize>,
    min_uses: usize,
    /// For each key whose values are typed.
    of_keys: HashMap<u64, Vec<u64>>,
}

impl Shapes {
    pub(super) fn of(values: &[&[u8]]) -> Self {
        let (mut uses, mut found) = (HashMap::default(), Vec::new());
        let mut by_key: HashMap<u64, HashMap<u64, (usize, bool)>> = HashMap::default();
        for value in values {
            let mut key = 0;
            for_each_token(value, |token, role| {
                let shape = shape_of(value, token, &mut found).hash;
                if role == Role::Value {
                    by_key
                        .entry(key)
                        .or_default()
                        .entry(shape)
                        .or_insert((0, !found.is_empty()))
                        .0 += 1;
                    key = mix(key, 0);
                } else {
                    *uses.entry(shape).or_default() += 1;
                }
                if role == Role::Key {
                    key = shape;
                }
            });
        }
        let typed = |(key, shapes): (u64, HashMap<u64, (usize, bool)>)| {
            let total: usize = shapes.values().map(|(uses, _)| uses).sum();
            let mut shapes: Vec<_> = shapes
                .into_iter()
                .map(|(shape, (uses, is_typed))| (uses, is_typed, shape))
                .collect();
            shapes.sort_unstable();
            let commonest = &shapes[shapes.len().saturating_sub(SHAPES_OF_A_KEY)..];
            let covered: usize = commonest.iter().map(|(uses, ..)| uses).sum();
            let is_typed =
                covered * 100 >= total * TYPED_PERCENT && commonest.iter().any(|shape| shape.1);
            is_typed.then(|| (key, commonest.iter().map(|shape| shape.2).collect()))
        };
        let min_uses = MIN_USES.max(values.len() / ROWS_PER_USE);
        Self { uses, min_uses, of_keys: by_key.into_iter().filter_map(typed).collect() }
    }

    /// Appends the fields of `value`.
    pub(super) fn cut(&self, value: &[u8], out: &mut Vec<(Field, Context)>) {
        let (mut context, mut key, mut found) = (Context::default(), 0, Vec::new());
        let mut follows_free_word = false;
        for_each_token(value, |token, role| {
            let shape = shape_of(value, token.clone(), &mut found);
            let is_common = match role {
                Role::Value => {
                    self.of_keys.get(&key).is_some_and(|shapes| shapes.contains(&shape.hash))
                }
                _ => self.uses.get(&shape.hash).is_some_and(|&uses| uses >= self.min_uses),
            };
            key = match role {
                Role::Key => shape.hash,
                Role::Value => mix(key, 0),
                Role::Word => key,
            };
            let is_free_word = !is_common && role == Role::Word;
            if std::mem::replace(&mut follows_free_word, is_free_word)
                && is_free_word
                && let Some((field, _)) = out.last_mut()
            {
                field.span.end = token.end;
                return;
            }
            if !is_common {
                found = vec![Field::text(token)];
            } else if role == Role::Key || role == Role::Word && shape.has_letters {
                let path =
                    if role == Role::Key { shape.hash } else { mix(context.path, shape.hash) };
                context = Context { path, label: shape.hash, place: 0 };
            }
            for field in found.drain(..) {
                out.push((field, context));
                context.place += 1;
            }
        });
    }
}
