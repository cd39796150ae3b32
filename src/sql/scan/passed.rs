//! The rows of a chunk that have passed its filter, whose columns are made as they are asked for.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, AsArray, BooleanBufferBuilder, Int64Array, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterPredicate, take};
use permafrost_format::Result;
use permafrost_format::encoding::Coded;

use super::columns::{Columns, Inputs, selection_of};
use super::repeats::{Digit, Repeats};

pub(super) struct Passed<'a, 'view, 'chunk> {
    columns: &'a mut Columns<'view, 'chunk>,
    kept: BooleanBuffer,
    pub count: usize,
    /// Absent if all have passed.
    pub selection: Option<FilterPredicate>,
    /// Columns of these rows. Those past the table's have been computed.
    pub made: BTreeMap<usize, ArrayRef>,
}

impl<'a, 'view, 'chunk> Passed<'a, 'view, 'chunk> {
    pub(super) fn new(columns: &'a mut Columns<'view, 'chunk>, kept: BooleanBuffer) -> Self {
        let count = kept.count_set_bits();
        let selection = (count < kept.len()).then(|| selection_of(kept.clone()));
        Self { columns, kept, count, selection, made: BTreeMap::new() }
    }

    pub(super) fn is_decoded(&self, column: usize) -> bool {
        self.columns.held.contains_key(&column)
    }

    pub(super) fn column(&mut self, column: usize) -> Result<ArrayRef> {
        if let Some(array) = self.made.get(&column) {
            return Ok(array.clone());
        }
        let array = self.columns.get(column, self.selection.as_ref())?;
        Ok(self.made.entry(column).or_insert(array).clone())
    }

    pub(super) fn batch(&mut self, inputs: &Inputs) -> Result<RecordBatch> {
        inputs.batch(self.count, |column| self.column(column))
    }

    /// The rows that are equal in `inputs`, if each of those has codes.
    pub(super) fn repeats(&mut self, inputs: &Inputs, may_hash: bool) -> Result<Option<Repeats>> {
        let mut all = Vec::new();
        for &column in &inputs.columns {
            if self.columns.is_constant(column) {
                continue;
            }
            let Some(Coded { codes, entries, side_streams }) = self.columns.hold(column)? else {
                return Ok(None);
            };
            let sides = side_streams.into_iter().map(|it| (Int64Array::new(it, None), None));
            for (mut codes, entries) in
                [(codes, entries.map(|it| it.len()))].into_iter().chain(sides)
            {
                if let Some(selection) = &self.selection {
                    codes = selection.filter(&codes)?.as_primitive().clone();
                }
                all.push(Digit { codes, entries });
            }
        }
        Ok(Repeats::of(&all, self.count, may_hash))
    }

    /// Only the rows at `places` among them, which ascend.
    pub(super) fn batch_at(&mut self, inputs: &Inputs, places: &[u32]) -> Result<RecordBatch> {
        let mut rows = BooleanBufferBuilder::new(self.kept.len());
        rows.append_n(self.kept.len(), false);
        let (mut kept, mut next) = (self.kept.set_indices(), 0);
        for &place in places {
            let row = match self.selection {
                Some(_) => kept.nth((place - std::mem::replace(&mut next, place + 1)) as usize),
                None => Some(place as usize),
            };
            row.into_iter().for_each(|row| rows.set_bit(row, true));
        }
        let selection = selection_of(rows.finish());
        inputs.batch(places.len(), |column| match self.made.get(&column) {
            Some(array) => Ok(take(array, &UInt32Array::from(places.to_vec()), None)?),
            None => self.columns.get(column, Some(&selection)),
        })
    }
}
