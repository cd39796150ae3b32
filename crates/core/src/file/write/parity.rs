//! Writing each span's parity. That takes the span's bytes again, after they have been written.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use permafrost_format::Result;
use permafrost_format::layout::v2::Framer;
use permafrost_format::layout::v2::parity::Span;

use super::Environment;
use crate::store::{Output, Scratch, TemporaryFile, blocking};

/// A copy of a span stays in memory up to this size, so that a small file needs no temporary one.
const IN_MEMORY_BYTES: usize = 4 << 20;

/// An [`Output`] from which the span that is being written can be read back.
pub(super) struct ParityWriter {
    environment: Environment,
    /// Absent until the first bytes, and in a file without parity.
    span: Option<Arc<Mutex<SpanBytes>>>,
    has_parity: bool,
}

enum SpanBytes {
    /// The output itself, if it is a local file.
    Staged(File),
    Memory(Vec<u8>),
    Temporary(TemporaryFile),
}

impl ParityWriter {
    pub(super) fn new(environment: &Environment, has_parity: bool) -> Self {
        Self { environment: environment.clone(), span: None, has_parity }
    }

    /// The longest span to write. Where no temporary file can be had, spans are as short as memory
    /// allows.
    pub(super) fn span_limit(&self) -> u64 {
        let is_full = |span: &Arc<Mutex<SpanBytes>>| matches!(&*lock(span), SpanBytes::Memory(held) if held.len() > IN_MEMORY_BYTES);
        if self.span.as_ref().is_some_and(is_full) { 0 } else { self.environment.span_bytes }
    }

    /// Writes bytes of the current span.
    pub(super) async fn write(&mut self, mut bytes: Vec<u8>, output: &mut Output) -> Result<()> {
        if self.has_parity {
            let span = self.span.get_or_insert_with(|| {
                let staged = output.reopen().map(SpanBytes::Staged);
                Arc::new(Mutex::new(staged.unwrap_or(SpanBytes::Memory(Vec::new()))))
            });
            if !matches!(*lock(span), SpanBytes::Staged(_)) {
                let (span, scratch) = (span.clone(), self.environment.scratch.clone());
                bytes =
                    blocking(move || lock(&span).append(&bytes, &scratch).map(|()| bytes)).await?;
            }
        }
        output.write(bytes).await
    }

    /// Writes the frames that follow `span`, all of which has been written.
    pub(super) async fn end_span(
        &mut self,
        span: Span,
        framer: &mut Framer,
        output: &mut Output,
    ) -> Result<()> {
        let Some(bytes) = self.span.take() else {
            return Ok(());
        };
        // The chunks in flight may hold all the budget, and they cannot give way. This is little.
        let _reservation = self.environment.budget.reserve(span.encoding_bytes()).ok();
        for pass in 0..span.passes() {
            let (bytes, file_id) = (bytes.clone(), framer.file_id());
            let encode =
                move || span.encode(&file_id, pass, &|range| lock(&bytes).read(span.start, range));
            for frame in blocking(encode).await? {
                framer.add_parity_digest(frame.digest);
                output.write(frame.bytes).await?;
            }
        }
        Ok(())
    }
}

fn lock(span: &Mutex<SpanBytes>) -> std::sync::MutexGuard<'_, SpanBytes> {
    span.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SpanBytes {
    fn append(&mut self, bytes: &[u8], scratch: &Scratch) -> Result<()> {
        if let Self::Memory(held) = self
            && held.len() + bytes.len() > IN_MEMORY_BYTES
            && let Ok(mut file) = scratch.file()
        {
            file.write_all(held)?;
            *self = Self::Temporary(file);
        }
        match self {
            Self::Staged(_) => {}
            Self::Memory(held) => held.extend_from_slice(bytes),
            Self::Temporary(file) => file.write_all(bytes)?,
        }
        Ok(())
    }

    /// `range` is a place in the output, in the span that starts at `span_start`.
    fn read(&mut self, span_start: u64, range: Range<u64>) -> Result<Bytes> {
        let length = (range.end - range.start) as usize;
        let in_copy = range.start - span_start;
        match self {
            Self::Staged(file) => read_at(file, range.start, length),
            Self::Temporary(file) => read_at(file, in_copy, length),
            Self::Memory(held) => Ok(Bytes::copy_from_slice(&held[in_copy as usize..][..length])),
        }
    }
}

fn read_at(file: &mut (impl Read + Seek), offset: u64, length: usize) -> Result<Bytes> {
    let mut bytes = vec![0; length];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes.into())
}
