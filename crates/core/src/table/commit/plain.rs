//! Committing in a folder that has no manifest, and stays without one.
//!
//! The folder may be getting its first manifest at that very moment. Its founder says so before it
//! lists the files, and a plain write looks for that after it has taken effect. So at least one sees
//! the other, and a write that may have been missed settles that with the manifest.

use object_store::path::Path;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::{Drafts, Intent, Transaction, back_off};
use crate::file::Archive;
use crate::store::{Location, Place, conflict, insist, is_denial, unknown_outcome};
use crate::table::Table;
use crate::table::manifest::{Entry, Records, delete};
use crate::table::survey::Aim;

const ATTEMPTS: u64 = 20;

/// What a plain write has done to one file.
pub(super) struct Edit {
    pub place: Place,
    /// The digest of the file that it has replaced or deleted, if it depends on that.
    pub old_digest: Option<String>,
    pub new: Option<Entry>,
}

impl Transaction {
    /// Commits an append by deleting the marker that hides its files.
    pub(super) async fn unhide(&mut self) -> Result<()> {
        let needs_one_marker = self.drafts.renames().len() > 1 || self.drafts.markers().len() > 1;
        if needs_one_marker {
            self.drafts.hide_all().await?;
        }
        self.drafts.reveal().await?;
        self.change.new_folders.keep()?;
        if let Some((last, others)) = self.drafts.markers().to_vec().split_last() {
            for marker in others {
                delete(&marker.folder, vec![marker.path()]).await?;
            }
            // While that is in doubt, deleting the files one by one might show a part of them.
            self.drafts.keep();
            if let Err(error) = delete(&last.folder, vec![last.path()]).await
                && last
                    .place()?
                    .find()
                    .await
                    .map_err(|error| unknown_outcome(error.message()))?
                    .is_some()
            {
                self.drafts.disown();
                return Err(error);
            }
        }
        let _ = self.drafts.tidy().await;

        self.change.end_turns();
        let table = &self.change.table;
        let now = match insist(|| table.look(Aim::Change)).await {
            // Credentials may allow only writing.
            Err(error) if is_denial(&error) => return Ok(()),
            now => now.map_err(|error| unknown_outcome(error.message()))?,
        };
        let edits = self.plain_edits()?;
        let is_owned = |edit: &Edit| now.owner_of(&edit.place.path).is_some();
        if edits.iter().any(is_owned) || now.founding().next().is_some() {
            reconcile(table, Some(&mut self.drafts), &edits).await?;
        }
        Ok(())
    }

    /// A file that is written in place has committed by then. One that goes is deleted here.
    pub(super) async fn confirm_in_place(&mut self) -> Result<()> {
        let Some(edit) = self.plain_edits()?.pop() else {
            return Ok(());
        };
        if edit.new.is_none() {
            self.check_no_links()?;
            let replaces = self.replaced.as_ref().map(|archive| archive.object.meta.clone());
            Place { replaces, ..edit.place.clone() }.check_unchanged().await?;
            if let Err(error) = delete(&self.root, vec![self.path_of(&edit.place.path)?]).await
                && edit
                    .place
                    .find()
                    .await
                    .map_err(|error| unknown_outcome(error.message()))?
                    .is_some()
            {
                return Err(error);
            }
        }
        self.change.end_turns();
        edit.confirm(&self.change.table).await
    }

    fn plain_edits(&self) -> Result<Vec<Edit>> {
        let old_digest = self.replaced.as_ref().map(|old| hex::encode(old.description.digest));
        let edit = |(path, new): (&String, &Option<Entry>)| {
            Ok(Edit {
                place: self.root.join(path)?,
                old_digest: old_digest.clone(),
                new: new.clone(),
            })
        };
        self.edits.iter().map(edit).collect()
    }
}

