//! `repair`: replacing a file with its original bytes, once all of them have been found.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use permafrost_format::{Error, ErrorExt, Result};
use serde::Serialize;
use tokio::sync::mpsc;

use super::original::{check_identities, restore};
use super::writer::{LazyWriter, Outcome};
use super::{Interest, Source};
use crate::file::{Damage, Written};
use crate::store::{Object, Output, Place, Workers, blocking};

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

/// One file to repair.
pub struct RepairJob {
    /// The file.
    pub input: Object,
    /// Other copies of the same archive.
    pub copies: Vec<Object>,
    /// Where parity is decoded.
    pub workers: Workers,
    /// Told how far into the file the work has come.
    pub progress: Arc<dyn Fn(u64) + Send + Sync>,
}

/// A file's original bytes, as they are being found. Dropping it ends the search.
pub struct Restoration {
    path: String,
    /// Absent if there is nothing to write.
    first_piece: Option<Vec<u8>>,
    pieces: mpsc::Receiver<Vec<u8>>,
    search: BoxFuture<'static, Result<Outcome>>,
    _interest: Interest,
}

impl Restoration {
    /// Reads until it is known whether anything must be written. An intact file is written only
    /// with `always_writes`.
    pub async fn start(job: RepairJob, always_writes: bool) -> Result<Self> {
        let interest = Interest::default();
        let mut sources = Vec::new();
        for object in std::iter::once(&job.input).chain(&job.copies) {
            let source = Source::open(object, &interest).await;
            sources.push(source.map_err(|error| error.in_file(&object.name))?);
        }

        let path = job.input.name.clone();
        let (sender, mut pieces) = mpsc::channel(2);
        let writer = LazyWriter::new(sources[0].clone(), sender, always_writes);
        let search = blocking(move || search(&job, &sources, writer)).boxed();
        Ok(Self { path, first_piece: pieces.recv().await, pieces, search, _interest: interest })
    }

    /// Whether the input is damaged, or is to be written in any case.
    pub fn must_write(&self) -> bool {
        self.first_piece.is_some()
    }

    /// Writes the original to `place`, if it must be written. The file appears only once all of it
    /// was found, and only if `accept` takes its digest.
    pub async fn finish(
        mut self,
        place: &Place,
        overwrite: bool,
        accept: impl FnOnce(&str) -> Result<()>,
    ) -> Result<(Written, RepairReport)> {
        let Some(first_piece) = self.first_piece else {
            return Ok(report_on(self.path, self.search.await?, None));
        };
        let mut output = Output::create(place, overwrite).await?;
        let written = async {
            output.write(first_piece).await?;
            while let Some(piece) = self.pieces.recv().await {
                output.write(piece).await?;
            }
            let outcome = self.search.await?;
            accept(&hex::encode(outcome.description.digest)).map(|()| outcome)
        };
        let written = written.await;
        let outcome = output.commit(written).await?;
        Ok(report_on(self.path, outcome, Some(place.name.clone())))
    }
}

fn search(job: &RepairJob, sources: &[Source], mut writer: LazyWriter) -> Result<Outcome> {
    let names: Vec<String> = job.copies.iter().map(|copy| copy.name.clone()).collect();
    let mut is_input_recognised = check_identities(sources, &names)?;
    let (description, size) = restore(sources, Some(&job.workers), &mut |part| {
        is_input_recognised |= part.is_from_first && part.is_distinctive;
        (job.progress)(part.offset + part.bytes.len() as u64);
        writer.push(part)
    })?;
    if !is_input_recognised {
        return Err(Error::input("nothing in it shows that it is the same archive as its copy"));
    }
    writer.finish(description, size)
}

fn report_on(path: String, outcome: Outcome, output: Option<String>) -> (Written, RepairReport) {
    let Outcome { description, size, was_damaged, bytes_repaired } = outcome;
    let name = output.clone().unwrap_or_else(|| path.clone());
    let digest = Some(hex::encode(description.digest));
    let report = RepairReport {
        path,
        ok: true,
        repaired: was_damaged,
        bytes_repaired,
        output,
        digest,
        failure: None,
    };
    (Written { name, bytes: size, description, ends: None, storage_class: None }, report)
}

impl RepairReport {
    /// The report on the file at `path`, which `error` has kept from being repaired.
    pub(crate) fn of_failure(path: &str, error: &Error) -> Self {
        let mut failure = Damage::from(error);
        if let Some(other) = error.path().filter(|other| *other != path) {
            failure.message = format!("{other}: {}", failure.message);
        }
        Self {
            path: path.to_owned(),
            ok: false,
            repaired: false,
            bytes_repaired: 0,
            output: None,
            digest: None,
            failure: Some(failure),
        }
    }
}
