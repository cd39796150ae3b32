//! Finding the position of a key among those of an object.

use ahash::AHashMap;

#[derive(Default)]
pub(super) struct Positions {
    keys: Vec<Box<str>>,
    by_key: AHashMap<Box<str>, usize>,
    /// Keys mostly come in the same order, so the one after the last is tried before any hash.
    expected: usize,
}

impl Positions {
    pub(super) fn push(&mut self, key: &str) {
        self.by_key.insert(key.into(), self.keys.len());
        self.keys.push(key.into());
    }

    pub(super) fn find(&mut self, key: &str) -> Option<usize> {
        let is_expected = **self.keys.get(self.expected)? == *key;
        let position = if is_expected { self.expected } else { *self.by_key.get(key)? };
        self.expected = if position + 1 < self.keys.len() { position + 1 } else { 0 };
        Some(position)
    }
}
