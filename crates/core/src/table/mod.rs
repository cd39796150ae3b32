//! Many archives as one table. SQL, the functions, the commands and Python all come through here.
//!
//! | Question | Answer |
//! |---|---|
//! | Which files are its members? | [`Table::survey`] |
//! | What are its columns? | [`Table::open`] |
//! | How does it change? | [`Table::change`], which ends in the one commit |
//!
//! `docs/manifest.md` specifies what readers and writers rely on.

mod add;
mod catalog;
mod change;
mod commit;
mod joining;
mod manifest;
mod member;
mod schema;
mod survey;
mod verify;

use std::sync::Arc;

pub use add::{Admission, Intake, Known, Offer, Policy, Replaced, SameContent};
pub use change::{
    Append, Appended, CompactReport, Overwrite, Rekeyed, Removal, RepairTarget, check_folder_keys,
    rekey_to,
};
pub use commit::{Change, put_file, retrying, write_archive};
pub use joining::joining_folder_of;
use manifest::Records;
pub use member::{Cache, Member, open_all, open_cached, open_each, open_locked};
use object_store::ObjectStore;
use permafrost_format::Result;
use permafrost_format::options::ReadOptions;
pub use schema::{Columns, Spool, columns_of, precedent_of};
pub use survey::{Survey, Version};
pub use verify::verify_all;

use crate::file::Archive;
use crate::store::{Location, Object, Place};

/// What a location stands for: a file, a folder or a glob.
#[derive(Clone, Debug)]
pub struct Table {
    location: Location,
    /// The location before any glob.
    place: Place,
    cache: Option<Arc<dyn Cache>>,
}

/// A table as it was at one moment.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// In the table's order.
    pub members: Vec<Member>,
    /// Each member, opened and unlocked.
    pub archives: Vec<Archive>,
}

impl Table {
    /// Nothing is read yet.
    pub fn new(location: Location, store: Arc<dyn ObjectStore>) -> Self {
        Self { place: location.place(store), location, cache: None }
    }

    /// Keeps headers and indexes in `cache`.
    pub fn with_cache(self, cache: Arc<dyn Cache>) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// All that lies beneath its place, even if that is named like a file.
    pub fn as_folder(&self) -> Self {
        self.at(Location::of_folder(&self.place))
    }

    /// The file or the folder, or the folder in which a glob starts.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Its members, opened with the key of `read`. There must be at least one.
    pub async fn open(&self, read: &ReadOptions) -> Result<Snapshot> {
        Snapshot::of(self.survey().await?.found()?.into_members()?, read).await
    }

    /// The manifest that speaks for it and the parts of its catalog, as far as they are there.
    pub async fn records(&self) -> Result<Vec<Object>> {
        let above = Records::above(&self.place).await?;
        let Some(records) = above.into_iter().find(Records::has_manifest) else {
            return Ok(Vec::new());
        };
        let files = records.newest_document().cloned().into_iter().chain(records.parts());
        files.map(|meta| Ok(records.folder.at(&meta.location)?.object(meta))).collect()
    }

    /// Another table in the same store.
    fn at(&self, location: Location) -> Self {
        Self { cache: self.cache.clone(), ..Self::new(location, self.place.store.clone()) }
    }
}

impl Snapshot {
    /// Opens `members` with the key of `read`.
    pub async fn of(members: Vec<Member>, read: &ReadOptions) -> Result<Self> {
        Ok(Self { archives: open_all(&members, read).await?, members })
    }

    /// Only the member at `position`.
    pub fn clone_one(&self, position: usize) -> Self {
        Self {
            members: vec![self.members[position].clone()],
            archives: vec![self.archives[position].clone()],
        }
    }

    /// The columns that its files make together.
    pub async fn columns(&self, read: &ReadOptions) -> Result<Columns> {
        columns_of(&self.members, &self.archives, read).await
    }
}
