//! Whom a new file is encrypted for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{KEY_VARIABLE, ReadOptions, ReadOptionsExt};
use crate::encryption::{Recipient, check_recipient, missing_key};
use crate::error::{Error, ErrorExt, ErrorKind, OptionName, Result};
use crate::layout::Header;
use crate::limits::MAX_RECIPIENTS;

/// Its serialised form holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Encryption {
    /// Whether to encrypt for every key in `keys`. Only `Some(false)` makes encrypted rows plain.
    pub encrypt: Option<bool>,
    pub recipients: Vec<String>,
    /// The names that the headers of the rows' old files list.
    pub inherited: Vec<String>,
    /// Where the keys are found.
    pub keys: ReadOptions,
}

impl Encryption {
    pub(crate) fn is_on(&self) -> bool {
        self.encrypt == Some(true) || !self.recipients.is_empty() || !self.inherited.is_empty()
    }

    pub(super) fn validate(&self) -> Result<()> {
        if self.encrypt == Some(false) && !self.recipients.is_empty() {
            let [recipients, encrypt] = ["recipients", "encrypt"].map(OptionName);
            return Err(Error::option(format!("{recipients} encrypts, but {encrypt} is false")));
        }
        check_count(self.recipients.len())?;
        self.recipients.iter().try_for_each(|recipient| check_recipient(recipient))
    }

    /// Each once, in the order of their names. None means that the file is plain.
    pub(crate) fn resolve(&self) -> Result<Vec<Recipient>> {
        let mut all = Vec::from_iter(self.recipients.iter().cloned().map(Recipient::Age));
        for name in &self.inherited {
            all.push(Recipient::named(name, || self.keys.load_key())?.ok_or_else(lacks_a_key)?);
        }
        if self.encrypt == Some(true) {
            all.extend(self.keys.load_key()?.iter().flat_map(|key| key.as_recipients()));
            if all.is_empty() {
                let [encrypt, key_file] = ["encrypt", "key_file"].map(OptionName);
                let message =
                    format!("{encrypt} needs a key; set {KEY_VARIABLE} or the option {key_file}");
                return Err(Error::new(ErrorKind::MissingKey, message));
            }
        }
        let named = all.into_iter().map(|recipient| Ok((recipient.name()?, recipient)));
        let by_name: BTreeMap<String, Recipient> = named.collect::<Result<_>>()?;
        check_count(by_name.len())?;
        Ok(by_name.into_values().collect())
    }

    /// Unless it was given, takes on the encryption of the files that rows come from or join.
    pub(super) fn inherit(&mut self, headers: &[&Header], read: &ReadOptions) -> Result<()> {
        self.keys = self.keys.or(read);
        if self.is_on() || self.encrypt == Some(false) {
            return Ok(());
        }
        if headers.iter().any(|header| header.is_locked()) {
            return Err(missing_key());
        }
        let encrypted = headers.iter().filter(|header| header.is_confidential());
        let mut lists =
            BTreeSet::from_iter(encrypted.map(|header| header.recipients())).into_iter();
        self.inherited = lists.next().unwrap_or_default().to_vec();
        match lists.next() {
            None => Ok(()),
            Some(_) => Err(Error::option(format!(
                "these archives are encrypted for different recipients; name those of the new one with {}",
                OptionName("recipients")
            ))),
        }
    }
}

fn check_count(recipients: usize) -> Result<()> {
    match recipients {
        0..=MAX_RECIPIENTS => Ok(()),
        _ => Err(Error::option(format!("an archive can have at most {MAX_RECIPIENTS} recipients"))),
    }
}

fn lacks_a_key() -> Error {
    let message = format!(
        "these rows are also encrypted for a 256-bit key that was not given, whose holder would \
         lose them; add that key to {}",
        OptionName("key_file")
    );
    Error::new(ErrorKind::MissingKey, message)
}
