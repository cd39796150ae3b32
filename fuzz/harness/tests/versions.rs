//! The version that a write is asked for is the one that it gives.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use permafrost_format::options::WriteOptions;
use permafrost_harness::archives;

fn asking_for(version: &str) -> WriteOptions {
    WriteOptions::new().set("format_version", version).unwrap()
}

#[test]
fn files_are_2_1_unless_a_version_is_named() {
    let column: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    let batch = RecordBatch::try_from_iter([("n", column)]).unwrap();
    let written = |options: WriteOptions| {
        archives::open(&archives::write(&batch, &options).unwrap()).unwrap().audit().version
    };
    assert_eq!(written(WriteOptions::new()), "2.1");
    for (asked, version) in [("2.1", "2.1"), ("2", "2.1"), ("1", "1.3")] {
        assert_eq!(written(asking_for(asked)), version);
    }
}

#[test]
fn format_2_0_is_no_longer_written() {
    let error = WriteOptions::new().set("format_version", "2.0").unwrap_err();
    assert_eq!(error.to_string(), "format 2.0 is read but not written; give format_version 2");
}
