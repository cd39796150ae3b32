//! One span: which of its shards are damaged, and rebuilding them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use permafrost_format::Result;
use permafrost_format::layout::v2::parity::{CHECKSUM_BYTES, Span, Stripe, checksum};

use super::Source;
use super::source::count_unlike;
use crate::store::{Budget, Reservation};

/// The parity of the stripes that are solved together, in one pass over the span.
const SOLVED_BYTES: usize = 8 << 20;
/// Neighbouring shards that are read as one run, and the runs that are fetched together.
const RUN_SHARDS: usize = 64;
const PREFETCHED_RUNS: usize = 16;

pub(super) struct Shards {
    pub span: Span,
    /// The checksums of the data shards, from both frames of each copy, as far as it reaches.
    tables: Vec<Vec<u8>>,
    /// The stripes that have been solved, or have turned out to be beyond repair.
    tried_stripes: BTreeSet<usize>,
    rebuilt: BTreeMap<usize, Vec<u8>>,
    reservations: Vec<Reservation>,
}

/// Some data shards as the copies have them.
struct Run {
    bytes: Vec<u8>,
    /// Those that no copy has intact.
    lost: Vec<usize>,
}

impl Shards {
    pub(super) fn open(span: Span, copies: &[Source]) -> Result<Self> {
        let mut tables = Vec::new();
        for copy in copies {
            for table in span.checksum_tables() {
                tables.push(
                    copy.read_or_zeros(table.start..table.end.min(copy.size()).max(table.start))?,
                );
            }
        }
        Ok(Self {
            span,
            tables,
            tried_stripes: BTreeSet::new(),
            rebuilt: BTreeMap::new(),
            reservations: Vec::new(),
        })
    }

    /// The bytes in `range`, and how many of them parity has changed. A shard that cannot be rebuilt
    /// stays as the first copy has it: its damage may lie outside `range`, or in its checksums.
    pub(super) fn read(
        &mut self,
        range: Range<u64>,
        copies: &[Source],
        budget: Option<&dyn Budget>,
    ) -> Result<(Vec<u8>, u64)> {
        let span = self.span;
        let shards = span.shards_in(&range);
        let start = span.range_of(shards.clone()).start;
        let Run { mut bytes, lost } = self.read_run(shards, copies)?;
        let stripes = lost.iter().map(|&shard| span.stripe_and_column(shard).0);
        let stripes: BTreeSet<usize> = stripes.collect();
        let untried: Vec<usize> = stripes.difference(&self.tried_stripes).copied().collect();
        for stripes in untried.chunks(SOLVED_BYTES / (span.row_count() * span.shard_bytes())) {
            self.rebuild(stripes, copies, budget)?;
        }
        let mut repaired = 0;
        for shard in lost {
            let place = span.range_of(shard..shard + 1);
            let wanted = place.start.max(range.start)..place.end.min(range.end);
            let target = &mut bytes[(wanted.start - start) as usize..(wanted.end - start) as usize];
            match self.rebuilt.get(&shard) {
                Some(rebuilt) => {
                    let rebuilt = &rebuilt[(wanted.start - place.start) as usize..][..target.len()];
                    repaired += count_unlike(target, rebuilt);
                    target.copy_from_slice(rebuilt);
                }
                None => copies[0].check_readable(wanted)?,
            }
        }
        bytes.truncate((range.end - start) as usize);
        bytes.drain(..(range.start - start) as usize);
        Ok((bytes, repaired))
    }

    /// Takes each shard from the first copy that has it intact.
    fn read_run(&self, shards: Range<usize>, copies: &[Source]) -> Result<Run> {
        let range = self.span.range_of(shards.clone());
        let within = |shard: usize| {
            let place = self.span.range_of(shard..shard + 1);
            (place.start - range.start) as usize..(place.end - range.start) as usize
        };
        let mut bytes = copies[0].read_or_zeros(range.clone())?;
        let mut lost: Vec<usize> =
            shards.filter(|&shard| self.is_damaged(shard, &bytes[within(shard)])).collect();
        for copy in &copies[1..] {
            if lost.is_empty() {
                break;
            }
            let other = copy.read_or_zeros(range.clone())?;
            lost.retain(|&shard| {
                let is_damaged = self.is_damaged(shard, &other[within(shard)]);
                if !is_damaged {
                    bytes[within(shard)].copy_from_slice(&other[within(shard)]);
                }
                is_damaged
            });
        }
        Ok(Run { bytes, lost })
    }

