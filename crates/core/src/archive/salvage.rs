//! Writing the intact chunks of a damaged file to a new archive.

use futures::StreamExt;
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::read::{Rescued, SuspectFile};
use super::write::{Environment, write_grouped};
use super::{Damage, Object, Place};
use crate::error::{Error, ErrorExt, ErrorKind, Layer, Result};
use crate::format::{Access, Fetch, Header, RowHistory, RowRange};
use crate::options::{ReadOptions, WriteOptions, inheriting};

/// What a salvage saved and what it could not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SalvageReport {
    /// The new archive.
    pub path: String,
    /// Whether it is certain that every row was saved.
    pub complete: bool,
    /// The rows in the new archive.
    pub rows_saved: u64,
    /// The intact chunks of the input.
    pub chunks_saved: usize,
    /// The number of rows that are gone, if that is known.
    pub rows_lost: Option<u64>,
    /// The input's rows that are not in the new archive.
    pub lost: Vec<RowRange>,
    /// Whether `lost` is exact. If not, its last range holds whatever else was lost.
    pub lost_is_exact: bool,
    /// Whether the input was encrypted. The new archive never is.
    pub was_encrypted: bool,
    /// What was wrong with the input's header and index.
    pub damage: Vec<Damage>,
}

/// Works out which rows are missing from the chunks that were found.
#[derive(Default)]
pub(super) struct RowTally {
    gaps: Vec<RowRange>,
    /// The row after the last chunk whose place is known.
    next_row: u64,
    /// Where a chunk must start to follow the previous one directly.
    next_offset: u64,
    /// The gaps after which chunks no longer know their rows, as in format 1 without its index.
    unmeasured_gaps: usize,
    has_last: bool,
    rows: u64,
    chunks: usize,
}

impl RowTally {
    pub(super) fn new(header: &Header) -> Self {
        Self { next_offset: header.length, ..Self::default() }
    }

    pub(super) fn add(&mut self, rescued: &Rescued) {
        let rows = rescued.batch.num_rows() as u64;
        let follows_gap =
            std::mem::replace(&mut self.next_offset, rescued.frame.end) != rescued.frame.start;
        (self.rows, self.chunks, self.has_last) =
            (self.rows + rows, self.chunks + 1, rescued.is_last);
        self.unmeasured_gaps += usize::from(follows_gap && rescued.first_row.is_none());
        if self.unmeasured_gaps == 0 {
            let first_row = rescued.first_row.unwrap_or(self.next_row);
            if first_row > self.next_row {
                self.gaps.push(RowRange { row_start: self.next_row, row_end: Some(first_row - 1) });
            }
            self.next_row = first_row + rows;
        }
    }

    /// The lost rows of a file that had `total`, and whether that list is exact.
    pub(super) fn lost(&self, total: Option<u64>) -> (Vec<RowRange>, bool) {
        // One gap between the first chunk and the last holds all that the count lacks.
        let is_one_gap = self.unmeasured_gaps == 1 && self.has_last;
        let end = total.map(|total| {
            if is_one_gap { self.next_row + total.saturating_sub(self.rows) } else { total }
        });
        let mut lost = self.gaps.clone();
        if end.is_none_or(|end| end > self.next_row) {
            lost.push(RowRange { row_start: self.next_row, row_end: end.map(|end| end - 1) });
        }
        (lost, total.is_some() && (self.unmeasured_gaps == 0 || is_one_gap))
    }
}

pub async fn salvage(
    input: &Object,
    output: &Place,
    read: ReadOptions,
    overwrite: bool,
    environment: &Environment,
) -> Result<SalvageReport> {
    let (header_sender, header) = oneshot::channel();
    let (sender, mut batches) = mpsc::channel(1);
    let (size, path) = (input.meta.size, output.name.clone());
    let search = input.read_through(move |fetch| {
        let mut faults = Vec::new();
        let file =
            SuspectFile::open(size, fetch, &mut faults)?.ok_or_else(|| no_header(&faults))?;
        let access = file.header.access(true, || read.load_key())?;
        let _ =
            header_sender.send((file.header.clone(), history_after_losses(&file, &access, fetch)?));
        let mut tally = RowTally::new(&file.header);
        let stopped = |_| Error::internal("the writer stopped");
        let total = file.rescue(&access, fetch, &mut |rescued| {
            tally.add(&rescued);
            sender.blocking_send(Some(rescued.batch)).map_err(stopped)
        })?;
        sender.blocking_send(None).map_err(stopped)?;
        let (lost, lost_is_exact) = tally.lost(total);
        Ok(SalvageReport {
            path,
            complete: lost.is_empty(),
            rows_saved: tally.rows,
            chunks_saved: tally.chunks,
            rows_lost: total.map(|total| total.saturating_sub(tally.rows)),
            lost,
            lost_is_exact,
            was_encrypted: file.header.encrypted,
            damage: faults.iter().map(Damage::from).collect(),
        })
    });
    let write = async move {
        // Only an explicit end commits the file; a closed channel means that the search failed.
        let search_failed = || Error::internal("the search stopped");
        let (header, mut history): (Header, RowHistory) =
            header.await.map_err(|_| search_failed())?;
        let next = move |context: &mut std::task::Context| {
            batches.poll_recv(context).map(|message| message.ok_or_else(search_failed).transpose())
        };
        let options =
            inheriting(&WriteOptions::new().with_overwrite(overwrite), &[&header], &mut history);
        write_grouped(
            environment,
            header.schema.clone(),
            futures::stream::poll_fn(next).boxed(),
            output,
            &options,
            history,
        )
        .await
    };
    match futures::join!(search, write) {
        (Ok(report), Ok(_)) => Ok(report),
        (Err(error), _) if error.kind() != ErrorKind::Internal => Err(error.in_file(&input.name)),
        (_, Err(error)) | (Err(error), _) => Err(error),
    }
}

/// The new header is written first and records what is lost, so that takes a search of its own.
fn history_after_losses(file: &SuspectFile, access: &Access, fetch: Fetch) -> Result<RowHistory> {
    let (mut history, mut tally) = (RowHistory::of(&file.header), RowTally::new(&file.header));
    let total = file.rescue(access, fetch, &mut |rescued| {
        tally.add(&rescued);
        Ok(())
    })?;
    let (lost, is_exact) = tally.lost(total);
    if !lost.is_empty() {
        let rows = total.map(|total| total.saturating_sub(tally.rows));
        history.provenance.record_loss(&lost, is_exact, rows, tally.rows);
    }
    Ok(history)
}

fn no_header(faults: &[Error]) -> Error {
    match faults.first() {
        Some(fault) if fault.kind() == ErrorKind::NotPermafrost => fault.clone(),
        _ => {
            let message = "it is destroyed and no spare is left, so the columns are unknown; restore a backup";
            Error::new(ErrorKind::Unsupported, message).in_layer(Layer::Header)
        }
    }
}
