//! The keys of partitions and of sorting, and a stable merge of runs that are sorted by them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{
    SortOptions, interleave_record_batch, partition, take_arrays, take_record_batch,
};
use arrow::datatypes::Schema;
use arrow::row::{OwnedRow, RowConverter, Rows, SortField};
use permafrost_format::encoding::{Class, decoded_size};
use permafrost_format::options::{SortKey, column_index, order_of};
use permafrost_format::{Error, ErrorExt, Result};

use super::batches::{join, try_kernel};

const BATCH_ROWS: usize = 8192;
/// Shorter stretches than this are gathered row by row instead of being sliced.
const WORTH_SLICING: usize = 32;

#[derive(Clone)]
pub(crate) struct Keys {
    pub columns: Vec<usize>,
    converter: Arc<RowConverter>,
}

/// The stretches of a batch in which the key stays the same, and the key of each.
pub(crate) struct Segments {
    pub ranges: Vec<Range<usize>>,
    pub keys: Rows,
}

impl Keys {
    /// Ascending keys of partitions. `None` if there are no `names`.
    pub(crate) fn new(schema: &Schema, names: &[String]) -> Result<Option<Self>> {
        Self::in_order(schema, &order_of(names, &[]), "partition_by")
    }

    /// `option` is what an error blames.
    pub(super) fn in_order(
        schema: &Schema,
        order: &[SortKey],
        option: &str,
    ) -> Result<Option<Self>> {
        let columns: Vec<usize> = order
            .iter()
            .map(|key| column_index(schema, &key.column, option))
            .collect::<Result<_>>()?;
        let sort_field = |(&column, key): (&usize, &SortKey)| {
            let (field, data_type) = (schema.field(column), schema.field(column).data_type());
            if Class::of(data_type) == Class::Nested && !data_type.is_null()
                || data_type.is_nested()
            {
                let verb = if option == "sort_by" { "sorted" } else { "partitioned" };
                let message = format!("rows cannot be {verb} by the type {data_type}");
                return Err(Error::option(message).in_column(field.name()));
            }
            Ok(SortField::new_with_options(
                data_type.clone(),
                SortOptions::new(key.descending, key.descending),
            ))
        };
        let fields = columns.iter().zip(order).map(sort_field).collect::<Result<_>>()?;
        let converter = Arc::new(RowConverter::new(fields)?);
        Ok((!columns.is_empty()).then_some(Self { columns, converter }))
    }

    pub(crate) fn segments(&self, batch: &RecordBatch) -> Result<Segments> {
        let columns: Vec<ArrayRef> =
            self.columns.iter().map(|&column| batch.column(column).clone()).collect();
        let ranges = partition(&columns)?.ranges();
        let starts = UInt32Array::from_iter_values(ranges.iter().map(|range| range.start as u32));
        Ok(Segments {
            ranges,
            keys: self.converter.convert_columns(&take_arrays(&columns, &starts, None)?)?,
        })
    }

    /// Sorts a batch by key. Rows with equal keys keep their order.
    pub(super) fn sort(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let Segments { ranges, keys } = self.segments(&batch)?;
        if keys.iter().is_sorted() {
            return Ok(batch);
        }
        let mut order: Vec<_> = keys.iter().zip(ranges).collect();
        order.sort_by_key(|(key, _)| *key);
        let rows = order.into_iter().flat_map(|(_, range)| range.start as u32..range.end as u32);
        Ok(take_record_batch(&batch, &rows.collect::<Vec<_>>().into() as &UInt32Array)?)
    }
}

pub(super) type Run = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

struct Cursor {
    run: Run,
    batch: RecordBatch,
    row_bytes: usize,
    segments: Segments,
    segment: usize,
    /// The batch's place among those that the pending output draws on, once it has one.
    held: Option<usize>,
}

impl Cursor {
    fn start(mut run: Run, keys: &Keys) -> Result<Option<Self>> {
        let Some(batch) = run.next().transpose()? else {
            return Ok(None);
        };
        let row_bytes = decoded_size::of_batch(&batch).div_ceil(batch.num_rows().max(1));
        Ok(Some(Self {
            run,
            row_bytes,
            segments: keys.segments(&batch)?,
            batch,
            segment: 0,
            held: None,
        }))
    }
}

/// Merges runs of non-empty batches into batches of about `most_bytes`. Equal keys come out
/// in the order of their runs.
pub(super) fn merge(
    runs: Vec<Run>,
    keys: &Keys,
    most_bytes: usize,
    emit: &mut dyn FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let mut cursors: Vec<Option<Cursor>> =
        runs.into_iter().map(|run| Cursor::start(run, keys)).collect::<Result<_>>()?;
    let entry = |index: usize, cursor: &Cursor| {
        Reverse((cursor.segments.keys.row(cursor.segment).owned(), index))
    };
    let mut heap: BinaryHeap<Reverse<(OwnedRow, usize)>> = cursors
        .iter()
        .enumerate()
        .filter_map(|(index, cursor)| Some(entry(index, cursor.as_ref()?)))
        .collect();
    let mut pending = Pending::default();
    while let Some(Reverse((_, index))) = heap.pop() {
        let Some(cursor) = &mut cursors[index] else { continue };
        let held = *cursor.held.get_or_insert_with(|| {
            pending.held.push(cursor.batch.clone());
            pending.held.len() - 1
        });
        let range = cursor.segments.ranges[cursor.segment].clone();
        (pending.rows, pending.bytes) =
            (pending.rows + range.len(), pending.bytes + range.len() * cursor.row_bytes);
        pending.stretches.push((held, range));
        cursor.segment += 1;
        if cursor.segment == cursor.segments.ranges.len()
            && let Some(spent) = cursors[index].take()
        {
            cursors[index] = Cursor::start(spent.run, keys)?;
        }
        heap.extend(cursors[index].as_ref().map(|cursor| entry(index, cursor)));
        if pending.rows >= BATCH_ROWS || pending.bytes >= most_bytes || heap.is_empty() {
            cursors.iter_mut().flatten().for_each(|cursor| cursor.held = None);
            std::mem::take(&mut pending).into_batches().into_iter().try_for_each(&mut *emit)?;
        }
    }
    Ok(())
}

#[derive(Default)]
struct Pending {
    held: Vec<RecordBatch>,
    stretches: Vec<(usize, Range<usize>)>,
    rows: usize,
    bytes: usize,
}

impl Pending {
    fn into_batches(self) -> Vec<RecordBatch> {
        if self.rows < self.stretches.len() * WORTH_SLICING {
            let rows = self
                .stretches
                .iter()
                .flat_map(|(held, range)| range.clone().map(|row| (*held, row)));
            let (batches, rows): (Vec<_>, Vec<_>) = (self.held.iter().collect(), rows.collect());
            if let Some(batch) = try_kernel(|| interleave_record_batch(&batches, &rows)) {
                return vec![batch];
            }
        }
        join(
            &self
                .stretches
                .iter()
                .map(|(held, range)| self.held[*held].slice(range.start, range.len()))
                .collect::<Vec<_>>(),
        )
    }
}
