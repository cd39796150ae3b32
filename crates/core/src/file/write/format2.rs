//! Driving the format 2 encoder: one pass, with a plan that chunks hand on to each other.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use permafrost_format::encoding::{Column, Plan, PlanSchedule};
use permafrost_format::layout::Description;
use permafrost_format::layout::v2::{EncodedChunk, Framer, bloom};
use permafrost_format::options::WriteOptionsExt;
use permafrost_format::spelling::Spelling;
use permafrost_format::{ErrorKind, Result};
use rayon::prelude::*;
use tokio::sync::oneshot;

use super::Environment;
use super::batches::halves;
use super::chunker::Pieces;
use super::file::Settings;
use super::parity::ParityWriter;
use super::pipeline::Pipeline;
use crate::file::Ends;
use crate::store::{Output, blocking};

/// Keys are for people, and the index must stay small.
const MAX_KEY_CHARACTERS: usize = 100;

pub(super) struct Writer {
    settings: Arc<Settings>,
    framer: Framer,
    parity: ParityWriter,
    /// Written with the first chunk, so that nothing is sent before there is something to say.
    unsent: Vec<u8>,
    header: Vec<u8>,
    pipeline: Pipeline<Vec<Chunk>>,
    plan: Arc<Plan>,
    coming_plan: Option<oneshot::Receiver<Arc<Plan>>>,
    schedule: PlanSchedule,
}

pub(super) struct Chunk {
    pub encoded: EncodedChunk,
    pub key: Option<String>,
    pub csv_bytes: u64,
}

struct Job {
    settings: Arc<Settings>,
    plan: Arc<Plan>,
    /// Set if this job is to make the next plan.
    planner: Option<oneshot::Sender<Arc<Plan>>>,
}

impl Writer {
    pub(super) fn new(environment: &Environment, settings: Arc<Settings>) -> Result<Self> {
        let (framer, unsent) = Framer::new(&settings.schema, &settings.options, &settings.history)?;
        let (pipeline, plan) = (Pipeline::new(environment), Arc::default());
        let parity = ParityWriter::new(environment, settings.options.parity() > 0);
        Ok(Self {
            settings,
            framer,
            parity,
            header: unsent.clone(),
            unsent,
            pipeline,
            plan,
            coming_plan: None,
            schedule: PlanSchedule::default(),
        })
    }

    pub(super) fn is_half_full(&self) -> bool {
        self.framer.is_half_full()
    }

    pub(super) async fn push(&mut self, pieces: Pieces, output: &mut Output) -> Result<()> {
        // Waiting for the plan, rather than taking whichever is ready, keeps the output the same
        // on any number of threads. A job that fails reports that through the pipeline.
        if let Some(coming) = self.coming_plan.take()
            && let Ok(plan) = coming.await
        {
            self.plan = plan;
        }
        let mut job =
            Job { settings: self.settings.clone(), plan: self.plan.clone(), planner: None };
        if self.schedule.next_is_planned(pieces.span.rows) {
            let (sender, receiver) = oneshot::channel();
            job.planner = Some(sender);
            self.coming_plan = Some(receiver);
        }
        let finished = self
            .pipeline
            .push(self.settings.working_memory(pieces.span), move || job.run(pieces))
            .await?;
        self.write(finished.into_iter().flatten().collect(), output).await
    }

    /// Adds a chunk that is encoded already, and takes `bytes` of memory.
    pub(super) async fn push_encoded(
        &mut self,
        (mut chunk, spelling): (Chunk, Option<Spelling>),
        bytes: usize,
        output: &mut Output,
    ) -> Result<()> {
        let settings = self.settings.clone();
        let spell = move || {
            chunk.encoded.spelling =
                spelling.map_or(Ok(None), |it| settings.encode_spelling(&it))?;
            Ok(vec![chunk])
        };
        let finished = self.pipeline.push(bytes, spell).await?;
        self.write(finished.into_iter().flatten().collect(), output).await
    }

