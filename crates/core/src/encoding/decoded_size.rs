//! Sizes in memory: the decoded length that a block declares, and estimates for cutting chunks.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_array};
use arrow::datatypes::{ArrowNativeType, DataType};

use super::{Class, for_each_value};
use crate::error::{Error, ErrorExt, Result};

/// What each row of a node adds to the decoded length, apart from text and children.
pub(super) fn row_width(data_type: &DataType) -> usize {
    match data_type {
        DataType::FixedSizeBinary(width) => width.as_usize().max(8),
        DataType::Utf8View | DataType::BinaryView => 16,
        _ => data_type.primitive_width().unwrap_or(8).max(8),
    }
}

/// The part of a block's declared length that its decoder has not used yet.
#[derive(Debug)]
pub(super) struct Allowance(usize);

impl Allowance {
    pub(super) fn new(bytes: usize) -> Self {
        Self(bytes)
    }

    pub(super) fn left(&self) -> usize {
        self.0
    }

    /// Must be called before room is made for `count` things of `size` bytes.
    pub(super) fn spend(&mut self, count: usize, size: usize) -> Result<()> {
        let left = count.checked_mul(size).and_then(|bytes| self.0.checked_sub(bytes));
        self.0 =
            left.ok_or_else(|| Error::damaged("it decodes to more than its declared length"))?;
        Ok(())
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

/// The bytes of all the values of a text or binary array.
pub fn text_bytes(array: &dyn Array) -> usize {
    let mut total = 0;
    match array.as_string_view_opt().filter(|_| array.null_count() == 0) {
        Some(views) => total = views.lengths().map(|length| length as usize).sum(),
        None => for_each_value(array, |value| total += value.len()),
    }
    total
}

fn of_children(array: &dyn Array) -> usize {
    fn span<T: ArrowNativeType>(values: &dyn Array, offsets: &[T]) -> usize {
        let (start, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        of_array(&values.slice(start, end - start))
    }
    /// The share of a child that `rows` rows can reach, when finding which would cost too much.
    fn share(child: &ArrayRef, rows: usize) -> usize {
        let probe = child.slice(0, child.len().min(1024));
        of_array(&probe).div_ceil(probe.len().max(1)) * rows.min(child.len())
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
