//! Decoding the stream of each of the eight predictors.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray, StringBuilder,
    TimestampSecondArray, new_null_array,
};
use arrow::datatypes::DataType;

use super::json_text;
use super::settings::ColumnSpec;
use crate::encoding::gather::gather_entries;
use crate::encoding::wire::unzigzag;
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::options::Predictor;

/// The rows in a stream, where its predictor alone tells.
pub(super) fn count_rows(spec: &ColumnSpec, stream: &[u8]) -> Option<usize> {
    match spec.predictor {
        Predictor::DeltaZigzag | Predictor::Lag1Zigzag | Predictor::Float32Quantized => {
            Some(stream.len() / 4)
        }
        Predictor::Float16Quantized => Some(stream.len() / 2),
        Predictor::CategoryU8 => Some(stream.len()),
        Predictor::TsDeltaS => None,
        _ => Some(memchr::memchr_iter(0, stream).count() + 1),
    }
}

fn words<const N: usize>(stream: &[u8], rows: usize) -> Result<&[[u8; N]]> {
    ensure_intact!(stream.len() == rows * N, "it has {} values for {rows} rows", stream.len() / N);
    Ok(stream.as_chunks().0)
}

fn running_sums<const N: usize>(stream: &[u8], rows: usize) -> Result<impl Iterator<Item = i64>> {
    let mut sum = 0i64;
    Ok(words::<N>(stream, rows)?.iter().map(move |word| {
        let mut wide = [0; 8];
        wide[..N].copy_from_slice(word);
        sum = sum.wrapping_add(unzigzag(u64::from_le_bytes(wide)));
        sum
    }))
}

/// `room` is the most that the bytes of text may take.
pub(super) fn decode(
    spec: &ColumnSpec,
    stream: &[u8],
    rows: usize,
    room: usize,
) -> Result<ArrayRef> {
    let floats = |values: Vec<f64>| Arc::new(Float64Array::from(values));
    Ok(match spec.predictor {
        _ if rows == 0 => new_null_array(&spec.data_type(), 0),
        Predictor::DeltaZigzag => {
            Arc::new(Int64Array::from(running_sums::<4>(stream, rows)?.collect::<Vec<_>>()))
        }
        Predictor::Lag1Zigzag => floats(
            running_sums::<4>(stream, rows)?.map(|sum| sum as f64 / spec.scale as f64).collect(),
        ),
        // The width is the chunk's own, because appending to an old file mixes both.
        Predictor::TsDeltaS => {
            Arc::new(TimestampSecondArray::from(match stream.len() == rows * 4 {
                true => running_sums::<4>(stream, rows)?.collect::<Vec<_>>(),
                false => running_sums::<8>(stream, rows)?.collect(),
            }))
        }
        Predictor::Float32Quantized => floats(
            words(stream, rows)?.iter().map(|&word| f32::from_le_bytes(word).into()).collect(),
        ),
        Predictor::Float16Quantized => floats(
            words(stream, rows)?
                .iter()
                .map(|&word| half::f16::from_le_bytes(word).into())
                .collect(),
        ),
        Predictor::CategoryU8 => categories(spec, words::<1>(stream, rows)?.as_flattened(), room)?,
        _ => text(spec, stream, rows, room)?,
    })
}

pub(super) fn too_large() -> Error {
    Error::limit("the decoded size of a chunk", "768 MiB")
}

fn categories(spec: &ColumnSpec, codes: &[u8], room: usize) -> Result<ArrayRef> {
    let categories = &spec.categories()[..spec.categories().len().min(256)];
    let Some(last) = categories.len().checked_sub(1) else {
        return Ok(new_null_array(&spec.data_type(), codes.len()));
    };
    let codes: Vec<u8> = codes.iter().map(|&code| code.min(last as u8)).collect();
    if codes.iter().map(|&code| categories[usize::from(code)].len()).sum::<usize>() > room {
        return Err(too_large());
    }
    if spec.data_type() == DataType::Boolean {
        let is_true = |&code: &u8| categories[usize::from(code)] == "True";
        return Ok(Arc::new(BooleanArray::from(codes.iter().map(is_true).collect::<Vec<_>>())));
    }
    let entries = StringArray::from_iter_values(categories);
    gather_entries(&entries, codes.iter().map(|&code| code.into()), None)
}

fn text(spec: &ColumnSpec, stream: &[u8], rows: usize, room: usize) -> Result<ArrayRef> {
    // Restored JSON is held twice, each time in a buffer that grows by doubling.
    let room = if spec.predictor == Predictor::RawText { room } else { room / 4 };
    if stream.len() > room {
        return Err(too_large());
    }
    let count = memchr::memchr_iter(0, stream).count() + 1;
    ensure_intact!(
        count == rows,
        "it has {count} values for {rows} rows, as when a value held NUL"
    );
    let text = simdutf8::basic::from_utf8(stream)
        .map_err(|_| Error::damaged("text is not valid UTF-8"))?;
    let mut builder = StringBuilder::with_capacity(rows, stream.len());
    let mut restored = String::new();
    for piece in text.split('\0') {
        if spec.predictor == Predictor::RawText {
            builder.append_value(piece);
            continue;
        }
        let room = room.saturating_sub(builder.values_slice().len());
        restored.clear();
        json_text::restore(piece, &spec.key_dict, room, &mut restored);
        if restored.len() > room {
            return Err(too_large());
        }
        builder.append_value(&restored);
    }
    Ok(Arc::new(builder.finish()))
}
