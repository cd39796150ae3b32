//! Grouping rows by partition: a stable external merge sort with a fixed buffer.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use permafrost_format::options::SortKey;
use permafrost_format::{Error, ErrorExt, Result};
use tokio::sync::mpsc;

use super::batches::{split, with_schema};
use super::merge::{Keys, Run, merge};
use super::spill::{Record, Spill};
use super::{Batches, Environment};
use crate::store::{Reservation, blocking};

/// The most runs that are merged at once.
const FAN_IN: usize = 32;

/// The rows of `input` in `order`, and otherwise as they came.
pub(crate) fn grouped(
    environment: &Environment,
    schema: &SchemaRef,
    input: Batches,
    order: &[SortKey],
) -> Result<Batches> {
    let mut input = super::release::releasing(environment, input);
    let Some(keys) = Keys::in_order(schema, order, "sort_by")? else {
        return Ok(input);
    };
    let mut grouper = Grouper {
        environment: environment.clone(),
        schema: schema.clone(),
        keys,
        capacity: environment.share(environment.sort_bytes, 4),
        buffered: Vec::new(),
        buffered_bytes: 0,
        spills: Vec::new(),
    };
    let sort = async move {
        let mut next = input.try_next().await?;
        while let Some(batch) = next {
            let pushed = blocking(move || grouper.push(batch).map(|()| grouper));
            (grouper, next) = futures::try_join!(pushed, input.try_next())?;
        }
        let (sender, mut receiver) = mpsc::channel(2);
        let stopped = |_| Error::internal("the writer stopped");
        let merged = blocking(move || {
            grouper.finish(&mut |batch| sender.blocking_send(batch).map_err(stopped))
        });
        // The channel also closes on a failure, so the merge's own result has the last word.
        let outcome = stream::once(merged).filter_map(|outcome| async { outcome.err().map(Err) });
        Ok::<_, Error>(
            stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(outcome),
        )
    };
    Ok(stream::once(sort).try_flatten().boxed())
}

struct Grouper {
    environment: Environment,
    schema: SchemaRef,
    keys: Keys,
    capacity: usize,
    /// Each sorted on its own.
    buffered: Vec<(RecordBatch, Reservation)>,
    buffered_bytes: usize,
    /// Oldest first, each with the number of merges that its rows have been through.
    spills: Vec<(Spill, usize)>,
}

impl Grouper {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        for (piece, bytes) in split(with_schema(batch, &self.schema)?, self.capacity / 4) {
            if self.buffered_bytes + bytes > self.capacity {
                self.spill_buffer()?;
            }
            let reservation = self.environment.budget.reserve(bytes).or_else(|_| {
                self.spill_buffer()?;
                self.environment.budget.reserve(bytes)
            })?;
            self.buffered.push((self.keys.sort(piece)?, reservation));
            self.buffered_bytes += bytes;
        }
        Ok(())
    }

    fn finish(mut self, emit: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        if self.spills.is_empty() {
            return merge(self.take_buffer(), &self.keys, self.batch_bytes(), emit);
        }
        self.spill_buffer()?;
        while self.spills.len() > FAN_IN {
            self.merge_last_spills()?;
        }
        let (runs, _reservation) = self.open_spills(0)?;
        merge(runs, &self.keys, self.batch_bytes(), emit)
    }

    /// A merge holds one batch of each run, and together they must fit well inside the buffer.
    fn batch_bytes(&self) -> usize {
        self.capacity / (4 * FAN_IN)
    }

    fn take_buffer(&mut self) -> Vec<Run> {
        self.buffered_bytes = 0;
        // A reservation is released when the merge has moved past its batch.
        let run = |(batch, reservation): (RecordBatch, Reservation)| -> Run {
            Box::new(std::iter::once(Ok(batch)).inspect(move |_| _ = &reservation))
        };
        self.buffered.drain(..).map(run).collect()
    }

    fn spill_buffer(&mut self) -> Result<()> {
        if self.buffered.is_empty() {
            return Ok(());
        }
        let runs = self.take_buffer();
        self.spill(runs, 0)?;
        while self.spills.last_chunk::<FAN_IN>().is_some_and(|last| last[0].1 == last[FAN_IN - 1].1)
        {
            self.merge_last_spills()?;
        }
        Ok(())
    }

    fn merge_last_spills(&mut self) -> Result<()> {
        let first = self.spills.len() - FAN_IN;
        let generation = self.spills[first].1 + 1;
        let (runs, _reservation) = self.open_spills(first)?;
        self.spill(runs, generation)
    }

    fn open_spills(&mut self, first: usize) -> Result<(Vec<Run>, Reservation)> {
        let reservation = self
            .environment
            .budget
            .reserve(2 * (self.spills.len() - first) * self.batch_bytes())?;
        let runs =
            self.spills.drain(first..).map(|(spill, _)| spill.into_batches(self.schema.clone()));
        Ok((runs.collect::<Result<_>>()?, reservation))
    }

    fn spill(&mut self, runs: Vec<Run>, generation: usize) -> Result<()> {
        let workers = &self.environment.workers;
        let mut spill = Spill::new(&self.environment)?;
        merge(runs, &self.keys, self.batch_bytes(), &mut |batch| {
            for (piece, _) in split(batch, 2 * self.batch_bytes()) {
                spill.push(&workers.install(|| Record::new(&piece))?)?;
            }
            Ok(())
        })?;
        self.spills.push((spill, generation));
        Ok(())
    }
}
