//! Taking rows out again whose deletion from a database was rolled back.

use permafrost_format::layout::{Digest, RowHistory};
use permafrost_format::{Error, ErrorExt, Result};

use super::Intake;
use crate::file::Environment;
use crate::table::commit::Intent;
use crate::table::{Removal, Table, open_locked, retrying};

impl Intake {
    /// Takes out some rows of the source at `position` in an archive, and the source if that is all of them.
    pub async fn withdraw(
        &mut self,
        environment: &Environment,
        removal: Removal,
        position: usize,
    ) -> Result<()> {
        let (member, archive) = (removal.member.clone(), removal.archive.clone());
        self.files.remove(&member.path).ok_or_else(|| Error::internal("a file is not listed"))?;
        self.ledger.remove(&member.path);
        let mut history = RowHistory::of(&archive.description.header);
        let sources = &mut history.provenance.sources;
        if removal.empties_the_file() && sources.len() == 1 {
            return self.transaction.remove(&member, &archive);
        }

        let mut goes = vec![false; sources.len()];
        sources[position].rows = sources[position].rows.saturating_sub(removal.rows());
        goes[position] = sources[position].rows == 0;
        let draft = self.transaction.replace(&member, &archive).await?;
        let written =
            removal.write(environment, &draft.place, (history, &goes), &self.read).await?;
        self.hold(&draft, &written, &draft.target.name).await
    }
}

impl Table {
    /// Takes out the archive that has this `digest`, and says whether it was still there. No key is needed.
    pub async fn withdraw(&self, digest: Digest) -> Result<bool> {
        retrying(|| self.try_withdraw(hex::encode(digest))).await
    }

    async fn try_withdraw(&self, digest: String) -> Result<bool> {
        let change = self.change().await?;
        let Some(member) =
            change.members()?.iter().find(|it| it.digest.as_ref() == Some(&digest)).cloned()
        else {
            return Ok(false);
        };
        let archives = open_locked(std::slice::from_ref(&member)).await?;
        let mut transaction =
            change.begin(Intent::Rewrite, std::slice::from_ref(&member.path)).await?;
        let removed = archives.iter().try_for_each(|archive| transaction.remove(&member, archive));
        transaction.conclude(removed).await.map(|()| true)
    }
}
