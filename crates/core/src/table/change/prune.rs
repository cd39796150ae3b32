//! Finding and deleting the files whose expiry has passed.

use permafrost_format::{ErrorExt, ErrorKind, Result};

use crate::file::Archive;
use crate::table::commit::Intent;
use crate::table::survey::no_archives;
use crate::table::{Member, Table, open_locked, retrying};

impl Table {
    /// The members that have expired. No key is needed.
    pub async fn expired(&self) -> Result<Vec<Archive>> {
        self.check_exists()?;
        let expired = expired_among(&self.members().await?).await?;
        Ok(expired.into_iter().map(|(_, archive)| archive).collect())
    }

    /// Deletes the members that have expired, all or none, and returns them.
    pub async fn prune(&self) -> Result<Vec<Archive>> {
        self.check_exists()?;
        retrying(|| self.try_prune()).await
    }

    async fn try_prune(&self) -> Result<Vec<Archive>> {
        let change = self.change().await?;
        let expired = expired_among(change.members()?).await?;
        for (_, archive) in &expired {
            match archive.confirm().await {
                Err(error) if error.kind() == ErrorKind::Cold => {}
                confirmed => confirmed?,
            }
        }
        let paths: Vec<_> = expired.iter().map(|(member, _)| member.path.clone()).collect();
        let intent = if expired.is_empty() { Intent::Rewrite } else { Intent::Erase };

        let mut transaction = change.begin(intent, &paths).await?;
        let removed =
            expired.iter().try_for_each(|(member, archive)| transaction.remove(member, archive));
        transaction.conclude(removed).await?;
        Ok(expired.into_iter().map(|(_, archive)| archive).collect())
    }

    /// A folder may have lost its last file to an earlier run, but on a disk it must be there.
    fn check_exists(&self) -> Result<()> {
        match self.place.local_path.as_ref().is_some_and(|path| !path.exists()) {
            true => Err(no_archives().in_file(&self.location)),
            false => Ok(()),
        }
    }
}

async fn expired_among(members: &[Member]) -> Result<Vec<(Member, Archive)>> {
    let now = chrono::Utc::now().timestamp();
    let has_expired = |(_, archive): &(Member, Archive)| {
        archive.description.header.expiry().is_some_and(|last| last < now)
    };
    Ok(members.iter().cloned().zip(open_locked(members).await?).filter(has_expired).collect())
}
