//! Whom a file is for, and how its file key reaches them.

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::file_keys::Cipher;
use super::key::Secret;
use super::{FileKeys, Key, SecretBytes, derive, identity, wrong_key};
use crate::error::{Error, ErrorExt, Result};
use crate::layout::v2::FileId;

/// Longer than a wrapping for a post-quantum recipient, and short enough to be tried quickly.
const MAX_WRAPPED_DIGITS: usize = 8 << 10;
const AGE: &str = "age";
const KEY: &str = "key";

pub(crate) enum Recipient {
    Age(String),
    /// Whoever holds this key.
    Key(SecretBytes),
}

/// A file key that one recipient can recover.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WrappedKey {
    #[serde(rename = "type")]
    kind: String,
    /// In hexadecimal.
    wrapped: String,
}

impl Recipient {
    /// What a header lists. It gives away nothing of a key.
    pub(crate) fn name(&self) -> Result<String> {
        Ok(match self {
            Self::Age(recipient) => recipient.clone(),
            Self::Key(key) => format!("{KEY}:{}", hex::encode(&derive(key, &[], "name")?[..16])),
        })
    }

    /// The recipient of this name. One that is a key must be among `held`.
    pub(crate) fn named(
        name: &str,
        held: impl FnOnce() -> Result<Option<Key>>,
    ) -> Result<Option<Self>> {
        if !name.starts_with(KEY) {
            return Ok(Some(Self::Age(name.to_owned())));
        }
        let mut held = held()?.into_iter().flat_map(|key| key.as_recipients());
        Ok(held.find(|recipient| recipient.name().is_ok_and(|own| own == name)))
    }

    pub(crate) fn wrap(&self, keys: &FileKeys) -> Result<WrappedKey> {
        let (kind, wrapped) = match self {
            Self::Age(recipient) => (AGE, wrap_for_age(recipient, &keys.file_key)?),
            Self::Key(key) => {
                (KEY, wrapper(key, &keys.file_id)?.encrypt(keys.file_key.as_slice(), &[])?)
            }
        };
        Ok(WrappedKey { kind: kind.to_owned(), wrapped: hex::encode(wrapped) })
    }
}

pub(crate) fn check_recipient(recipient: &str) -> Result<()> {
    wrap_for_age(recipient, &SecretBytes::default()).map(drop)
}

fn wrap_for_age(recipient: &str, file_key: &SecretBytes) -> Result<Vec<u8>> {
    // Anything else may be a secret that was given by mistake, so it is not quoted.
    if !recipient.starts_with("age1") {
        return Err(Error::option(
            "a recipient must be an age public key, which starts with age1; `permafrost keygen` prints one",
        ));
    }
    identity::wrap_key(recipient, file_key)?.ok_or_else(|| {
        let start = String::from_iter(recipient.chars().take(62));
        Error::option(format!("the recipient {start:?} is mistyped, or needs an age plugin"))
    })
}

fn wrapper(key: &[u8; 32], file_id: &FileId) -> Result<Cipher> {
    Ok(Cipher::new(&*derive(key, file_id, "wrapping")?))
}

impl WrappedKey {
    /// A type that is not known here is for another reader.
    fn unwrap_with(&self, secret: &Secret, file_id: &FileId) -> Option<SecretBytes> {
        let digits = Some(&self.wrapped).filter(|digits| digits.len() <= MAX_WRAPPED_DIGITS)?;
        let wrapped = hex::decode(digits).ok()?;
        let file_key = Zeroizing::new(match (self.kind.as_str(), secret) {
            (AGE, Secret::Identity(identity)) => identity.unwrap_key(&wrapped)?,
            (KEY, Secret::Bytes(key)) => wrapper(key, file_id).ok()?.decrypt(&wrapped, &[])?,
            _ => return None,
        });
        <[u8; 32]>::try_from(file_key.as_slice()).ok().map(Zeroizing::new)
    }
}

impl FileKeys {
    pub(crate) fn unwrap_from(wrapped: &[WrappedKey], file_id: FileId, key: &Key) -> Result<Self> {
        let unwrap = |secret| wrapped.iter().find_map(|one| one.unwrap_with(secret, &file_id));
        Self::new(file_id, key.secrets().iter().find_map(unwrap).ok_or_else(wrong_key)?)
    }
}
