//! The fuzz targets. Each seals its input with valid lengths and digests, so that it reaches the
//! decoders behind them, and panics only if a decoder does or breaks a promise.
//!
//! An input is a byte of flags and then sections, which [`SEPARATOR`] divides so that a mutation
//! can change the length of one without spoiling the rest.

#[cfg(test)]
pub(super) mod arrays;
pub(super) mod reading;
#[cfg(test)]
pub(super) mod seeds;
#[cfg(test)]
pub(super) mod tests;
pub(super) mod types;

use super::{v1, v2};

const SEPARATOR: &[u8] = b"\xfe|~\xfe";

pub(super) const FORMAT_2: u8 = 1;
pub(super) const VERIFY: u8 = 2;
/// Passes the input on as it is, without compressing it or raising its declared length.
pub(super) const RAW: u8 = 4;

pub fn run(target: &str, bytes: &[u8]) {
    let input = Input::new(bytes);
    match (target, input.has(FORMAT_2)) {
        ("header", false) => v1::fuzzing::header(input),
        ("header", true) => v2::fuzzing::header(input),
        ("index", false) => v1::fuzzing::index(input),
        ("index", true) => v2::fuzzing::index(input),
        ("chunk", false) => v1::fuzzing::chunk(input),
        ("chunk", true) => v2::fuzzing::chunk(input),
        ("block", false) => v1::fuzzing::block(input),
        ("block", true) => v2::fuzzing::block(input),
        ("text", _) => {}
        _ => panic!("there is no target {target}"),
    }
}

pub(super) struct Input<'a> {
    flags: u8,
    rest: &'a [u8],
}

impl<'a> Input<'a> {
    fn new(mut bytes: &'a [u8]) -> Self {
        Self { flags: take::<1>(&mut bytes)[0], rest: bytes }
    }

    #[cfg(test)]
    pub(super) fn join(flags: u8, sections: &[&[u8]]) -> Vec<u8> {
        [vec![flags], sections.join(SEPARATOR)].concat()
    }

    pub(super) fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The next section, which is empty once there are no more.
    pub(super) fn section(&mut self) -> &'a [u8] {
        let end = memchr::memmem::find(self.rest, SEPARATOR).unwrap_or(self.rest.len());
        let (section, rest) = self.rest.split_at(end);
        self.rest = rest.get(SEPARATOR.len()..).unwrap_or_default();
        section
    }

    pub(super) fn remaining_sections(&mut self) -> Vec<&'a [u8]> {
        std::iter::from_fn(|| (!self.rest.is_empty()).then(|| self.section())).collect()
    }
}

/// The next `N` bytes, padded with zeros.
pub(super) fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    std::array::from_fn(|_| bytes.split_off_first().copied().unwrap_or(0))
}

/// Flips bits of `bytes`: each three bytes of `edits` are a position and a mask.
pub(super) fn damage(bytes: &mut [u8], edits: &[u8]) {
    for &[low, high, mask] in edits.as_chunks().0 {
        let position = usize::from(u16::from_le_bytes([low, high])) % bytes.len().max(1);
        if let Some(byte) = bytes.get_mut(position) {
            *byte ^= mask;
        }
    }
}
