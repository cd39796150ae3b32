//! A whole block for each predictor that needs no other column; `lane` has the rest.
//!
//! A block starts with its decoded length and its number of references. A node starts with its
//! runs of nulls and its form. A signed number `n` ≥ 0 is stored as `2 * n`.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, Float32Array, Float64Array, Int32Array, ListArray, StringArray,
    TimestampSecondArray,
};
use arrow::datatypes::Int32Type;

use super::column::{BYTES, DICTIONARY, INTEGERS, NESTED, SCALED};
use super::*;
use crate::options::Predictor;

// As the format document numbers them.
const NO_REFERENCES: u8 = 0;
const NO_NULLS: u8 = 0;
const NO_PREDICTION: u8 = 0;
const NOT_WIDENED: u8 = 0;
const CONSTANT: u8 = 0;
const DELTA: u8 = 1;
const BIT_PACKED: u8 = 5;
const RAW: u8 = 0;
const TERMINATED: u8 = 0;
const WITH_LENGTHS: u8 = 1;

fn block(array: ArrayRef) -> Block {
    let columns = [Column::new(array, None).unwrap()];
    let block = encode_block(&columns, 0, &Plan::default(), Compression::QUICKEST).unwrap();
    block.read_back(&columns, 0).unwrap();
    block
}

fn check(array: impl Array + 'static, predictor: Predictor, parts: &[&[u8]]) {
    let block = block(Arc::new(array));
    assert_eq!((block.predictor, block.bytes), (predictor, parts.concat()));
}

#[test]
fn constant_ignores_the_null_rows() {
    let parts: &[&[u8]] = &[
        &[4 * 8, NO_REFERENCES],
        // One run of nulls, after 1 valid row and 2 rows long.
        &[1, CONSTANT, 2, CONSTANT, 2 * 2],
        &[INTEGERS, NO_PREDICTION, CONSTANT, 2 * 7],
    ];
    check(Int32Array::from(vec![Some(7), None, None, Some(7)]), Predictor::Constant, parts);
}

#[test]
fn offset_counts_steps_from_the_least_value() {
    let parts: &[&[u8]] = &[
        &[3 * 8, NO_REFERENCES, NO_NULLS, INTEGERS, NO_PREDICTION],
        // Base 10 and step 10 leave the words 2, 0 and 1, in 2 bits each.
        &[BIT_PACKED, 2 * 10, 10, 2, RAW, 0b01_00_10],
    ];
    check(Int32Array::from(vec![30, 10, 20]), Predictor::Offset, parts);
}

#[test]
fn delta_zigzag_and_ts_delta_s_store_differences() {
    let parts: &[&[u8]] = &[
        &[4 * 8, NO_REFERENCES, NO_NULLS, INTEGERS, NO_PREDICTION],
        &[DELTA, 2 * 30, CONSTANT, 2 * 60],
    ];
    check(Int32Array::from(vec![30, 90, 150, 210]), Predictor::DeltaZigzag, parts);
    check(TimestampSecondArray::from(vec![30, 90, 150, 210]), Predictor::TsDeltaS, parts);
}

#[test]
fn scaled_stores_decimals_as_integers() {
    let parts: &[&[u8]] = &[
        &[3 * 8, NO_REFERENCES, NO_NULLS, SCALED, NOT_WIDENED],
        // Every exponent is 2, and every correction 0.
        &[CONSTANT, 2 * 2, CONSTANT, 0],
        // 35, 15 and 25.
        &[NO_PREDICTION, BIT_PACKED, 2 * 15, 10, 2, RAW, 0b01_00_10],
    ];
    check(Float64Array::from(vec![0.35, 0.15, 0.25]), Predictor::Scaled, parts);
}

#[test]
fn lag1_zigzag_stores_the_differences_of_those_integers() {
    let parts: &[&[u8]] = &[
        &[4 * 8, NO_REFERENCES, NO_NULLS, SCALED, NOT_WIDENED],
        &[CONSTANT, 2 * 2, CONSTANT, 0],
        &[NO_PREDICTION, DELTA, 2 * 15, CONSTANT, 2 * 10],
    ];
    check(Float64Array::from(vec![0.15, 0.25, 0.35, 0.45]), Predictor::Lag1Zigzag, parts);
}

#[test]
fn float_bits_keeps_what_is_no_decimal() {
    let parts: &[&[u8]] = &[
        &[3 * 8, NO_REFERENCES, NO_NULLS, INTEGERS, NO_PREDICTION],
        &[BIT_PACKED, 2 * 10, 10, 2, RAW, 0b01_00_10],
    ];
    let tiny = [30, 10, 20].map(f32::from_bits);
    check(Float32Array::from(tiny.to_vec()), Predictor::FloatBits, parts);
}

#[test]
fn category_u8_lists_the_values_and_stores_codes() {
    let parts: &[&[u8]] = &[
        // Four rows and two entries, each of 8 bytes and 5 letters.
        &[(4 + 2) * (8 + 5), NO_REFERENCES, NO_NULLS, DICTIONARY, 2],
        &[NO_NULLS, BYTES, WITH_LENGTHS, CONSTANT, 2 * 5, 10, RAW],
        b"northsouth",
        &[NO_PREDICTION, BIT_PACKED, 0, 1, 1, RAW, 0b0010],
    ];
    let values = StringArray::from(vec!["north", "south", "north", "north"]);
    check(values, Predictor::CategoryU8, parts);
}

#[test]
fn dictionary_is_the_name_for_more_than_256_entries() {
    for (entries, predictor) in [(256, Predictor::CategoryU8), (257, Predictor::Dictionary)] {
        let values = (0..1000).map(|row| format!("shop {}", row % entries));
        let block = block(Arc::new(StringArray::from_iter_values(values)));
        assert_eq!(block.predictor, predictor);
    }
}

#[test]
fn raw_text_ends_each_value_with_a_zero() {
    let parts: &[&[u8]] =
        &[&[2 * 8 + 9, NO_REFERENCES, NO_NULLS, BYTES, TERMINATED, 9, RAW], b"ice\0snow\0"];
    check(StringArray::from(vec!["ice", "snow"]), Predictor::RawText, parts);
}

#[test]
fn nested_stores_the_lengths_and_then_a_node_of_the_items() {
    let parts: &[&[u8]] = &[
        &[(2 + 6) * 8, NO_REFERENCES, NO_NULLS, NESTED],
        &[CONSTANT, 2 * 3],
        &[NO_NULLS, INTEGERS, NO_PREDICTION, DELTA, 2 * 10, CONSTANT, 2],
    ];
    let lists = [[10, 11, 12], [13, 14, 15]].map(|items| Some(items.map(Some)));
    check(ListArray::from_iter_primitive::<Int32Type, _, _>(lists), Predictor::Nested, parts);
}
