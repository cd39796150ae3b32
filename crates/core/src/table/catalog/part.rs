//! One object of a catalog: a table of contents, and then the copies.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use object_store::ObjectMeta;
use permafrost_format::layout::{Digest, sha256};
use permafrost_format::{Error, ErrorExt, Result, ensure_intact};

use crate::file::Ends;
use crate::store::Object;

const MAGIC: &[u8; 8] = b"PRMCATL1";
const PREAMBLE_BYTES: usize = MAGIC.len() + 4;
const SLOT_BYTES: usize = 60;
const CHECKSUM_BYTES: usize = 4;
/// Most parts are no longer, and so take one request.
const FIRST_BYTES: u64 = 2 << 20;
/// A writer ends a part at this size, since an erasure writes it again.
pub(in crate::table) const FULL_BYTES: u64 = 32 << 20;
/// One copy may take a part beyond that, by no more than a header and an index can be.
const MOST_BYTES: u64 = 512 << 20;

/// The version of an object that a copy was taken from. Zero is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::table) struct Stamp {
    modified: u64,
    tag: u64,
}

impl Stamp {
    pub(in crate::table) fn of(object: &Object) -> Self {
        let ObjectMeta { last_modified, e_tag, .. } = &object.meta;
        let hashed = |tag: &String| (&sha256(&[tag.trim_matches('"').as_bytes()])[..]).get_u64_le();
        match object.is_local {
            true => {
                Self { modified: last_modified.timestamp_nanos_opt().unwrap_or(0) as u64, tag: 0 }
            }
            // A change of class may change an object's time, but not its tag.
            false => Self { modified: 0, tag: e_tag.as_ref().map_or(0, hashed) },
        }
    }

    pub(in crate::table) fn is_that_of(&self, object: &Object) -> bool {
        *self == Self::of(object)
    }

    /// Whether nothing says that `object` has been written since. A folder that was uploaded has no tags.
    pub(in crate::table) fn fits(&self, object: &Object) -> bool {
        match object.is_local {
            true => self.modified == Self::of(object).modified,
            false => self.tag == 0 || self.tag == Self::of(object).tag,
        }
    }
}

/// The header and the index of the archive that has `digest`.
#[derive(Clone, Debug)]
pub(in crate::table) struct Copied {
    pub digest: Digest,
    pub stamp: Stamp,
    pub ends: Ends,
}

impl Copied {
    pub(in crate::table) fn bytes(&self) -> u64 {
        (SLOT_BYTES + self.ends.head.len() + self.ends.tail.len()) as u64
    }
}

#[derive(Debug)]
pub(in crate::table) struct Slot {
    pub digest: Digest,
    pub stamp: Stamp,
    range: Range<u64>,
    head_bytes: usize,
    checksum: u32,
}

#[derive(Debug)]
pub(in crate::table) struct Part {
    pub object: Object,
    pub slots: Vec<Slot>,
    /// As much of it as came with its table of contents.
    start: Bytes,
}

fn checksum(ends: &Ends) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&ends.head);
    hasher.update(&ends.tail);
    hasher.finalize()
}

impl Part {
    pub(in crate::table) fn to_bytes(copies: &[Copied]) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.put_u32_le(copies.len() as u32);
        for Copied { digest, stamp, ends } in copies {
            out.put_slice(digest);
            out.put_u64_le(stamp.modified);
            out.put_u64_le(stamp.tag);
            out.put_u32_le(ends.head.len() as u32);
            out.put_u32_le(ends.tail.len() as u32);
            out.put_u32_le(checksum(ends));
        }
        out.put_u32_le(crc32fast::hash(&out));
        for Copied { ends, .. } in copies {
            out.put_slice(&ends.head);
            out.put_slice(&ends.tail);
        }
        out
    }

    pub(super) async fn open(object: Object) -> Result<Self> {
        let size = object.meta.size;
        ensure_intact!((PREAMBLE_BYTES as u64..=MOST_BYTES).contains(&size), "its size is wrong");
        let mut start = object.fetch(0..size.min(FIRST_BYTES)).await?;
        ensure_intact!(start.starts_with(MAGIC), "its magic is wrong");
        let count = u64::from((&start[MAGIC.len()..]).get_u32_le());
        let mut offset = (PREAMBLE_BYTES + CHECKSUM_BYTES) as u64 + count * SLOT_BYTES as u64;
        ensure_intact!(offset <= size, "it is cut short");
        if offset > start.len() as u64 {
            start = object.fetch(0..offset).await?;
        }

        let (contents, mut stored) = start.split_at(offset as usize - CHECKSUM_BYTES);
        ensure_intact!(crc32fast::hash(contents) == stored.get_u32_le(), "its checksum is wrong");
        let slot = |mut bytes: &[u8]| {
            let mut digest = Digest::default();
            bytes.copy_to_slice(&mut digest);
            let stamp = Stamp { modified: bytes.get_u64_le(), tag: bytes.get_u64_le() };
            let (head, tail) = (bytes.get_u32_le(), bytes.get_u32_le());
            let range = offset..offset + u64::from(head) + u64::from(tail);
            offset = range.end;
            Slot { digest, stamp, range, head_bytes: head as usize, checksum: bytes.get_u32_le() }
        };
        let slots = contents[PREAMBLE_BYTES..].chunks_exact(SLOT_BYTES).map(slot).collect();
        Ok(Self { object, slots, start })
    }

    pub(in crate::table) fn name(&self) -> &str {
        self.object.meta.location.filename().unwrap_or_default()
    }

    /// The copies in these slots, which ascend, but for those that are damaged.
    pub(in crate::table) async fn read(&self, slots: &[&Slot]) -> Result<Vec<Copied>> {
        let slots = slots.iter().filter(|slot| slot.range.end <= self.object.meta.size);
        let is_far = |range: &Range<u64>| range.end > self.start.len() as u64;
        let far = Vec::from_iter(slots.clone().map(|slot| slot.range.clone()).filter(is_far));
        let loaded = match far.is_empty() {
            true => None,
            false => Some(self.object.reader().await?.load(&far).await?),
        };
        let copy = |slot: &&Slot| {
            let bytes = match &loaded {
                Some(loaded) if is_far(&slot.range) => loaded.get(slot.range.clone())?,
                _ => self.start.slice(slot.range.start as usize..slot.range.end as usize),
            };
            let ends =
                Ends { head: bytes.slice(..slot.head_bytes), tail: bytes.slice(slot.head_bytes..) };
            let is_intact = checksum(&ends) == slot.checksum;
            Ok::<_, Error>(is_intact.then_some(Copied {
                digest: slot.digest,
                stamp: slot.stamp,
                ends,
            }))
        };
        let copies: Result<Vec<_>> = slots.map(copy).filter_map(Result::transpose).collect();
        copies.map_err(|error| error.in_file(&self.object.name))
    }

    /// Only a `thorough` look takes further requests.
    pub(in crate::table) async fn is_intact(&self, thorough: bool) -> Result<bool> {
        let is_seen = |slot: &&Slot| thorough || slot.range.end <= self.start.len() as u64;
        let seen = Vec::from_iter(self.slots.iter().filter(is_seen));
        Ok(self.slots.last().is_some_and(|last| last.range.end == self.object.meta.size)
            && self.read(&seen).await?.len() == seen.len())
    }
}
