//! Decoding one chunk on several threads, when too few chunks are left to fill the cores.

use std::sync::{Mutex, PoisonError};

use permafrost_format::Result;
use permafrost_format::layout::Description;

/// Less than this decodes in about the time that waking another thread takes.
const WORTH_SHARING_BYTES: usize = 256 << 10;
/// Checking and decompressing a stored byte costs about as much as producing this many decoded.
const COST_OF_A_STORED_BYTE: usize = 8;

/// Union-find over columns: each points to another in its set, and the set's root to itself.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn root(&self, mut column: usize) -> usize {
        while self.0[column] != column {
            column = self.0[column];
        }
        column
    }

    fn join(&mut self, one: usize, other: usize) {
        let root = self.root(one);
        self.0[root] = self.root(other);
    }
}

/// Sorts stored columns into groups that need no block in common, the costliest last.
/// Returns nothing if the chunk is best left to one thread.
pub(super) fn form(description: &Description, chunk: usize, columns: &[usize]) -> Vec<Vec<usize>> {
    let info = &description.chunks[chunk];
    if info.blocks.is_empty() || description.decoding_bytes(chunk, columns) < WORTH_SHARING_BYTES {
        return Vec::new();
    }
    let mut sets = DisjointSets((0..info.blocks.len()).collect());
    for &column in columns {
        for needed in info.with_references(&[column]) {
            sets.join(column, needed);
        }
    }
    let mut groups = vec![Vec::new(); info.blocks.len()];
    for &column in columns {
        groups[sets.root(column)].push(column);
    }
    groups.retain(|group| !group.is_empty());
    let cost = |&column: &usize| {
        let block = &info.blocks[column];
        COST_OF_A_STORED_BYTE * block.length as usize + block.head.decoded_bytes
    };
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
