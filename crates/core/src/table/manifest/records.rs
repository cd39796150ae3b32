//! Finding and reading what a folder records, and creating its manifest's next version.

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectMeta;
use permafrost_format::limits::MAX_MANIFEST_BYTES;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::{Manifest, Marker, Purpose};
use crate::store::{
    Location, Output, Place, RECORDS, conflict, insist, is_denial, unknown_outcome,
};
use crate::table::catalog::version_of_part;

/// A document can be deleted between its listing and its reading, but hardly this often in a row.
const READ_ATTEMPTS: usize = 10;
const PARALLEL_LISTINGS: usize = 32;

/// What one folder's `_permafrost/` held at one moment.
#[derive(Debug)]
pub(in crate::table) struct Records {
    pub folder: Place,
    /// Ascending by number.
    documents: Vec<(u64, ObjectMeta)>,
    markers: Vec<Marker>,
    /// Those of the catalog, each with the number of the document that it was written for.
    parts: Vec<(u64, ObjectMeta)>,
}

impl Records {
    pub(in crate::table) async fn of(folder: Place) -> Result<Self> {
        let records = folder.join(RECORDS)?;
        let files = if records.is_planted() { Ok(Vec::new()) } else { records.children().await };
        let files = files.map_err(|error| error.in_file(&folder.name))?;
        let markers = files.iter().filter_map(|meta| Marker::at(&meta.location, &folder)).collect();
        let numbered = |number_of: fn(&str) -> Option<u64>| {
            let one =
                |meta: &ObjectMeta| Some((number_of(meta.location.filename()?)?, meta.clone()));
            Vec::from_iter(files.iter().filter_map(one))
        };
        let (mut documents, parts) = (numbered(Manifest::number_of), numbered(version_of_part));
        documents.sort_by_key(|(number, _)| *number);
        Ok(Self { folder, documents, markers, parts })
    }

    pub(in crate::table) async fn of_each(folders: Vec<Place>) -> Result<Vec<Self>> {
        futures::stream::iter(folders).map(Self::of).buffered(PARALLEL_LISTINGS).try_collect().await
    }

    /// Those of `folder` and of each folder above it, nearest first.
    pub(in crate::table) async fn above(folder: &Place) -> Result<Vec<Self>> {
        if Location::of_folder(folder).is_http() {
            return Ok(Vec::new());
        }
        let folders = std::iter::successors(Some(folder.clone()), Place::parent);
        let listings = futures::future::join_all(folders.map(Self::of)).await;
        // Credentials may reach only a part of a bucket, or only write. If that hides a manifest,
        // its readers will say that a new file is not listed.
        let is_hidden = |error: &Error| is_denial(error) || error.kind() == ErrorKind::Unsupported;
        listings.into_iter().filter(|listing| !listing.as_ref().is_err_and(is_hidden)).collect()
    }

    pub(in crate::table) fn has_manifest(&self) -> bool {
        !self.documents.is_empty()
    }

    /// Whether the folder has a manifest, or is getting one.
    pub(in crate::table) fn has_a_say(&self) -> bool {
        self.has_manifest() || self.markers.iter().any(|marker| marker.purpose == Purpose::Founding)
    }

    /// The paths, from the folder, of the documents that a newer one follows.
    pub(in crate::table) fn older_documents(&self) -> Vec<String> {
        self.documents.iter().rev().skip(1).map(|(number, _)| Manifest::path_of(*number)).collect()
    }

    /// The same of the parts that neither `manifest` nor any later version names.
    pub(in crate::table) fn older_parts(&self, manifest: &Manifest) -> Vec<String> {
        let is_older = |(number, part): &&(u64, ObjectMeta)| {
            manifest.catalog.is_some()
                && *number <= manifest.number
                && !manifest.has_part(&part.location)
        };
        let older = self.parts.iter().filter(is_older);
        older.filter_map(|(_, part)| self.folder.relative(&part.location)).collect()
    }

    pub(in crate::table) fn parts(&self) -> Vec<ObjectMeta> {
        self.parts.iter().map(|(_, part)| part.clone()).collect()
    }

    pub(in crate::table) fn newest_document(&self) -> Option<&ObjectMeta> {
        self.documents.last().map(|(_, document)| document)
    }

    pub(in crate::table) fn markers(&self) -> Vec<Marker> {
        self.markers.clone()
    }

    pub(super) fn newest_number(&self) -> u64 {
        self.documents.last().map_or(0, |(number, _)| *number)
    }

    /// The newest version, unless the folder is plain.
    pub(in crate::table) async fn load(&mut self) -> Result<Option<Manifest>> {
        for _ in 0..READ_ATTEMPTS {
            let Some((number, meta)) = self.documents.last().cloned() else {
                return Ok(None);
            };
            let place = self.folder.join(&Manifest::path_of(number))?;
            match read(&place, meta, number).await {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Changed) => {}
                manifest => return manifest.map(Some).map_err(|error| error.in_file(&place.name)),
            }
            *self = Self::of(self.folder.clone()).await?;
        }
        Err(conflict().in_file(&self.folder.name))
    }
}

async fn read(place: &Place, meta: ObjectMeta, number: u64) -> Result<Manifest> {
    let size = meta.size;
    if size > MAX_MANIFEST_BYTES as u64 {
        return Err(Error::limit("a manifest's size", "256 MiB"));
    }
    Manifest::parse(&place.object(meta).fetch(0..size).await?, number)
}

/// Creates a version, unless one of its number is there.
pub(super) async fn put_if_absent(root: &Place, manifest: &Manifest) -> Result<()> {
    let bytes = manifest.to_bytes()?;
    if bytes.len() > MAX_MANIFEST_BYTES {
        return Err(Error::limit("a manifest's size", "256 MiB; compact the folder"));
    }
    let mut output =
        Output::create(&root.join(&Manifest::path_of(manifest.number))?, false).await?;
    let written = output.write(bytes).await;
    output.commit(written).await
}

/// What became of a try to create a version.
pub(in crate::table) enum Creation {
    Newest,
    /// A later write has built on it, and so has finished it. Or another try of this write has won.
    Superseded,
    /// Another write took its number.
    Lost,
}

/// Creates the version that `write` commits with. After an error, it may or may not exist.
pub(in crate::table) async fn create(
    root: &Place,
    manifest: &Manifest,
    write: &str,
) -> Result<Creation> {
    let put = put_if_absent(root, manifest).await;
    let in_doubt = |error: Error| match &put {
        Err(refusal) if is_denial(refusal) => refusal.clone(),
        _ => unknown_outcome(error.message()).in_file(&root.name),
    };
    let mut records = insist(|| Records::of(root.clone())).await.map_err(in_doubt)?;
    // Old numbers are deleted, so a slow writer may have created one that was taken before.
    if put.is_ok() && records.newest_number() == manifest.number {
        return Ok(Creation::Newest);
    }

    // A request may also fail, or be repeated, after it has had its effect.
    let newest = records.load().await.map_err(in_doubt)?.unwrap_or_default();
    match put {
        _ if newest.has_seen(write) && newest.to_bytes()? == manifest.to_bytes()? => {
            Ok(Creation::Newest)
        }
        _ if newest.has_seen(write) => Ok(Creation::Superseded),
        _ if newest.is_long_after(manifest.number) => {
            Err(unknown_outcome("too many have followed").in_file(&root.name))
        }
        Ok(()) => {
            root.join(&Manifest::path_of(manifest.number))?.delete().await.map(|()| Creation::Lost)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Creation::Lost),
        Err(error) => Err(error),
    }
}
