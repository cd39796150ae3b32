//! Arrays of fixed-width values to 64-bit integers and back.

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, i256};

use super::Class;
use super::nulls::for_each_valid;
use crate::error::{Error, ErrorExt, Result};

/// Reinterprets the values of a primitive array.
fn native<T: ArrowNativeType>(data: &ArrayData) -> ScalarBuffer<T> {
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn widen<T: ArrowNativeType + Into<i64>>(data: &ArrayData) -> ScalarBuffer<i64> {
    native::<T>(data).iter().map(|&value| value.into()).collect::<Vec<i64>>().into()
}

/// One integer a row, or `None` if a value needs more than 64 bits. Floats give their bits.
pub(super) fn to_integers(array: &dyn Array) -> Option<ScalarBuffer<i64>> {
    let data = array.to_data();
    Some(match Class::of(array.data_type()) {
        Class::Boolean => array.as_boolean().values().iter().map(i64::from).collect(),
        Class::Integer { width: 1, signed: true } => widen::<i8>(&data),
        Class::Integer { width: 2, signed: true } => widen::<i16>(&data),
        Class::Integer { width: 4, signed: true } => widen::<i32>(&data),
        Class::Integer { width: 1, .. } => widen::<u8>(&data),
        Class::Integer { width: 2, .. } | Class::Float { width: 2 } => widen::<u16>(&data),
        Class::Integer { width: 4, .. } | Class::Float { width: 4 } => widen::<u32>(&data),
        Class::Integer { width: 8, .. } | Class::Float { .. } => native(&data),
        Class::Integer { width, .. } => {
            let (words, per_value) = (words_of(&data, width), width / 8);
            let mut fits = true;
            for_each_valid(array.len(), array.nulls(), |row| {
                let value = &words[row * per_value..][..per_value];
                fits &= value[1..].iter().all(|&high| high == value[0] >> 63);
            });
            return fits.then(|| words.iter().step_by(per_value).copied().collect());
        }
        _ => return None,
    })
}

/// The 64-bit words of values that are wider than that, each value's lowest first.
pub(super) fn words_of(data: &ArrayData, width: usize) -> ScalarBuffer<i64> {
    let per_value = width / 8;
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset() * per_value, data.len() * per_value)
}

fn narrow<T: ArrowNativeType>(integers: &[i64], convert: impl Fn(i64) -> T) -> Buffer {
    Buffer::from_vec(integers.iter().map(|&integer| convert(integer)).collect())
}

/// The inverse of [`to_integers`].
pub(super) fn from_integers(
    data_type: &DataType,
    integers: &ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let buffer = match data_type.primitive_width() {
        None => BooleanBuffer::collect_bool(integers.len(), |row| integers[row] != 0).into_inner(),
        Some(1) => narrow(integers, |integer| integer as u8),
        Some(2) => narrow(integers, |integer| integer as u16),
        Some(4) => narrow(integers, |integer| integer as u32),
        Some(8) => integers.inner().clone(),
        Some(16) => narrow(integers, i128::from),
        Some(_) => narrow(integers, i256::from),
    };
    from_buffers(data_type, integers.len(), vec![buffer], Vec::new(), nulls)
}

/// Builds an array of any type, with all of Arrow's checks.
pub(super) fn from_buffers(
    data_type: &DataType,
    rows: usize,
    buffers: Vec<Buffer>,
    children: Vec<ArrayData>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let builder = ArrayData::builder(data_type.clone()).len(rows).align_buffers(true);
    let data = builder.buffers(buffers).child_data(children).nulls(nulls).build();
    data.map(make_array).map_err(invalid_array)
}

pub(super) fn invalid_array(error: arrow::error::ArrowError) -> Error {
    Error::damaged(format!("the values do not form an array: {error}"))
}
