//! Crafted headers and indexes of format 2.

use arrow::datatypes::{DataType, Field, Schema};
use permafrost_format::layout::v2::schema_json;
use permafrost_format::limits::*;
use permafrost_harness::draft::compress;
use permafrost_harness::draft::format2::{self as draft, Draft};
use serde_json::{Value, json};

use super::{Outcome, VALUES, bombs, check, damaged, newer, too_large};

pub(super) fn schema(data_type: DataType, columns: usize) -> Schema {
    let field = |column| Field::new(format!("c{column}"), data_type.clone(), true);
    Schema::new((0..columns).map(field).collect::<Vec<_>>())
}

fn filled(mut draft: Draft, columns: usize) -> Draft {
    // 24 decoded bytes, no references, no nulls, integers, no prediction; then the differences
    // from 10, which are all 10.
    let block = [24, 0, 0, 0, 0, 1, 20, 0, 20];
    draft.chunk(VALUES.len() as u32, &vec![block.as_slice(); columns], |_| ());
    draft
}

pub(super) fn plain(columns: usize) -> Draft {
    filled(Draft::of(&schema(DataType::Int64, columns)), columns)
}

fn with_index(columns: usize, edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut draft = plain(columns);
    edit(&mut draft.index);
    draft.finish()
}

fn with_header(version: [u8; 2], settings: &Value, stored_schema: &[u8]) -> Vec<u8> {
    let header = draft::header(version, settings.to_string().as_bytes(), stored_schema);
    filled(Draft::new(header, 1), 1).finish()
}

fn with_settings(version: [u8; 2], edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut settings = draft::settings();
    edit(&mut settings);
    with_header(version, &settings, &compress(schema_json(&schema(DataType::Int64, 1)).unwrap()))
}

