//! Variable-length integers, and a reader that never runs past its bytes.

use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

pub fn unzigzag(word: u64) -> i64 {
    (word >> 1) as i64 ^ -((word & 1) as i64)
}

pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn put_signed(out: &mut Vec<u8>, value: i64) {
    put_varint(out, zigzag(value));
}

pub fn put_count(out: &mut Vec<u8>, count: usize) {
    put_varint(out, count as u64);
}

pub fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    put_count(out, bytes.len());
    out.extend_from_slice(bytes);
}

#[derive(Clone, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(|| Error::damaged("it ends too early"))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N)?);
        Ok(array)
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::damaged("a number is too long"))
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.varint().map(unzigzag)
    }

    /// Reads a count that the caller will allocate for, so it must give a ceiling.
    pub fn count(&mut self, most: usize) -> Result<usize> {
        let count = self.varint()?;
        ensure_intact!(count <= most as u64, "a count of {count} is above its limit of {most}");
        Ok(count as usize)
    }

    /// Reads a length and then that many bytes.
    pub fn sized_bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count(self.rest.len())?;
        self.bytes(length)
    }

    pub fn finish(self) -> Result<()> {
        ensure_intact!(self.rest.is_empty(), "it has bytes left over");
        Ok(())
    }
}

/// A block is decoded once its digest is right, so a tag that is not known here is no damage.
pub(super) fn unknown_tag(what: &str, tag: u8) -> Error {
    Error::newer(format_args!("it has the {what} {tag}"))
}
