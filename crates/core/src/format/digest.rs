//! SHA-256.

use std::ops::Range;

use sha2::{Digest as _, Sha256};

pub type Digest = [u8; 32];

/// The digest of `parts`, one after another.
pub fn sha256(parts: &[&[u8]]) -> Digest {
    parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into()
}

/// A stretch of a file and the digest that it must have.
#[derive(Clone, Debug)]
pub struct DigestCheck {
    pub range: Range<u64>,
    pub digest: Digest,
    /// The one column whose block this is, if it is one.
    pub column: Option<usize>,
}

pub fn check_digest(actual: Digest, expected: &Digest) -> crate::error::Result<()> {
    crate::error::ensure_intact!(actual == *expected, "SHA-256 mismatch");
    Ok(())
}
