//! An encrypted format 2 file opens in two steps: locked, as anyone sees it, and then with a key.

use std::sync::Arc;

use super::{Description, Header, v2};
use crate::encryption::{FileKeys, Key, missing_key};
use crate::error::{ErrorExt, Layer, Result};

#[derive(Clone, Debug, Default)]
pub enum Protection {
    /// The header and the index are in clear, as they always are in format 1.
    #[default]
    None,
    /// Only what is visible is known: enough to verify and repair. The columns are placeholders.
    Locked { stored_header: Arc<[u8]> },
    Unlocked {
        keys: Arc<FileKeys>,
        /// The names of all whom it is for, ascending.
        recipients: Arc<[String]>,
    },
}

impl Header {
    /// Whether it is encrypted in format 2, so that nothing of its data may be written in clear.
    pub fn is_confidential(&self) -> bool {
        !matches!(self.protection, Protection::None)
    }

    pub fn is_locked(&self) -> bool {
        matches!(self.protection, Protection::Locked { .. })
    }

    /// Empty unless it was unlocked.
    pub fn recipients(&self) -> &[String] {
        match &self.protection {
            Protection::Unlocked { recipients, .. } => recipients,
            _ => &[],
        }
    }

    pub(crate) fn keys(&self) -> Option<&Arc<FileKeys>> {
        match &self.protection {
            Protection::Unlocked { keys, .. } => Some(keys),
            _ => None,
        }
    }

    /// The whole header. Only a locked one asks for a key.
    pub fn unlocked(&self, load_key: impl FnOnce() -> Result<Option<Key>>) -> Result<Self> {
        let Protection::Locked { stored_header } = &self.protection else {
            return Ok(self.clone());
        };
        let key = load_key()?.ok_or_else(missing_key)?;
        v2::unlock_header(stored_header, &key).map_err(|error| match error.is_fault_of_file() {
            true => error.in_layer(Layer::Header),
            false => error,
        })
    }
}

impl Description {
    /// What a locked file's index says in full, given its unlocked header.
    pub fn unlocked(&self, header: &Header) -> Result<Self> {
        let described = v2::describe(header, &self.stored_index, self.index_start(), self.digest);
        let described = described.map_err(|error| error.in_layer(Layer::Index))?;
        Ok(Self { bytes_repaired: self.bytes_repaired, ..described })
    }
}
