//! Picking rows out of an array of any type, also where Arrow's own kernels cannot be trusted.

use std::ops::Range;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, OffsetSizeTrait, RunArray, UInt64Array, downcast_run_array,
};
use arrow::buffer::Buffer;
use arrow::compute::{FilterPredicate, take};
use arrow::datatypes::{ArrowNativeType, DataType, RunEndIndexType, UInt64Type};

use super::decoded_size::row_width;
use super::fixed::{from_buffers, from_integers, invalid_array};
use crate::error::{Error, ErrorExt, Result};

fn children(data_type: &DataType) -> Vec<&DataType> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            vec![item.data_type()]
        }
        FixedSizeList(item, _) | Map(item, _) | RunEndEncoded(_, item) => vec![item.data_type()],
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        Dictionary(_, values) => vec![values],
        _ => Vec::new(),
    }
}

/// What Arrow's kernels reserve for each row that they copy: one item in every list and one value
/// of every member of a union, whether the row has them or not.
pub fn reserved_row_bytes(data_type: &DataType) -> usize {
    let each = children(data_type).into_iter().map(reserved_row_bytes);
    let items = if let DataType::FixedSizeList(_, size) = data_type { size.as_usize() } else { 1 };
    each.fold(0, usize::saturating_add).saturating_mul(items).saturating_add(row_width(data_type))
}

/// Arrow loses the length of an array whose values have no size, and copies nested runs in
/// quadratic time.
pub fn trips_arrow(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, FixedSizeBinary(0) | FixedSizeList(_, 0) | RunEndEncoded(..))
        || children(data_type).into_iter().any(trips_arrow)
}

pub(super) fn filter(array: &dyn Array, predicate: &FilterPredicate) -> Result<ArrayRef> {
    if !trips_arrow(array.data_type()) {
        return predicate.filter(array).map_err(invalid_array);
    }
    let rows = predicate.filter(&UInt64Array::from_iter_values(0..array.len() as u64))?;
    take_each(array, rows.as_primitive::<UInt64Type>().values().iter().map(|&row| row as usize))
}

/// The array of these rows, in their order.
pub(super) fn take_each(array: &dyn Array, rows: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    take_rows(array, &rows.map(|row| row as u64).collect::<Vec<_>>().into())
}

/// The buffers and children of an array.
type Parts = (Vec<Buffer>, Vec<ArrayData>);

fn take_rows(array: &dyn Array, indices: &UInt64Array) -> Result<ArrayRef> {
    use DataType::*;
    let data_type = array.data_type();
    let by_arrow = || take(array, indices, None).map_err(invalid_array);
    let rows = || indices.values().iter().map(|&row| row as usize);
    let same_rows = |child: &ArrayRef| Ok(take_rows(child, indices)?.to_data());
    let (buffers, children): Parts = match data_type {
        _ if !trips_arrow(data_type) => return by_arrow(),
        FixedSizeBinary(_) => (vec![Buffer::default()], Vec::new()),
        List(_) => {
            lists(array.as_list::<i32>().offsets(), array.as_list::<i32>().values(), indices)?
        }
        LargeList(_) => {
            lists(array.as_list::<i64>().offsets(), array.as_list::<i64>().values(), indices)?
        }
        Map(..) => lists(array.as_map().offsets(), array.as_map().entries(), indices)?,
        FixedSizeList(_, size) => {
            let items = rows().flat_map(|row| row * size.as_usize()..(row + 1) * size.as_usize());
            (Vec::new(), vec![take_each(array.as_fixed_size_list().values(), items)?.to_data()])
        }
        Struct(_) => {
            (Vec::new(), array.as_struct().columns().iter().map(same_rows).collect::<Result<_>>()?)
        }
        Union(fields, _) => {
            let union = array.as_union();
            let ids = rows().map(|row| union.type_id(row)).collect();
            let members = fields.iter().map(|(id, _)| union.child(id));
            match union.offsets() {
                Some(offsets) => (
                    vec![ids, rows().map(|row| offsets[row]).collect()],
                    members.map(|member| member.to_data()).collect(),
                ),
                None => (vec![ids], members.map(same_rows).collect::<Result<_>>()?),
            }
        }
        RunEndEncoded(..) => downcast_run_array!(
            array => runs(array, indices)?,
            other => return Err(Error::input(format!("the type {other} is not valid")))
        ),
        // Dictionaries and list views share their children, so those are not touched.
        _ => return by_arrow(),
    };
    let nulls = array.nulls().map(|nulls| rows().map(|row| nulls.is_valid(row)).collect());
    from_buffers(data_type, indices.len(), buffers, children, nulls)
}

fn lists<T: OffsetSizeTrait>(
    offsets: &[T],
    items: &dyn Array,
    rows: &UInt64Array,
) -> Result<Parts> {
    let span = |&row: &u64| offsets[row as usize].as_usize()..offsets[row as usize + 1].as_usize();
    let spans = rows.values().iter().map(span);
    let mut total = 0;
    let end = |span: Range<usize>| {
        total += span.len();
        T::usize_as(total)
    };
    let offsets: Vec<T> = [T::zero()].into_iter().chain(spans.clone().map(end)).collect();
    Ok((vec![Buffer::from_vec(offsets)], vec![take_each(items, spans.flatten())?.to_data()]))
}

fn runs<T: RunEndIndexType>(array: &RunArray<T>, rows: &UInt64Array) -> Result<Parts> {
    let (mut ends, mut runs) = (Vec::<i64>::new(), Vec::new());
    for (place, &row) in rows.values().iter().enumerate() {
        let run = array.get_physical_index(row as usize);
        if runs.last() == Some(&run) {
            ends.pop();
        } else {
            runs.push(run);
        }
        ends.push(place as i64 + 1);
    }
    let ends = from_integers(&T::DATA_TYPE, &ends.into(), None)?;
    Ok((Vec::new(), vec![ends.to_data(), take_each(array.values(), runs.into_iter())?.to_data()]))
}
