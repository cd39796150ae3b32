//! Lists, structs, maps, unions and runs, taken apart into child columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, NullArray, OffsetSizeTrait, RunArray,
    StructArray, UInt64Array, UnionArray, downcast_run_array,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::{
    ArrowNativeType, DataType, FieldRef, RunEndIndexType, UnionFields, UnionMode,
};

use super::decode::Decoder;
use super::encode::Encoder;
use super::fixed::{from_buffers, from_integers, invalid_array};
use super::nulls::{expand, for_each_valid, valid_count};
use super::stream::unpack;
use super::wire::put_count;
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

pub(super) fn write(array: &dyn Array, encoder: &mut Encoder) -> Result<()> {
    fn between<T: ArrowNativeType>(offsets: &[T]) -> impl Fn(usize) -> Range<usize> {
        |row| offsets[row].as_usize()..offsets[row + 1].as_usize()
    }
    fn write_view<T: OffsetSizeTrait>(array: &dyn Array, encoder: &mut Encoder) -> Result<()> {
        let list = array.as_list_view::<T>();
        let span = |row| {
            list.value_offset(row).as_usize()
                ..(list.value_offset(row) + list.value_size(row)).as_usize()
        };
        write_list(array, list.values(), span, encoder)
    }
    match array.data_type() {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            write_list(array, list.values(), between(list.offsets()), encoder)
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            write_list(array, list.values(), between(list.offsets()), encoder)
        }
        DataType::Map(..) => {
            write_list(array, array.as_map().entries(), between(array.as_map().offsets()), encoder)
        }
        DataType::ListView(_) => write_view::<i32>(array, encoder),
        DataType::LargeListView(_) => write_view::<i64>(array, encoder),
        DataType::FixedSizeList(_, size) => encoder
            .child(array.as_fixed_size_list().values().slice(0, array.len() * size.as_usize())),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().try_for_each(|child| encoder.child(child.clone()))
        }
        DataType::Union(fields, _) => write_union(array.as_union(), fields, encoder),
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => write_runs(array, encoder),
            other => Err(Error::input(format!("the type {other} is not valid")))
        ),
        _ => Ok(()),
    }
}

fn write_list(
    list: &dyn Array,
    values: &dyn Array,
    span_of: impl Fn(usize) -> Range<usize>,
    encoder: &mut Encoder,
) -> Result<()> {
    let mut spans = Vec::with_capacity(list.len());
    for_each_valid(list.len(), list.nulls(), |row| spans.push(span_of(row)));
    encoder.integers(&spans.iter().map(|span| span.len() as i64).collect::<Vec<_>>())?;
    encoder.child(match (spans.first(), spans.last()) {
        (Some(first), Some(last)) if spans.windows(2).all(|pair| pair[0].end == pair[1].start) => {
            values.slice(first.start, last.end - first.start)
        }
        _ => take_items(values, spans.into_iter().flatten())?,
    })
}

fn take_items(values: &dyn Array, rows: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    let rows: UInt64Array = rows.map(|row| row as u64).collect::<Vec<_>>().into();
    Ok(take(values, &rows, None)?)
}

fn write_union(union: &UnionArray, fields: &UnionFields, encoder: &mut Encoder) -> Result<()> {
    encoder.integers(&union.type_ids().iter().map(|&id| i64::from(id)).collect::<Vec<_>>())?;
    for (id, _) in fields.iter() {
        let rows = (0..union.len()).filter(|&row| union.type_id(row) == id);
        encoder.child(match union.offsets() {
            Some(offsets) => take_items(union.child(id), rows.map(|row| offsets[row].as_usize()))?,
            None => union.child(id).clone(),
        })?;
    }
    Ok(())
}

fn write_runs<T: RunEndIndexType>(runs: &RunArray<T>, encoder: &mut Encoder) -> Result<()> {
    let mut start = 0;
    let length =
        |end: T::Native| (end.as_usize() - std::mem::replace(&mut start, end.as_usize())) as i64;
    let lengths: Vec<i64> = runs.run_ends().sliced_values().map(length).collect();
    put_count(&mut encoder.out, lengths.len());
    encoder.integers(&lengths)?;
    encoder.child(runs.values_slice())
}

