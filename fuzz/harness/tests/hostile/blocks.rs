//! Crafted blocks of format 2, spelt out byte by byte.

use arrow::datatypes::DataType;
use permafrost_format::ErrorKind;
use permafrost_format::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS};
use permafrost_harness::archives;
use permafrost_harness::draft::format2::Draft;
use permafrost_harness::draft::varint as count;

use super::format2::schema;
use super::{bombs, check, damaged, newer, too_large};

/// The start of a node without nulls, for each form.
const INTEGERS: &[u8] = &[0, 0];
const DICTIONARY: &[u8] = &[0, 2];
const BYTES: &[u8] = &[0, 3];
const NESTED: &[u8] = &[0, 5];
const NO_PREDICTION: &[u8] = &[0];

fn constant(value: usize) -> Vec<u8> {
    [vec![0], count(2 * value)].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&count(bytes.len()), bytes].concat()
}

/// A file of one block, which declares the greatest length that it may.
fn file(data_type: DataType, rows: usize, parts: &[&[u8]]) -> Vec<u8> {
    let mut draft = Draft::of(&schema(data_type, 1));
    let block = [count(MAX_CHUNK_BYTES), count(0), parts.concat()].concat();
    draft.chunk(rows as u32, &[&block], |_| ());
    draft.finish()
}

#[test]
fn compressed_streams_cannot_outgrow_their_rows() {
    const ONE_PLANE: &[u8] = &[3, 0, 1, 1];
    let plane = |codec: u8, bomb: &[u8]| {
        file(DataType::Int64, 3, &[INTEGERS, NO_PREDICTION, ONE_PLANE, &[codec], &sized(bomb)])
    };
    check("v2_zstd_bomb", plane(1, &bombs::zstd(2048, true)), damaged("zstd"));
    check("v2_zstd_bomb_undeclared", plane(1, &bombs::zstd(2048, false)), damaged("zstd"));
    check("v2_lzma2_bomb", plane(2, &bombs::lzma2(512)), damaged("LZMA2"));
    let text = [BYTES, &[0], &count(2048 << 20), &[1], &sized(&bombs::zstd(2048, true))];
    check("v2_text_bomb", file(DataType::Utf8, 1, &text), damaged("above its limit"));
}

#[test]
fn a_pco_dictionary_is_refused_before_it_is_allocated() {
    const PCO_OF_64_BITS: &[u8] = &[6, 0, 1, 8];
    // The file's header, a chunk of three values, and a dictionary of 2^25 - 1 entries.
    let pco = sized(&[&b"pco!\x03\0\0\x04\x01"[..], b"\x02\x02\0\0", b"\xf4\xff\xff\x1f"].concat());
    let file = file(DataType::Int64, 3, &[INTEGERS, NO_PREDICTION, PCO_OF_64_BITS, &pco]);
    check("v2_pco_dictionary", file, damaged("classic"));
}

#[test]
fn a_long_entry_in_many_rows_is_refused() {
    let entry =
        [BYTES, &[1], &constant(1 << 20), &count(1 << 20), &[1], &sized(&bombs::zstd(1, true))];
    let parts = [DICTIONARY, &count(1), &entry.concat(), NO_PREDICTION, &constant(0)];
    check("v2_dictionary_bomb", file(DataType::Utf8, 4096, &parts), damaged("declared length"));
}

#[test]
fn lists_of_too_many_items_are_refused() {
    let nulls = DataType::new_list(DataType::Null, true);
    let list = |rows, items| file(nulls.clone(), rows, &[NESTED, &constant(items), NESTED]);
    check("v2_list_items", list(1, MAX_CHUNK_ROWS + 1), too_large("items"));
    check("v2_list_of_nulls_bomb", list(4096, 1 << 30), damaged("too long"));
}

#[test]
fn types_of_a_huge_fixed_size_are_refused() {
    let huge = DataType::FixedSizeBinary(i32::MAX);
    check("v2_fixed_size_binary_bomb", file(huge.clone(), 1, &[]), too_large("these types"));
    let square = |item| DataType::new_fixed_size_list(item, i32::MAX, true);
    let cube = square(square(square(DataType::Null)));
    check("v2_fixed_size_list_bomb", file(cube, 1, &[NESTED; 4]), too_large("these types"));
    // These lists are empty, but Arrow reserves an item for each when it filters them.
    let parts = [NESTED, &constant(0), BYTES, &[1, 0, 0]];
    let file = file(DataType::new_list(huge, true), 4096, &parts);
    check("v2_empty_lists_of_huge_items", file, too_large("these types"));
}

#[test]
fn an_unknown_tag_is_from_a_later_release() {
    let integers = |parts: &[&[u8]]| file(DataType::Int64, 3, parts);
    check("v2_unknown_form", integers(&[&[0, 99]]), newer("form 99"));
    check("v2_unknown_prediction", integers(&[INTEGERS, &[15]]), newer("lane kind 15"));
    check("v2_unknown_lane_flag", integers(&[INTEGERS, &[0x40]]), newer("lane kind 64"));
    check("v2_unknown_packer", integers(&[INTEGERS, NO_PREDICTION, &[99]]), newer("packer 99"));
    let plane = integers(&[INTEGERS, NO_PREDICTION, &[3, 0, 1, 1, 99]]);
    check("v2_unknown_codec", plane, newer("codec 99"));
    check("v2_unknown_layout", file(DataType::Utf8, 1, &[BYTES, &[99]]), newer("layout 99"));
    check(
        "v2_unknown_precision",
        file(DataType::Float64, 1, &[&[0, 1, 99]]),
        newer("precision 99"),
    );
    check("v2_form_of_another_type", integers(&[BYTES]), damaged("cannot hold"));
}

#[test]
fn an_unknown_tag_in_a_damaged_block_is_damage() {
    let mut file = file(DataType::Int64, 3, &[INTEGERS, NO_PREDICTION, &constant(7)]);
    let end = archives::open(&file.clone().into()).unwrap().description.chunks[0].frame.end;
    file[end as usize - 2] = 99;
    for verify in [true, false] {
        let error = archives::scan(&file.clone().into(), verify).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
    }
}
