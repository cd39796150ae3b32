//! Blocking reads of one copy of a file, which may be cut short or have unreadable sectors.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use permafrost_format::layout::{Fetch, TRAILER_BYTES, next_archive_in, slice_at};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use tokio::runtime::Handle;

use crate::store::{Loaded, Object, Reader, blocking};

/// What a pass over a whole file reads at a time.
const WINDOW_BYTES: u64 = 4 << 20;
/// Reads fail by whole pages, so narrowing one down stops there.
const PAGE_BYTES: u64 = 4096;
/// Across a network, a gap this long takes about the time of another request.
const FETCHED_GAP_BYTES: u64 = 256 << 10;
/// After this many failures in a row, or this long, it is the store that fails and not a sector.
const MOST_REMOTE_FAILURES: usize = 64;
const MOST_REMOTE_FAILING_TIME: Duration = Duration::from_secs(30);

/// Held by whoever awaits blocking work. Once it is dropped, that work's reads fail.
#[derive(Default)]
pub(in crate::file) struct Interest(Arc<()>);

/// For threads that may block.
pub(in crate::file) struct Source {
    reader: Reader,
    size: u64,
    runtime: Handle,
    interest: Weak<()>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    prefetched: Option<Loaded>,
    failures_in_a_row: usize,
    failing_time: Duration,
    /// The pages that could not be read, so that a failing disk is not asked for them again.
    unreadable: BTreeMap<u64, Error>,
}

impl Clone for Source {
    fn clone(&self) -> Self {
        Self {
            reader: self.reader.clone(),
            size: self.size,
            runtime: self.runtime.clone(),
            interest: self.interest.clone(),
            state: RefCell::default(),
        }
    }
}

impl Object {
    /// Runs `work` on a thread that may block. Its reads fail once the returned future is dropped.
    pub(in crate::file) async fn read_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Source) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let interest = Interest::default();
        let source = Source::open(self, &interest).await?;
        blocking(move || work(source)).await
    }
}

impl Source {
    /// Fails if another archive follows an end marker at or after `from`, as `cat` leaves it. What
    /// mends or rescues the first would drop the second.
    pub(in crate::file) fn check_is_alone(&self, from: u64) -> Result<()> {
        const WINDOW_BYTES: u64 = 1 << 20;
        for start in (from..self.size()).step_by(WINDOW_BYTES as usize) {
            let bytes = self.read_or_zeros(start..self.size().min(start + WINDOW_BYTES + 16))?;
            if let Some(at) = next_archive_in(&bytes) {
                let at = start + at as u64;
                // A file that was sent twice ends as its first half does, with that archive's digest.
                let end_of =
                    |end: u64| self.read_or_zeros(end.saturating_sub(TRAILER_BYTES as u64)..end);
                if end_of(at)? == end_of(self.size())? && at * 2 == self.size() {
                    return Ok(());
                }
                return Err(Error::input(format!(
                    "another archive follows this one; part them with `head -c {at}` and `tail -c +{}`",
                    at + 1
                )));
            }
        }
        Ok(())
    }

    pub(in crate::file) async fn open(object: &Object, interest: &Interest) -> Result<Self> {
        Ok(Self::new(object.reader().await?, object.meta.size, interest))
    }

    pub(in crate::file) fn new(reader: Reader, size: u64, interest: &Interest) -> Self {
        let interest = Arc::downgrade(&interest.0);
        Self { reader, size, runtime: Handle::current(), interest, state: RefCell::default() }
    }

    pub(in crate::file) fn size(&self) -> u64 {
        self.size
    }

