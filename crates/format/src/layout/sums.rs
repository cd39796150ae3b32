//! The exact sum of a block, which the index holds.

use arrow::array::{Array, ArrowPrimitiveType, AsArray, PrimitiveArray, downcast_integer_array};
use arrow::datatypes::{DataType, Decimal32Type, Decimal64Type, Decimal128Type};

/// That of integers or unscaled decimals, unless it leaves 128 bits on the way.
pub fn sum_of(array: &dyn Array) -> Option<i128> {
    match array.data_type() {
        DataType::Decimal32(..) => Some(narrow_sum(array.as_primitive::<Decimal32Type>())),
        DataType::Decimal64(..) => Some(narrow_sum(array.as_primitive::<Decimal64Type>())),
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().iter().flatten().try_fold(0, i128::checked_add)
        }
        _ => downcast_integer_array!(array => Some(narrow_sum(array)), _ => None),
    }
}

fn narrow_sum<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &PrimitiveArray<T>) -> i128 {
    let values = array.values();
    let all: i128 = values.iter().map(|&value| value.into()).sum();
    let null_rows = array.nulls().map(|nulls| !nulls.inner());
    all - null_rows
        .iter()
        .flat_map(|it| it.set_indices())
        .map(|row| values[row].into())
        .sum::<i128>()
}
