//! Copies of the members' headers and indexes, so that planning opens no member, warm or cold.
//!
//! It is a cache: a copy counts only if it has the digest that the manifest lists. Each commit mends
//! it, and `docs/manifest.md` specifies it.

mod part;

use std::collections::{HashMap, HashSet};

use futures::StreamExt;
use object_store::ObjectMeta;
pub(super) use part::{Copied, FULL_BYTES, Part, Slot, Stamp};
use permafrost_format::layout::Digest;
use permafrost_format::{Error, ErrorKind};
use tokio::sync::OnceCell;

use super::manifest::Records;
use crate::store::{Object, Place};

const PARALLEL_PARTS: usize = 8;
/// Another write may merge the parts between their listing and their reading.
const ATTEMPTS: usize = 5;

/// The catalog of one folder. Nothing is read until a copy is wanted.
#[derive(Debug)]
pub(super) struct Catalog {
    folder: Place,
    listed: Vec<ObjectMeta>,
    contents: OnceCell<Contents>,
}

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub parts: Vec<Part>,
    pub unread: Vec<(Object, Error)>,
}

impl Catalog {
    pub(super) fn new(folder: Place, parts: Vec<ObjectMeta>) -> Self {
        Self { folder, listed: parts, contents: OnceCell::new() }
    }

    pub(super) async fn contents(&self) -> &Contents {
        self.contents.get_or_init(|| self.read_contents()).await
    }

    async fn read_contents(&self) -> Contents {
        let mut contents = self.open_parts(self.listed.clone()).await;
        for _ in 1..ATTEMPTS {
            if contents.unread.iter().any(|(_, error)| error.kind() == ErrorKind::Changed)
                && let Ok(records) = Records::of(self.folder.clone()).await
            {
                contents = self.open_parts(records.parts()).await;
            }
        }
        for (_, error) in contents.unread.iter().filter(|(_, it)| it.kind() == ErrorKind::Cold) {
            log::warn!("{error}");
        }
        contents
    }

    async fn open_parts(&self, parts: Vec<ObjectMeta>) -> Contents {
        let object = |meta: ObjectMeta| Some(self.folder.at(&meta.location).ok()?.object(meta));
        let objects = Vec::from_iter(parts.into_iter().filter_map(object));
        let open =
            |object: Object| async { Part::open(object.clone()).await.map_err(|it| (object, it)) };
        let mut openings = futures::stream::iter(objects).map(open).buffered(PARALLEL_PARTS);
        let mut contents = Contents::default();
        while let Some(opened) = openings.next().await {
            match opened {
                Ok(part) => contents.parts.push(part),
                Err(failure) => contents.unread.push(failure),
            }
        }
        contents
    }

    /// Those of the `wanted` copies that can be had.
    pub(super) async fn copies(&self, wanted: &HashSet<Digest>) -> HashMap<Digest, Copied> {
        let mut copies = HashMap::new();
        for part in &self.contents().await.parts {
            let is_wanted =
                |slot: &&Slot| wanted.contains(&slot.digest) && !copies.contains_key(&slot.digest);
            let slots = Vec::from_iter(part.slots.iter().filter(is_wanted));
            let found = part.read(&slots).await.unwrap_or_default();
            copies.extend(found.into_iter().map(|copy| (copy.digest, copy)));
        }
        copies
    }
}

/// The name of a new part, for the manifest of this number.
pub(super) fn new_part_name(version: u64) -> String {
    format!("{version:020}-{}.catalog", &uuid::Uuid::new_v4().simple().to_string()[..8])
}

/// The number of the manifest that a part was written for. `None` for any other name.
pub(super) fn version_of_part(name: &str) -> Option<u64> {
    let (digits, _) = name.strip_suffix(".catalog")?.split_once('-')?;
    digits.parse().ok().filter(|_| digits.len() == 20)
}

pub(super) fn digest_in(text: &str) -> Option<Digest> {
    let mut digest = Digest::default();
    hex::decode_to_slice(text, &mut digest).ok().map(|()| digest)
}
