//! Flips, bursts, zeroed pages and cut tails.

use permafrost_format::options::WriteOptions;
use permafrost_format::{ErrorKind, Layer};
use permafrost_harness::samples::{self, Sample};
use permafrost_harness::{archives, draft};

use crate::{byte_at, inverted};

/// Two stripes of shards that are not whole pages.
const TWO_STRIPES: usize = 900_000;

#[test]
fn a_flip_in_any_byte_is_undone() {
    let sample = Sample::new(400, 2);
    for position in 0..sample.file.len() {
        let mut flipped = sample.file.to_vec();
        flipped[position] ^= 1 << (position % 8);
        assert!(sample.survives(flipped), "at {position}");
    }
}

#[test]
fn any_cut_is_undone_unless_it_reaches_the_last_span() {
    let sample = Sample::in_spans(1000, 2, 1000);
    assert_eq!(sample.spans.len(), 2);
    let end = sample.spans[1].end() as usize;
    for length in (0..end).step_by(37).chain(end - 1..sample.file.len()) {
        assert_eq!(sample.survives(sample.file.slice(..length)), length >= end, "at {length}");
    }
}

#[test]
fn a_burst_is_undone_up_to_two_shards_less_than_the_parity() {
    for (bytes, percent) in [(60_000, 2), (60_000, 50), (TWO_STRIPES, 2)] {
        let sample = Sample::new(bytes, percent);
        let span = sample.spans[0];
        let parity = u64::from(span.rows * span.stripes * span.shard);
        let limit = parity - 2 * u64::from(span.shard);
        let last = sample.file.len() as u64 - limit;
        for start in [0, 5001, span.end() - limit, span.end() - limit / 2, span.end() - 1, last] {
            let burst = inverted(&sample.file, Some(start..start + limit));
            assert!(sample.survives(burst), "{span:?} at {start}");
        }
        assert!(sample.survives(inverted(&sample.file, Some(0..parity))));
        assert!(!sample.survives(inverted(&sample.file, Some(0..parity + 1))));
    }
}

#[test]
fn a_stripe_loses_as_many_shards_as_it_has_rows_whether_data_or_parity() {
    let sample = Sample::new(TWO_STRIPES, 2);
    let span = sample.spans[0];
    assert_eq!((span.stripes, span.rows), (2, 4));
    let data = |stripe: usize, column: usize| {
        let shard = span.shard_at(stripe, 5 + 40 * column).unwrap();
        byte_at(span.range_of(shard..shard + 1).start)
    };
    let parity = |stripe: usize, row: usize| byte_at(span.parity_range(stripe, row).start);
    let mut flips: Vec<_> = (0..4).map(|column| data(0, column)).collect();
    flips.extend([data(1, 0), data(1, 3), parity(1, 0), parity(1, 2)]);
    assert!(sample.survives(inverted(&sample.file, flips.clone())));
    for one_more in [data(0, 4), parity(1, 3)] {
        let damaged = inverted(&sample.file, flips.iter().cloned().chain([one_more]));
        assert!(!sample.survives(damaged.clone()));
        let error = archives::scan(&damaged, true).unwrap_err();
        assert_eq!((error.kind(), error.layer()), (ErrorKind::Damaged, Some(Layer::Chunk(0))));
    }
}

#[test]
fn any_zeroed_page_is_undone() {
    let sample = Sample::new(60_000, 10);
    for page in 0..sample.file.len().div_ceil(4096) {
        let mut zeroed = sample.file.to_vec();
        zeroed.iter_mut().skip(page * 4096).take(4096).for_each(|byte| *byte = 0);
        assert!(sample.survives(zeroed), "page {page}");
    }
}