    async fn write(&mut self, chunks: Vec<Chunk>, output: &mut Output) -> Result<()> {
        for Chunk { encoded, key, csv_bytes } in chunks {
            if let Some(span) = self.framer.end_span_before(&encoded, self.parity.span_limit()) {
                self.parity.end_span(span, &mut self.framer, output).await?;
            }
            let mut bytes = self.framer.chunk(encoded, key, csv_bytes)?;
            bytes.splice(..0, self.unsent.drain(..));
            self.parity.write(bytes, output).await?;
        }
        Ok(())
    }

    pub(super) async fn finish(mut self, output: &mut Output) -> Result<(Description, Ends)> {
        while let Some(chunks) = self.pipeline.pop().await? {
            self.write(chunks, output).await?;
        }
        let names_bytes = self.settings.csv_size.of_header(&self.settings.schema);
        let mut framer = self.framer;
        let ((bytes, last_span), mut framer) =
            blocking(move || Ok((framer.end_rows(names_bytes)?, framer))).await?;
        self.parity.write([self.unsent, bytes].concat(), output).await?;
        if let Some(span) = last_span {
            self.parity.end_span(span, &mut framer, output).await?;
        }
        let (bytes, description) = blocking(move || framer.finish()).await?;
        let size = output.written() + bytes.len() as u64;
        let ends = Ends::within(&self.header, &bytes, &description.header, size)?;
        output.write(bytes).await.map(|()| (description, ends))
    }
}

impl Job {
    fn run(mut self, pieces: Pieces) -> Result<Vec<Chunk>> {
        let mut pending = self.settings.assemble(pieces)?;
        pending.reverse();
        let mut chunks = Vec::new();
        while let Some(batch) = pending.pop() {
            match self.encode(&batch) {
                // Sizes were only estimated when the chunk was cut.
                Err(error) if error.kind() == ErrorKind::LimitExceeded && batch.num_rows() > 1 => {
                    pending.extend(halves(&batch).into_iter().rev());
                }
                chunk => chunks.push(chunk?),
            }
        }
        Ok(chunks)
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<Chunk> {
        let settings = self.settings.clone();
        if settings.history.recipes.is_none() {
            return self.encode_values(batch);
        }
        let (batch, spelling) = Spelling::detach(batch, &settings.schema)?;
        let (chunk, spelling) =
            rayon::join(|| self.encode_values(&batch), || settings.encode_spelling(&spelling));
        let mut chunk = chunk?;
        chunk.encoded.spelling = spelling?;
        Ok(chunk)
    }

    fn encode_values(&mut self, batch: &RecordBatch) -> Result<Chunk> {
        let Settings { schema, options, compression, partition_columns, .. } = &*self.settings;
        let prepare = |index: usize| {
            let forced =
                options.predictors().iter().find(|(name, _)| name == schema.field(index).name());
            Column::new(batch.column(index).clone(), forced.map(|&(_, predictor)| predictor))
        };
        let columns: Vec<Column> =
            (0..batch.num_columns()).into_par_iter().map(prepare).collect::<Result<_>>()?;
        if let Some(planner) = self.planner.take() {
            self.plan = Arc::new(Plan::new(&columns, partition_columns, *compression)?);
            let _ = planner.send(self.plan.clone());
        }
        let mut encoded =
            EncodedChunk::new(batch, &columns, &self.plan, *compression, options.reads_back())?;
        for name in options.bloom_filter() {
            let column = schema.index_of(name)?;
            encoded.hashes.push((column, bloom::hashes(columns[column].distinct_or_all())?));
        }
        Ok(Chunk {
            encoded,
            key: partition_columns.first().map(|&column| key_of(batch, column)).transpose()?,
            csv_bytes: self.settings.csv_size.of_rows(batch),
        })
    }
}

fn key_of(batch: &RecordBatch, column: usize) -> Result<String> {
    let formatter =
        ArrayFormatter::try_new(batch.column(column), &FormatOptions::new().with_null("NULL"))?;
    let text = |row: usize| {
        formatter.value(row).to_string().chars().take(MAX_KEY_CHARACTERS).collect::<String>()
    };
    let (first, last) = (text(0), text(batch.num_rows() - 1));
    Ok(if first == last { first } else { format!("{first}..{last}") })
}
