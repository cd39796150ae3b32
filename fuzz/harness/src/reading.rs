//! Reading a file in every way, and checking what comes back. Each function says whether the
//! file was accepted.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::FilterBuilder;
use arrow::datatypes::DataType;
use bytes::Bytes;
use permafrost_core::file::LoadedChunk;
use permafrost_format::layout::bound_type;
use permafrost_format::read::OpenChunk;
use permafrost_format::{ErrorKind, Result};

use crate::archives;

/// The selected rows that are compared with those of the whole column.
const COMPARED_ROWS: usize = 8;

/// Opens a file, and checks that all its index points to lies inside it.
pub(crate) fn index(file: Vec<u8>) -> bool {
    let size = file.len() as u64;
    let Ok(archive) = archives::open(&file.into()) else {
        return false;
    };
    let description = &archive.description;
    let chunks = description.chunks.len();
    for (info, field) in description.columns.iter().zip(description.header.schema.fields()) {
        assert_eq!(info.null_counts.len(), chunks);
        check_array(&info.min, &bound_type(field.data_type()), chunks);
        check_array(&info.max, &bound_type(field.data_type()), chunks);
    }
    for (chunk, info) in description.chunks.iter().enumerate() {
        assert!(description.header.length <= info.frame.start && info.frame.end <= size);
        let is_inside =
            |range: &Range<u64>| info.frame.start <= range.start && range.end <= info.frame.end;
        assert!(is_inside(&description.header.chunk_head(info)));
        for column in 0..description.columns.len() {
            assert!(description.ranges(chunk, &[column], true).iter().all(is_inside));
            description.decoding_bytes(chunk, &[column]);
        }
    }
    description.memory_size();
    assert_eq!(archive.audit().n_chunks, chunks);
    true
}

/// Decodes each column of the first chunk whole, and then the rows that the bits of `pattern` select.
pub(crate) fn columns(file: &Bytes, pattern: u8) -> bool {
    let read = || {
        let archive = archives::open(file)?;
        let reader = archives::reader(&archive, &archives::read_options(false))?;
        let decode = move |loaded: &LoadedChunk| {
            loaded.with_columns(|chunk| {
                let Some(mut chunk) = chunk else { return Ok(()) };
                let rows = archive.description.chunks[0].rows;
                let fields = archive.description.header.schema.fields().iter().enumerate();
                let outcomes = fields.map(|(index, field)| {
                    column(&mut chunk, index, field.data_type(), rows, pattern)
                });
                // A column that is refused must not hide those after it.
                outcomes.fold(Ok(()), Result::and)
            })
        };
        archives::wait(async { reader.start(0, decode).await?.await })
    };
    read().is_ok()
}

fn column(
    chunk: &mut OpenChunk,
    column: usize,
    data_type: &DataType,
    rows: usize,
    pattern: u8,
) -> Result<()> {
    let all = chunk.column(column, None)?;
    check_array(&all, data_type, rows);
    all.logical_null_count();
    let is_selected = |row: &usize| pattern >> (row % 8) & 1 == 1;
    let mask = BooleanArray::from((0..rows).map(|row| is_selected(&row)).collect::<Vec<_>>());
    let predicate = FilterBuilder::new(&mask).optimize().build();
    match chunk.column(column, Some(&predicate)) {
        Ok(some) => {
            check_array(&some, data_type, predicate.count());
            for (place, row) in (0..rows).filter(is_selected).enumerate().take(COMPARED_ROWS) {
                assert!(some.slice(place, 1).to_data() == all.slice(row, 1).to_data());
            }
        }
        // Format 1 counts both decodings against the chunk's limit.
        Err(error) => assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{error}"),
    }
    Ok(())
}

fn check_array(array: &ArrayRef, data_type: &DataType, rows: usize) {
    assert_eq!((array.data_type(), array.len()), (data_type, rows));
    array.to_data().validate_full().unwrap();
}

/// Scans, verifies and salvages a file, and does the latter two again without its end.
pub(crate) fn file(file: Vec<u8>, verify: bool, cut: u8, is_writable: bool) -> bool {
    let file = Bytes::from(file);
    let shortened = file.slice(..file.len().saturating_sub(1 + 8 * usize::from(cut)));
    let is_read = archives::scan(&file, verify).is_ok();
    let is_intact = archives::verify(&file, false).ok;
    archives::verify(&file, true);
    assert!(!archives::verify(&shortened, false).ok);
    // Writing takes far longer than reading, so half of the inputs go without it.
    if !(is_writable && verify) {
        return is_read && is_intact;
    }
    let _ = archives::salvage(&shortened);
    let is_saved = archives::salvage(&file).is_ok_and(|(report, _)| report.complete);
    is_read && is_intact && is_saved
}
