//! Holding a decoder to the decoded length that its block declares.

use crate::error::{Error, ErrorExt, Result};

/// The part of a block's declared length that its decoder has not used yet.
#[derive(Debug)]
pub(super) struct Allowance(usize);

impl Allowance {
    pub(super) fn new(bytes: usize) -> Self {
        Self(bytes)
    }

    pub(super) fn left(&self) -> usize {
        self.0
    }

    /// Must be called before room is made for `count` things of `size` bytes.
    pub(super) fn spend(&mut self, count: usize, size: usize) -> Result<()> {
        let left = count.checked_mul(size).and_then(|bytes| self.0.checked_sub(bytes));
        self.0 =
            left.ok_or_else(|| Error::damaged("it decodes to more than its declared length"))?;
        Ok(())
    }
}
