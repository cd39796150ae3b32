//! The edits of one change, all in one folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use object_store::path::Path;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::sweep::Sweep;
use super::{Change, Draft, Drafts};
use crate::file::{Archive, Ends, Written};
use crate::store::{Access, Place, conflict};
use crate::table::manifest::{Entry, Manifest, append_id_in, new_change_id, without_change_id};
use crate::table::{Member, open_locked};

/// What a change is after. That decides whether a plain folder can stay plain.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::table) enum Intent {
    /// It only adds files.
    Append,
    /// It replaces or removes files.
    Rewrite,
    /// Like `Rewrite`, and what other writes have left must go too, since it may hold the same rows.
    Erase,
    /// The folder is to have a manifest afterwards.
    Curate,
}

/// The step that commits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// Creating the manifest's next version.
    Manifest,
    /// Creating its first.
    Founding,
    /// Deleting the marker that hides the new files of a plain folder.
    Unhiding,
    /// Replacing or deleting one file of a plain folder.
    InPlace,
}

/// Dropping it before it commits changes nothing.
pub(in crate::table) struct Transaction {
    /// The folder that has the manifest, or would have it.
    pub root: Place,
    pub drafts: Drafts,
    pub(super) way: Way,
    /// The version to build on. In a plain folder its number is 0.
    pub(super) base: Manifest,
    /// By path from the root: the new entry, or nothing for a file that goes.
    pub(super) edits: BTreeMap<String, Option<Entry>>,
    /// The file that is replaced or deleted in place.
    pub(super) replaced: Option<Archive>,
    pub(super) erases: bool,
    /// Those of the new files, by their digests.
    pub(super) new_ends: HashMap<String, Ends>,
    /// Whether all of the catalog is read for damage, however large it is.
    pub checks_catalog: bool,
    /// What lets the same command know this write again, if it is cut short.
    pub request: Option<String>,
    /// Whether another try of the same write may commit under its id.
    pub may_repeat: bool,
    /// Declared last, so that the turn outlasts the drafts.
    pub change: Change,
}

impl Change {
    /// Starts on the one folder that owns the files that are `touched`, new or old.
    pub(in crate::table) async fn begin(
        mut self,
        intent: Intent,
        touched: &[Path],
    ) -> Result<Transaction> {
        let root = self.root_of(touched)?;
        let way = self.way_for(intent, &root, touched.len()).await?;
        let base = match self.survey.owner_of(&root.path) {
            Some(owner) => owner.manifest.clone(),
            None if way == Way::Founding => self.as_manifest(&root).await?,
            None => Manifest::default(),
        };
        let id = new_change_id();
        self.own_id.get_or_insert_with(|| id.clone());
        let mut drafts = Drafts::new(&root, id);
        let touched: BTreeSet<&Path> = touched.iter().collect();
        let old = self.survey.members.iter().filter(|member| touched.contains(&member.path));
        drafts.access = Access::common_to(old.map(|member| member.object.access()));
        Ok(Transaction {
            drafts,
            root,
            way,
            base,
            edits: BTreeMap::new(),
            replaced: None,
            erases: intent == Intent::Erase,
            new_ends: HashMap::new(),
            checks_catalog: false,
            request: None,
            may_repeat: false,
            change: self,
        })
    }

    async fn way_for(&self, intent: Intent, root: &Place, files: usize) -> Result<Way> {
        if self.survey.owner_of(&root.path).is_some() {
            return Ok(Way::Manifest);
        }
        let may_found = self.is_whole_folder() && self.survey.owners.is_empty();
        let needs_manifest = match intent {
            Intent::Append => return Ok(Way::Unhiding),
            Intent::Curate => true,
            _ if files > 1 => true,
            Intent::Erase if may_found => Sweep::finds_any(root).await?,
            Intent::Erase | Intent::Rewrite => false,
        };
        match self.survey.owners.first() {
            _ if !needs_manifest => Ok(Way::InPlace),
            None if may_found => Ok(Way::Founding),
            Some(inner) if self.is_whole_folder() => {
                let message =
                    "a folder inside this one has a manifest of its own; name that folder";
                Err(Error::option(message).in_file(&inner.root.name))
            }
            _ => Err(Error::new(
                ErrorKind::Unsupported,
                "these rows are in several files, which change together only as a folder; name \
                 the folder, or one file",
            )),
        }
    }

    /// The files of a plain folder, as its manifest would list them.
    async fn as_manifest(&self, root: &Place) -> Result<Manifest> {
        let members = &self.survey.members;
        let mut manifest = Manifest::default();
        for (member, archive) in members.iter().zip(open_locked(members).await?) {
            let path = path_in(root, &member.path)?;
            manifest.files.push(Entry::new(path, archive.object.meta.size, &archive.description)?);
        }
        // A try that is repeated must learn that it has committed, even once its files are merged.
        let appends = BTreeSet::from_iter(members.iter().filter_map(|it| append_id_in(&it.path)));
        manifest.writes = appends.into_iter().map(str::to_owned).collect();
        Ok(manifest)
    }
}

pub(super) fn path_in(root: &Place, path: &Path) -> Result<String> {
    root.relative(path).ok_or_else(|| Error::internal("a file lies outside its folder"))
}

impl Transaction {
    pub(in crate::table) fn has_manifest(&self) -> bool {
        self.way == Way::Manifest
    }

    /// See [`Intent::Erase`].
    pub(in crate::table) fn erase_leftovers(&mut self) {
        self.erases = true;
    }

