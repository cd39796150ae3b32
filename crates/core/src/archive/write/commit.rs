//! Making a statement's staged files a part of their folder, with or without a manifest.

use std::collections::HashSet;

use futures::TryStreamExt;

use super::Folder;
use crate::archive::manifest::{Entry, Transaction, enclosing};
use crate::archive::publish::{self, Move};
use crate::archive::{Archive, Location, Place};
use crate::error::{Error, ErrorExt, ErrorKind, Result};
use crate::format::sha256;

/// Files that are only added fit any version of a manifest, so a lost race costs just another commit.
const ATTEMPTS: usize = 20;

/// Changes whenever one of the archives does.
pub fn fingerprint_of(archives: &[Archive]) -> String {
    let digests = Vec::from_iter(archives.iter().map(|archive| &archive.description.digest[..]));
    hex::encode(sha256(&digests))
}

impl Folder {
    /// Publishes all of `files` or none, and removes whatever else was staged.
    pub async fn commit(&self, files: Result<Vec<Entry>>) -> Result<u64> {
        let mut is_still_needed = false;
        let outcome = async {
            let files = files?;
            let replaces_files =
                self.replaces.as_ref().is_some_and(|old| *old != fingerprint_of(&[]));
            match enclosing(&self.place)
                .await?
                .or_else(|| replaces_files.then(|| self.place.clone()))
            {
                Some(root) => self.commit_to_manifest(&root, &files, &mut is_still_needed).await?,
                None => self.commit_plainly(&files).await?,
            }
            Ok(files.iter().map(|file| file.rows).sum())
        };
        let outcome = outcome.await;
        if !is_still_needed {
            self.staging()?.discard().await;
        }
        outcome
    }

    async fn commit_plainly(&self, files: &[Entry]) -> Result<()> {
        let moves = files.iter().map(|file| Move::of(&self.place, file)).collect::<Result<_>>()?;
        let named = |error: Error| error.in_file(&self.place.name);
        if self.may_repeat {
            self.remove_earlier_tries(files).await.map_err(named)?;
        }
        publish::all_or_none(moves).await.map_err(named)
    }

    /// Tasks that ran again have staged the same rows under other names.
    async fn remove_earlier_tries(&self, files: &[Entry]) -> Result<()> {
        let targets = HashSet::<&String>::from_iter(files.iter().map(|file| &file.path));
        let listed: Vec<_> = self.place.store.list(Some(&self.place.path)).try_collect().await?;
        let is_own = |meta: &&object_store::ObjectMeta| {
            meta.location.filename().is_some_and(|name| name.starts_with(&self.write_id))
        };
        for path in
            listed.iter().filter(is_own).filter_map(|meta| self.place.relative(&meta.location))
        {
            if !targets.contains(&path) {
                self.place.join(&path)?.delete().await?;
            }
        }
        Ok(())
    }

    /// Sets `is_still_needed` while the manifest may name what is staged.
    async fn commit_to_manifest(
        &self,
        root: &Place,
        files: &[Entry],
        is_still_needed: &mut bool,
    ) -> Result<()> {
        for attempt in 1.. {
            // An earlier try may have committed these files without moving them.
            *is_still_needed = self.may_repeat;
            let mut transaction = Transaction::begin_at(root.clone()).await?;
            let mut outcome = Ok(());
            if !(self.may_repeat && transaction.has_seen(&self.write_id)) {
                outcome = self.change(&mut transaction, files).await;
            }
            *is_still_needed = transaction.may_have_committed();
            let finished = transaction.finish().await;
            match (outcome, finished) {
                (Err(error), _) if error.kind() == ErrorKind::Changed && attempt < ATTEMPTS => {
                    continue;
                }
                (Err(error), _) => return Err(error),
                // The rows are in, so an error would have the caller add them again.
                (Ok(()), Err(error)) if self.replaces.is_none() => log::warn!("{error}"),
                (Ok(()), finished) => *is_still_needed = finished.map(|()| false)?,
            }
            break;
        }
        Ok(())
    }

    async fn change(&self, transaction: &mut Transaction, files: &[Entry]) -> Result<()> {
        if self.may_repeat {
            transaction.id.clone_from(&self.write_id);
        }
        if let Some(fingerprint) = &self.replaces {
            let mut old = Vec::new();
            for file in Location::of_folder(&self.place).list(&self.place.store).await? {
                old.push(Archive::open(file.object).await?);
            }
            // The new rows may come from the old ones, and bring back some that were erased since.
            if fingerprint_of(&old) != *fingerprint {
                return Err(Error::conflict().in_file(&self.place.name));
            }
            old.iter().try_for_each(|archive| transaction.remove(archive).map(drop))?;
            transaction.erase_leftovers();
        }
        for file in files {
            let from_root = |path: &String| transaction.path_of(&self.place.join(path)?.path);
            let (path, staged) =
                (from_root(&file.path)?, file.staged.as_ref().map(from_root).transpose()?);
            transaction.put_entry(Entry { path, staged, ..file.clone() });
        }
        transaction.commit().await
    }
}
