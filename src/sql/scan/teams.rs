//! Decoding one chunk on several threads, for files with too few chunks to fill the cores.

use std::sync::{LazyLock, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;
use crate::format::Description;

/// Less than this decodes in about the time that waking another thread takes.
const WORTH_SHARING_BYTES: usize = 256 << 10;
const MOST_THREADS: usize = 8;

/// Asking reads several files on Linux, which a short query would notice.
pub(super) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Apart from rayon's global pool, which belongs to the application. Absent on one core.
static HELPERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = MOST_THREADS.min(*CORES);
    let builder = ThreadPoolBuilder::new().num_threads(cores - 1);
    (cores > 1)
        .then(|| builder.thread_name(|index| format!("permafrost-scan-{index}")).build().ok())?
});

/// Sorts stored columns into teams that need no block in common, the costliest last.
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
    let mut teams = vec![Vec::new(); blocks.len()];
    columns.iter().for_each(|&column| teams[leader_of(&leaders, column)].push(column));
    teams.retain(|team| !team.is_empty());
    let cost =
        |column: &usize| 8 * blocks[*column].length as usize + blocks[*column].head.decoded_bytes;
    teams.sort_by_cached_key(|team| team.iter().map(cost).sum::<usize>());
    if teams.len() > 1 { teams } else { Vec::new() }
}

/// Runs `work` on this thread and on helpers. Each call takes teams from the shared queue.
pub(super) fn share<T: Send>(
    teams: Vec<Vec<usize>>,
    threads: usize,
    work: impl Fn(&mut dyn Iterator<Item = usize>) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    let helpers = threads.min(teams.len()).saturating_sub(1);
    let (queue, results) = (Mutex::new(teams), Mutex::new(Vec::new()));
    let drain = || {
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let result = work(&mut std::iter::from_fn(next).flatten());
        results.lock().unwrap_or_else(PoisonError::into_inner).push(result);
    };
    match &*HELPERS {
        None => drain(),
        Some(pool) => pool.in_place_scope(|scope| {
            (0..helpers.min(pool.current_num_threads())).for_each(|_| scope.spawn(|_| drain()));
            drain();
        }),
    }
    let results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
