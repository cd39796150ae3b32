//! Random arrays of any type, in shapes that lead the encoder down each of its paths.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BinaryArray, Float64Array, Int64Array, NullArray, make_array,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, UnionMode};
use rand::prelude::*;

pub fn integers(rows: usize, rng: &mut StdRng) -> Vec<i64> {
    let (shape, shift) = (rng.random_range(0..7), rng.random_range(0..63));
    let few: [i64; 5] = rng.random();
    let value = |row: usize| match shape {
        0 => few[0] >> shift,
        1 => 60 * row as i64 + rng.random_range(0..3),
        2 => i64::from(rng.random_bool(0.05)) * (few[0] >> shift),
        3 => few[rng.random_range(0..5)] >> shift,
        4 => rng.random_range(0..4),
        5 => rng.random::<i64>() >> rng.random_range(48..63),
        _ => rng.random::<i64>() >> shift,
    };
    (0..rows).map(value).collect()
}

/// The lowest `width` bytes of each value.
fn buffer(values: impl IntoIterator<Item = i64>, width: usize) -> Buffer {
    let bytes = |value: i64| value.to_le_bytes().into_iter().chain([0; 32]).take(width);
    values.into_iter().flat_map(bytes).collect::<Vec<u8>>().into()
}

fn running_sums(lengths: &[i64]) -> Vec<i64> {
    (0..=lengths.len()).map(|row| lengths[..row].iter().sum()).collect()
}

pub fn random(field: &Field, rows: usize, rng: &mut StdRng) -> ArrayRef {
    use DataType::*;
    let data_type = field.data_type();
    let child = |field: &Field, rows, rng: &mut StdRng| random(field, rows, rng).to_data();
    let converted = |array: &dyn Array| cast(array, data_type).unwrap().to_data().into_builder();
    let builder = ArrayData::builder(data_type.clone()).len(rows).align_buffers(true);
    let lengths: Vec<i64> = (0..rows).map(|_| rng.random_range(0..3)).collect();
    let offsets = running_sums(&lengths);
    let offset_width = if matches!(data_type, LargeList(_) | LargeListView(_)) { 8 } else { 4 };
    let builder = match data_type {
        Null => return Arc::new(NullArray::new(rows)),
        Boolean => converted(&Int64Array::from(lengths)),
        Float32 | Float64 => {
            let divisor = *[1.0, 100.0, 3.0, 1e-3].choose(rng).unwrap();
            let floats = integers(rows, rng).into_iter().map(|value| value as f64 / divisor);
            converted(&Float64Array::from_iter_values(floats))
        }
        FixedSizeBinary(width) => builder.add_buffer(buffer(integers(rows, rng), *width as usize)),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            let prefix = *["", "é\0", "a prefix that no view inlines "].choose(rng).unwrap();
            let texts = integers(rows, rng).into_iter().map(|value| format!("{prefix}{value}"));
            converted(&cast(&BinaryArray::from_iter_values(texts), &Utf8).unwrap())
        }
        List(item) | LargeList(item) | Map(item, _) => builder
            .add_child_data(child(item, offsets[rows] as usize, rng))
            .add_buffer(buffer(offsets, offset_width)),
        ListView(item) | LargeListView(item) => builder
            .add_child_data(child(item, offsets[rows] as usize, rng))
            .add_buffer(buffer(offsets[..rows].to_vec(), offset_width))
            .add_buffer(buffer(lengths, offset_width)),
        FixedSizeList(item, size) => {
            builder.add_child_data(child(item, rows * *size as usize, rng))
        }
        Struct(fields) => {
            builder.child_data(fields.iter().map(|field| child(field, rows, rng)).collect())
        }
        Union(fields, mode) => {
            let ids = (0..rows).map(|_| fields.iter().choose(rng).unwrap().0.into());
            let builder = builder
                .add_buffer(buffer(ids, 1))
                .child_data(fields.iter().map(|(_, field)| child(field, rows, rng)).collect());
            match mode {
                UnionMode::Dense => builder.add_buffer(buffer(0..rows as i64, 4)),
                UnionMode::Sparse => builder,
            }
        }
        Dictionary(key, values) => {
            // The larger number is all that a key of one signed byte can reach.
            let entries = if rows > 128 { 128 } else { 3 };
            let values = Field::new("", values.as_ref().clone(), field.is_nullable());
            let keys = (0..rows as i64).map(|row| row % entries);
            builder.add_buffer(buffer(keys, key.primitive_width().unwrap())).add_child_data(child(
                &values,
                entries as usize,
                rng,
            ))
        }
        RunEndEncoded(ends, values) => {
            let last_rows = (1..=rows).filter(|&end| end == rows || lengths[end] == 0);
            let last_rows = Int64Array::from_iter_values(last_rows.map(|end| end as i64));
            builder
                .add_child_data(cast(&last_rows, ends.data_type()).unwrap().to_data())
                .add_child_data(child(values, last_rows.len(), rng))
        }
        _ => builder.add_buffer(buffer(integers(rows, rng), data_type.primitive_width().unwrap())),
    };
    let has_nulls = field.is_nullable()
        && !matches!(data_type, Union(..) | RunEndEncoded(..))
        && rng.random_bool(0.4);
    let nulls = has_nulls.then(|| (0..rows).map(|_| rng.random_bool(0.8)).collect::<NullBuffer>());
    make_array(builder.nulls(nulls).build().unwrap())
}