    /// The way from the root to a file.
    pub(in crate::table) fn path_of(&self, path: &Path) -> Result<String> {
        path_in(&self.root, path)
    }

    /// How the file at `path` was listed when the change began.
    pub(in crate::table) fn entry_of(&self, path: &Path) -> Option<&Entry> {
        self.base.entry(&self.root.relative(path)?)
    }

    /// The name by which the file at `path` stands among its neighbours.
    pub(in crate::table) fn order_of(&self, path: &Path) -> Option<String> {
        let listed = self.entry_of(path).and_then(|entry| entry.sorts_as.as_deref());
        listed.or(path.filename()).map(str::to_owned)
    }

    /// A draft of a new file in `folder`, whose name starts with `stem`.
    pub(in crate::table) async fn create(&mut self, folder: &Place, stem: &str) -> Result<Draft> {
        let target = self.drafts.name(folder, stem, "permafrost")?;
        self.drafts.fresh(target).await
    }

    /// A draft of the file at `target`, whatever is there now.
    pub(super) fn create_named(&mut self, target: &Place) -> Result<Draft> {
        // A store deletes whatever has a name by then.
        if target.local_path.is_none() && self.change.just_removed.contains(&target.path) {
            return Err(conflict().in_file(&target.name));
        }
        self.drafts.staged(target.clone())
    }

    /// A draft of the file that takes the place of `member`. It keeps the name, unless that was made
    /// up by a write and keeping it would take a second upload. It keeps the storage class too.
    pub(in crate::table) async fn replace(
        &mut self,
        member: &Member,
        archive: &Archive,
    ) -> Result<Draft> {
        let class = archive.object.standing(None).await?.class;
        let mut draft = self.successor_of(member, archive).await?;
        draft.place.storage_class = class;
        Ok(draft)
    }

    async fn successor_of(&mut self, member: &Member, archive: &Archive) -> Result<Draft> {
        self.remove(member, archive)?;
        let target = self.change.table.place.at(&member.path)?;
        if self.way == Way::InPlace {
            let place = Place { replaces: Some(archive.object.meta.clone()), ..target.clone() };
            return Ok(Draft { place, target, moves_later: false, sorts_as: None });
        }

        let may_rename = target.local_path.is_none() && !self.change.survey.is_one_file;
        let stem = without_change_id(&member.path).filter(|_| may_rename);
        if let Some((stem, folder)) = stem.zip(target.parent()) {
            let extension = member.path.extension().unwrap_or("permafrost");
            let renamed = self.drafts.name(&folder, stem, extension)?;
            // A glob must still find it.
            if self.change.table.location.names(&renamed.path) {
                let sorts_as = self.order_of(&member.path);
                return Ok(Draft { sorts_as, ..self.drafts.fresh(renamed).await? });
            }
        }
        let sorts_as = self.entry_of(&member.path).and_then(|entry| entry.sorts_as.clone());
        Ok(Draft { sorts_as, ..self.drafts.staged(target)? })
    }

    /// Has `member`, which was opened as `archive`, go.
    pub(in crate::table) fn remove(&mut self, member: &Member, archive: &Archive) -> Result<()> {
        if self.way == Way::InPlace {
            self.replaced = Some(archive.clone());
        }
        self.edits.insert(self.path_of(&member.path)?, None);
        Ok(())
    }

    /// Has a file go that was never a member.
    pub(in crate::table) fn remove_stranger(&mut self, path: &Path) -> Result<()> {
        self.edits.insert(self.path_of(path)?, None);
        Ok(())
    }

    /// Lists what was `written` for `draft`.
    pub(in crate::table) fn put(&mut self, draft: &Draft, written: &Written) -> Result<Entry> {
        let staged = draft.moves_later.then(|| self.path_of(&draft.place.path)).transpose()?;
        let path = self.path_of(&draft.target.path)?;
        let entry = Entry::new(path, written.bytes, &written.description)?;
        let storage_class = written.storage_class.clone().filter(|_| draft.moves_later);
        let entry = Entry { staged, storage_class, sorts_as: draft.sorts_as.clone(), ..entry };
        self.list_new(entry.clone(), written.ends.clone());
        Ok(entry)
    }

    /// Like [`Self::list`], for a file that the catalog then need not read.
    pub(in crate::table) fn list_new(&mut self, entry: Entry, ends: Option<Ends>) {
        self.new_ends.extend(ends.map(|ends| (entry.digest.clone(), ends)));
        self.list(entry);
    }

    /// Lists a file that lies in its place, or will by the commit.
    pub(in crate::table) fn list(&mut self, entry: Entry) {
        self.edits.insert(entry.path.clone(), Some(entry));
    }

    /// Commits if `outcome` is a success, and changes nothing otherwise.
    pub(in crate::table) async fn conclude<T>(mut self, outcome: Result<T>) -> Result<T> {
        let committed = match outcome {
            Ok(value) => self.commit().await.map(|()| value),
            failure => failure,
        };
        self.drafts.discard().await;
        committed
    }

    /// After an error of the kind `Changed`, nothing has changed and the drafts are still there.
    pub(in crate::table) async fn commit(&mut self) -> Result<()> {
        // Boxed, since each caller's future would otherwise have room for them all.
        let committed = match self.way {
            Way::Manifest | Way::Founding => Box::pin(self.publish()).await,
            Way::Unhiding => Box::pin(self.unhide()).await,
            Way::InPlace => Box::pin(self.confirm_in_place()).await,
        };
        committed.map_err(|error| error.in_file(&self.root.name))
    }
}
