//! The groups of a file's chunks so far, in the engine's own table and accumulators.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::{Accumulator, ColumnarValue, EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use datafusion::physical_plan::aggregates::{
    AggregateExec, create_accumulators, finalize_aggregation,
};
use permafrost_format::Result;

use super::terms::{Arguments, Terms};

/// Accumulators take this many rows at a time, so that their group numbers stay in the cache.
const PIECE_ROWS: usize = 8192;
/// As in the engine: once so many rows have gone into nearly as many groups, rows are handed on.
const PROBE_ROWS: usize = 100_000;
const MOST_GROUPS_PER_ROW: f64 = 0.8;

pub(in crate::sql::scan) struct Fold {
    plan: Arc<AggregateExec>,
    /// Absent while it holds no row.
    state: Option<State>,
    /// Those that `state` holds.
    rows: usize,
    hands_rows_on: bool,
    memory: MemoryReservation,
}

enum State {
    Whole(Vec<Box<dyn Accumulator>>),
    Groups(Box<dyn GroupValues>, Vec<Box<dyn GroupsAccumulator>>),
}

impl Fold {
    pub(in crate::sql::scan) fn new(plan: Arc<AggregateExec>, memory: MemoryReservation) -> Self {
        Self { plan, state: None, rows: 0, hands_rows_on: false, memory }
    }

    /// Returns partial states if it does not pay, or there is no memory, to hold them any longer.
    pub(in crate::sql::scan) fn push(&mut self, terms: Terms) -> Result<Option<RecordBatch>> {
        let are_plain = terms.slots.is_none() && terms.arguments.iter().all(|it| it.rows.is_none());
        if self.hands_rows_on && are_plain {
            return self.as_states(terms).map(Some);
        }
        let state = match &mut self.state {
            Some(state) => state,
            empty => empty.insert(State::new(&self.plan)?),
        };
        state.update(&terms)?;
        self.rows += terms.rows;
        if let State::Groups(groups, _) = state {
            let are_many = groups.len() as f64 > self.rows as f64 * MOST_GROUPS_PER_ROW;
            self.hands_rows_on = are_many && (self.hands_rows_on || self.rows >= PROBE_ROWS);
        }
        let goes_on = !self.hands_rows_on && self.memory.try_resize(state.size()).is_ok();
        if goes_on { Ok(None) } else { self.finish() }
    }

    /// The states of all that it holds, if it holds any.
    pub(in crate::sql::scan) fn finish(&mut self) -> Result<Option<RecordBatch>> {
        self.rows = 0;
        self.memory.free();
        let columns = match self.state.take() {
            None => return Ok(None),
            Some(State::Whole(mut all)) => finalize_aggregation(&mut all, self.plan.mode())?,
            Some(State::Groups(mut groups, accumulators)) => {
                let mut columns = groups.emit(EmitTo::All)?;
                for mut accumulator in accumulators {
                    columns.extend(accumulator.state(EmitTo::All)?);
                }
                columns
            }
        };
        Ok(Some(RecordBatch::try_new(self.plan.schema(), columns)?))
    }

    /// With a group for each row.
    fn as_states(
        &self,
        Terms { rows, keys: mut columns, arguments, .. }: Terms,
    ) -> Result<RecordBatch> {
        for (function, arguments) in self.plan.aggr_expr().iter().zip(arguments) {
            let values = arrays(&arguments.values, rows)?;
            columns.extend(groups_accumulator(function)?.convert_to_state(&values, None)?);
        }
        Ok(RecordBatch::try_new(self.plan.schema(), columns)?)
    }
}

impl State {
    fn new(plan: &AggregateExec) -> Result<Self> {
        if plan.group_expr().is_true_no_grouping() {
            return Ok(Self::Whole(create_accumulators(plan.aggr_expr())?));
        }
        let keys = plan.group_expr().group_schema(&plan.input().schema())?;
        let accumulators =
            plan.aggr_expr().iter().map(groups_accumulator).collect::<Result<_>>()?;
        Ok(Self::Groups(new_group_values(keys, &GroupOrdering::None)?, accumulators))
    }

    fn size(&self) -> usize {
        match self {
            Self::Whole(all) => all.iter().map(|it| it.size()).sum(),
            Self::Groups(groups, all) => {
                groups.size() + all.iter().map(|it| it.size()).sum::<usize>()
            }
        }
    }

    fn update(&mut self, terms: &Terms) -> Result<()> {
        let (groups, accumulators) = match self {
            Self::Groups(groups, accumulators) => (groups, accumulators),
            Self::Whole(accumulators) => {
                for (accumulator, arguments) in accumulators.iter_mut().zip(&terms.arguments) {
                    in_pieces(arguments, terms.rows, |values, _| accumulator.update_batch(values))?;
                }
                return Ok(());
            }
        };
        let (mut found, mut of_key, keys) = (Vec::new(), Vec::new(), terms.keys[0].len());
        for start in (0..keys).step_by(PIECE_ROWS) {
            let piece = terms.keys.iter().map(|key| key.slice(start, PIECE_ROWS.min(keys - start)));
            groups.intern(&Vec::from_iter(piece), &mut found)?;
            of_key.extend_from_slice(&found);
        }
        let of_row: Vec<usize> = match &terms.slots {
            _ if accumulators.is_empty() => return Ok(()),
            Some(slots) => slots.iter().map(|&slot| of_key[slot as usize]).collect(),
            None => of_key,
        };
        for (accumulator, arguments) in accumulators.iter_mut().zip(&terms.arguments) {
            let picked =
                |rows: &Vec<u32>| Vec::from_iter(rows.iter().map(|&it| of_row[it as usize]));
            let picked = arguments.rows.as_ref().map(picked);
            let own = picked.as_ref().unwrap_or(&of_row);
            in_pieces(arguments, terms.rows, |values, rows| {
                accumulator.update_batch(values, &own[rows], None, groups.len())
            })?;
        }
        Ok(())
    }
}

fn in_pieces(
    arguments: &Arguments,
    rows: usize,
    mut update: impl FnMut(&[ArrayRef], std::ops::Range<usize>) -> datafusion::error::Result<()>,
) -> Result<()> {
    let rows = arguments.rows.as_ref().map_or(rows, Vec::len);
    // A constant, as in `count(*)`, is spelt out for one piece only.
    let whole = arrays(&arguments.values, rows.min(PIECE_ROWS))?;
    for start in (0..rows).step_by(PIECE_ROWS) {
        let count = PIECE_ROWS.min(rows - start);
        let piece =
            |array: &ArrayRef| array.slice(if array.len() < rows { 0 } else { start }, count);
        update(&Vec::from_iter(whole.iter().map(piece)), start..start + count)?;
    }
    Ok(())
}

/// Constants get this many `rows`.
fn arrays(values: &[ColumnarValue], rows: usize) -> Result<Vec<ArrayRef>> {
    values.iter().map(|value| Ok(value.to_array(rows)?)).collect()
}

fn groups_accumulator(function: &Arc<AggregateFunctionExpr>) -> Result<Box<dyn GroupsAccumulator>> {
    if function.groups_accumulator_supported() {
        return Ok(function.create_groups_accumulator()?);
    }
    let function = function.clone();
    Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator())))
}
