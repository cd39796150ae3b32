//! The version that a write is asked for is the one that it gives.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use permafrost_core::internal::WriteOptionsExt;
use permafrost_core::{FormatVersion, WriteOptions};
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
    for (asked, version) in [("2.1", "2.1"), ("2", "2.0"), ("2.0", "2.0"), ("1", "1.3")] {
        assert_eq!(written(asking_for(asked)), version);
    }
}

#[test]
fn an_option_is_refused_with_a_version_that_lacks_it() {
    assert!(WriteOptions::new().require_version("x", FormatVersion::V2_1).is_ok());
    let error = asking_for("2.0").require_version("x", FormatVersion::V2_1).unwrap_err();
    assert_eq!(error.to_string(), "x needs format_version 2.1, not 2");
}