impl Edit {
    /// For a write of one file. `table` is any in its store.
    pub(super) async fn confirm(self, table: &Table) -> Result<()> {
        let folder = self.place.parent().unwrap_or_else(|| self.place.clone());
        let above = insist(|| Records::above(&folder)).await;
        let above = above.map_err(|error| unknown_outcome(error.message()))?;
        if !above.iter().any(Records::has_a_say) {
            // A catalog that has lost its manifest may have the old file's bounds.
            for records in above.iter().filter(|_| self.old_digest.is_some()) {
                let parts = records.parts().into_iter();
                let parts = parts.filter_map(|part| records.folder.relative(&part.location));
                delete(&records.folder, parts.collect()).await?;
            }
            return Ok(());
        }
        Box::pin(reconcile(&table.at(Location::of_file(&self.place)), None, &[self])).await
    }

    /// Has the manifest of `transaction` say what this has done, unless another write has undone it.
    async fn carry_into(&self, transaction: &mut Transaction, is_append: bool) -> Result<()> {
        let path = transaction.path_of(&self.place.path)?;
        let listed = transaction.base.entry(&path).map(|entry| &entry.digest);
        let new_digest = self.new.as_ref().map(|entry| &entry.digest);
        let has_retired = |digest: &String| transaction.base.has_retired(digest);
        if new_digest.is_some_and(|digest| listed == Some(digest) || has_retired(digest)) {
            return Ok(());
        }
        if self.old_digest.as_ref().is_some_and(has_retired) {
            return Err(conflict());
        }

        let found = match self.place.find().await? {
            Some(object) => match Archive::open(object.clone()).await {
                Err(error) if error.kind() == ErrorKind::Cold => {
                    let own = self.new.as_ref().filter(|entry| entry.bytes == object.meta.size);
                    Some(own.ok_or(error)?.digest.clone())
                }
                opened => Some(hex::encode(opened?.description.digest)),
            },
            None => None,
        };
        match &self.new {
            Some(entry) if found.as_ref() == new_digest => {
                transaction.list(Entry { path, ..entry.clone() });
            }
            None if found.is_none() && listed.is_some() => {
                drop(transaction.edits.insert(path, None))
            }
            // An append that was not abandoned was seen, so a later change has taken its file.
            Some(_) if !is_append => {
                let message = "another write has changed it at the same moment; check whether \
                               this one took effect";
                return Err(Error::new(ErrorKind::Io, message).in_file(&self.place.name));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Settles `edits` with a manifest that was founded while they were made.
async fn reconcile(table: &Table, mut append: Option<&mut Drafts>, edits: &[Edit]) -> Result<()> {
    for attempt in 1..=ATTEMPTS {
        let change = table.change_by(append.as_ref().map(|drafts| &*drafts.id)).await;
        let change = change.map_err(in_doubt)?;
        let is_owned = |edit: &&Edit| change.survey.owner_of(&edit.place.path).is_some();
        let owned: Vec<&Edit> = edits.iter().filter(is_owned).collect();
        let paths: Vec<Path> = owned.iter().map(|edit| edit.place.path.clone()).collect();
        if paths.is_empty() {
            return Ok(());
        }

        let mut transaction = change.begin(Intent::Append, &paths).await?;
        if let Some(drafts) = &mut append
            && drafts.are_abandoned_by(&transaction.base)
        {
            drafts.disown();
            return Err(drafts.give_up());
        }
        for edit in owned {
            edit.carry_into(&mut transaction, append.is_some()).await?;
        }
        match transaction.publish().await {
            Err(error) if error.kind() == ErrorKind::Changed => back_off(attempt).await?,
            outcome => return outcome,
        }
    }
    Err(in_doubt(conflict()))
}

/// The write has had its effect, so nobody may just start it again.
fn in_doubt(error: Error) -> Error {
    let message = format!(
        "the folder got its first manifest while this was written, and may not list it ({}); \
         check with `permafrost verify`",
        error.message()
    );
    Error::new(ErrorKind::Io, message).caused_by(error)
}
