//! Cutting grouped rows into chunks: at a row count, at a size, and between partitions.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::row::OwnedRow;
use permafrost_format::Result;

use super::batches::split;
use super::merge::Keys;

/// Whole partitions of fewer rows than this share a chunk.
pub const SMALL_PARTITION: usize = 1024;

/// The rows of one chunk.
pub(super) struct Pieces {
    pub batches: Vec<RecordBatch>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub rows: usize,
    pub bytes: usize,
}

pub(super) struct Chunker {
    keys: Option<Keys>,
    most: Span,
    /// The rows of `shared`, then those of `open`, then those not yet looked at.
    queue: VecDeque<RecordBatch>,
    /// Small partitions that are complete.
    shared: Span,
    /// What is not yet in a chunk of the partition that is being read.
    open: Span,
    open_key: Option<OwnedRow>,
    /// Whether an earlier chunk holds a part of that partition.
    open_is_cut: bool,
    ready: Vec<Pieces>,
}

impl Chunker {
    pub(super) fn new(keys: Option<Keys>, most: Span) -> Self {
        let (shared, open) = Default::default();
        Self {
            keys,
            most,
            queue: VecDeque::new(),
            shared,
            open,
            open_key: None,
            open_is_cut: false,
            ready: Vec::new(),
        }
    }

    /// Returns the chunks that `batch` completes.
    pub(super) fn push(&mut self, batch: RecordBatch) -> Result<Vec<Pieces>> {
        // Within a piece the rows are taken to be of one size, so pieces are kept small.
        for (piece, bytes) in split(batch, self.most.bytes / 4) {
            let row_bytes = bytes.div_ceil(piece.num_rows()).max(1);
            self.queue.push_back(piece.clone());
            let Some(segments) =
                self.keys.as_ref().map(|keys| keys.segments(&piece)).transpose()?
            else {
                self.extend_partition(piece.num_rows(), row_bytes);
                continue;
            };
            for (range, key) in segments.ranges.iter().zip(&segments.keys) {
                if range.start > 0 || self.open_key.as_ref().is_some_and(|open| open.row() != key) {
                    self.close_partition();
                }
                self.extend_partition(range.len(), row_bytes);
            }
            self.open_key = segments.keys.iter().next_back().map(|key| key.owned());
        }
        Ok(std::mem::take(&mut self.ready))
    }

    pub(super) fn finish(&mut self) -> Vec<Pieces> {
        self.close_partition();
        self.emit_shared();
        std::mem::take(&mut self.ready)
    }

    fn extend_partition(&mut self, mut rows: usize, row_bytes: usize) {
        while rows > 0 {
            let room = (self.most.rows - self.open.rows)
                .min(self.most.bytes.saturating_sub(self.open.bytes) / row_bytes);
            let taken = rows.min(room.max(usize::from(self.open.rows == 0)));
            self.open =
                Span { rows: self.open.rows + taken, bytes: self.open.bytes + taken * row_bytes };
            rows -= taken;
            if rows > 0 || self.open.rows == self.most.rows {
                self.emit_open();
                self.open_is_cut = true;
            }
        }
    }

    fn close_partition(&mut self) {
        if std::mem::take(&mut self.open_is_cut) || self.open.rows >= SMALL_PARTITION {
            return self.emit_open();
        }
        if self.shared.rows + self.open.rows > self.most.rows
            || self.shared.bytes + self.open.bytes > self.most.bytes
        {
            self.emit_shared();
        }
        let open = std::mem::take(&mut self.open);
        self.shared =
            Span { rows: self.shared.rows + open.rows, bytes: self.shared.bytes + open.bytes };
    }

    fn emit_open(&mut self) {
        self.emit_shared();
        let open = std::mem::take(&mut self.open);
        self.emit(open);
    }

    fn emit_shared(&mut self) {
        let shared = std::mem::take(&mut self.shared);
        self.emit(shared);
    }

    fn emit(&mut self, span: Span) {
        let (mut batches, mut wanted) = (Vec::new(), span.rows);
        while wanted > 0
            && let Some(batch) = self.queue.pop_front()
        {
            let taken = wanted.min(batch.num_rows());
            if taken < batch.num_rows() {
                self.queue.push_front(batch.slice(taken, batch.num_rows() - taken));
            }
            batches.push(batch.slice(0, taken));
            wanted -= taken;
        }
        if span.rows > 0 {
            self.ready.push(Pieces { batches, span });
        }
    }
}