    pub(in crate::file) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if self.interest.strong_count() == 0 {
            return Err(Error::new(ErrorKind::Io, "cancelled"));
        }
        if range.end > self.size {
            return Err(Error::damaged("the file ends too early"));
        }
        let prefetched = &self.state.borrow().prefetched;
        if let Some(Ok(bytes)) = prefetched.as_ref().map(|loaded| loaded.get(range.clone())) {
            return Ok(bytes);
        }
        self.runtime.block_on(self.reader.load(std::slice::from_ref(&range)))?.get(range)
    }

    /// Like [`Self::read`], with zeros for what is past the end or cannot be read. Checksums then
    /// find those as they find any other damage.
    pub(super) fn read_or_zeros(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        self.append_readable(range.start..range.end.min(self.size), &mut bytes)?;
        bytes.resize((range.end - range.start) as usize, 0);
        Ok(bytes)
    }

    /// How many of `bytes`, which belong at `offset`, this copy has wrong or not at all.
    pub(super) fn bytes_unlike(&self, offset: u64, bytes: &[u8]) -> Result<u64> {
        let present = self.size.saturating_sub(offset).min(bytes.len() as u64);
        let stored = self.read_or_zeros(offset..offset + present)?;
        Ok(count_unlike(&stored, bytes) + (bytes.len() as u64 - present))
    }

    /// Narrows a failed read down by halving it.
    fn append_readable(&self, range: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let pages = pages_of(&range);
        let started = Instant::now();
        let failure = match self.check_readable(range.clone()) {
            Err(known) => known,
            Ok(()) => match self.read(range.clone()) {
                Ok(bytes) => {
                    self.state.borrow_mut().failures_in_a_row = 0;
                    out.extend_from_slice(&bytes);
                    return Ok(());
                }
                Err(error)
                    if error.is_unreadable() && self.tolerates_failure(started.elapsed()) =>
                {
                    error
                }
                Err(error) => return Err(error),
            },
        };
        if pages.end - pages.start == 1 {
            self.state.borrow_mut().unreadable.insert(pages.start, failure);
            out.resize(out.len() + (range.end - range.start) as usize, 0);
            return Ok(());
        }
        let middle = pages.start.midpoint(pages.end) * PAGE_BYTES;
        self.append_readable(range.start..middle, out)?;
        self.append_readable(middle..range.end, out)
    }

    /// Fails if zeros have stood in for a page of `range` that could not be read.
    pub(super) fn check_readable(&self, range: Range<u64>) -> Result<()> {
        let state = self.state.borrow();
        state
            .unreadable
            .range(pages_of(&range))
            .next()
            .map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    fn tolerates_failure(&self, took: Duration) -> bool {
        let mut state = self.state.borrow_mut();
        state.failures_in_a_row += 1;
        state.failing_time += took;
        self.reader.is_local()
            || state.failures_in_a_row <= MOST_REMOTE_FAILURES
                && state.failing_time <= MOST_REMOTE_FAILING_TIME
    }

    /// Fetches `ranges`, which ascend, in few and parallel requests, for the reads that follow.
    pub(super) fn prefetch(&self, ranges: impl IntoIterator<Item = Range<u64>>) {
        if self.reader.is_local() {
            return;
        }
        let mut merged: Vec<Range<u64>> = Vec::new();
        for range in ranges.into_iter().filter(|range| range.end <= self.size) {
            match merged.last_mut() {
                Some(last) if range.start <= last.end + FETCHED_GAP_BYTES => last.end = range.end,
                _ => merged.push(range),
            }
        }
        // If this fails, each read finds out for itself why.
        self.state.borrow_mut().prefetched = None;
        self.state.borrow_mut().prefetched = self.runtime.block_on(self.reader.load(&merged)).ok();
    }
}

fn pages_of(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES)
}

pub(super) fn count_unlike(one: &[u8], other: &[u8]) -> u64 {
    one.iter().zip(other).filter(|(one, other)| one != other).count() as u64
}

/// `fetch` for a reader that goes mostly forwards in small steps.
pub(in crate::file) fn windowed(size: u64, fetch: Fetch) -> impl Fn(Range<u64>) -> Result<Bytes> {
    let window = RefCell::new((0, Bytes::new()));
    move |range: Range<u64>| {
        let (start, bytes) = &mut *window.borrow_mut();
        if range.start < *start || range.end > *start + bytes.len() as u64 {
            let wider = range.start..range.end.max(size.min(range.start + WINDOW_BYTES));
            *bytes = match fetch(wider.clone()) {
                // The bad sector may lie beyond what was asked for.
                Err(error) if error.is_unreadable() && wider != range => fetch(range.clone())?,
                fetched => fetched?,
            };
            *start = range.start;
        }
        Ok(slice_at(bytes, *start, range))
    }
}
