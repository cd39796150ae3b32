//! The secrets that open archives.

use std::fmt;
use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zeroize::Zeroizing;

use super::identity::Identity;
use super::{Recipient, SecretBytes};
use crate::error::{Error, ErrorExt, ErrorKind, OptionName, Result};
use crate::layout::{Digest, sha256};
use crate::options::KEY_VARIABLE;

/// What opens encrypted archives: one or more AES-256 keys or age identities. It is never printed
/// or serialised.
#[derive(Clone)]
pub struct Key(Arc<[Secret]>);

pub(super) enum Secret {
    Bytes(SecretBytes),
    Identity(Box<Identity>),
}

impl Key {
    /// Takes 32 bytes as they are, or text with 64 hexadecimal digits or an age identity on each
    /// line. Empty lines and those that start with `#` are ignored, as is a trailing line end.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let bytes = bytes.as_ref();
        let line = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if let Ok(raw) = <[u8; 32]>::try_from(bytes).or_else(|_| line.try_into()) {
            return Ok(Self(Arc::new([Secret::Bytes(raw.into())])));
        }
        let text = Zeroizing::new(String::from_utf8_lossy(bytes).into_owned());
        let secrets: Arc<[Secret]> =
            Self::lines_of(&text).map(Secret::parse).collect::<Result<_>>()?;
        if secrets.is_empty() { Err(not_a_key()) } else { Ok(Self(secrets)) }
    }

    /// A new age identity, as the text of a key file. Whoever reads that text holds the key.
    #[cfg(feature = "age")]
    pub fn generate() -> String {
        Identity::generate_file()
    }

    /// The recipients of its age identities: what others need to encrypt for it.
    pub fn recipients(&self) -> Vec<String> {
        let recipient = |secret: &Secret| match secret {
            Secret::Bytes(_) => None,
            Secret::Identity(identity) => Some(identity.recipient()),
        };
        self.0.iter().filter_map(recipient).collect()
    }

    /// The entries of a file of keys or recipients.
    pub(crate) fn lines_of(text: &str) -> impl Iterator<Item = &str> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    pub(crate) fn aes_keys(&self) -> impl Iterator<Item = &[u8; 32]> {
        self.0.iter().filter_map(|secret| match secret {
            Secret::Bytes(bytes) => Some(&**bytes),
            Secret::Identity(_) => None,
        })
    }

    /// One for each secret.
    pub(crate) fn as_recipients(&self) -> Vec<Recipient> {
        let keys = self.aes_keys().map(|&key| Recipient::Key(key.into()));
        keys.chain(self.recipients().into_iter().map(Recipient::Age)).collect()
    }

    /// An HMAC of `message` under all its secrets, so that only their holder can confirm a guess at it.
    pub(crate) fn tag(&self, message: &[u8]) -> Result<Digest> {
        let mut tag = sha256(&[b"permafrost tag", message]);
        for secret in self.secrets() {
            let mac = match secret {
                Secret::Bytes(bytes) => Hmac::<Sha256>::new_from_slice(bytes.as_slice()),
                Secret::Identity(identity) => Hmac::new_from_slice(&identity.secret()),
            };
            tag = mac.map_err(Error::internal)?.chain_update(tag).finalize().into_bytes().into();
        }
        Ok(tag)
    }

    pub(super) fn secrets(&self) -> &[Secret] {
        &self.0
    }
}

impl Secret {
    /// The line is never quoted in an error: it may be a secret with one wrong character.
    fn parse(line: &str) -> Result<Self> {
        if line.starts_with("age1") {
            return Err(Error::option(
                "a recipient (age1…) cannot open anything; give its identity (AGE-SECRET-KEY-…)",
            ));
        }
        if line.to_ascii_uppercase().starts_with("AGE-") {
            return Identity::parse(line).map(|identity| Self::Identity(Box::new(identity)));
        }
        let mut key = SecretBytes::default();
        hex::decode_to_slice(line, key.as_mut_slice()).map_err(|_| not_a_key())?;
        Ok(Self::Bytes(key))
    }
}

fn not_a_key() -> Error {
    Error::option("a key must be 64 hexadecimal digits or 32 bytes, or an age identity")
}

pub(crate) fn missing_key() -> Error {
    let option = OptionName("key_file");
    let message =
        format!("it is encrypted and no key was given; set {KEY_VARIABLE} or the option {option}");
    Error::new(ErrorKind::MissingKey, message)
}

pub(crate) fn wrong_key() -> Error {
    Error::new(ErrorKind::WrongKey, "wrong key: it was encrypted with another one")
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.aes_keys().eq(other.aes_keys()) && self.recipients() == other.recipients()
    }
}

impl Eq for Key {}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(hidden)")
    }
}
