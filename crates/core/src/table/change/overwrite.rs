//! Putting new rows in the place of all of a table's.

use permafrost_format::layout::sha256;
use permafrost_format::options::WriteOptions;
use permafrost_format::{ErrorExt, Result};
use serde::{Deserialize, Serialize};

use crate::file::{Archive, Environment, Rows, Written, write_file};
use crate::store::{Location, conflict};
use crate::table::commit::Intent;
use crate::table::{Table, open_locked};

/// The members that a statement was planned on. Its rows may come from them, so it would undo any
/// change since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overwrite {
    pub(super) location: Location,
    fingerprint: String,
}

impl Overwrite {
    /// For the table at `location`, whose members are `archives`.
    pub fn new(location: Location, archives: &[Archive]) -> Self {
        Self { location, fingerprint: fingerprint_of(archives) }
    }

    pub(super) fn check(&self, archives: &[Archive]) -> Result<()> {
        match fingerprint_of(archives) == self.fingerprint {
            true => Ok(()),
            false => Err(conflict().in_file(&self.location)),
        }
    }

    /// Replaces a `table` that is one file.
    pub async fn write_file(
        &self,
        environment: &Environment,
        table: &Table,
        rows: Rows,
        options: &WriteOptions,
    ) -> Result<Written> {
        let change = table.change().await?;
        let members = change.members()?.to_vec();
        let archives = open_locked(&members).await?;
        self.check(&archives)?;
        let (member, archive) = members.first().zip(archives.first()).ok_or_else(conflict)?;

        let mut transaction =
            change.begin(Intent::Rewrite, std::slice::from_ref(&member.path)).await?;
        let written = async {
            let draft = transaction.replace(member, archive).await?;
            let written = write_file(environment, rows, &draft.place, options).await?;
            transaction.put(&draft, &written).map(|_| written)
        };
        let written = written.await;
        transaction.conclude(written).await
    }
}

fn fingerprint_of(archives: &[Archive]) -> String {
    let digests: Vec<&[u8]> =
        archives.iter().map(|archive| &archive.description.digest[..]).collect();
    hex::encode(sha256(&digests))
}
