//! JSON that keeps NaN and the infinities, which Arrow's writer turns into `null`.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, RecordBatch, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::error::Result;

pub(super) struct Encoder {
    is_array: bool,
    has_rows: bool,
}

pub(super) fn encoder_options() -> EncoderOptions {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(ExactFloats))
}

impl Encoder {
    pub(super) fn new(is_array: bool) -> Self {
        Self { is_array, has_rows: false }
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let (rows, options) = (StructArray::from(batch.clone()), encoder_options());
        let field = Arc::new(Field::new("", rows.data_type().clone(), false));
        let (mut encoder, mut out) = (make_encoder(&field, &rows, &options)?, Vec::new());
        for row in 0..rows.len() {
            if self.is_array {
                out.extend_from_slice(if std::mem::replace(&mut self.has_rows, true) {
                    b",\n"
                } else {
                    b"[\n"
                });
            }
            encoder.encode(row, &mut out);
            out.extend((!self.is_array).then_some(b'\n'));
        }
        Ok(out)
    }

    pub(super) fn finish(self) -> Vec<u8> {
        match (self.is_array, self.has_rows) {
            (true, true) => b"\n]\n".to_vec(),
            (true, false) => b"[]\n".to_vec(),
            (false, _) => Vec::new(),
        }
    }
}

#[derive(Debug)]
struct ExactFloats;

/// JSON has no word for a float that is not finite, so those are written as strings.
struct FloatEncoder<'a>(ArrayFormatter<'a>, Float64Array);

impl EncoderFactory for ExactFloats {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        const FORMAT: FormatOptions = FormatOptions::new();
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let wide = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
        let encoder = FloatEncoder(ArrayFormatter::try_new(array, &FORMAT)?, wide);
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

impl arrow::json::writer::Encoder for FloatEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let quote = if self.1.value(row).is_finite() { "" } else { "\"" };
        out.extend_from_slice(format!("{quote}{}{quote}", self.0.value(row)).as_bytes());
    }
}
