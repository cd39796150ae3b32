//! Finding the rows of a chunk that pass a filter, one conjunct after another.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder, Int64Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;
use datafusion::common::cast::as_boolean_array;
use datafusion::logical_expr::ColumnarValue;
use permafrost_format::encoding::Coded;
use permafrost_format::{ErrorExt, Result};

use super::Expression;
use super::columns::Columns;
use super::computed::Formulas;
use super::passed::Passed;
use super::payoff::Payoff;
use super::proof::all_pass;
use super::view::FileView;

/// Where fewer than one row in this many is left, a conjunct is run on those alone.
const SPARSE_ONE_IN: usize = 4;

pub(super) struct Conjunct {
    pub formula: Formulas,
    /// For each chunk, whether the index shows that all its rows pass.
    pub is_proven: BooleanBuffer,
    /// Set for a join's filter, which the join would apply anyway.
    payoff: Option<Arc<Payoff>>,
}

/// Applies the query's own conjuncts in their order, and then those of joins, the best first.
pub(super) fn passing(
    mut rows: BooleanBuffer,
    (conjuncts, chunk): (&[Conjunct], usize),
    columns: &mut Columns,
) -> Result<BooleanBuffer> {
    let rank = |it: &Conjunct| it.payoff.as_ref().map_or(-1.0, |payoff| payoff.kept_share());
    let open = conjuncts.iter().filter(|conjunct| !conjunct.is_proven.value(chunk));
    let mut ranked = Vec::from_iter(open.map(|conjunct| (rank(conjunct), conjunct)));
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (_, conjunct) in ranked {
        let before = rows.count_set_bits();
        if before > 0 && conjunct.payoff.as_ref().is_none_or(|payoff| payoff.is_worth_trying()) {
            rows = conjunct.narrow(rows, before, columns)?;
            conjunct.payoff.iter().for_each(|payoff| payoff.record(before, rows.count_set_bits()));
        }
    }
    Ok(rows)
}

/// Those that are true, and not NULL.
pub(super) fn verdicts(value: ColumnarValue, rows: usize) -> Result<BooleanBuffer> {
    let verdicts = value.into_array(rows)?;
    let verdicts = as_boolean_array(&verdicts)?;
    Ok(verdicts
        .nulls()
        .map_or_else(|| verdicts.values().clone(), |known| verdicts.values() & known.inner()))
}

impl Conjunct {
    pub(super) fn new(
        expression: &Expression,
        payoff: Option<Arc<Payoff>>,
        view: &FileView,
        trusts_index: bool,
    ) -> Result<Self> {
        let is_proven = trusts_index.then(|| all_pass(expression, view)).flatten();
        let none = || BooleanBuffer::new_unset(view.description().chunks.len());
        let formula = Formulas::new(std::slice::from_ref(expression), &view.schema)?;
        Ok(Self { formula, is_proven: is_proven.unwrap_or_else(none), payoff })
    }

    /// Only one of the `count` rows that have passed so far may make it fail, so the quicker ways,
    /// which see others too, give way to the last.
    fn narrow(
        &self,
        passing: BooleanBuffer,
        count: usize,
        columns: &mut Columns,
    ) -> Result<BooleanBuffer> {
        let (rows, inputs) = (passing.len(), &self.formula.inputs.columns);
        for &column in inputs {
            if let Some(Coded { codes, entries: Some(entries), .. }) = columns.hold(column)?
                && inputs.len() == 1
                && entries.len() < count
                && !self.formula.is_volatile()
                && let Ok(verdicts) = self.on_entries(entries, &codes)
            {
                return Ok(&passing & &verdicts);
            }
        }
        if count * SPARSE_ONE_IN > rows {
            match self.on_rows(Passed::new(columns, BooleanBuffer::new_set(rows))) {
                Err(error) if count < rows && !error.is_fault_of_file() => {}
                verdicts => return Ok(&passing & &verdicts?),
            }
        }
        let verdicts = self.on_rows(Passed::new(columns, passing.clone()))?;
        let mut kept = BooleanBufferBuilder::new(rows);
        kept.append_n(rows, false);
        passing.set_indices().zip(&verdicts).for_each(|(row, verdict)| kept.set_bit(row, verdict));
        Ok(kept.finish())
    }

    fn on_rows(&self, mut rows: Passed) -> Result<BooleanBuffer> {
        verdicts(self.formula.evaluate(&mut rows)?.swap_remove(0), rows.count)
    }

    /// Judges each distinct value once, and NULL after them if a row has it.
    fn on_entries(&self, entries: ArrayRef, codes: &Int64Array) -> Result<BooleanBuffer> {
        let values = match codes.nulls() {
            Some(_) => concat(&[&entries, &new_null_array(entries.data_type(), 1)])?,
            None => entries.clone(),
        };
        let batch = self.formula.inputs.batch(values.len(), |_| Ok(values.clone()))?;
        let verdicts = verdicts(self.formula.on_batch(&batch)?.swap_remove(0), values.len())?;
        let verdicts = Vec::from_iter(&verdicts);
        let passing = match &verdicts[..entries.len()] {
            own if !own.contains(&true) => BooleanBuffer::new_unset(codes.len()),
            own if !own.contains(&false) => BooleanBuffer::new_set(codes.len()),
            own => look_up(own, codes.values()),
        };
        Ok(match codes.nulls() {
            Some(nulls) if verdicts[entries.len()] => &passing | &!nulls.inner(),
            Some(nulls) => &passing & nulls.inner(),
            None => passing,
        })
    }
}

/// Eight rows at a time, so that each shift is by a constant.
fn look_up(verdicts: &[bool], codes: &[i64]) -> BooleanBuffer {
    let byte = |codes: &[i64]| {
        codes.iter().rev().fold(0, |byte: u8, &code| byte << 1 | u8::from(verdicts[code as usize]))
    };
    let (whole, rest) = codes.as_chunks::<8>();
    let bytes: Vec<u8> = whole.iter().map(|codes| byte(codes)).chain([byte(rest)]).collect();
    BooleanBuffer::new(bytes.into(), 0, codes.len())
}
