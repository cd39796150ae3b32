//! age's identities and recipients, classic (X25519) and post-quantum.

// age would rather have new keys be post-quantum, which most of its tools cannot read yet.
#![allow(deprecated)]

use age::secrecy::ExposeSecret;
use age::{pq, x25519};
use zeroize::Zeroizing;

use super::SecretBytes;
use crate::error::{Error, ErrorExt, Result};

pub(super) enum Identity {
    Classic(x25519::Identity),
    PostQuantum(pq::Identity),
}

impl Identity {
    pub(super) fn generate_file() -> String {
        let identity = x25519::Identity::generate();
        let (recipient, secret) = (identity.to_public(), identity.to_string());
        format!("# public key: {recipient}\n{}\n", secret.expose_secret())
    }

    pub(super) fn parse(line: &str) -> Result<Self> {
        let line = Zeroizing::new(line.to_ascii_uppercase());
        if line.starts_with("AGE-PLUGIN-") {
            return Err(Error::option("identities that need an age plugin are not supported"));
        }
        let parsed =
            line.parse().map(Self::Classic).or_else(|_| line.parse().map(Self::PostQuantum));
        parsed.map_err(|_| Error::option("an age identity is mistyped or cut short"))
    }

    pub(super) fn recipient(&self) -> String {
        match self {
            Self::Classic(identity) => identity.to_public().to_string(),
            Self::PostQuantum(identity) => identity.to_public().to_string(),
        }
    }

    pub(super) fn secret(&self) -> Zeroizing<Vec<u8>> {
        let text = match self {
            Self::Classic(identity) => identity.to_string(),
            Self::PostQuantum(identity) => identity.to_string(),
        };
        text.expose_secret().as_bytes().to_vec().into()
    }

    pub(super) fn unwrap_key(&self, wrapped: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Classic(identity) => age::decrypt(identity, wrapped).ok(),
            Self::PostQuantum(identity) => age::decrypt(identity, wrapped).ok(),
        }
    }
}

/// An age file that holds `file_key`. `None` if `recipient` is none.
pub(super) fn wrap_key(recipient: &str, file_key: &SecretBytes) -> Result<Option<Vec<u8>>> {
    let wrapped = match (recipient.parse::<x25519::Recipient>(), recipient.parse::<pq::Recipient>())
    {
        (Ok(classic), _) if !has_low_order(recipient) => {
            age::encrypt(&classic, file_key.as_slice())
        }
        (_, Ok(post_quantum)) => age::encrypt(&post_quantum, file_key.as_slice()),
        _ => return Ok(None),
    };
    Ok(wrapped.ok())
}

/// No identity has such a point as its recipient, and age panics on one.
fn has_low_order(recipient: &str) -> bool {
    let point = bech32::decode(recipient).ok().and_then(|(_, bytes)| bytes.try_into().ok());
    point.is_none_or(|point| x25519_dalek::x25519([1; 32], point) == [0; 32])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_kind_of_identity_unwraps_its_own_key_only() {
        let post_quantum = pq::Identity::generate().to_string();
        let classic = x25519::Identity::generate().to_string();
        let identities =
            [post_quantum, classic].map(|text| Identity::parse(text.expose_secret()).unwrap());
        for (own, other) in [(0, 1), (1, 0)] {
            let wrapped = wrap_key(&identities[own].recipient(), &[7; 32].into()).unwrap().unwrap();
            assert_eq!(identities[own].unwrap_key(&wrapped).unwrap(), [7; 32]);
            assert!(identities[other].unwrap_key(&wrapped).is_none());
        }
    }

    #[test]
    fn a_point_of_low_order_is_no_recipient() {
        let prefix = bech32::Hrp::parse("age").unwrap();
        let zero = bech32::encode::<bech32::Bech32>(prefix, &[0; 32]).unwrap();
        assert!(wrap_key(&zero, &[7; 32].into()).unwrap().is_none());
    }
}
