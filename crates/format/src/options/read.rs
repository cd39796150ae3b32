//! Options for reading.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{parse_bool, unknown_option};
use crate::encryption::{Key, missing_key};
use crate::error::{Error, ErrorExt, OptionName, Result};
use crate::layout::Digest;

/// The environment variable from which `permafrost-framework` takes its key.
pub const KEY_VARIABLE: &str = "PERMAFROST_KEY";

/// How archives are read. What is not set here comes from the session's `permafrost.*` settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadOptions {
    verify: Option<bool>,
    pruning: Option<bool>,
    repair: Option<bool>,
    key_file: Option<PathBuf>,
    #[serde(skip)]
    key: Option<Key>,
}

impl ReadOptions {
    /// The defaults: verify every block, repair, prune, and take a key from `PERMAFROST_KEY`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to check the SHA-256 of each block. Header and index are always checked.
    pub fn with_verify(mut self, verify: bool) -> Self {
        self.verify = Some(verify);
        self
    }

    /// Whether to skip chunks whose bounds rule out a match.
    pub fn with_pruning(mut self, pruning: bool) -> Self {
        self.pruning = Some(pruning);
        self
    }

    /// Whether to rebuild damaged bytes from the file's parity. That happens in memory, and warns
    /// through the `log` crate. The file is never changed.
    pub fn with_repair(mut self, repair: bool) -> Self {
        self.repair = Some(repair);
        self
    }

    /// The key for encrypted archives.
    pub fn with_key(mut self, key: Key) -> Self {
        self.key = Some(key);
        self
    }

    /// A file that holds the key for encrypted archives.
    pub fn with_key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.key_file = Some(path.into());
        self
    }

    /// Sets an option by its SQL name.
    pub fn set(self, name: &str, value: &str) -> Result<Self> {
        Ok(match name {
            "verify" => self.with_verify(parse_bool(name, value)?),
            "pruning" => self.with_pruning(parse_bool(name, value)?),
            "repair" => self.with_repair(parse_bool(name, value)?),
            "key_file" => self.with_key_file(value),
            _ => return Err(unknown_option(name, Self::NAMES.iter().copied())),
        })
    }
}

fn read_key_file(path: &Path) -> Result<Key> {
    /// A pipe, as from `<(pass show archive)`, gives its content only once.
    static FROM_PIPES: Mutex<BTreeMap<PathBuf, Key>> = Mutex::new(BTreeMap::new());
    let mut from_pipes = FROM_PIPES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(key) = from_pipes.get(path) {
        return Ok(key.clone());
    }
    // The path is left out: a user may have given the key itself by mistake.
    let bytes = std::fs::read(path).map_err(|error| {
        Error::option(format!("cannot read {}: {error}", OptionName("key_file")))
    })?;
    let key = Key::new(Zeroizing::new(bytes))?;
    if !path.is_file() {
        from_pipes.insert(path.to_owned(), key.clone());
    }
    Ok(key)
}

/// What the workspace's crates read from [`ReadOptions`].
pub trait ReadOptionsExt {
    /// The names that [`ReadOptions::set`] takes.
    const NAMES: &[&str] = &["verify", "pruning", "key_file", "repair"];

    /// Fills what is not set from `fallback`.
    fn or(&self, fallback: &Self) -> Self;
    /// Whether each block's digest is checked.
    fn verifies(&self) -> bool;
    /// Whether bounds may rule chunks out.
    fn prunes(&self) -> bool;
    /// Whether damaged bytes are rebuilt from parity.
    fn repairs(&self) -> bool;
    /// The file that holds the key.
    fn key_file(&self) -> Option<&Path>;
    /// The key given directly, else the one in the key file, else the one in the environment.
    fn load_key(&self) -> Result<Option<Key>>;
    /// A digest of `message` that takes that key to compute.
    fn tag(&self, message: &[u8]) -> Result<Digest> {
        self.load_key()?.ok_or_else(missing_key)?.tag(message)
    }
}

impl ReadOptionsExt for ReadOptions {
    fn or(&self, fallback: &Self) -> Self {
        Self {
            verify: self.verify.or(fallback.verify),
            pruning: self.pruning.or(fallback.pruning),
            repair: self.repair.or(fallback.repair),
            key_file: self.key_file.clone().or_else(|| fallback.key_file.clone()),
            key: self.key.clone().or_else(|| fallback.key.clone()),
        }
    }

    fn verifies(&self) -> bool {
        self.verify.unwrap_or(true)
    }

    fn prunes(&self) -> bool {
        self.pruning.unwrap_or(true)
    }

    fn repairs(&self) -> bool {
        self.repair.unwrap_or(true)
    }

    fn key_file(&self) -> Option<&Path> {
        self.key_file.as_deref()
    }

    fn load_key(&self) -> Result<Option<Key>> {
        if let Some(key) = &self.key {
            return Ok(Some(key.clone()));
        }
        if let Some(path) = &self.key_file {
            return read_key_file(path).map(Some);
        }
        let value = std::env::var_os(KEY_VARIABLE).filter(|value| !value.is_empty());
        value
            .map(|value| Key::new(value.as_encoded_bytes()))
            .transpose()
            .map_err(|error| Error::option(format!("{KEY_VARIABLE}: {error}")))
    }
}
