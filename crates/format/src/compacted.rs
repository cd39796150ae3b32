//! Copies of batches that hold their own rows and nothing else.
//!
//! Arrow's filters and slices share what they can: the text behind views, a dictionary's entries,
//! the items behind list views. A writer that copies buffers would publish the rows left out, and
//! a queue of such batches keeps all of their sources in memory.

use std::ops::Range;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryViewBuilder, MutableArrayData, OffsetSizeTrait,
    RecordBatch, RecordBatchOptions, RunArray, StringViewBuilder, UInt64Array, downcast_run_array,
    make_array,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, RunEndIndexType};

use crate::error::{Error, ErrorExt, Result};

/// The same rows, without any byte that they do not show, also beneath their nulls.
pub fn compacted(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(compacted_array).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

/// Like [`compacted`], for one column.
pub fn compacted_array(array: &ArrayRef) -> Result<ArrayRef> {
    copy(array, &Rows::from_iter(std::iter::once(0..array.len()))).map(make_array)
}

/// Positions in an array, as stretches.
#[derive(Default)]
struct Rows(Vec<Range<usize>>);

impl Rows {
    fn push(&mut self, stretch: Range<usize>) {
        match self.0.last_mut() {
            _ if stretch.is_empty() => {}
            Some(last) if last.end == stretch.start => last.end = stretch.end,
            _ => self.0.push(stretch),
        }
    }

    fn count(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().cloned().flatten()
    }
}

impl FromIterator<Range<usize>> for Rows {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(stretches: I) -> Self {
        let mut rows = Self::default();
        stretches.into_iter().for_each(|stretch| rows.push(stretch));
        rows
    }
}

/// The buffers and children of an array.
type Parts = (Vec<Buffer>, Vec<ArrayData>);

fn copy(array: &dyn Array, rows: &Rows) -> Result<ArrayData> {
    use DataType::*;
    let (buffers, children) = match array.data_type() {
        Utf8View => {
            let text = array.as_string_view();
            let values = rows.iter().map(|row| text.is_valid(row).then(|| text.value(row)));
            let mut copied = StringViewBuilder::with_capacity(rows.count());
            copied.extend(values);
            return Ok(fitted(copied.finish()));
        }
        BinaryView => {
            let bytes = array.as_binary_view();
            let values = rows.iter().map(|row| bytes.is_valid(row).then(|| bytes.value(row)));
            let mut copied = BinaryViewBuilder::with_capacity(rows.count());
            copied.extend(values);
            return Ok(fitted(copied.finish()));
        }
        List(_) => {
            lists(array, array.as_list::<i32>().offsets(), array.as_list::<i32>().values(), rows)?
        }
        LargeList(_) => {
            lists(array, array.as_list::<i64>().offsets(), array.as_list::<i64>().values(), rows)?
        }
        Map(..) => lists(array, array.as_map().offsets(), array.as_map().entries(), rows)?,
        ListView(_) => list_views::<i32>(array, rows)?,
        LargeListView(_) => list_views::<i64>(array, rows)?,
        FixedSizeList(_, size) => {
            let size = *size as usize;
            let items = rows.0.iter().map(|rows| rows.start * size..rows.end * size).collect();
            (Vec::new(), vec![copy(array.as_fixed_size_list().values(), &items)?])
        }
        Struct(_) => {
            let fields = array.as_struct().columns().iter().map(|field| copy(field, rows));
            (Vec::new(), fields.collect::<Result<_>>()?)
        }
        Union(..) => union(array, rows)?,
        Dictionary(..) => dictionary(array, rows)?,
        RunEndEncoded(..) => downcast_run_array!(
            array => runs(array, rows)?,
            other => return Err(Error::input(format!("the type {other} is not valid")))
        ),
        _ => return leaves(array, rows),
    };
    let nulls = array.nulls().map(|nulls| rows.iter().map(|row| nulls.is_valid(row)));
    let builder = ArrayData::builder(array.data_type().clone()).len(rows.count());
    Ok(builder
        .nulls(nulls.map(NullBuffer::from_iter))
        .buffers(buffers)
        .child_data(children)
        .build()?)
}

/// A builder of views reserves kilobytes, however few its rows.
fn fitted(mut array: impl Array) -> ArrayData {
    array.shrink_to_fit();
    array.into_data()
}

/// A decoder leaves any value beneath a null, so those are written as zeros.
fn leaves(array: &dyn Array, rows: &Rows) -> Result<ArrayData> {
    let data = array.to_data();
    let mut copied = MutableArrayData::new(vec![&data], array.null_count() > 0, rows.count());
    for stretch in &rows.0 {
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            copied.try_extend(0, stretch.start, stretch.end)?;
            continue;
        };
        let mut done = 0;
        for (start, end) in nulls.inner().slice(stretch.start, stretch.len()).set_slices() {
            copied.try_extend_nulls(start - done)?;
            copied.try_extend(0, stretch.start + start, stretch.start + end)?;
            done = end;
        }
        copied.try_extend_nulls(stretch.len() - done)?;
    }
    Ok(copied.freeze())
}

