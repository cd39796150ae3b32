//! Repairing from other copies.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use bytes::Bytes;
use permafrost_format::options::WriteOptions;
use permafrost_harness::archives;
use permafrost_harness::samples::Sample;

use crate::{byte_at, inverted};

fn without_parity(version: &str) -> Bytes {
    let column = |factor: i64| {
        Arc::new(Int64Array::from_iter_values((0..900).map(|n| n * n * factor % 1009))) as ArrayRef
    };
    let table = RecordBatch::try_from_iter([("a", column(3)), ("b", column(1010 * 7))]).unwrap();
    let options = WriteOptions::new()
        .with_level(1)
        .with_chunk_rows(300)
        .with_parity(0)
        .set("format_version", version);
    archives::write(&table, &options.unwrap()).unwrap()
}

#[track_caller]
fn assert_restores(original: &Bytes, damaged: &Bytes, copies: &[Bytes]) {
    assert!(!archives::repair(damaged, &[]).0.ok);
    let (report, after) = archives::repair(damaged, copies);
    assert!(report.repaired && after == original, "{report:?}");
}

#[test]
fn each_shard_comes_from_the_copy_that_has_it() {
    let sample = Sample::new(60_000, 2);
    let shards = |parity: usize| {
        (parity..180).step_by(2).map(|shard| sample.spans[0].range_of(shard..shard + 1))
    };
    // Every block is damaged in both. Parity makes up for the two shards that neither has.
    let both_lack = sample.spans[0].range_of(181..183);
    let [even, odd] =
        [0, 1].map(|parity| inverted(&sample.file, shards(parity).chain([both_lack.clone()])));
    assert_restores(&sample.file, &even, std::slice::from_ref(&odd));
    assert_restores(&sample.file, &even.slice(..30_000), &[odd.slice(..100), odd, even.clone()]);
}

#[test]
fn without_parity_each_block_comes_from_the_copy_that_has_it() {
    for version in ["1", "2"] {
        let file = without_parity(version);
        let chunks = archives::open(&file).unwrap().description.chunks.clone();
        let in_chunk = |chunk: usize| byte_at(chunks[chunk].body.end - 1);
        let first = inverted(&file, [in_chunk(0), in_chunk(2), byte_at(file.len() as u64 - 60)]);
        let second = inverted(&file, [in_chunk(1), byte_at(chunks[0].frame.start)]);
        assert_restores(&file, &first, std::slice::from_ref(&second));
        assert_restores(&file, &inverted(&second, [byte_at(20)]), std::slice::from_ref(&first));
        assert_restores(
            &file,
            &[&first[..], b"more"].concat().into(),
            std::slice::from_ref(&second),
        );
        let (report, after) = archives::repair(&first, &[inverted(&file, [in_chunk(2)])]);
        assert!(!report.ok && after == first, "{report:?}");
    }
}

#[test]
fn another_archive_of_the_same_rows_is_no_copy() {
    let (sample, twin) = (Sample::new(20_000, 2), Sample::new(20_000, 2));
    let refusal = |damaged: Bytes| {
        let (report, after) = archives::repair(&damaged, std::slice::from_ref(&twin.file));
        assert!(after == damaged);
        report.failure.unwrap().message
    };
    assert!(refusal(inverted(&sample.file, Some(0..9000))).contains("another archive"));
    let headless = inverted(&sample.file, [byte_at(0)]).slice(..15_000);
    assert!(refusal(headless).contains("nothing in it shows"));
}
