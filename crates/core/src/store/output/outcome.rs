//! What became of a request that was to write an object, and failed.
//!
//! A client repeats a request whose answer is lost, and the store then refuses it because of the
//! first one. S3 may also answer "conflict" with nothing written.

use std::borrow::Cow;

use bytes::Bytes;
use object_store::{Attribute, GetOptions};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use crate::store::{Object, Place, store_error};

pub(super) enum Outcome {
    Written,
    /// The place is as it was.
    Untouched,
    /// Another write has changed it.
    Overtaken,
}

/// What the object would be.
pub(super) struct Expected {
    pub size: u64,
    /// All that the last request sent, and a little before it.
    pub end: Bytes,
    /// What its metadata has under [`MARK`]. A cold object cannot be known by its bytes.
    pub mark: Option<String>,
}

pub(super) const MARK: Attribute = Attribute::Metadata(Cow::Borrowed("permafrostupload"));

impl Expected {
    /// `before` is what lay at `place` when the request was sent.
    pub(super) async fn outcome(&self, place: &Place, before: Option<&Object>) -> Result<Outcome> {
        let found = match (place.find().await?, before) {
            (None, None) => return Ok(Outcome::Untouched),
            (None, Some(_)) => return Ok(Outcome::Overtaken),
            (Some(found), Some(old)) if found.is_same_version(&old.meta) => {
                return Ok(Outcome::Untouched);
            }
            (Some(found), _) => found,
        };
        let is_ours = match &self.mark {
            _ if found.meta.size != self.size => false,
            Some(mark) => {
                let head = GetOptions { head: true, ..GetOptions::default() };
                let found = place.store.get_opts(&place.path, head).await.map_err(store_error)?;
                found.attributes.get(&MARK).is_some_and(|found| found.as_ref() == mark)
            }
            None => found.fetch(self.size - self.end.len() as u64..self.size).await? == self.end,
        };
        Ok(if is_ours { Outcome::Written } else { Outcome::Overtaken })
    }
}

/// Of a kind that no caller takes for a reason to start again.
pub(crate) fn unknown_outcome(cause: &str) -> Error {
    let message = format!(
        "it is unknown whether this write took effect ({cause}); look before you run it again"
    );
    Error::new(ErrorKind::Io, message)
}
