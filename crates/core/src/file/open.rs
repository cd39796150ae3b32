//! Opening an archive: head and tail together, and more of either only if it is large.

use std::sync::Arc;

use bytes::Bytes;
use permafrost_format::layout::{Description, Parsed, parse_header, parse_index};
use permafrost_format::options::{ReadOptions, ReadOptionsExt};
use permafrost_format::read::read_header;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::repair::{Reach, Restored, warn_of_damage, without_surplus};
use crate::store::{Object, blocking};

const HEAD_BYTES: u64 = 4 << 10;
/// An index is seldom more than a thousandth of its file.
const FILE_BYTES_PER_INDEX_BYTE: u64 = 1000;
const LEAST_TAIL_BYTES: u64 = 8 << 10;
const MOST_TAIL_BYTES: u64 = 1 << 20;

/// A refusal must be quick, so opening looks for parity only this far from the end. That is further
/// than any parity frame is long.
const DAMAGED_REACH: Reach = Reach(32 << 20);
/// A file with neither magic is most likely no archive at all.
const FOREIGN_REACH: Reach = Reach(1 << 20);

#[derive(Clone, Debug)]
pub struct Archive {
    pub object: Object,
    pub description: Arc<Description>,
}

pub(super) enum Missing {
    Head(usize),
    Tail(usize),
}

impl Archive {
    /// Fails unless the file itself has this header and index, which may have come from a copy.
    pub async fn confirm(&self) -> Result<()> {
        let own = Self::open_repairing(self.object.clone()).await?;
        let message =
            "this is not the file that the folder's manifest lists; `permafrost verify` says more";
        let swapped = || Error::new(ErrorKind::Changed, message).in_file(&self.object.name);
        (own.description.digest == self.description.digest).then_some(()).ok_or_else(swapped)
    }

    pub async fn open(object: Object) -> Result<Self> {
        let (description, _) =
            describe(&object).await.map_err(|error| error.in_file(&object.name))?;
        Ok(Self { object, description: Arc::new(description) })
    }

    /// Like [`Self::open`], but rebuilds a damaged header, index or trailer from parity.
    /// [`Self::disclose_repair`] must follow before its contents are used.
    pub async fn open_repairing(object: Object) -> Result<Self> {
        let failure = match Self::open(object.clone()).await {
            Err(error) if error.is_fault_of_file() || error.is_unreadable() => error,
            opened => return opened,
        };
        let reach = match failure.kind() {
            ErrorKind::NotPermafrost => FOREIGN_REACH,
            _ => DAMAGED_REACH,
        };
        let restored = object.read_blocking(move |source| {
            if let Some((description, _)) = without_surplus(&source)? {
                return Ok(Some(description));
            }
            let Some(restored) = Restored::open(vec![source], reach, None)? else {
                return Ok(None);
            };
            restored.with_tail()?.describe().map(Some)
        });
        match restored.await {
            Ok(Some(description)) => Ok(Self { object, description: Arc::new(description) }),
            Err(error) if !error.is_fault_of_file() => Err(error.in_file(&object.name)),
            _ => Err(failure),
        }
    }

    /// An encrypted format 2 file opens locked, and this gives all of it. Others stay as they are.
    pub async fn unlock(self, options: &ReadOptions) -> Result<Self> {
        if !self.description.header.is_locked() {
            return Ok(self);
        }
        let (locked, options) = (self.description, options.clone());
        let unlock = move || locked.unlocked(&locked.header.unlocked(|| options.load_key())?);
        let description =
            blocking(unlock).await.map_err(|error| error.in_file(&self.object.name))?;
        Ok(Self { object: self.object, description: Arc::new(description) })
    }

    /// Like [`Self::unlock`], for reports, which tell what they can without a key.
    pub async fn unlock_if_keyed(self, options: &ReadOptions) -> Result<Self> {
        match self.clone().unlock(options).await {
            Err(error) if error.kind() == ErrorKind::MissingKey => Ok(self),
            unlocked => unlocked,
        }
    }

    /// For a file that does not open: whether it is encrypted in format 2, if its header can tell.
    pub async fn was_confidential(object: &Object) -> Option<bool> {
        let header =
            object.read_blocking(|source| read_header(source.size(), &|range| source.read(range)));
        header.await.ok().map(|header| header.is_confidential())
    }

    /// If it took parity to open it, warns of that, or fails if `options` allow no repair.
    pub async fn disclose_repair(&self, options: &ReadOptions) -> Result<()> {
        match self.description.bytes_repaired {
            0 => {}
            _ if options.repairs() => warn_of_damage(&self.object),
            _ => drop(Self::open(self.object.clone()).await?),
        }
        Ok(())
    }
}

/// Also returns the start and the end of the file, as far as they were read.
pub(super) async fn describe(object: &Object) -> Result<(Description, [Bytes; 2])> {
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
            Ok(description) => return Ok((description, [head, tail])),
            // A format 1 header reveals its length piece by piece, so ask for more than it says.
            Err(Missing::Head(bytes)) => head = first(2 * bytes as u64).await?,
            Err(Missing::Tail(bytes)) => tail = last(bytes as u64).await?,
        }
    }
}

pub(super) fn parse(head: &[u8], tail: &[u8], size: u64) -> Result<Result<Description, Missing>> {
    Ok(match parse_header(head, tail, size)? {
        Parsed::Needs(bytes) => Err(Missing::Head(bytes)),
        Parsed::Done(header) => match parse_index(&header, tail, size)? {
            Parsed::Needs(bytes) => Err(Missing::Tail(bytes)),
            Parsed::Done(description) => Ok(description),
        },
    })
}
