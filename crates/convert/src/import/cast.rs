//! The table's one cast, with text read as a file's own is, and with the row that does not fit.

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field};
use arrow::util::display::array_value_to_string;
use permafrost_format::types::Cast;

use super::target::Misfit;
use super::values::convert_plain_text;

const CAST: Cast = Cast { reinterpret: read_text };

/// The values of `array` as those of the field `to`, or the first that would change. `file` and
/// `rows_above` say where the array is from.
pub(super) fn cast_or_misfit(
    array: &ArrayRef,
    from: &Field,
    to: &Field,
    file: &str,
    rows_above: u64,
) -> Result<ArrayRef, Misfit> {
    CAST.apply(array, from, to).ok_or_else(|| {
        // Bisection, because a cast does not say where it failed.
        let (mut start, mut end) = (0, array.len());
        while end - start > 1 {
            let middle = start.midpoint(end);
            let half =
                take(array, &UInt64Array::from_iter_values(start as u64..middle as u64), None);
            match half.ok().and_then(|half| CAST.apply(&half, from, to)) {
                Some(_) => start = middle,
                None => end = middle,
            }
        }
        let value = array_value_to_string(array, start).unwrap_or_default();
        Misfit::in_row(file, rows_above + start as u64 + 1, &value)
    })
}

/// The cast that changes no value, with text read as a file's own is.
pub fn cast_as_input(array: &ArrayRef, from: &Field, to: &Field) -> Option<ArrayRef> {
    CAST.apply(array, from, to)
}

fn read_text(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    // Some systems keep a date as the number 20240131.
    let is_date =
        array.data_type().is_integer() && matches!(to, DataType::Date32 | DataType::Date64);
    let texts =
        (array.data_type().is_string() || is_date).then(|| cast(array, &DataType::Utf8))?.ok()?;
    convert_plain_text(texts.as_string(), to)
}
