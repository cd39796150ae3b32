//! The size of rows once decoded, by which the writer cuts chunks and reserves memory.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_array};
use arrow::datatypes::{ArrowNativeType, DataType};

use super::{Class, text_bytes};

/// A shared child is measured on this many of its first rows.
const SAMPLE_ROWS: usize = 1024;

/// What each row of a node adds to the decoded length, apart from text and children.
pub(super) fn row_width(data_type: &DataType) -> usize {
    match data_type {
        DataType::FixedSizeBinary(width) => width.as_usize().max(8),
        DataType::Utf8View | DataType::BinaryView => 16,
        _ => data_type.primitive_width().unwrap_or(8).max(8),
    }
}

/// Roughly the decoded length of these rows. Unlike Arrow's sizes, it ignores shared buffers.
pub fn of_batch(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| of_array(column)).sum()
}

fn of_array(array: &dyn Array) -> usize {
    let own = array.len() * row_width(array.data_type());
    own + match Class::of(array.data_type()) {
        Class::Bytes => text_bytes(array),
        Class::Dictionary | Class::Nested => of_children(array),
        _ => 0,
    }
}

fn of_children(array: &dyn Array) -> usize {
    fn span<T: ArrowNativeType>(values: &dyn Array, offsets: &[T]) -> usize {
        let (start, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        of_array(&values.slice(start, end - start))
    }
    /// The share of a child that `rows` rows can reach, when finding which would cost too much.
    fn share(child: &ArrayRef, rows: usize) -> usize {
        let sample = child.slice(0, child.len().min(SAMPLE_ROWS));
        of_array(&sample).div_ceil(sample.len().max(1)) * rows.min(child.len())
    }
    match array.data_type() {
        DataType::List(_) => {
            span(array.as_list::<i32>().values(), array.as_list::<i32>().offsets())
        }
        DataType::LargeList(_) => {
            span(array.as_list::<i64>().values(), array.as_list::<i64>().offsets())
        }
        DataType::Map(..) => span(array.as_map().entries(), array.as_map().offsets()),
        DataType::ListView(_) => {
            let list = array.as_list_view::<i32>();
            share(list.values(), list.sizes().iter().map(|size| size.as_usize()).sum())
        }
        DataType::LargeListView(_) => {
            let list = array.as_list_view::<i64>();
            share(list.values(), list.sizes().iter().map(|size| size.as_usize()).sum())
        }
        DataType::FixedSizeList(..) => of_array(array.as_fixed_size_list().values()),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|child| of_array(child)).sum()
        }
        _ => {
            let data = array.to_data();
            let children = data.child_data().iter().cloned().map(make_array);
            children.map(|child| share(&child, array.len())).sum()
        }
    }
}
