//! Finding the rows of a chunk that pass a filter, one conjunct after another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{
    Array, ArrayRef, BooleanBufferBuilder, Int64Array, RecordBatch, new_null_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;
use arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_boolean_array;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use permafrost_format::Result;

use super::columns::{Columns, Inputs, selection_of};

/// Where fewer than one row in this many is left, a conjunct is run on those alone.
const SPARSE_ONE_IN: usize = 4;
/// A join's filter repeats the join's own look-up, so it pays only while it keeps less than this.
const MAX_KEPT_SHARE: f64 = 0.4;
/// One that does not pay is still tried on one chunk in this many.
const RETRY_ONE_IN: usize = 16;

/// How many rows a join's filter has dropped, in all the partitions of its scan.
#[derive(Debug, Default)]
pub(super) struct Payoff {
    seen: AtomicUsize,
    kept: AtomicUsize,
    skipped_chunks: AtomicUsize,
}

impl Payoff {
    fn kept_share(&self) -> f64 {
        self.kept.load(Relaxed) as f64 / self.seen.load(Relaxed).max(1) as f64
    }

    fn is_worth_trying(&self) -> bool {
        self.kept_share() < MAX_KEPT_SHARE
            || (self.skipped_chunks.fetch_add(1, Relaxed) + 1).is_multiple_of(RETRY_ONE_IN)
    }
}

pub(super) struct Conjunct {
    pub inputs: Inputs,
    expression: Arc<dyn PhysicalExpr>,
    /// Set for a join's filter, which the join would apply anyway.
    payoff: Option<Arc<Payoff>>,
}

/// The rows that have passed so far.
pub(super) struct Passing {
    pub rows: BooleanBuffer,
    pub count: usize,
    /// The columns that have been decoded, each with its array if that was made of all the rows.
    pub decoded: BTreeMap<usize, Option<ArrayRef>>,
}

impl Passing {
    pub(super) fn of(rows: BooleanBuffer) -> Self {
        Self { count: rows.count_set_bits(), rows, decoded: BTreeMap::new() }
    }

    /// Applies the query's own conjuncts in their order, and then those of joins, the best first.
    pub(super) fn apply(&mut self, conjuncts: &[Conjunct], columns: &mut Columns) -> Result<()> {
        let rank = |conjunct: &Conjunct| {
            conjunct.payoff.as_ref().map_or(-1.0, |payoff| payoff.kept_share())
        };
        let mut ranked =
            Vec::from_iter(conjuncts.iter().map(|conjunct| (rank(conjunct), conjunct)));
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, conjunct) in ranked {
            let before = self.count;
            if before == 0
                || conjunct.payoff.as_ref().is_some_and(|payoff| !payoff.is_worth_trying())
            {
                continue;
            }
            self.rows = conjunct.narrow(self, columns)?;
            self.count = self.rows.count_set_bits();
            if let Some(payoff) = &conjunct.payoff {
                payoff.seen.fetch_add(before, Relaxed);
                payoff.kept.fetch_add(self.count, Relaxed);
            }
        }
        Ok(())
    }
}

impl Conjunct {
    pub(super) fn new(
        expression: &Arc<dyn PhysicalExpr>,
        payoff: Option<Arc<Payoff>>,
        table: &SchemaRef,
    ) -> Result<Self> {
        let inputs = Inputs::of([expression.clone()].into_iter(), table)?;
        Ok(Self {
            expression: reassign_expr_columns(expression.clone(), &inputs.schema)?,
            inputs,
            payoff,
        })
    }

    /// Only a row that has passed so far may make it fail, so the quicker ways, which see others
    /// too, give way to the last.
    fn narrow(&self, passing: &mut Passing, columns: &mut Columns) -> Result<BooleanBuffer> {
        let rows = passing.rows.len();
        for &column in &self.inputs.columns {
            passing.decoded.entry(column).or_default();
            if let Some((entries, codes)) = columns.hold(column)?
                && self.inputs.columns.len() == 1
                && entries.len() < passing.count
                && !is_volatile(&self.expression)
                && let Ok(verdicts) = self.on_entries(entries, &codes)
            {
                return Ok(&passing.rows & &verdicts);
            }
        }
        if passing.count * SPARSE_ONE_IN > rows {
            let batch = self.inputs.batch(rows, |column| {
                let known = passing.decoded.entry(column).or_default();
                let array = known.take().map_or_else(|| columns.get(column, None), Ok)?;
                Ok(known.insert(array).clone())
            })?;
            match self.verdicts(&batch) {
                Err(_) if passing.count < rows => {}
                verdicts => return Ok(&passing.rows & &verdicts?),
            }
        }
        let selection = selection_of(passing.rows.clone());
        let verdicts = self.verdicts(
            &self.inputs.batch(passing.count, |column| columns.get(column, Some(&selection)))?,
        )?;
        let mut kept = BooleanBufferBuilder::new(rows);
        kept.append_n(rows, false);
        passing
            .rows
            .set_indices()
            .zip(&verdicts)
            .for_each(|(row, verdict)| kept.set_bit(row, verdict));
        Ok(kept.finish())
    }

    fn verdicts(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let verdicts = self.expression.evaluate(batch)?.into_array(batch.num_rows())?;
        let verdicts = as_boolean_array(&verdicts)?;
        Ok(verdicts
            .nulls()
            .map_or_else(|| verdicts.values().clone(), |known| verdicts.values() & known.inner()))
    }

    /// Judges each distinct value once, and NULL after them if a row has it.
    fn on_entries(&self, entries: ArrayRef, codes: &Int64Array) -> Result<BooleanBuffer> {
        let values = match codes.nulls() {
            Some(_) => concat(&[&entries, &new_null_array(entries.data_type(), 1)])?,
            None => entries.clone(),
        };
        let verdicts = Vec::from_iter(
            &self.verdicts(&self.inputs.batch(values.len(), |_| Ok(values.clone()))?)?,
        );
        let code_of = codes.values();
        let passing =
            BooleanBuffer::collect_bool(codes.len(), |row| verdicts[code_of[row] as usize]);
        Ok(match codes.nulls() {
            Some(nulls) if verdicts[entries.len()] => &passing | &!nulls.inner(),
            Some(nulls) => &passing & nulls.inner(),
            None => passing,
        })
    }
}