    /// The tables may be damaged too, so one match is enough. Without any entry, nothing is known.
    fn is_damaged(&self, shard: usize, bytes: &[u8]) -> bool {
        let entry = shard * CHECKSUM_BYTES..(shard + 1) * CHECKSUM_BYTES;
        let mut entries =
            self.tables.iter().filter_map(|table| table.get(entry.clone())).peekable();
        let actual = checksum(bytes);
        entries.peek().is_some() && entries.all(|entry| entry != actual)
    }

    /// Rebuilds all the lost shards of `stripes`, which ascend.
    fn rebuild(
        &mut self,
        stripes: &[usize],
        copies: &[Source],
        budget: Option<&dyn Budget>,
    ) -> Result<()> {
        let span = self.span;
        let reserve = |bytes: usize| budget.map(|budget| budget.reserve(bytes)).transpose();
        // The parity as it is fetched and as it is summed, and the data that is fetched.
        let parity_bytes = stripes.len() * span.row_count() * span.shard_bytes();
        let fetched_bytes = PREFETCHED_RUNS * RUN_SHARDS * span.shard_bytes();
        let working = reserve(2 * parity_bytes + fetched_bytes.min(span.length as usize))?;
        let mut solvers = self.read_parity(stripes, copies)?;
        for runs in runs_of(&span, stripes).chunks(PREFETCHED_RUNS) {
            if solvers.values().all(Stripe::is_beyond_repair) {
                break;
            }
            copies[0].prefetch(runs.iter().map(|run| span.range_of(run.clone())));
            for run in runs {
                let Run { bytes, lost } = self.read_run(run.clone(), copies)?;
                for (shard, bytes) in run.clone().zip(bytes.chunks(span.shard_bytes())) {
                    let (stripe, column) = span.stripe_and_column(shard);
                    let solver = solvers.entry(stripe).or_default();
                    match lost.contains(&shard) {
                        true => solver.add_lost(column),
                        false => solver.add_data(column, bytes),
                    }
                }
            }
        }
        copies[0].prefetch([]);
        let known = self.rebuilt.len();
        for (stripe, solver) in solvers {
            for (column, bytes) in solver.solve() {
                self.rebuilt.extend(span.shard_at(stripe, column).map(|shard| (shard, bytes)));
            }
        }
        self.tried_stripes.extend(stripes);
        drop(working);
        self.reservations.extend(reserve((self.rebuilt.len() - known) * span.shard_bytes())?);
        Ok(())
    }

    /// A solver for each of `stripes`, with the parity shards that any copy has intact.
    fn read_parity(&self, stripes: &[usize], copies: &[Source]) -> Result<BTreeMap<usize, Stripe>> {
        let span = &self.span;
        let mut solvers: BTreeMap<usize, Stripe> =
            stripes.iter().map(|&stripe| (stripe, Stripe::default())).collect();
        let rows_of = |&stripe: &usize| (0..span.row_count()).map(move |row| (stripe, row));
        let mut wanted: Vec<(usize, usize)> = stripes.iter().flat_map(rows_of).collect();
        wanted.sort_by_key(|&(stripe, row)| span.parity_range(stripe, row).start);
        for some in wanted.chunks(PREFETCHED_RUNS * RUN_SHARDS.min(stripes.len())) {
            copies[0].prefetch(some.iter().map(|&(stripe, row)| span.parity_range(stripe, row)));
            for &(stripe, row) in some {
                for copy in copies {
                    let stored = copy.read_or_zeros(span.parity_range(stripe, row))?;
                    let (shard, expected) = stored.split_at(span.shard_bytes());
                    if checksum(shard) == expected {
                        solvers.entry(stripe).or_default().add_parity(row, shard);
                        break;
                    }
                }
            }
        }
        Ok(solvers)
    }
}

/// All the data shards of `stripes`, which ascend, as runs of neighbours in file order.
fn runs_of(span: &Span, stripes: &[usize]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for column in 0..span.columns() {
        for shard in stripes.iter().filter_map(|&stripe| span.shard_at(stripe, column)) {
            match runs.last_mut() {
                Some(run) if run.end == shard && run.len() < RUN_SHARDS => run.end += 1,
                _ => runs.push(shard..shard + 1),
            }
        }
    }
    runs
}
