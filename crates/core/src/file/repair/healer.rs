//! What a chunk reader turns to when a chunk fails its digests or cannot be read.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use permafrost_format::Result;

use super::{Interest, Reach, Restored, Source};
use crate::store::{Budget, Loaded, Reader, blocking};

/// Does nothing until it is first used. After that it remembers what it has rebuilt, because a
/// burst that damages one chunk has often damaged the next.
pub(in crate::file) struct Healer {
    reader: Reader,
    size: u64,
    interest: Interest,
    state: Arc<Mutex<State>>,
}

enum State {
    Unopened,
    Open(Option<Box<Restored>>),
}

impl Healer {
    pub(in crate::file) fn new(reader: Reader, size: u64) -> Self {
        let state = Arc::new(Mutex::new(State::Unopened));
        Self { reader, size, interest: Interest::default(), state }
    }

    /// `ranges` as parity says that they were, and the bytes in which that differs from the file.
    /// `None` if the parity cannot be found.
    pub(in crate::file) async fn load(
        &self,
        ranges: Vec<Range<u64>>,
        budget: Option<Arc<dyn Budget>>,
    ) -> Result<Option<(Loaded, u64)>> {
        let source = Source::new(self.reader.clone(), self.size, &self.interest);
        let state = self.state.clone();
        blocking(move || {
            let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
            if matches!(*state, State::Unopened) {
                let restored = Restored::open(vec![source], Reach::WHOLE_FILE, budget)?;
                *state = State::Open(restored.map(Box::new));
            }
            let State::Open(Some(restored)) = &*state else {
                return Ok(None);
            };
            let repaired_before = restored.bytes_repaired();
            let mut parts = Vec::new();
            for range in join_neighbours(ranges) {
                parts.push((range.start, restored.read(range)?));
            }
            Ok(Some((Loaded::from_parts(parts), restored.bytes_repaired() - repaired_before)))
        })
        .await
    }
}

fn join_neighbours(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.dedup_by(|next, joined| {
        let touches = joined.end == next.start;
        if touches {
            joined.end = next.end;
        }
        touches
    });
    ranges
}
