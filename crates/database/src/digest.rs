//! Telling rows apart, and whether two multisets of them are equal.

use sha2::{Digest, Sha256};

use crate::Block;
use crate::block::fields_of;

/// The SHA-256 of a row's cells.
pub type RowDigest = [u8; 32];

impl Block {
    /// One for each row.
    pub fn digests(&self) -> impl Iterator<Item = RowDigest> {
        self.rows().map(digest_of)
    }

    /// One for each row, of only its cells in `columns`, which ascend.
    pub fn digests_of(&self, columns: &[usize]) -> impl Iterator<Item = RowDigest> {
        self.rows().map(move |row| {
            let fields =
                fields_of(row).enumerate().filter(|(at, _)| columns.binary_search(at).is_ok());
            fields.fold(Sha256::new(), |all, (_, field)| all.chain_update(field)).finalize().into()
        })
    }
}

pub(crate) fn digest_of(row: &[u8]) -> RowDigest {
    Sha256::digest(row).into()
}

/// The same for the same rows in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowSum {
    pub rows: u64,
    total: [u128; 2],
}

impl RowSum {
    pub fn add(&mut self, digest: &RowDigest) {
        self.rows += 1;
        for (total, half) in self.total.iter_mut().zip(digest.as_chunks().0) {
            *total = total.wrapping_add(u128::from_le_bytes(*half));
        }
    }

    pub fn add_all(&mut self, block: &Block) {
        block.digests().for_each(|digest| self.add(&digest));
    }

    /// What an archive records as the SHA-256 of these rows.
    pub fn sha256(&self) -> [u8; 32] {
        let start = Sha256::new_with_prefix(self.rows.to_le_bytes());
        self.total
            .iter()
            .fold(start, |all, half| all.chain_update(half.to_le_bytes()))
            .finalize()
            .into()
    }
}

/// Stands for `text` where that may hold a secret or a value.
pub(crate) fn label_of(text: &[u8]) -> String {
    hex::encode(&digest_of(text)[..12])
}
