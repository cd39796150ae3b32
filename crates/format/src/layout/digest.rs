//! SHA-256.

use std::ops::Range;

#[cfg(not(feature = "aws-lc"))]
use sha2::Digest as _;

pub type Digest = [u8; 32];

/// AWS-LC has assembly for processors without SHA instructions too.
#[cfg(feature = "aws-lc")]
pub struct Hasher(aws_lc_rs::digest::Context);
#[cfg(not(feature = "aws-lc"))]
pub struct Hasher(sha2::Sha256);

impl Default for Hasher {
    fn default() -> Self {
        #[cfg(feature = "aws-lc")]
        return Self(aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256));
        #[cfg(not(feature = "aws-lc"))]
        Self(sha2::Sha256::new())
    }
}

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        #[cfg(feature = "aws-lc")]
        let digest = self.0.finish();
        #[cfg(not(feature = "aws-lc"))]
        let digest = self.0.finalize();
        let bytes: &[u8] = digest.as_ref();
        std::array::from_fn(|place| bytes[place])
    }
}

/// The digest of `parts`, one after another.
pub fn sha256(parts: &[&[u8]]) -> Digest {
    let mut hasher = Hasher::default();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finish()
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
    crate::ensure_intact!(actual == *expected, "SHA-256 mismatch");
    Ok(())
}
