//! Encrypted files that someone without the key has changed, recomputing every plain digest.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use bytes::Bytes;
use permafrost_format::ErrorKind;
use permafrost_format::encryption::Key;
use permafrost_format::options::WriteOptions;
use permafrost_harness::archives::{self, KEY};
use permafrost_harness::draft::encrypted::Forgery;
use serde_json::Value;

/// Three chunks of two rows, whose blocks all have one length.
fn original() -> Bytes {
    let column = |first: i64| {
        Arc::new(Int64Array::from_iter_values((0..6).map(|row| first + row / 2))) as ArrayRef
    };
    let table = RecordBatch::try_from_iter([("a", column(10)), ("b", column(20))]).unwrap();
    let options = WriteOptions::new().with_chunk_rows(2).with_parity(0).with_retention_days(7);
    let options = options.with_encrypt(true).with_key(Key::new(KEY).unwrap());
    archives::write(&table, &options).unwrap()
}

fn forged(change: impl FnOnce(&mut Forgery)) -> Bytes {
    let mut forgery = Forgery::of(&original());
    change(&mut forgery);
    forgery.to_bytes().into()
}

#[track_caller]
fn assert_refused(file: Bytes) {
    assert!(archives::verify(&file, false).ok, "the plain digests are right");
    for verify in [true, false] {
        let error = archives::scan(&file, verify).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
        assert!(error.to_string().contains("fails authentication"), "{error}");
    }
    let report = archives::verify(&file, true);
    assert!(!report.ok && !report.repairable, "{report:?}");
}

#[test]
fn a_file_that_is_put_together_unchanged_is_the_same() {
    let file = original();
    assert_eq!(Forgery::of(&file).to_bytes(), file);
    assert_eq!(archives::scan(&file, true).unwrap().len(), 3);
}

#[test]
fn any_changed_byte_of_a_block_is_refused() {
    for position in 0..Forgery::of(&original()).chunks[1].blocks[0].len() {
        assert_refused(forged(|file| file.chunks[1].blocks[0][position] ^= 1));
    }
}

#[test]
fn moved_blocks_and_chunks_are_refused() {
    assert_refused(forged(|file| file.chunks[0].blocks.swap(0, 1)));
    assert_refused(forged(|file| {
        let [first, second, _] = &mut file.chunks[..] else { panic!() };
        std::mem::swap(&mut first.blocks, &mut second.blocks);
    }));
    let twin = Forgery::of(&original());
    assert_refused(forged(|file| file.chunks[2].blocks[1] = twin.chunks[2].blocks[1].clone()));
}

fn without_last_chunk() -> Bytes {
    forged(|file| {
        file.chunks.pop();
        file.spare[0] = 4;
        let mut index: Value = serde_json::from_slice(&file.visible_index()).unwrap();
        for array in ["/frame_kinds", "/frame_lengths", "/chunk_rows", "/stored/0", "/stored/1"] {
            index.pointer_mut(array).unwrap().as_array_mut().unwrap().remove(2);
        }
        file.set_visible_index(index.to_string().as_bytes());
    })
}

#[test]
fn a_dropped_chunk_is_refused_and_no_salvage_calls_it_complete() {
    assert_refused(without_last_chunk());
    let (report, saved) = archives::salvage(&without_last_chunk()).unwrap();
    assert_eq!((report.complete, report.rows_saved, report.is_encrypted), (false, 4, true));
    assert!(archives::open(&saved).unwrap().audit().locked);
}

#[test]
fn a_changed_header_or_index_is_refused() {
    assert_refused(forged(|file| {
        let settings = String::from_utf8(file.visible_settings.clone()).unwrap();
        file.visible_settings = settings.replace("days\":7", "days\":1").into();
    }));
    assert_refused(forged(|file| file.header_rest[20] ^= 1));
    assert_refused(forged(|file| file.index_ciphertext[20] ^= 1));
}
