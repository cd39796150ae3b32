//! Driving the format 1 encoder. Its header comes first and depends on every row, so the chunks
//! wait in a temporary file.

use std::sync::Arc;

use permafrost_format::encoding::decoded_size;
use permafrost_format::layout::Description;
use permafrost_format::layout::v1::{FirstPass, Framer};
use permafrost_format::{Error, ErrorExt, Result};

use super::Environment;
use super::chunker::{Pieces, Span};
use super::file::Settings;
use super::pipeline::Pipeline;
use super::spill::{Record, Spill};
use crate::file::Ends;
use crate::store::{Output, blocking};

pub(super) struct Writer {
    environment: Environment,
    settings: Arc<Settings>,
    /// Absent only while a worker holds it.
    spool: Option<Box<Spool>>,
}

struct Spool {
    first_pass: FirstPass,
    spill: Spill,
    chunks: usize,
    csv_bytes: u64,
}

impl Writer {
    pub(super) fn new(environment: &Environment, settings: Arc<Settings>) -> Result<Self> {
        let spool = Spool {
            first_pass: FirstPass::new(&settings.schema, &settings.options)?,
            spill: Spill::new(environment)?,
            chunks: 0,
            csv_bytes: settings.csv_size.of_header(&settings.schema),
        };
        Ok(Self { environment: environment.clone(), settings, spool: Some(Box::new(spool)) })
    }

    pub(super) fn is_half_full(&self, most_bytes: u64) -> bool {
        self.spool.as_ref().is_some_and(|spool| {
            spool.chunks > usize::from(u16::MAX / 2) || spool.spill.bytes > most_bytes / 2
        })
    }

    fn take_spool(&mut self) -> Result<Box<Spool>> {
        self.spool.take().ok_or_else(|| Error::internal("a writer was used after it had failed"))
    }

    pub(super) async fn push(&mut self, pieces: Pieces) -> Result<()> {
        let (mut spool, settings) = (self.take_spool()?, self.settings.clone());
        let _reservation = self.environment.budget.reserve(3 * pieces.span.bytes)?;
        let job = self.environment.workers.spawn(move || {
            for batch in settings.assemble(pieces)? {
                let (checked, record) =
                    rayon::join(|| spool.first_pass.add_chunk(&batch), || Record::new(&batch));
                checked?;
                spool.spill.push(&record?)?;
                spool.chunks += 1;
                spool.csv_bytes += settings.csv_size.of_rows(&batch);
            }
            Ok(spool)
        });
        self.spool = Some(job.finish().await?);
        Ok(())
    }

    pub(super) async fn finish(mut self, output: &mut Output) -> Result<(Description, Ends)> {
        let Spool { first_pass, spill, csv_bytes, .. } = *self.take_spool()?;
        let Settings { schema, options, history, .. } = &*self.settings;
        let (mut framer, encoder, header) = Framer::new(first_pass, options, history, csv_bytes)?;
        output.write(header.clone()).await?;
        let (mut batches, mut pipeline) =
            (spill.into_batches(schema.clone())?, Pipeline::new(&self.environment));
        while let (Some(batch), rest) =
            blocking(move || Ok((batches.next().transpose()?, batches))).await?
        {
            batches = rest;
            let (span, encoder) = (
                Span { rows: batch.num_rows(), bytes: decoded_size::of_batch(&batch) },
                encoder.clone(),
            );
            for chunk in pipeline
                .push(self.settings.working_memory(span), move || encoder.encode(&batch))
                .await?
            {
                output.write(framer.chunk(chunk)).await?;
            }
        }
        while let Some(chunk) = pipeline.pop().await? {
            output.write(framer.chunk(chunk)).await?;
        }
        let (bytes, description) = blocking(move || framer.finish()).await?;
        let size = output.written() + bytes.len() as u64;
        let ends = Ends::within(&header, &bytes, &description.header, size)?;
        output.write(bytes).await.map(|()| (description, ends))
    }
}