#[test]
fn every_span_is_found_without_header_index_and_trailer() {
    let sample = Sample::in_spans(40_000, 10, 12_000);
    assert_eq!(sample.spans.len(), 4);
    let flips = sample.spans.iter().flat_map(|span| {
        let [first, second] = span.checksum_tables();
        // The first table is gone, and the second is wrong about another shard.
        [byte_at(span.start), span.end()..first.end, byte_at(second.start + 8)]
    });
    let damaged = inverted(&sample.file, flips).slice(..sample.spans[3].frames_end() as usize);
    assert!(sample.survives(damaged.clone()));
    let (report, saved) = archives::salvage(&damaged).unwrap();
    assert!(report.complete && report.damage.len() == 2, "{report:?}");
    assert_eq!(archives::scan(&saved, true).unwrap(), sample.chunks);
    assert_eq!(archives::open(&saved).unwrap().audit().parity_pct, 10);
}

#[test]
fn salvage_uses_the_parity_that_is_left() {
    let sample = Sample::in_spans(40_000, 10, 12_000);
    let flips = sample.spans.iter().map(|span| byte_at(span.start + 5000));
    let damaged = inverted(&sample.file, flips).slice(..sample.spans[3].start as usize + 6000);
    assert!(!sample.survives(damaged.clone()));
    let (_, saved) = archives::salvage(&damaged).unwrap();
    assert_eq!(archives::scan(&saved, true).unwrap(), sample.chunks[..3]);
}

#[test]
fn an_index_is_not_rebuilt_on_a_span_that_is_beyond_repair() {
    let sample = Sample::new(60_000, 2);
    let cut = sample.spans[0].checksum_tables()[0].end as usize;
    let damaged = inverted(&sample.file, [byte_at(30_000)]).slice(..cut);
    // Its fingerprint would be wrong.
    assert_eq!(archives::open(&damaged).unwrap_err().layer(), Some(Layer::Truncated));
    assert!(!sample.survives(damaged));
}

#[test]
fn what_is_not_bit_rot_is_left_alone() {
    let (sample, other) = (Sample::new(20_000, 50), Sample::new(500, 2));
    let (file, middle) = (&sample.file, 10_000);
    assert!(!sample.survives([file, &other.file[..]].concat()));
    assert!(!sample.survives([&other.file[..], &file[other.file.len()..]].concat()));
    assert!(!sample.survives([&file[..middle], &file[middle + 1..]].concat()));
    assert!(!sample.survives([&file[..middle], b"x", &file[middle..]].concat()));
}

#[test]
fn reading_counts_what_it_repairs_and_can_be_told_not_to() {
    let sample = Sample::new(20_000, 2);
    let damaged = inverted(&sample.file, [0..3, 2000..2005]);
    let archive = archives::open(&damaged).unwrap();
    assert_eq!(archive.description.bytes_repaired, 3);
    assert_eq!(archives::repair(&damaged, &[]).0.bytes_repaired, 8);
    let strict = archives::read_options(true).with_repair(false);
    assert_eq!(archives::reader(&archive, &strict).err().unwrap().layer(), Some(Layer::Header));
    let archive = archives::open(&inverted(&sample.file, Some(2000..2005))).unwrap();
    let error = archives::wait(archives::reader(&archive, &strict).unwrap().read(0)).unwrap_err();
    assert_eq!(error.layer(), Some(Layer::Chunk(0)));
}

#[test]
fn parity_is_the_default_of_the_versions_that_have_it() {
    let sample = Sample::new(20_000, 2);
    let index: serde_json::Value =
        serde_json::from_slice(&draft::format2::index_json(&sample.file)).unwrap();
    assert_eq!(index["frame_kinds"], serde_json::json!([1, 1, 1, 1, 2, 6, 4, 5, 4]));
    assert!(Sample::new(20_000, 0).spans.is_empty());
    let write = |options: WriteOptions| archives::write(&samples::table(10), &options);
    let percent = |options| archives::open(&write(options).unwrap()).unwrap().audit().parity_pct;
    assert_eq!([WriteOptions::new(), WriteOptions::new().with_parity(0)].map(percent), [2, 0]);
    let old = WriteOptions::new().set("format_version", "1").unwrap();
    assert_eq!(
        write(old.with_parity(2)).unwrap_err().to_string(),
        "parity needs format_version 2, not 1"
    );
    assert_eq!(
        write(WriteOptions::new().with_parity(51)).unwrap_err().kind(),
        ErrorKind::InvalidOption
    );
}
