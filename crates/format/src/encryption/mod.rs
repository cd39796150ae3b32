//! The cryptography of encrypted format 2 files. Where its output goes is up to `layout`.
//!
//! | Module | Job |
//! |---|---|
//! | `key` | What an owner holds: 256-bit keys and age identities |
//! | `identity` | All that touches age |
//! | `recipient` | Whom a file is for, and its file key wrapped for each |
//! | `file_keys` | What is derived from a file key, to encrypt and authenticate the file's parts |

mod file_keys;
#[cfg_attr(not(feature = "age"), path = "no_identity.rs")]
mod identity;
mod key;
mod recipient;

pub(crate) use file_keys::{FileKeys, Part, TAG_BYTES};
pub use key::Key;
pub(crate) use key::{missing_key, wrong_key};
pub(crate) use recipient::{Recipient, WrappedKey, check_recipient};
use zeroize::Zeroizing;

use crate::error::{Error, ErrorExt, ErrorKind, Result};

type SecretBytes = Zeroizing<[u8; 32]>;

/// Bytes from the system, fit for keys.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::new(ErrorKind::Io, format!("the system gives no random numbers: {error}"))
    })?;
    Ok(bytes)
}

/// HKDF-SHA-256.
fn derive(secret: &[u8; 32], salt: &[u8], purpose: &str) -> Result<SecretBytes> {
    let mut derived = SecretBytes::default();
    hkdf::Hkdf::<sha2::Sha256>::new(Some(salt), secret)
        .expand(format!("permafrost {purpose}").as_bytes(), derived.as_mut_slice())
        .map_err(Error::internal)?;
    Ok(derived)
}