fn with_fields(fields: &str) -> Vec<u8> {
    with_header([2, 0], &draft::settings(), &compress(format!(r#"{{"fields":[{fields}]}}"#)))
}

const FIELD: &str = r#"{"name":"a","type":"int64","nullable":true}"#;

#[test]
fn headers_above_the_limits_are_refused() {
    let mut file = plain(1).finish();
    file[4..8].copy_from_slice(&(MAX_HEADER_BYTES as u32 + 1).to_le_bytes());
    check("v2_header_bytes", file, damaged("32 MiB"));
    let objects = "{".repeat(MAX_HEADER_ENTRIES / 4);
    check("v2_header_entries", with_fields(&objects), too_large("entries"));
    let string = format!("\"{}\"", "x".repeat(MAX_JSON_STRING_BYTES));
    check("v2_string_bytes", with_fields(&string), too_large("string"));
    let list = r#"{"name":"a","type":"list","nullable":true,"children":["#;
    let nested =
        |depth: usize| with_fields(&[&list.repeat(depth), FIELD, &"]}".repeat(depth)].concat());
    check("v2_nesting", nested(MAX_NESTING + 1), too_large("nesting"));
    check("v2_endless_nesting", nested(10_000), damaged("recursion"));
}

#[test]
fn too_many_columns_are_refused() {
    check("v2_columns", with_fields(&vec![FIELD; MAX_COLUMNS + 1].join(",")), too_large("columns"));
}

#[test]
fn names_that_are_ambiguous_or_missing_are_refused() {
    check("v2_repeated_name", with_fields(&[FIELD; 2].join(",")), damaged("one name"));
    let file = with_settings([2, 0], |settings| settings["partition_by"] = json!(["other"]));
    check("v2_missing_partition_column", file, damaged("partition column"));
}

#[test]
fn indexes_with_too_many_entries_are_refused() {
    let objects = |entries: usize| compress("{".repeat(entries / 4 + 1));
    let file = plain(1).finish_with(&objects(MAX_HEADER_ENTRIES + 1000));
    check("v2_index_entries", file, too_large("entries"));
    // Only a large file may have all the entries that the limit allows.
    let mut draft = plain(1);
    draft.frame(99, &[], &vec![0; MAX_INDEX_ENTRIES]);
    check("v2_large_index", draft.finish_with(&objects(MAX_INDEX_ENTRIES)), too_large("12000000"));
}

#[test]
fn chunks_above_the_limits_are_refused() {
    let file = with_index(1, |index| index["chunk_rows"][0] = (MAX_CHUNK_ROWS + 1).into());
    check("v2_chunk_rows", file, too_large("rows"));
    let file = with_index(2, |index| index["columns"][0]["decoded"][0] = MAX_CHUNK_BYTES.into());
    check("v2_chunk_bytes", file, too_large("decoded size"));
    let grow = |length: &mut Value| {
        *length = (length.as_u64().unwrap() + MAX_STORED_CHUNK_BYTES as u64).into();
    };
    let file = with_index(1, |index| {
        grow(&mut index["frame_lengths"][0]);
        grow(&mut index["columns"][0]["stored"][0]);
    });
    check("v2_stored_chunk_bytes", file, too_large("stored size"));
    let file = with_index(2, |index| {
        index["chunk_rows"][0] = (MAX_REFERRING_ROWS + 1).into();
        index["columns"][0]["references"][0] = json!([1]);
    });
    check("v2_referring_rows", file, too_large("refer to each other"));
}

#[test]
fn misplaced_frames_and_blocks_are_refused() {
    let file = with_index(2, |index| index["columns"][0]["stored"][0] = u32::MAX.into());
    check("v2_block_out_of_range", file, damaged("do not fill it"));
    let file = with_index(2, |index| index["columns"][0]["stored"][0] = 0.into());
    check("v2_overlapping_blocks", file, damaged("do not fill it"));
    for (name, length) in [("v2_overlapping_frames", 70), ("v2_frame_out_of_range", 1 << 20)] {
        let mut draft = plain(1);
        draft.spare_header();
        draft.index["frame_lengths"][1] = length.into();
        check(name, draft.finish(), damaged("do not fill the file"));
    }
}

#[test]
fn bad_references_are_refused() {
    let referring = |references: &[&[u16]]| {
        with_index(5, |index| {
            for (column, others) in references.iter().enumerate() {
                index["columns"][column]["references"][0] = json!(others);
            }
        })
    };
    check("v2_reference_to_itself", referring(&[&[0]]), damaged("circular"));
    check("v2_circular_references", referring(&[&[1], &[2], &[1]]), damaged("circular"));
    check("v2_too_many_references", referring(&[&[1, 2, 3, 4]]), damaged("too many"));
    check("v2_long_reference_chain", referring(&[&[1], &[2], &[3], &[4]]), damaged("too many"));
    check("v2_reference_out_of_range", referring(&[&[5]]), damaged("does not exist"));
    check("v2_reference_not_in_block", referring(&[&[1]]), damaged("disagrees"));
}

#[test]
fn bombs_in_the_header_and_index_are_refused() {
    for (suffix, is_declared) in [("", true), ("_undeclared", false)] {
        let (bomb, outcome) = (bombs::zstd(2048, is_declared), too_large("decompressed size"));
        let file = with_header([2, 0], &draft::settings(), &bomb);
        check(&format!("v2_schema_bomb{suffix}"), file, outcome);
        check(&format!("v2_index_bomb{suffix}"), plain(1).finish_with(&bomb), outcome);
    }
}

#[test]
fn what_needs_a_later_release_says_so() {
    check("v2_later_version", with_settings([3, 0], |_| ()), newer("format 3.0"));
    // A feature may change what the rest means, so the rest need not make sense.
    let require =
        |json: &mut Value| *json = json!({"features": {"required": ["x"], "optional": []}});
    check("v2_required_feature_in_header", with_settings([2, 0], require), newer("\"x\""));
    check("v2_required_feature_in_index", with_index(1, require), newer("\"x\""));
    let file = with_index(1, |index| index["features"]["required"] = json!(["x"]));
    check("v2_required_feature_in_valid_index", file, newer("\"x\""));
    let file = with_index(1, |index| index["columns"][0]["predictor"][0] = "oracle".into());
    check("v2_unknown_predictor", file, newer("oracle"));
}

#[test]
fn what_a_later_release_may_add_is_passed_over() {
    let add = |json: &mut Value| {
        json["features"]["optional"] = json!(["x"]);
        json["x"] = json!({"y": [1]});
    };
    check("v2_optional_feature_in_header", with_settings([2, 0], add), Outcome::Readable);
    check("v2_optional_feature_in_index", with_index(1, add), Outcome::Readable);
    check("v2_later_minor_version", with_settings([2, 9], |_| ()), Outcome::Readable);
    let mut draft = Draft::of(&schema(DataType::Int64, 1));
    draft.frame(99, b"from the future", &[]);
    check("v2_unknown_frame_kind", filled(draft, 1).finish(), Outcome::Readable);
}

#[test]
fn dates_beyond_any_calendar_are_read() {
    let file = with_settings([2, 0], |settings| {
        (settings["created"], settings["retention_days"]) = (i64::MAX.into(), u32::MAX.into());
    });
    check("v2_extreme_dates", file, Outcome::Readable);
}

#[test]
fn an_index_with_false_statistics_opens() {
    let with =
        |field: &str, value: Value| with_index(1, |index| index["columns"][0][field][0] = value);
    check("v2_min", with("min", "11".into()), Outcome::Lying);
    check("v2_max", with("max", "29".into()), Outcome::Lying);
    check("v2_null_count", with("nulls", 2.into()), Outcome::Lying);
    check("v2_more_nulls_than_rows", with("nulls", 4.into()), damaged("more nulls"));
    check("v2_endless_bound", with("max", "1".repeat(1 << 20).into()), damaged("bound"));
}
