//! Decoding one chunk on several threads, when too few chunks are left to fill the cores.

use std::sync::{Mutex, PoisonError};

use permafrost_core::Result;
use permafrost_core::internal::Description;

/// Less than this decodes in about the time that waking another thread takes.
const WORTH_SHARING_BYTES: usize = 256 << 10;
/// Sorts stored columns into groups that need no block in common, the costliest last.
/// Returns nothing if the chunk is best left to one thread.
pub(super) fn form(description: &Description, chunk: usize, columns: &[usize]) -> Vec<Vec<usize>> {
    let blocks = &description.chunks[chunk].blocks;
    if blocks.is_empty() || description.decoding_bytes(chunk, columns) < WORTH_SHARING_BYTES {
        return Vec::new();
    }
    let mut leaders: Vec<usize> = (0..blocks.len()).collect();
    let leader_of = |leaders: &[usize], mut column: usize| {
        while leaders[column] != column {
            column = leaders[column];
        }
        column
    };
    for column in description.with_references(chunk, columns) {
        for &other in &blocks[column].head.references {
            let (own, others) = (leader_of(&leaders, column), leader_of(&leaders, other));
            leaders[own] = others;
        }
    }
    let mut groups = vec![Vec::new(); blocks.len()];
    columns.iter().for_each(|&column| groups[leader_of(&leaders, column)].push(column));
    groups.retain(|group| !group.is_empty());
    let cost =
        |column: &usize| 8 * blocks[*column].length as usize + blocks[*column].head.decoded_bytes;
    groups.sort_by_cached_key(|group| group.iter().map(cost).sum::<usize>());
    if groups.len() > 1 { groups } else { Vec::new() }
}

/// Runs `work` on this thread and on the idle ones of its pool. Each call takes groups from the shared queue.
pub(super) fn share<T: Send>(
    groups: Vec<Vec<usize>>,
    threads: usize,
    work: impl Fn(&mut dyn Iterator<Item = usize>) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    let helpers = threads.min(groups.len()).saturating_sub(1);
    let (queue, results) = (Mutex::new(groups), Mutex::new(Vec::new()));
    let drain = || {
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let Some(first) = next() else { return };
        let result = work(&mut first.into_iter().chain(std::iter::from_fn(next).flatten()));
        results.lock().unwrap_or_else(PoisonError::into_inner).push(result);
    };
    rayon::scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(|_| drain()));
        drain();
    });
    let results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
