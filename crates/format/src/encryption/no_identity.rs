//! What stands in for `identity` in a build without age.

use super::SecretBytes;
use crate::error::{Error, ErrorExt, ErrorKind, Result};

pub(super) enum Identity {}

fn unsupported() -> Error {
    Error::new(ErrorKind::Unsupported, "age keys need a build with the Cargo feature \"age\"")
}

impl Identity {
    pub(super) fn parse(_: &str) -> Result<Self> {
        Err(unsupported())
    }

    pub(super) fn recipient(&self) -> String {
        match *self {}
    }

    pub(super) fn secret(&self) -> zeroize::Zeroizing<Vec<u8>> {
        match *self {}
    }

    pub(super) fn unwrap_key(&self, _: &[u8]) -> Option<Vec<u8>> {
        match *self {}
    }
}

pub(super) fn wrap_key(_: &str, _: &SecretBytes) -> Result<Option<Vec<u8>>> {
    Err(unsupported())
}
