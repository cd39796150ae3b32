//! Crafted files of format 1.

use permafrost_format::ErrorKind;
use permafrost_format::limits::*;
use permafrost_harness::archives;
use permafrost_harness::draft::format1::{self as draft, Draft, body};
use permafrost_harness::draft::{compress, trailer};
use serde_json::{Map, Value, json};

use super::{Outcome, bombs, check, damaged, newer, too_large};

const CODEC: usize = 4;

fn with_stream(manifest: Value, rows: u32, stream: &[u8]) -> Draft {
    Draft {
        settings: [1, 3, 0, 0, 1, 0],
        manifest: manifest.to_string().into(),
        chunks: vec![(rows, compress(body(&[("a", stream)])))],
        ..Draft::default()
    }
}

fn integers() -> Value {
    json!({"predictor": "delta_zigzag", "dtype": "int64"})
}

pub(super) fn plain() -> Draft {
    with_stream(json!({"a": integers()}), 3, &20u32.to_le_bytes().repeat(3))
}

fn with_entry(key: &str, value: impl Into<Value>) -> Vec<u8> {
    plain().finish(|index| index[0][key] = value.into())
}

fn with_manifest(manifest: impl Into<Vec<u8>>) -> Vec<u8> {
    Draft { manifest: manifest.into(), ..plain() }.finish(|_| ())
}

fn wide(columns: usize, chunks: usize) -> Draft {
    let members = (0..columns).map(|column| format!(r#""{column}":{{"predictor":"raw_text"}}"#));
    let manifest = format!("{{{}}}", members.collect::<Vec<_>>().join(",")).into();
    Draft { manifest, chunks: vec![Default::default(); chunks], ..plain() }
}

#[test]
fn headers_above_the_limits_are_refused() {
    let mut file = plain().finish(|_| ());
    file[16..20].copy_from_slice(&(MAX_HEADER_BYTES as u32).to_be_bytes());
    check("v1_header_bytes", file, damaged("32 MiB"));
    let objects = "{".repeat(MAX_HEADER_ENTRIES / 4 + 1);
    check("v1_header_entries", with_manifest(objects), too_large("entries"));
}

#[test]
fn too_many_columns_are_refused() {
    let error = archives::open(&wide(MAX_COLUMNS + 1, 0).finish(|_| ()).into()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
}

#[test]
fn indexes_above_the_limits_are_refused() {
    let objects = "{".repeat(MAX_INDEX_ENTRIES / 16 + 1);
    let file = [plain().header(), draft::tail(objects.as_bytes())].concat();
    check("v1_index_entries", file, too_large("entries"));
    check("v1_chunk_rows", with_entry("row_end", MAX_CHUNK_ROWS), too_large("rows"));
    let stored = with_entry("byte_len", MAX_STORED_CHUNK_BYTES + 1);
    check("v1_stored_chunk_bytes", stored, too_large("stored size"));

    let length = MAX_INDEX_BYTES + 1;
    let trailer = trailer((length as u32).to_be_bytes(), &[0; 32]);
    let file = [plain().header(), vec![0; length], trailer].concat();
    let error = archives::open(&file.into()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
}

#[test]
fn too_many_streams_or_keys_are_refused() {
    let side = MAX_FORMAT_1_STREAMS.isqrt() + 1;
    check("v1_streams", wide(side, side).finish(|_| ()), too_large("chunks times columns"));
    let side = MAX_FORMAT_1_KEYS.isqrt() + 1;
    let keys: Map<String, Value> = (0..side).map(|name| (name.to_string(), "x".into())).collect();
    let file = wide(side, side).finish(|index| index[0]["partition_keys"] = keys.into());
    check("v1_keys", file, too_large("partition columns"));
}

#[test]
fn misplaced_chunks_are_refused() {
    let mut twice = plain();
    twice.chunks.push(twice.chunks[0].clone());
    let overlapping =
        twice.finish(|index| index[1]["byte_offset"] = index[0]["byte_offset"].clone());
    check("v1_overlapping_chunks", overlapping, damaged("chunks overlap"));
    let overlapping = twice.finish(|index| index[1]["row_start"] = 0.into());
    check("v1_overlapping_rows", overlapping, damaged("row ranges overlap"));
    check("v1_offset_out_of_range", with_entry("byte_offset", u64::MAX), damaged("gap"));
    check("v1_length_out_of_range", with_entry("byte_len", 1 << 20), damaged("fill the file"));
    check("v1_rows_not_stored", with_entry("row_end", MAX_CHUNK_ROWS - 1), damaged("3 values"));
}

#[test]
fn zstd_bombs_are_refused() {
    for (name, is_declared) in [("v1_zstd_bomb", true), ("v1_zstd_bomb_undeclared", false)] {
        let draft = Draft { chunks: vec![(3, bombs::zstd(2048, is_declared))], ..plain() };
        check(name, draft.finish(|_| ()), too_large("decompressed size"));
    }
    let manifest = json!({"a": integers(), "__col_codecs__": {"a": 1}});
    let draft = with_stream(manifest, 3, &bombs::zstd(2048, true));
    check("v1_zstd_bomb_in_column", draft.finish(|_| ()), too_large("decompressed size"));
}

#[test]
fn an_xz_bomb_is_refused() {
    let mut draft = Draft { chunks: vec![(3, bombs::xz(520))], ..plain() };
    draft.settings[CODEC] = 2;
    check("v1_xz_bomb", draft.finish(|_| ()), too_large("decompressed size"));
}

#[test]
fn a_long_category_in_many_rows_is_refused() {
    let manifest = json!({"a": {"predictor": "category_u8", "categories": ["x".repeat(16 << 10)]}});
    let rows = MAX_FORMAT_1_DECODED_BYTES / (16 << 10) + 1;
    let draft = with_stream(manifest, rows as u32, &vec![0; rows]);
    check("v1_category_bomb", draft.finish(|_| ()), too_large("decoded size"));
}

#[test]
fn later_versions_are_told_from_damage() {
    let mut draft = plain();
    draft.settings[1] = 4;
    check("v1_later_version", draft.finish(|_| ()), newer("format 1.4"));
    let manifest = json!({"a": {"predictor": "oracle"}}).to_string();
    check("v1_unknown_predictor", with_manifest(manifest), newer("oracle"));
    check("v1_unknown_index_field", with_entry("colour", "blue"), Outcome::Readable);
}

#[test]
fn an_index_with_false_bounds_opens() {
    check("v1_bounds", with_entry("partition_bounds", json!({"a": ["0", "5"]})), Outcome::Lying);
}

#[test]
fn a_bound_that_is_no_number_is_refused() {
    let bounds = json!({"a": ["0", "1".repeat(50_000)]});
    check("v1_endless_bound", with_entry("partition_bounds", bounds), damaged("bound"));
}
