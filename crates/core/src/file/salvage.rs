//! Writing the intact chunks of a damaged file to a new archive.

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use futures::StreamExt;
use permafrost_format::layout::{
    Access, Fetch, Header, RowHistory, RowRange, SourceRecord, is_text_source,
};
use permafrost_format::options::keeping::for_same_rows;
use permafrost_format::options::{ReadOptions, ReadOptionsExt, WriteOptions};
use permafrost_format::read::{Rescued, SuspectFile, read_header, read_index, with_nullable};
use permafrost_format::spelling::Spelling;
use permafrost_format::{Error, ErrorExt, ErrorKind, Layer, Result};
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::Damage;
use super::originals::spelt;
use super::repair::{Reach, Restored, Source, warn_of_damage, windowed};
use super::row_tally::RowTally;
use super::write::{Environment, Rows, Written, with_schema, write_grouped};
use crate::store::{Object, Place};

/// Cells that are NULL in the new archive only because their values are lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LostCells {
    /// Their first row in the input. Absent if that is not known.
    pub row_start: Option<u64>,
    /// Their last row in the input.
    pub row_end: Option<u64>,
    /// Their first row in the new archive, which lacks the rows that were lost whole.
    pub output_row_start: u64,
    /// Their last row in the new archive.
    pub output_row_end: u64,
    /// Their columns.
    pub columns: Vec<String>,
}

/// What a salvage saved and what it could not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SalvageReport {
    /// The new archive.
    pub path: String,
    /// Whether it is certain that every row was saved, with all its values.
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
    /// The cells of partly intact chunks, if those were kept.
    pub lost_cells: Vec<LostCells>,
    /// The sources that `extract` could give from the input, and cannot from the new archive.
    pub originals_lost: Vec<String>,
    /// Whether the input was encrypted.
    pub was_encrypted: bool,
    /// Whether the new archive is: for the same recipients, unless the input was of format 1.
    pub is_encrypted: bool,
    /// What was wrong with the input's header and index.
    pub damage: Vec<Damage>,
}

/// How to salvage.
pub struct SalvageJob {
    /// The key, and whether to use parity.
    pub read: ReadOptions,
    /// Whether the output may be replaced.
    pub overwrite: bool,
    /// Whether to keep the rows of a chunk that has lost only some of its columns.
    pub keeps_partial: bool,
}

/// Takes each batch, and then `None` once the search has succeeded.
type BatchSender = mpsc::Sender<Option<RecordBatch>>;

impl SalvageJob {
    /// Sends the header of the new archive and then its rows. The report lacks only its path.
    fn search(
        &self,
        source: &Source,
        input: &Object,
        header_sender: oneshot::Sender<(Header, RowHistory)>,
        sender: BatchSender,
    ) -> Result<SalvageReport> {
        let restored = match self.read.repairs() {
            true => Restored::open(vec![source.clone()], Reach::WHOLE_FILE, None)?,
            false => None,
        };
        let restored = restored.map(Restored::with_tail).transpose()?;
        let size = restored.as_ref().map_or(source.size(), Restored::size);
        let best = |range| match &restored {
            Some(restored) => restored.read(range),
            None => source.read(range),
        };
        let fetch = windowed(size, &best);
        let mut faults = Vec::new();
        let mut file =
            SuspectFile::open(size, &fetch, &mut faults)?.ok_or_else(|| no_header(&faults))?;
        file.unlock(&self.read, &mut faults)?;
        if restored.is_some() {
            faults = faults_at_the_ends(source, &file.header);
        }
        if !faults.is_empty() {
            source.check_is_alone(0)?;
        }
        let access = file.header.access(true, || self.read.load_key())?;
        let (header, mut history) = self.new_header(&file, &access, &fetch)?;
        for (source, recipe) in file.recipes(&fetch)? {
            let empty = || header.provenance.sources.iter().map(|_| Default::default()).collect();
            _ = history.recipes.get_or_insert_with(empty)[source].set(recipe);
        }
        let (schema, recipes) = (header.schema.clone(), history.recipes.clone());
        let wide = recipes.is_some().then(|| history.carried(&schema));
        let with_recipe = |source: usize| recipes.as_ref()?.get(source)?.get().map(|_| source);
        let _ = header_sender.send((header, history));
        let mut tally = RowTally::new(&file.header);
        let mut lost_cells = Vec::new();
        let stopped = |_| Error::internal("the writer stopped");
        let total = file.rescue(&access, &fetch, self.keeps_partial, &mut |rescued| {
            lost_cells.extend(LostCells::of(&rescued, tally.rows));
            tally.add(&rescued);
            let spelling =
                rescued.spelling.unwrap_or_else(|| Spelling::absent(rescued.batch.num_rows()));
            let batch = with_schema(rescued.batch, &schema)?;
            let batch = spelt(batch, spelling.moved(with_recipe), wide.as_ref())?;
            sender.blocking_send(Some(batch)).map_err(stopped)
        })?;
        sender.blocking_send(None).map_err(stopped)?;
        let (lost, lost_is_exact) = tally.lost(total);
        let complete = lost.is_empty() && lost_cells.is_empty();
        if complete
            && restored.as_ref().is_some_and(|file| file.bytes_repaired() > 0 || !faults.is_empty())
        {
            warn_of_damage(input);
        }
        Ok(SalvageReport {
            path: String::new(),
            complete,
            rows_saved: tally.rows,
            chunks_saved: tally.chunks,
            rows_lost: total.map(|total| total.saturating_sub(tally.rows)),
            lost,
            lost_is_exact,
            lost_cells,
            originals_lost: extractable_in(&file),
            was_encrypted: file.header.encrypted,
            is_encrypted: file.header.is_confidential(),
            damage: faults.iter().map(Damage::from).collect(),
        })
    }

