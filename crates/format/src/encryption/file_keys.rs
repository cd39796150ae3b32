//! The keys of one file.

use std::fmt;

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, AeadInOut, KeyInit, Payload};
use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::{SecretBytes, derive, random};
use crate::error::{Error, ErrorExt, Result};
use crate::layout::Digest;
use crate::layout::v2::FileId;

const NONCE_BYTES: usize = 12;
/// The length of an HMAC.
pub(crate) const TAG_BYTES: usize = 32;

pub struct FileKeys {
    pub(crate) file_id: FileId,
    pub(super) file_key: SecretBytes,
    blocks: Cipher,
    metadata: Cipher,
    authentication: Hmac<Sha256>,
}

/// Which part of its file a ciphertext is. It decrypts as no other.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    /// The rows are included because a search for chunks has no index to vouch for them.
    Block {
        chunk: u32,
        column: u32,
        first_row: u64,
        rows: u32,
    },
    Header,
    /// With the digests of the header and of the index's visible part.
    Index([Digest; 2]),
    /// A row of Bloom filters, with the numbers of its group and its own.
    Filter([u32; 5]),
    /// Its plain text says which rows it is of.
    Spelling,
    /// Their plain text says which sources they are of.
    Recipes,
}

/// AES-256-GCM, with a random nonce before each ciphertext.
pub(super) struct Cipher(Aes256Gcm);

impl Cipher {
    pub(super) fn new(key: &[u8; 32]) -> Self {
        Self(Aes256Gcm::new(key.into()))
    }

    pub(super) fn encrypt(&self, plain: &[u8], associated: &[u8]) -> Result<Vec<u8>> {
        const GCM_TAG_BYTES: usize = 16;
        let nonce = random::<NONCE_BYTES>()?;
        let mut bytes = Vec::with_capacity(NONCE_BYTES + plain.len() + GCM_TAG_BYTES);
        bytes.extend_from_slice(&nonce);
        bytes.extend_from_slice(plain);
        let text = &mut bytes[NONCE_BYTES..];
        let tag = self.0.encrypt_inout_detached(&nonce.into(), associated, text.into());
        bytes.extend_from_slice(&tag.map_err(Error::internal)?);
        Ok(bytes)
    }

    pub(super) fn decrypt(&self, bytes: &[u8], associated: &[u8]) -> Option<Vec<u8>> {
        let (nonce, text) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        self.0.decrypt(nonce.into(), Payload { msg: text, aad: associated }).ok()
    }
}

impl FileKeys {
    pub(crate) fn random(file_id: FileId) -> Result<Self> {
        Self::new(file_id, random()?.into())
    }

    pub(super) fn new(file_id: FileId, file_key: SecretBytes) -> Result<Self> {
        let key_for = |purpose| derive(&file_key, &file_id, purpose);
        Ok(Self {
            file_id,
            blocks: Cipher::new(&*key_for("blocks")?),
            metadata: Cipher::new(&*key_for("metadata")?),
            authentication: Hmac::new_from_slice(key_for("header")?.as_slice())
                .map_err(Error::internal)?,
            file_key,
        })
    }

    pub(crate) fn encrypt(&self, part: Part, plain: &[u8]) -> Result<Vec<u8>> {
        let (cipher, associated) = self.cipher_for(part);
        cipher.encrypt(plain, &associated)
    }

    pub(crate) fn decrypt(&self, part: Part, bytes: &[u8]) -> Result<Vec<u8>> {
        let (cipher, associated) = self.cipher_for(part);
        cipher.decrypt(bytes, &associated).ok_or_else(not_authentic)
    }

    pub(crate) fn tag(&self, bytes: &[u8]) -> [u8; TAG_BYTES] {
        self.authentication.clone().chain_update(bytes).finalize().into_bytes().into()
    }

    /// Checks that `bytes` end with the tag of what comes before it, and returns that.
    pub(crate) fn check_tag<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let (tagged, tag) = bytes.split_last_chunk::<TAG_BYTES>().ok_or_else(not_authentic)?;
        let verdict = self.authentication.clone().chain_update(tagged).verify_slice(tag);
        verdict.map(|()| tagged).map_err(|_| not_authentic())
    }

    fn cipher_for(&self, part: Part) -> (&Cipher, Vec<u8>) {
        let id = self.file_id.as_slice();
        match part {
            Part::Block { chunk, column, first_row, rows } => {
                let [chunk, column, rows] = [chunk, column, rows].map(u32::to_le_bytes);
                (
                    &self.blocks,
                    [id, &[1], &chunk, &column, &first_row.to_le_bytes(), &rows].concat(),
                )
            }
            Part::Filter(place) => {
                (&self.blocks, [id, &[4], place.map(u32::to_le_bytes).as_flattened()].concat())
            }
            Part::Spelling => (&self.blocks, [id, &[5]].concat()),
            Part::Recipes => (&self.metadata, [id, &[6]].concat()),
            Part::Header => (&self.metadata, [id, &[2]].concat()),
            Part::Index(digests) => (&self.metadata, [id, &[3], digests.as_flattened()].concat()),
        }
    }
}

fn not_authentic() -> Error {
    Error::damaged("it fails authentication: it was changed after it was encrypted")
}

impl fmt::Debug for FileKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FileKeys(hidden)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_decrypts_only_in_its_own_place() {
        let keys = FileKeys::random([1; 16]).unwrap();
        let block = |chunk, column, first_row, rows| Part::Block { chunk, column, first_row, rows };
        let own = block(1, 2, 3, 4);
        let bytes = keys.encrypt(own, b"values").unwrap();
        assert_eq!(keys.decrypt(own, &bytes).unwrap(), b"values");
        assert_ne!(keys.encrypt(own, b"values").unwrap(), bytes);
        let others = [block(0, 2, 3, 4), block(1, 0, 3, 4), block(1, 2, 0, 4), block(1, 2, 3, 0)];
        for other in others.into_iter().chain([Part::Header]) {
            assert!(keys.decrypt(other, &bytes).is_err());
        }
        let other_file = FileKeys::new([2; 16], keys.file_key.clone()).unwrap();
        assert!(other_file.decrypt(own, &bytes).is_err());
    }
}