/// Copies the items that `spans` name one after another, and returns where each list starts and
/// where the last one ends.
fn items<T: OffsetSizeTrait>(
    values: &dyn Array,
    spans: impl Iterator<Item = Range<usize>>,
) -> Result<(Vec<T>, ArrayData)> {
    let (mut offsets, mut kept, mut total) = (vec![T::zero()], Rows::default(), 0);
    for span in spans {
        total += span.len();
        let too_many = || Error::limit("the number of items in a column's lists", T::MAX_OFFSET);
        offsets.push(T::from_usize(total).ok_or_else(too_many)?);
        kept.push(span);
    }
    Ok((offsets, copy(values, &kept)?))
}

fn lists<T: OffsetSizeTrait>(
    array: &dyn Array,
    offsets: &[T],
    values: &dyn Array,
    rows: &Rows,
) -> Result<Parts> {
    let span = |row: usize| match array.is_valid(row) {
        true => offsets[row].as_usize()..offsets[row + 1].as_usize(),
        false => 0..0,
    };
    let (offsets, values) = items::<T>(values, rows.iter().map(span))?;
    Ok((vec![Buffer::from_vec(offsets)], vec![values]))
}

fn list_views<T: OffsetSizeTrait>(array: &dyn Array, rows: &Rows) -> Result<Parts> {
    let views = array.as_list_view::<T>();
    let span = |row: usize| {
        let start = views.value_offset(row).as_usize();
        start..start + if views.is_valid(row) { views.value_size(row).as_usize() } else { 0 }
    };
    let (mut offsets, values) = items::<T>(views.values(), rows.iter().map(span))?;
    let sizes: Vec<T> = offsets.windows(2).map(|ends| ends[1] - ends[0]).collect();
    offsets.pop();
    Ok((vec![Buffer::from_vec(offsets), Buffer::from_vec(sizes)], vec![values]))
}

fn union(array: &dyn Array, rows: &Rows) -> Result<Parts> {
    let union = array.as_union();
    let ids: Buffer = rows.iter().map(|row| union.type_id(row)).collect();
    let members = union.fields().iter().map(|(id, _)| (id, union.child(id)));
    if union.offsets().is_none() {
        return Ok((
            vec![ids],
            members.map(|(_, member)| copy(member, rows)).collect::<Result<_>>()?,
        ));
    }
    // Type ids run from 0 to 127.
    let mut kept: Vec<(Rows, i32)> = (0..=i8::MAX).map(|_| Default::default()).collect();
    let offsets = rows.iter().map(|row| {
        let (places, count) = &mut kept[union.type_id(row) as usize];
        places.push(union.value_offset(row)..union.value_offset(row) + 1);
        *count += 1;
        *count - 1
    });
    let offsets: Buffer = offsets.collect();
    let members = members.map(|(id, member)| copy(member, &kept[id as usize].0));
    Ok((vec![ids, offsets], members.collect::<Result<_>>()?))
}

