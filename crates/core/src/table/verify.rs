//! Checking all the files of a table, and them against their manifests.

use std::sync::Arc;

use super::Survey;
use crate::file::{Inspection, VerifyReport, verify};

/// A report for each file, also for those that are missing or unlisted. The progress that
/// `inspection` is told of counts the bytes of them all.
pub async fn verify_all(survey: Survey, inspection: Inspection) -> Vec<VerifyReport> {
    let mut reports = Vec::new();
    let mut done = 0;
    for member in &survey.members {
        let all_files = inspection.progress.clone();
        let progress = Arc::new(move |position| all_files(done + position));
        let mut report =
            verify(&member.object, Inspection { progress, ..inspection.clone() }).await;
        let is_listed = match &report.digest {
            None if report.cold => member.check_size(),
            digest => digest.iter().try_for_each(|digest| member.check_digest(digest)),
        };
        if let Err(swapped) = is_listed {
            report.ok = false;
            report.damage.push((&swapped).into());
        }
        done += member.object.meta.size;
        reports.push(report);
    }

    for fault in &survey.faults() {
        let path = fault.path().unwrap_or_default();
        let unchecked = VerifyReport::unchecked(path, 0, inspection.deep);
        reports.push(VerifyReport { damage: vec![fault.into()], ..unchecked });
    }
    reports
}
