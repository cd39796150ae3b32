//! Giving the next version of a manifest a catalog with a copy of each of its files, and of no other.

use std::collections::HashMap;

use futures::StreamExt;
use permafrost_format::layout::Digest;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::{Drafts, Transaction};
use crate::file::Ends;
use crate::store::{Access, Object, Output, Place, RECORDS};
use crate::table::catalog::{
    Contents, Copied, FULL_BYTES, Part, Slot, Stamp, digest_in, new_part_name,
};
use crate::table::manifest::{Entry, Manifest};

const PARALLEL_OPENS: usize = 16;
/// Each part costs every reader a request, so beyond this many the small ones are merged.
const FEW_PARTS: usize = 3;
/// A merge takes in parts of up to this many times its size. A copy is then written again only as
/// often as the catalog multiplies.
const GROWTH: u64 = 4;

/// A file that has no copy in the new catalog so far.
struct Wanted<'a> {
    entry: &'a Entry,
    /// Absent if it is new, or lies outside the location that was named.
    object: Option<Object>,
}

impl Wanted<'_> {
    fn accepts(&self, slot: &Slot) -> bool {
        self.object.as_ref().is_none_or(|object| slot.stamp.is_that_of(object))
    }
}

impl Transaction {
    /// Writes the parts that `next` needs, and returns the names of all its parts.
    pub(super) async fn write_catalog(&mut self, next: &Manifest) -> Result<Vec<String>> {
        let catalog = self.change.survey.owner_of(&self.root.path).map(|it| it.catalog.clone());
        let none = Contents::default();
        let old = match &catalog {
            Some(catalog) => catalog.contents().await,
            None => &none,
        };
        let mut wanted = self.files_of(next);
        let mut kept = self.sound_parts(old, &mut wanted).await?;
        let others = old.parts.iter().filter(|part| kept.iter().all(|it| it.name() != part.name()));
        let others = Vec::from_iter(others);
        let is_leaving = |path: &String| self.base.entry(path).is_some();
        let removes = self.erases || self.edits.keys().any(is_leaving);
        let unread = Vec::from_iter(old.unread.iter().filter(|(object, error)| {
            !error.is_fault_of_file() && self.base.has_part(&object.meta.location)
        }));

        let mut writer = Writer::new(&self.root, &mut self.drafts, next.number);
        for part in &others {
            let is_current =
                |slot: &&Slot| wanted.get(&slot.digest).is_some_and(|it| it.accepts(slot));
            for copy in part.read(&Vec::from_iter(part.slots.iter().filter(is_current))).await? {
                wanted.remove(&copy.digest);
                writer.push(copy, part.object.access()).await?;
            }
        }
        let takings = wanted.iter().map(|(digest, file)| {
            take(&self.root, *digest, file, self.new_ends.get(&file.entry.digest), &others)
        });
        let mut takings = futures::stream::iter(Vec::from_iter(takings)).buffered(PARALLEL_OPENS);
        let mut is_whole = true;
        while let Some(taken) = takings.next().await {
            match taken? {
                Some((copy, access)) => writer.push(copy, access).await?,
                None => is_whole = false,
            }
        }
        writer.merge(&mut kept).await?;

        let mut names = Vec::from_iter(kept.iter().map(|part| part.name().to_owned()));
        // What could not be read may hold the only copy of a cold file, but also an erased value.
        for (object, error) in unread.into_iter().filter(|_| !is_whole) {
            match error.kind() {
                _ if !removes => names.extend(object.meta.location.filename().map(str::to_owned)),
                ErrorKind::NotFound => {}
                _ => return Err(error.clone().in_file(&object.name)),
            }
        }
        names.extend(writer.finish().await?);
        names.sort();
        Ok(names)
    }

    fn files_of<'a>(&self, next: &'a Manifest) -> HashMap<Digest, Wanted<'a>> {
        let members = self.change.survey.members.iter().filter(|it| self.root.holds(&it.path));
        let objects: HashMap<&String, &Object> =
            members.filter_map(|it| Some((it.digest.as_ref()?, &it.object))).collect();
        let wanted = |entry: &'a Entry| {
            let object =
                objects.get(&entry.digest).filter(|_| !self.edits.contains_key(&entry.path));
            Some((digest_in(&entry.digest)?, Wanted { entry, object: object.copied().cloned() }))
        };
        next.files.iter().filter_map(wanted).collect()
    }

    /// Those that can stay as they are. Their files are no longer `wanted`.
    async fn sound_parts<'a>(
        &self,
        old: &'a Contents,
        wanted: &mut HashMap<Digest, Wanted<'_>>,
    ) -> Result<Vec<&'a Part>> {
        let mut sound = Vec::new();
        // A part that the manifest does not name may be deleted by its writer at any time.
        for part in old.parts.iter().filter(|part| self.base.has_part(&part.object.meta.location)) {
            if part
                .slots
                .iter()
                .all(|slot| wanted.get(&slot.digest).is_some_and(|it| it.accepts(slot)))
                && part.is_intact(self.checks_catalog).await?
            {
                part.slots.iter().for_each(|slot| drop(wanted.remove(&slot.digest)));
                sound.push(part);
            }
        }
        Ok(sound)
    }
}