/// The entries that stay keep their order, which an ordered dictionary depends on.
fn dictionary(array: &dyn Array, rows: &Rows) -> Result<Parts> {
    let dictionary = array.as_any_dictionary();
    let entries = dictionary.values();
    let keys = if entries.is_empty() { Vec::new() } else { dictionary.normalized_keys() };
    let key_of = |row: usize| keys.get(row).copied().filter(|_| array.is_valid(row));
    let mut used: Vec<usize> = rows.iter().filter_map(key_of).collect();
    used.sort_unstable();
    used.dedup();
    let new_key =
        |row: usize| key_of(row).map_or(0, |key| used.partition_point(|&other| other < key));
    let keys = integers(rows.iter().map(new_key), dictionary.keys().data_type())?;
    let kept = used.iter().map(|&key| key..key + 1).collect();
    Ok((keys.buffers().to_vec(), vec![copy(entries, &kept)?]))
}

fn runs<T: RunEndIndexType>(array: &RunArray<T>, rows: &Rows) -> Result<Parts> {
    let (mut ends, mut kept, mut last) = (Vec::new(), Rows::default(), None);
    for (place, row) in rows.iter().enumerate() {
        let run = array.get_physical_index(row);
        if last.replace(run) == Some(run) {
            ends.pop();
        } else {
            kept.push(run..run + 1);
        }
        ends.push(place + 1);
    }
    Ok((Vec::new(), vec![integers(ends.into_iter(), &T::DATA_TYPE)?, copy(array.values(), &kept)?]))
}

fn integers(values: impl Iterator<Item = usize>, data_type: &DataType) -> Result<ArrayData> {
    let wide = UInt64Array::from(Vec::from_iter(values.map(|value| value as u64)));
    Ok(cast(&wide, data_type)?.to_data())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::*;
    use arrow::datatypes::{Field, Int8Type, Int32Type, UnionFields};

    use super::*;

    fn holds(data: &ArrayData, word: &[u8]) -> bool {
        data.buffers().iter().any(|buffer| memchr::memmem::find(buffer, word).is_some())
            || data.child_data().iter().any(|child| holds(child, word))
    }

    #[test]
    fn only_the_rows_themselves_are_left() {
        let words = ["SECRET, and too long to be inlined", "kept, and too long as well", "kept"];
        let views: ArrayRef = Arc::new(StringViewArray::from(words.to_vec()));
        let item = Arc::new(Field::new("item", DataType::Utf8View, true));
        let members = UnionFields::try_new([3], [item.clone()]).unwrap();
        let (starts, sizes) = (vec![0, 1, 1].into(), vec![1, 2, 1].into());
        let offsets = arrow::buffer::OffsetBuffer::from_lengths([1, 0, 2]);
        let nulls = Some(NullBuffer::from(vec![true, false, true]));
        let hidden = i64::from_le_bytes(*b"SECRET..");
        let columns: [ArrayRef; 10] = [
            views.clone(),
            Arc::new(Int64Array::new(vec![hidden, hidden, 1].into(), nulls.clone())),
            Arc::new(DictionaryArray::new(
                Int8Array::new(vec![0, 0, 2].into(), nulls),
                views.clone(),
            )),
            Arc::new(DictionaryArray::<Int8Type>::from_iter(words)),
            Arc::new(ListArray::new(item.clone(), offsets, views.clone(), None)),
            Arc::new(ListViewArray::new(item.clone(), starts, sizes, views.clone(), None)),
            Arc::new(FixedSizeListArray::new(item.clone(), 1, views.clone(), None)),
            Arc::new(StructArray::from(vec![(item, views.clone())])),
            Arc::new(RunArray::<Int32Type>::from_iter(words)),
            Arc::new(
                UnionArray::try_new(
                    members,
                    vec![3; 3].into(),
                    Some(vec![0, 1, 2].into()),
                    vec![views],
                )
                .unwrap(),
            ),
        ];
        for column in columns {
            let rest = column.slice(1, 2);
            let copied = compacted_array(&rest).unwrap();
            let shown = |array: &ArrayRef, row| {
                arrow::util::display::array_value_to_string(array, row).unwrap()
            };
            assert_eq!([shown(&copied, 0), shown(&copied, 1)], [shown(&rest, 0), shown(&rest, 1)]);
            assert_eq!((copied.data_type(), copied.len()), (rest.data_type(), 2));
            assert!(holds(&column.to_data(), b"SECRET"), "{column:?}");
            assert!(!holds(&copied.to_data(), b"SECRET"), "{copied:?}");
        }
    }
}
