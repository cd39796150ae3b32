//! `repair`: replacing a file with its original bytes, once all of them have been found.

use std::sync::Arc;

use serde::Serialize;
use tokio::sync::mpsc;

use super::original::{check_identities, restore};
use super::writer::{LazyWriter, Outcome};
use super::{Interest, Source};
use crate::archive::{Damage, Object, Output, Place, Workers, blocking};
use crate::error::{Error, ErrorExt, Result};

/// What repairing one file did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RepairReport {
    /// The input.
    pub path: String,
    /// Whether the input was intact or has been repaired. If not, nothing was changed.
    pub ok: bool,
    /// Whether it was damaged and has been repaired.
    pub repaired: bool,
    /// The bytes that were wrong, missing or unreadable.
    pub bytes_repaired: u64,
    /// The file that was written, if any.
    pub output: Option<String>,
    /// The archive's fingerprint, which is the one that it always had.
    pub digest: Option<String>,
    /// What stopped the repair.
    pub failure: Option<Damage>,
}

pub struct RepairJob {
    pub input: Object,
    /// Other copies of the same archive.
    pub copies: Vec<Object>,
    pub output: Place,
    /// Whether `output` is the input. It is then left alone if it is intact.
    pub is_in_place: bool,
    pub overwrite: bool,
    pub workers: Workers,
    /// Told how far into the file the work has come.
    pub progress: Arc<dyn Fn(u64) + Send + Sync>,
}

/// Never fails: a file that cannot be repaired is reported, so that the next one is tried.
pub async fn repair(job: RepairJob) -> RepairReport {
    let mut report = blank_report(&job.input.name);
    match run(&job).await {
        Ok(Outcome { digest, was_damaged, bytes_repaired }) => {
            report.ok = true;
            report.repaired = was_damaged;
            report.bytes_repaired = bytes_repaired;
            report.output = (was_damaged || !job.is_in_place).then_some(job.output.name);
            report.digest = Some(hex::encode(digest));
        }
        Err(error) => {
            let mut failure = Damage::from(&error);
            if let Some(path) = error.path().filter(|path| *path != report.path) {
                failure.message = format!("{path}: {}", failure.message);
            }
            report.failure = Some(failure);
        }
    }
    report
}

/// The report on a file that `fault` keeps from being tried.
pub fn unrepaired(fault: &Error) -> RepairReport {
    RepairReport { failure: Some(fault.into()), ..blank_report(fault.path().unwrap_or_default()) }
}

fn blank_report(path: &str) -> RepairReport {
    RepairReport {
        path: path.to_owned(),
        ok: false,
        repaired: false,
        bytes_repaired: 0,
        output: None,
        digest: None,
        failure: None,
    }
}

async fn run(job: &RepairJob) -> Result<Outcome> {
    let interest = Interest::default();
    let mut copies = Vec::new();
    for object in std::iter::once(&job.input).chain(&job.copies) {
        copies.push(
            Source::open(object, &interest).await.map_err(|error| error.in_file(&object.name))?,
        );
    }
    let names: Vec<String> = job.copies.iter().map(|copy| copy.name.clone()).collect();
    let (sender, pieces) = mpsc::channel(2);
    let mut writer = LazyWriter::new(copies[0].clone(), sender, !job.is_in_place);
    let (workers, progress) = (job.workers.clone(), job.progress.clone());
    let read = blocking(move || {
        let mut is_input_recognised = check_identities(&copies, &names)?;
        let (description, size) = restore(&copies, Some(&workers), &mut |part| {
            is_input_recognised |= part.is_from_first && part.is_distinctive;
            progress(part.offset + part.bytes.len() as u64);
            writer.push(part)
        })?;
        if !is_input_recognised {
            return Err(Error::input(
                "nothing in it shows that it is the same archive as its copy",
            ));
        }
        writer.finish(description.digest, size)
    });
    let (outcome, output) = futures::join!(read, write_pieces(job, pieces));
    let Some(output) = output? else {
        return outcome;
    };
    output.commit(outcome).await
}

/// Creates the output once there is something to write, and leaves it uncommitted.
async fn write_pieces(
    job: &RepairJob,
    mut pieces: mpsc::Receiver<Vec<u8>>,
) -> Result<Option<Output>> {
    let Some(first) = pieces.recv().await else {
        return Ok(None);
    };
    let mut place = job.output.clone();
    // Whatever replaces the input meanwhile is newer than what is being repaired.
    place.replaces = job.is_in_place.then(|| job.input.meta.clone());
    let mut output = Output::create(&place, job.overwrite).await?;
    output.write(first).await?;
    while let Some(piece) = pieces.recv().await {
        output.write(piece).await?;
    }
    Ok(Some(output))
}
