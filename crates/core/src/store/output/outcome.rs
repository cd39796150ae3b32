//! What became of a request that was to write an object, and failed.
//!
//! A client repeats a request whose answer is lost, and the store then refuses it because of the
//! first one. S3 may also answer "conflict" with nothing written.

use bytes::Bytes;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use crate::store::{Object, Place};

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
}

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
        let is_ours = found.meta.size == self.size
            && found.fetch(self.size - self.end.len() as u64..self.size).await? == self.end;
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
