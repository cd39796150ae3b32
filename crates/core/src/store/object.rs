//! Reading byte ranges of one version of one object.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::{GetOptions, GetResult, GetResultPayload, ObjectMeta, ObjectStore};
use permafrost_format::layout::slice_at;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::error::is_cold;
use super::{Access, changed, cold, store_error};

/// The store retries failed requests itself; this many tries are for bodies that break off.
const BODY_ATTEMPTS: usize = 3;
const PARALLEL_REQUESTS: usize = 8;
/// A gap this small is always cheaper to fetch than to ask around.
const FREE_GAP: u64 = 4 << 10;

/// Starts the tag of a file that was found without its store.
pub(super) const LOCAL_TAG: &str = "inode:";

/// One version of a file. Reading fails once another has taken its place.
#[derive(Clone, Debug)]
pub struct Object {
    /// Where it is kept.
    pub store: Arc<dyn ObjectStore>,
    /// Its path, size and version.
    pub meta: ObjectMeta,
    /// How messages spell it.
    pub name: String,
    /// Whether it is on this machine.
    pub is_local: bool,
}

/// Loads ranges: from a local file as they are needed, from elsewhere ahead of time.
#[derive(Clone, Debug)]
pub(crate) struct Reader {
    object: Object,
    file: Option<Arc<Mutex<File>>>,
}

#[derive(Debug)]
pub(crate) struct Loaded {
    file: Option<Arc<Mutex<File>>>,
    /// Each with its offset, ascending.
    parts: Vec<(u64, Bytes)>,
    bytes_read: AtomicU64,
}

impl Object {
    /// Who may read it, if it is on this machine.
    pub fn access(&self) -> Access {
        match self.is_local {
            true => Access::of(&Path::new("/").join(self.meta.location.as_ref())),
            false => Access::default(),
        }
    }

    /// Whether `other` describes the same bytes.
    pub fn is_same_version(&self, other: &ObjectMeta) -> bool {
        let own = &self.meta;
        own.size == other.size
            && match (&own.e_tag, &other.e_tag) {
                // The store's own tag for a local file cannot be compared with ours.
                (Some(tag), Some(other_tag)) if tag.starts_with(LOCAL_TAG) => {
                    own.last_modified == other.last_modified
                        && (tag == other_tag || !other_tag.starts_with(LOCAL_TAG))
                }
                (Some(own), Some(other)) => own.trim_matches('"') == other.trim_matches('"'),
                // A listing has finer times than an HTTP header.
                _ => (own.last_modified - other.last_modified).num_seconds() == 0,
            }
    }

    async fn request(&self, range: Option<Range<u64>>) -> Result<GetResult> {
        // A weak tag never satisfies If-Match.
        let is_strong = |tag: &String| !tag.starts_with("W/") && !tag.starts_with(LOCAL_TAG);
        let if_match = self.meta.e_tag.clone().filter(is_strong);
        let options =
            GetOptions { range: range.map(Into::into), if_match, ..GetOptions::default() };
        let result = match self.store.get_opts(&self.meta.location, options).await {
            // It was there when it was listed.
            Err(object_store::Error::NotFound { .. }) => return Err(changed()),
            Err(error) if is_cold(&error) => return Err(cold(std::slice::from_ref(self))),
            result => result.map_err(store_error)?,
        };
        if self.is_same_version(&result.meta) { Ok(result) } else { Err(changed()) }
    }

    /// The bytes in `range`.
    pub async fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let mut failure =
            Error::new(ErrorKind::Io, "the store keeps sending fewer bytes than it was asked for");
        for _ in 0..BODY_ATTEMPTS {
            match self.request(Some(range.clone())).await?.bytes().await {
                Ok(bytes) if bytes.len() as u64 == range.end - range.start => return Ok(bytes),
                Ok(_) => {}
                Err(error) => failure = store_error(error),
            }
        }
        Err(failure.unreadable())
    }

    pub(crate) async fn reader(&self) -> Result<Reader> {
        let mut file = None;
        if self.is_local
            && let GetResultPayload::File(opened, _) = self.request(None).await?.payload
        {
            file = Some(Arc::new(Mutex::new(opened)));
        }
        Ok(Reader { object: self.clone(), file })
    }
}

impl Reader {
    pub fn is_local(&self) -> bool {
        self.file.is_some()
    }

    /// Makes `ranges`, which ascend, available without further waiting on the network.
    pub async fn load(&self, ranges: &[Range<u64>]) -> Result<Loaded> {
        let requests = if self.is_local() { Vec::new() } else { merge(ranges) };
        let fetch = |range: Range<u64>| async move {
            Ok::<_, Error>((range.start, self.object.fetch(range).await?))
        };
        let parts: Vec<_> = futures::stream::iter(requests)
            .map(fetch)
            .buffered(PARALLEL_REQUESTS)
            .try_collect()
            .await?;
        Ok(Loaded { file: self.file.clone(), ..Loaded::from_parts(parts) })
    }
}

/// Joins ranges across gaps that are small, or that together add a sixteenth to the transfer.
fn merge(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut spare = ranges.iter().map(|range| range.end - range.start).sum::<u64>() / 16;
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match merged.last_mut().map(|last| (range.start.saturating_sub(last.end), last)) {
            Some((gap, last)) if gap <= FREE_GAP.max(spare) => {
                spare = spare.saturating_sub(gap);
                last.end = range.end;
            }
            _ => merged.push(range.clone()),
        }
    }
    merged
}

impl Loaded {
    /// Bytes that are at hand, each with its offset, ascending.
    pub(crate) fn from_parts(parts: Vec<(u64, Bytes)>) -> Self {
        let bytes_read = AtomicU64::new(parts.iter().map(|(_, bytes)| bytes.len() as u64).sum());
        Self { file: None, parts, bytes_read }
    }

    /// May block on a local file.
    pub fn get(&self, range: Range<u64>) -> Result<Bytes> {
        let Some(file) = &self.file else {
            let before = self.parts.partition_point(|(start, _)| *start <= range.start);
            let part = self.parts[..before]
                .last()
                .filter(|(start, bytes)| range.end <= start + bytes.len() as u64);
            let (start, bytes) = part.ok_or_else(|| Error::internal("a range was not loaded"))?;
            return Ok(slice_at(bytes, *start, range));
        };
        let length = range.end - range.start;
        let mut bytes = Vec::with_capacity(length as usize);
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(range.start))?;
        let read = file.by_ref().take(length).read_to_end(&mut bytes);
        if read.map_err(|error| Error::from(error).unreadable())? as u64 != length {
            return Err(changed());
        }
        self.bytes_read.fetch_add(length, Ordering::Relaxed);
        Ok(bytes.into())
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }
}
