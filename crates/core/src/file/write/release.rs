//! Letting go of the sources of filtered rows.
//!
//! A writer holds batches until they fill a chunk. A few rows out of a large batch may still share
//! its buffers, so without this, memory would follow the source rather than the rows kept.

use std::collections::HashMap;

use arrow::array::{ArrayData, RecordBatch};
use futures::StreamExt;
use permafrost_format::encoding::decoded_size;
use permafrost_format::{Result, compacted};

use super::{Batches, Environment};

/// What batches may hold beyond twice their rows. Copying costs time, and the first slice of a
/// batch holds all of it even though the other slices follow.
const SPARE_BYTES: usize = 16 << 20;

pub(super) fn releasing(environment: &Environment, input: Batches) -> Batches {
    let mut holdings = Holdings { spare: environment.share(SPARE_BYTES, 16), ..Default::default() };
    input.map(move |batch| holdings.admit(batch?)).boxed()
}

/// The size of each allocation, by its address.
type Allocations = HashMap<usize, usize>;

#[derive(Default)]
struct Holdings {
    spare: usize,
    excess: usize,
    /// The last batch that was let through as it was. Holding it keeps its addresses from being reused.
    previous: Option<(RecordBatch, Allocations)>,
}

impl Holdings {
    fn admit(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let mut allocations = Allocations::new();
        batch
            .columns()
            .iter()
            .for_each(|column| add_allocations(&column.to_data(), &mut allocations));
        let is_new =
            |address| self.previous.as_ref().is_none_or(|(_, known)| !known.contains_key(address));
        let added: usize = allocations
            .iter()
            .filter(|(address, _)| is_new(*address))
            .map(|(_, bytes)| bytes)
            .sum();
        let excess = (self.excess + added).saturating_sub(2 * decoded_size::of_batch(&batch));
        if excess > self.spare {
            return compacted(&batch);
        }
        self.excess = excess;
        self.previous = Some((batch.clone(), allocations));
        Ok(batch)
    }
}

fn add_allocations(data: &ArrayData, allocations: &mut Allocations) {
    let sizes =
        data.buffers().iter().map(|buffer| (buffer.data_ptr().addr().get(), buffer.capacity()));
    allocations.extend(sizes);
    data.child_data().iter().for_each(|child| add_allocations(child, allocations));
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, StringViewArray};

    use super::*;

    fn source() -> RecordBatch {
        let text = StringViewArray::from_iter_values((0..1000).map(|row| format!("{row:0100}")));
        RecordBatch::try_from_iter([("text", Arc::new(text) as ArrayRef)]).unwrap()
    }

    #[test]
    fn a_few_rows_of_each_batch_do_not_hold_all_of_them() {
        let mut holdings = Holdings { spare: 300_000, ..Default::default() };
        let kept: Vec<_> =
            (0..100).map(|_| holdings.admit(source().slice(7, 1)).unwrap()).collect();
        assert!(kept.iter().all(|batch| *batch == source().slice(7, 1)));
        assert!(kept.iter().map(RecordBatch::get_array_memory_size).sum::<usize>() < 400_000);
    }

    #[test]
    fn slices_that_add_up_to_their_batches_are_not_copied() {
        let mut holdings = Holdings { spare: 300_000, ..Default::default() };
        for batch in std::iter::repeat_with(source).take(10) {
            for slice in (0..10).map(|part| batch.slice(100 * part, 100)) {
                assert!(Arc::ptr_eq(
                    holdings.admit(slice.clone()).unwrap().column(0),
                    slice.column(0)
                ));
            }
        }
    }
}
