//! Opening an archive: head and tail together, and more of either only if it is large.

use std::sync::Arc;

use bytes::Bytes;

use super::{Object, blocking};
use crate::error::{ErrorExt, Result};
use crate::format::{Description, Parsed, parse_header, parse_index};

const HEAD_BYTES: u64 = 4 << 10;
/// An index is seldom more than a thousandth of its file.
const FILE_BYTES_PER_INDEX_BYTE: u64 = 1000;
const LEAST_TAIL_BYTES: u64 = 8 << 10;
const MOST_TAIL_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Archive {
    pub object: Object,
    pub description: Arc<Description>,
}

enum Missing {
    Head(usize),
    Tail(usize),
}

impl Archive {
    pub async fn open(object: Object) -> Result<Self> {
        let description = describe(&object).await.map_err(|error| error.in_file(&object.name))?;
        Ok(Self { object, description: Arc::new(description) })
    }
}

async fn describe(object: &Object) -> Result<Description> {
    let size = object.meta.size;
    let first = |bytes: u64| object.fetch(0..bytes.min(size));
    let last = |bytes: u64| object.fetch(size.saturating_sub(bytes)..size);

    let tail_bytes = (size / FILE_BYTES_PER_INDEX_BYTE).clamp(LEAST_TAIL_BYTES, MOST_TAIL_BYTES);
    let (mut head, mut tail): (Bytes, Bytes) = match size <= HEAD_BYTES + tail_bytes {
        true => first(size).await.map(|whole| (whole.clone(), whole))?,
        false => futures::try_join!(first(HEAD_BYTES), last(tail_bytes))?,
    };
    loop {
        let parts = (head.clone(), tail.clone());
        match blocking(move || parse(&parts.0, &parts.1, size)).await? {
            Ok(description) => return Ok(description),
            // A format 1 header reveals its length piece by piece, so ask for more than it says.
            Err(Missing::Head(bytes)) => head = first(2 * bytes as u64).await?,
            Err(Missing::Tail(bytes)) => tail = last(bytes as u64).await?,
        }
    }
}

fn parse(head: &[u8], tail: &[u8], size: u64) -> Result<Result<Description, Missing>> {
    Ok(match parse_header(head, tail, size)? {
        Parsed::Needs(bytes) => Err(Missing::Head(bytes)),
        Parsed::Done(header) => match parse_index(&header, tail, size)? {
            Parsed::Needs(bytes) => Err(Missing::Tail(bytes)),
            Parsed::Done(description) => Ok(description),
        },
    })
}
