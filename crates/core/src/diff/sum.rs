//! Whether two multisets of records are equal, in constant memory and without saying how they differ.

use permafrost_format::Result;
use permafrost_format::encryption::random;
use sha2::{Digest, Sha256};

/// The records' digests, each times its surplus. The salt is random, so no rows can be crafted to
/// cancel, and by chance they do about once in 2^128.
pub(super) struct Sum {
    salted: Sha256,
    total: [u128; 2],
}

impl Sum {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { salted: Sha256::new_with_prefix(random::<64>()?), total: [0; 2] })
    }

    pub(super) fn add(&mut self, record: &[u8], surplus: i64) {
        let digest = self.salted.clone().chain_update(record).finalize();
        for (total, half) in self.total.iter_mut().zip(digest.as_chunks().0) {
            *total = total.wrapping_add(u128::from_le_bytes(*half).wrapping_mul(surplus as u128));
        }
    }

    pub(super) fn is_zero(&self) -> bool {
        self.total == [0; 2]
    }
}