pub(super) fn read(
    decoder: &mut Decoder,
    data_type: &DataType,
    rows: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    match data_type {
        DataType::List(item) | DataType::Map(item, _) | DataType::ListView(item) => {
            read_list::<i32>(decoder, data_type, item, rows, nulls)
        }
        DataType::LargeList(item) | DataType::LargeListView(item) => {
            read_list::<i64>(decoder, data_type, item, rows, nulls)
        }
        DataType::FixedSizeList(item, size) => {
            let values = decoder.child(item.data_type(), rows.saturating_mul(size.as_usize()))?;
            let list =
                FixedSizeListArray::try_new_with_length(item.clone(), *size, values, nulls, rows);
            Ok(Arc::new(list.map_err(invalid_array)?))
        }
        DataType::Struct(fields) => {
            let children = fields.iter().map(|field| decoder.child(field.data_type(), rows));
            let array = StructArray::try_new_with_length(
                fields.clone(),
                children.collect::<Result<_>>()?,
                nulls,
                rows,
            );
            Ok(Arc::new(array.map_err(invalid_array)?))
        }
        _ if nulls.is_some() => {
            Err(Error::damaged(format!("{data_type} cannot have nulls of its own")))
        }
        DataType::Union(fields, mode) => read_union(decoder, fields, *mode, rows),
        DataType::RunEndEncoded(ends, values) => {
            let count = decoder.reader.count(rows)?;
            let offsets: Vec<i64> = offsets_from(unpack(&mut decoder.reader, count)?, rows)?;
            ensure_intact!(offsets.last() == Some(&(rows as i64)), "runs do not cover the rows");
            ensure_intact!(
                ends.data_type() != &DataType::Int16 || rows <= i16::MAX as usize,
                "runs are too long"
            );
            let ends = from_integers(ends.data_type(), &offsets[1..].to_vec().into(), None)?;
            let children =
                vec![ends.to_data(), decoder.child(values.data_type(), count)?.to_data()];
            from_buffers(data_type, rows, Vec::new(), children, None)
        }
        _ => Ok(Arc::new(NullArray::new(rows))),
    }
}

/// The running sums of `lengths`, starting with 0. They may not pass `most`.
fn offsets_from<T: OffsetSizeTrait>(lengths: Vec<i64>, most: usize) -> Result<Vec<T>> {
    let mut offsets = Vec::with_capacity(lengths.len() + 1);
    let mut total = 0;
    offsets.push(T::zero());
    for length in lengths {
        ensure_intact!(length as u64 <= (most - total) as u64, "a list or run is too long");
        total += length as usize;
        offsets.push(T::usize_as(total));
    }
    Ok(offsets)
}

fn read_list<T: OffsetSizeTrait>(
    decoder: &mut Decoder,
    data_type: &DataType,
    item: &FieldRef,
    rows: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let lengths =
        expand(unpack(&mut decoder.reader, valid_count(rows, nulls.as_ref()))?, nulls.as_ref());
    let offsets: Vec<T> = offsets_from(lengths, decoder.allowance.left())?;
    let values = decoder.child(item.data_type(), offsets[rows].as_usize())?;
    let buffers = if matches!(data_type, DataType::ListView(_) | DataType::LargeListView(_)) {
        let sizes: Vec<T> = offsets.windows(2).map(|pair| pair[1] - pair[0]).collect();
        vec![Buffer::from_slice_ref(&offsets[..rows]), Buffer::from_vec(sizes)]
    } else {
        vec![Buffer::from_vec(offsets)]
    };
    from_buffers(data_type, rows, buffers, vec![values.to_data()], nulls)
}

fn read_union(
    decoder: &mut Decoder,
    fields: &UnionFields,
    mode: UnionMode,
    rows: usize,
) -> Result<ArrayRef> {
    let mut counts = [0i32; 128];
    let (mut ids, mut offsets) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
    for id in unpack(&mut decoder.reader, rows)? {
        let count = counts
            .get_mut(id as usize)
            .ok_or_else(|| Error::damaged("a type id is out of range"))?;
        ids.push(id as i8);
        offsets.push(*count);
        *count += 1;
    }
    let is_dense = mode == UnionMode::Dense;
    let child = |(id, field): (i8, &FieldRef)| {
        decoder
            .child(field.data_type(), if is_dense { counts[id as usize].as_usize() } else { rows })
    };
    let children = fields.iter().map(child).collect::<Result<_>>()?;
    let union =
        UnionArray::try_new(fields.clone(), ids.into(), is_dense.then(|| offsets.into()), children);
    Ok(Arc::new(union.map_err(invalid_array)?))
}
