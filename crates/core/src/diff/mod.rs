//! Comparing two tables as multisets of rows.
//!
//! Both are read side by side. Rows that are equal where they stand are passed over; the others
//! go into a `tally`, in which a row cancels its twin from the other side, and which spills.
//! Where the rows are likely to be the same in another order, a `sum` shows that far more quickly.

mod records;
mod report;
mod sum;
mod tally;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::TryStreamExt;
use permafrost_format::Result;
use records::Records;
use report::Findings;
use sum::Sum;
use tally::{Count, Tally};

use crate::file::write::{Batches, Environment};
use crate::store::blocking;

pub use report::{ChangedRow, DiffReport};

/// Unmatched rows are held up to this size, also without a memory limit.
const TALLY_BYTES: usize = 48 << 20;
const STEP_ROWS: usize = 8192;

/// Both streams have `schema`. Rows that differ are paired by the columns at `key`, if there are any.
///
/// With `expects_same`, nothing is spilled. If it would have taken that to say how the sides differ,
/// there is no report.
pub async fn diff(
    environment: &Environment,
    schema: &Schema,
    key: &[usize],
    sides: [Batches; 2],
    expects_same: bool,
) -> Result<Option<DiffReport>> {
    let capacity = environment.share(TALLY_BYTES, 8);
    let _memory = environment.budget.reserve(2 * capacity)?;
    let records = Records::new(schema, key)?;
    let tally = Tally::new(environment.scratch.clone(), capacity, None);
    let mut comparison =
        Box::new(Comparison { records, tally, expects_same, sum: None, rows: [0, 0] });
    let [mut left, mut right] = sides.map(|batches| Side { batches, rest: None, has_ended: false });
    loop {
        let (left_rows, right_rows) = futures::try_join!(left.available(), right.available())?;
        let Some(rows) = left_rows.into_iter().chain(right_rows).min() else { break };
        let step = [left.take(rows), right.take(rows)];
        comparison = blocking(move || comparison.step(step).map(|()| comparison)).await?;
        (environment.on_rows)(rows);
    }
    if comparison.sum.as_ref().is_some_and(|sum| !sum.is_zero()) {
        return Ok(None);
    }
    let pairs = (!key.is_empty())
        .then(|| Tally::new(environment.scratch.clone(), capacity, Some(key.len())));
    blocking(move || comparison.finish(pairs)).await.map(Some)
}

struct Side {
    batches: Batches,
    rest: Option<RecordBatch>,
    has_ended: bool,
}

impl Side {
    /// The rows that can be taken at once, unless there are no more.
    async fn available(&mut self) -> Result<Option<usize>> {
        while !self.has_ended && self.rest.as_ref().is_none_or(|rest| rest.num_rows() == 0) {
            self.rest = self.batches.try_next().await?;
            self.has_ended = self.rest.is_none();
        }
        Ok(self.rest.as_ref().map(|rest| rest.num_rows().min(STEP_ROWS)))
    }

    fn take(&mut self, rows: usize) -> Option<RecordBatch> {
        let rest = self.rest.take()?;
        self.rest = Some(rest.slice(rows, rest.num_rows() - rows));
        Some(rest.slice(0, rows))
    }
}

struct Comparison {
    records: Records,
    tally: Tally,
    expects_same: bool,
    /// Takes over from the tally once that is full.
    sum: Option<Sum>,
    /// Those of each side so far.
    rows: [u64; 2],
}

impl Comparison {
    /// The batches have the same number of rows, unless one side has ended.
    fn step(&mut self, batches: [Option<RecordBatch>; 2]) -> Result<()> {
        let rows = batches.iter().flatten().map(RecordBatch::num_rows).max().unwrap_or(0);
        let [left, right] =
            batches.map(|batch| batch.map(|batch| self.records.encode(&batch)).transpose());
        let (sides, mut record) = ([left?, right?], Vec::new());
        for row in 0..rows {
            if matches!(&sides, [Some(left), Some(right)] if left.has_same_row(right, row)) {
                continue;
            }
            for (side, encoded) in sides.iter().enumerate() {
                let Some(encoded) = encoded else { continue };
                encoded.write_record(row, &mut record);
                let surplus = if side == 0 { 1 } else { -1 };
                if self.expects_same && self.tally.is_full() {
                    self.sum = Some(self.tally.take_sum()?);
                }
                let position = self.rows[side] + row as u64;
                match &mut self.sum {
                    Some(sum) => sum.add(&record, surplus),
                    None => self.tally.add(&record, Count { surplus, position })?,
                }
            }
        }
        for (count, side) in self.rows.iter_mut().zip(&sides) {
            *count += side.as_ref().map_or(0, |_| rows as u64);
        }
        Ok(())
    }

    fn finish(self, mut pairs: Option<Tally>) -> Result<DiffReport> {
        let mut findings = Findings::new(&self.records, self.rows, pairs.is_some());
        self.tally.drain(&mut |unmatched| {
            for (record, count) in unmatched {
                findings.add_unmatched(&record, count);
                pairs.as_mut().map_or(Ok(()), |pairs| pairs.add(&record, count))?;
            }
            Ok(())
        })?;
        if let Some(pairs) = pairs {
            pairs.drain(&mut |unmatched| {
                findings.pair_by_key(unmatched);
                Ok(())
            })?;
        }
        findings.into_report()
    }
}
