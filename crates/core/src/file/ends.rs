//! The bytes that opening an archive takes: its header, and its index with the trailer.

use bytes::Bytes;
use permafrost_format::layout::{Description, Header, Parsed, TRAILER_BYTES, parse_index};
use permafrost_format::{Error, ErrorExt, Result};
use serde::{Deserialize, Serialize};

use super::open::{describe, parse};
use crate::store::Object;

/// As they are stored, and so as secret as their file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "[String; 2]", into = "[String; 2]")]
pub(crate) struct Ends {
    pub head: Bytes,
    pub tail: Bytes,
}

impl Ends {
    /// Cuts them from a start and an end of a file of `size` bytes, which may be longer.
    pub(crate) fn within(start: &[u8], end: &[u8], header: &Header, size: u64) -> Result<Self> {
        let last = |bytes: usize| end.get(end.len().checked_sub(bytes)?..);
        let tail = match parse_index(header, last(TRAILER_BYTES).unwrap_or(end), size)? {
            Parsed::Needs(bytes) => last(bytes),
            Parsed::Done(_) => None,
        };
        let (head, tail) = (start.get(..header.length as usize).zip(tail))
            .ok_or_else(|| Error::internal("an archive's ends are not at hand"))?;
        Ok(Self { head: Bytes::copy_from_slice(head), tail: Bytes::copy_from_slice(tail) })
    }

    /// Those of an intact file, and what they say.
    pub(crate) async fn read(object: &Object) -> Result<(Self, Description)> {
        let (description, [start, end]) = describe(object).await?;
        Ok((Self::within(&start, &end, &description.header, object.meta.size)?, description))
    }

    /// Checks them by their own digests, as those of a file of `size` bytes.
    pub(crate) fn describe(&self, size: u64) -> Result<Description> {
        parse(&self.head, &self.tail, size)?.map_err(|_| Error::damaged("the copy is cut short"))
    }
}

impl From<Ends> for [String; 2] {
    fn from(ends: Ends) -> Self {
        [ends.head, ends.tail].map(hex::encode)
    }
}

impl TryFrom<[String; 2]> for Ends {
    type Error = hex::FromHexError;

    fn try_from([head, tail]: [String; 2]) -> Result<Self, Self::Error> {
        Ok(Self { head: hex::decode(head)?.into(), tail: hex::decode(tail)?.into() })
    }
}
