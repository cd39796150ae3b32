//! Putting a damaged archive's original bytes in its place, or elsewhere.

use permafrost_format::Result;

use crate::file::{RepairJob, RepairReport, Restoration};
use crate::store::{Location, Place};
use crate::table::{Member, Survey, Table, put_file};

/// Where a repaired archive goes.
#[derive(Clone, Copy)]
pub enum RepairTarget<'a> {
    /// In the place of the damaged one. An intact one is left alone.
    InPlace,
    /// To another file.
    Output {
        /// That file.
        place: &'a Place,
        /// Whether it may be replaced.
        overwrite: bool,
    },
}

impl Table {
    /// Never fails: a member that cannot be repaired is reported, so that the next one is tried.
    pub async fn repair(
        &self,
        member: &Member,
        job: RepairJob,
        target: RepairTarget<'_>,
    ) -> RepairReport {
        let repaired = match target {
            RepairTarget::InPlace => self.repair_in_place(member, job).await,
            RepairTarget::Output { place, overwrite } => {
                let write = |place: Place| async move {
                    let restoration = Restoration::start(job, true).await?;
                    restoration.finish(&place, overwrite, |_| Ok(())).await
                };
                put_file(place, overwrite, write).await.map(|(_, report)| report)
            }
        };
        repaired.unwrap_or_else(|error| RepairReport::of_failure(&member.object.name, &error))
    }

    /// The result has the digest that the manifest lists, so that needs no new version. But the
    /// write takes its turn, and replaces only the very file that was read.
    async fn repair_in_place(&self, member: &Member, job: RepairJob) -> Result<RepairReport> {
        let mut place =
            Place { replaces: Some(member.object.meta.clone()), ..self.place.at(&member.path)? };
        let restoration = Restoration::start(job, false).await?;
        let change = match restoration.must_write() {
            true => Some(self.at(Location::of_file(&place)).change().await?),
            false => None,
        };
        if restoration.must_write() {
            place.storage_class = member.object.standing(None).await?.class;
        }
        let listed = change.as_ref().and_then(|change| change.survey.members.first());
        let is_listed = |digest: &str| listed.map_or(Ok(()), |listed| listed.check_digest(digest));
        restoration.finish(&place, true, is_listed).await.map(|(_, report)| report)
    }
}

impl Survey {
    /// A report for each file that is missing or unlisted, and so cannot be tried.
    pub fn unrepaired(&self) -> Vec<RepairReport> {
        let report = |fault: &permafrost_format::Error| {
            RepairReport::of_failure(fault.path().unwrap_or_default(), fault)
        };
        self.faults().iter().map(report).collect()
    }
}
