//! The fuzz targets. Each seals its input with valid lengths and digests, so that it reaches the
//! decoders behind them, and panics only if a decoder does or breaks a promise.
//!
//! An input is a byte of flags and then sections, which `SEPARATOR` divides so that a mutation
//! can change the length of one without spoiling the rest.

pub(crate) mod encrypted;
mod format1;
mod format2;
pub(crate) mod parity;
pub(crate) mod spelling;

pub const NAMES: [&str; 8] =
    ["header", "index", "chunk", "block", "parity", "encrypted", "text", "spelling"];

const SEPARATOR: &[u8] = b"\xfe|~\xfe";

/// The most zeros that stand in for the chunks before an index.
const MOST_FILLER_BYTES: u64 = 1 << 20;

pub(crate) const FORMAT_2: u8 = 1;
pub(crate) const VERIFY: u8 = 2;
/// Passes the input on as it is, without compressing it or raising its declared length.
pub(crate) const RAW: u8 = 4;

/// Says whether the input was accepted.
pub fn run(target: &str, bytes: &[u8]) -> bool {
    let input = Input::new(bytes);
    match (target, input.has(FORMAT_2)) {
        ("header", false) => format1::header(input),
        ("header", true) => format2::header(input),
        ("index", false) => format1::index(input),
        ("index", true) => format2::index(input),
        ("chunk", false) => format1::chunk(input),
        ("chunk", true) => format2::chunk(input),
        ("block", false) => format1::block(input),
        ("block", true) => format2::block(input),
        ("parity", _) => parity::run(input),
        ("encrypted", _) => encrypted::run(input),
        ("spelling", _) => spelling::run(input),
        ("text", _) => {
            permafrost_convert::detect_for_fuzzing(bytes);
            true
        }
        _ => panic!("there is no target {target}"),
    }
}

pub(crate) struct Input<'a> {
    flags: u8,
    rest: &'a [u8],
}

impl<'a> Input<'a> {
    fn new(mut bytes: &'a [u8]) -> Self {
        Self { flags: take::<1>(&mut bytes)[0], rest: bytes }
    }

    pub(crate) fn join(flags: u8, sections: &[&[u8]]) -> Vec<u8> {
        [vec![flags], sections.join(SEPARATOR)].concat()
    }

    pub(crate) fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The next section, which is empty once there are no more.
    pub(crate) fn section(&mut self) -> &'a [u8] {
        let end = memchr::memmem::find(self.rest, SEPARATOR).unwrap_or(self.rest.len());
        let (section, rest) = self.rest.split_at(end);
        self.rest = rest.get(SEPARATOR.len()..).unwrap_or_default();
        section
    }

    pub(crate) fn remaining_sections(&mut self) -> Vec<&'a [u8]> {
        std::iter::from_fn(|| (!self.rest.is_empty()).then(|| self.section())).collect()
    }
}

/// The next `N` bytes, padded with zeros.
pub(crate) fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    std::array::from_fn(|_| bytes.split_off_first().copied().unwrap_or(0))
}

/// Flips bits of `bytes`: each three bytes of `edits` are a position and a mask.
pub(crate) fn damage(bytes: &mut [u8], edits: &[u8]) {
    for &[low, high, mask] in edits.as_chunks().0 {
        let position = usize::from(u16::from_le_bytes([low, high])) % bytes.len().max(1);
        if let Some(byte) = bytes.get_mut(position) {
            *byte ^= mask;
        }
    }
}