    /// The old header, without what NULL in lost cells would make untrue, and a history with the
    /// rows that are lost. They are written before the rows, so this takes a pass of its own.
    fn new_header(
        &self,
        file: &SuspectFile,
        access: &Access,
        fetch: Fetch,
    ) -> Result<(Header, RowHistory)> {
        let mut header = file.header.clone();
        let mut tally = RowTally::new(&header);
        let mut lost = BTreeSet::new();
        let mut history = RowHistory::of(&header);
        let total = file.rescue(access, fetch, self.keeps_partial, &mut |rescued| {
            if let Some(cells) = LostCells::of(&rescued, tally.rows) {
                let first = cells.row_start.unwrap_or(cells.output_row_start);
                let rows = first..first + rescued.batch.num_rows() as u64;
                history.provenance.record_lost_cells(rows, cells.columns);
            }
            tally.add(&rescued);
            lost.extend(rescued.lost_columns);
            Ok(())
        })?;
        let (lost_rows, is_exact) = tally.lost(total);
        if !lost_rows.is_empty() {
            let rows = total.map(|total| total.saturating_sub(tally.rows));
            history.provenance.record_loss(&lost_rows, is_exact, rows, tally.rows);
        }
        header.schema = with_nullable(&header.schema, |column| lost.contains(&column));
        let is_lost =
            |name: &String| lost.iter().any(|&column| header.schema.field(column).name() == name);
        // Rows no longer ascend by a column with NULL in its midst, nor by those after it.
        let ordered = header.partition_by.iter().take_while(|name| !is_lost(name)).count();
        let sorted = header.sort_by.iter().take_while(|key| !is_lost(&key.column)).count();
        header.sort_by.truncate(if ordered == header.partition_by.len() { sorted } else { 0 });
        header.partition_by.truncate(ordered);
        Ok((header, history))
    }
}

impl LostCells {
    fn of(rescued: &Rescued, rows_before: u64) -> Option<Self> {
        let last = (rescued.batch.num_rows() as u64).checked_sub(1)?;
        let name_of = |&column: &usize| rescued.batch.schema_ref().field(column).name().clone();
        (!rescued.lost_columns.is_empty()).then(|| Self {
            row_start: rescued.first_row,
            row_end: rescued.first_row.map(|first| first + last),
            output_row_start: rows_before,
            output_row_end: rows_before + last,
            columns: rescued.lost_columns.iter().map(name_of).collect(),
        })
    }
}

/// The names of the sources that it gave back, as far as that can be told without its index.
fn extractable_in(file: &SuspectFile) -> Vec<String> {
    let may_be = |source: &SourceRecord| {
        let is_whole =
            source.held_at.as_ref().is_none_or(|it| it.end.wrapping_sub(it.start) == source.rows);
        file.header.has_spelling && is_text_source(source) && source.complete && is_whole
    };
    let sources = match &file.description {
        Some(description) => {
            description.sources().into_iter().filter(|it| it.extractable).collect()
        }
        None => {
            Vec::from_iter(file.header.provenance.sources.iter().filter(|it| may_be(it)).cloned())
        }
    };
    sources.into_iter().map(|source| source.name).collect()
}

/// What is wrong with the header and the index as they are stored, whatever parity has made of them.
fn faults_at_the_ends(source: &Source, header: &Header) -> Vec<Error> {
    let fetch = |range| source.read(range);
    let faults =
        [read_header(source.size(), &fetch).err(), read_index(header, source.size(), &fetch).err()];
    faults.into_iter().flatten().collect()
}

/// Writes what is intact of `input` to a new archive at `output`.
pub async fn salvage(
    input: &Object,
    output: &Place,
    job: SalvageJob,
    environment: &Environment,
) -> Result<(Written, SalvageReport)> {
    let (header_sender, header) = oneshot::channel();
    let (sender, mut batches) = mpsc::channel(1);
    let (overwrite, read, object) = (job.overwrite, job.read.clone(), input.clone());
    let search =
        input.read_blocking(move |source| job.search(&source, &object, header_sender, sender));
    let write = async move {
        // Only an explicit end commits the file; a closed channel means that the search failed.
        let search_failed = || Error::internal("the search stopped");
        let (header, mut history): (Header, RowHistory) =
            header.await.map_err(|_| search_failed())?;
        let next = move |context: &mut std::task::Context| {
            batches.poll_recv(context).map(|message| message.ok_or_else(search_failed).transpose())
        };
        let options = for_same_rows(
            &WriteOptions::new().with_overwrite(overwrite),
            &[&header],
            &mut history,
            &read,
        )?;
        let batches = futures::stream::poll_fn(next).boxed();
        let rows = Rows { schema: header.schema.clone(), batches, history };
        write_grouped(environment, rows, output, &options).await
    };
    match futures::join!(search, write) {
        (Ok(mut report), Ok(written)) => {
            let saved = written.description.sources().into_iter().filter(|it| it.extractable);
            let saved: BTreeSet<String> = saved.map(|source| source.name).collect();
            report.originals_lost.retain(|name| !saved.contains(name));
            Ok((written, SalvageReport { path: output.name.clone(), ..report }))
        }
        (Err(error), _) if error.kind() != ErrorKind::Internal => Err(error.in_file(&input.name)),
        (_, Err(error)) | (Err(error), _) => Err(error),
    }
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