/// A copy from the file's writer, from the file, or failing that an outdated one from `old` parts.
async fn take(
    root: &Place,
    digest: Digest,
    file: &Wanted<'_>,
    written: Option<&Ends>,
    old: &[&Part],
) -> Result<Option<(Copied, Access)>> {
    let Entry { path, staged, .. } = file.entry;
    let object = match &file.object {
        None => root.join(staged.as_ref().unwrap_or(path))?.find().await?,
        known => known.clone(),
    };
    let Some(object) = object else { return Ok(None) };
    // An upload to its place gives a staged object another tag.
    let stamp =
        if staged.is_some() && !object.is_local { Stamp::default() } else { Stamp::of(&object) };
    let read = match written {
        Some(ends) => Ok(Some(ends.clone())),
        None => Ends::read(&object).await.map(|(ends, it)| (it.digest == digest).then_some(ends)),
    };
    let is_cold = match read {
        Ok(Some(ends)) => return Ok(Some((Copied { digest, stamp, ends }, object.access()))),
        other => other.is_err_and(|error: Error| error.kind() == ErrorKind::Cold),
    };
    for part in old {
        let slots = Vec::from_iter(part.slots.iter().filter(|slot| slot.digest == digest));
        if let Some(copy) = part.read(&slots).await?.pop() {
            // A cold file that has changed since must be opened once it is warm.
            let stamp = if is_cold && copy.stamp.fits(&object) { stamp } else { copy.stamp };
            return Ok(Some((Copied { stamp, ..copy }, part.object.access())));
        }
    }
    Ok(None)
}

/// Gathers copies into new parts.
struct Writer<'a> {
    root: &'a Place,
    drafts: &'a mut Drafts,
    version: u64,
    copies: Vec<Copied>,
    bytes: u64,
    /// Bounds are values, so a part is no more readable than any of its files.
    access: Access,
    names: Vec<String>,
}

impl<'a> Writer<'a> {
    fn new(root: &'a Place, drafts: &'a mut Drafts, version: u64) -> Self {
        let access = Access::default();
        Self { root, drafts, version, copies: Vec::new(), bytes: 0, access, names: Vec::new() }
    }

    async fn push(&mut self, copy: Copied, access: Access) -> Result<()> {
        if self.bytes + copy.bytes() > FULL_BYTES {
            self.end_part().await?;
        }
        self.bytes += copy.bytes();
        self.access = Access::common_to([self.access, access]);
        self.copies.push(copy);
        Ok(())
    }

    /// Takes the smallest of `parts` into the one that is being gathered, if there are too many.
    async fn merge(&mut self, parts: &mut Vec<&Part>) -> Result<()> {
        if parts.len() < FEW_PARTS {
            return Ok(());
        }
        parts.sort_by_key(|part| std::cmp::Reverse(part.object.meta.size));
        while let Some(part) = parts.pop_if(|part| {
            let size = part.object.meta.size;
            size <= GROWTH * self.bytes && size + self.bytes <= FULL_BYTES
        }) {
            for copy in part.read(&Vec::from_iter(&part.slots)).await? {
                self.push(copy, part.object.access()).await?;
            }
        }
        Ok(())
    }

    async fn end_part(&mut self) -> Result<()> {
        if self.copies.is_empty() {
            return Ok(());
        }
        let name = new_part_name(self.version);
        let access = std::mem::take(&mut self.access);
        let place = Place { access, ..self.root.join(&format!("{RECORDS}/{name}"))? };
        self.drafts.note_part(place.clone());
        let mut output = Output::create(&place, true).await?;
        let written = output.write(Part::to_bytes(&std::mem::take(&mut self.copies))).await;
        self.bytes = 0;
        self.names.push(name);
        output.commit(written).await
    }

    async fn finish(mut self) -> Result<Vec<String>> {
        self.end_part().await.map(|()| self.names)
    }
}
