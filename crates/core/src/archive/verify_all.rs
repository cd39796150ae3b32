//! Checking all the files of a location, and them against its manifest.

use std::sync::Arc;

use super::manifest::Survey;
use super::{Inspection, VerifyReport, verify};

/// A report for each file, also for those that are missing or unlisted. The progress that
/// `inspection` is told of counts the bytes of them all.
pub async fn verify_all(survey: Survey, inspection: Inspection) -> Vec<VerifyReport> {
    let (mut reports, mut done) = (Vec::new(), 0);
    for file in survey.listed {
        let all_files = inspection.progress.clone();
        let progress = Arc::new(move |position| all_files(done + position));
        let mut report = verify(&file.object, Inspection { progress, ..inspection.clone() }).await;
        if let Some(Err(swapped)) = report.digest.as_ref().map(|digest| file.check_digest(digest)) {
            report.ok = false;
            report.damage.push((&swapped).into());
        }
        done += file.object.meta.size;
        reports.push(report);
    }
    for fault in &survey.faults {
        let unchecked =
            VerifyReport::unchecked(fault.path().unwrap_or_default(), 0, inspection.deep);
        reports.push(VerifyReport { damage: vec![fault.into()], ..unchecked });
    }
    reports
}
