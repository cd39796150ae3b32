//! Reading sealed bytes in every way that the layers above do, and checking what comes back.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::FilterBuilder;
use arrow::datatypes::DataType;
use bytes::Bytes;

use crate::error::Result;
use crate::format::salvage::to_batch;
use crate::format::{
    Access, ChunkColumns, Description, Header, Parsed, SuspectFile, bound_type, parse_header,
    parse_index, sha256, slice_at, v2,
};
use crate::options::Key;

pub(in crate::format) const KEY: [u8; 32] = [7; 32];

pub(in crate::format) fn access(header: &Header, verify: bool) -> Result<Access> {
    header.access(verify, || Key::new(KEY).map(Some))
}

fn whole<T>(parsed: Parsed<T>) -> T {
    match parsed {
        Parsed::Done(parsed) => parsed,
        Parsed::Needs(bytes) => panic!("it has the whole file, but asks for {bytes} bytes"),
    }
}

pub(in crate::format) fn open_header(file: &[u8]) -> Result<Header> {
    parse_header(file, file, file.len() as u64).map(whole)
}

pub(in crate::format) fn open(file: &[u8]) -> Result<Description> {
    parse_index(&open_header(file)?, file, file.len() as u64).map(whole)
}

/// Opens an index as if `start` bytes stood before it.
pub(in crate::format) fn index(header: &Header, tail: &[u8], start: u64) {
    let Ok(description) = parse_index(header, tail, start + tail.len() as u64).map(whole) else {
        return;
    };
    let chunks = description.chunks.len();
    for (info, field) in description.columns.iter().zip(header.schema.fields()) {
        assert_eq!(info.null_counts.len(), chunks);
        check_array(&info.min, &bound_type(field.data_type()), chunks);
        check_array(&info.max, &bound_type(field.data_type()), chunks);
    }
    for (chunk, info) in description.chunks.iter().enumerate() {
        assert!(header.length <= info.frame.start && info.frame.end <= start);
        for column in 0..description.columns.len() {
            let ranges = description.ranges(chunk, &[column], true);
            let inside =
                |range: &Range<u64>| info.frame.start <= range.start && range.end <= info.frame.end;
            assert!(ranges.iter().all(inside) && inside(&description.chunk_head(chunk)));
            description.decoding_bytes(chunk, &[column]);
        }
    }
    description.memory_size();
}

fn check_array(array: &ArrayRef, data_type: &DataType, rows: usize) {
    assert_eq!((array.data_type(), array.len()), (data_type, rows));
    array.to_data().validate_full().unwrap();
}

/// Decodes a column whole, and then the rows that the bits of `pattern` select.
pub(in crate::format) fn column(
    columns: &mut dyn ChunkColumns,
    column: usize,
    data_type: &DataType,
    rows: usize,
    pattern: u8,
) -> Option<ArrayRef> {
    let all = columns.column(column, None).ok()?;
    check_array(&all, data_type, rows);
    all.logical_null_count();
    let is_selected = |row: &usize| pattern >> (row % 8) & 1 == 1;
    let mask = BooleanArray::from((0..rows).map(|row| is_selected(&row)).collect::<Vec<_>>());
    let predicate = FilterBuilder::new(&mask).optimize().build();
    match columns.column(column, Some(&predicate)) {
        Ok(some) => {
            check_array(&some, data_type, predicate.count());
            for (place, row) in (0..rows).filter(is_selected).enumerate().take(8) {
                assert!(some.slice(place, 1).to_data() == all.slice(row, 1).to_data());
            }
        }
        // Format 1 counts both decodings against the chunk's limit.
        Err(error) => assert_eq!(error.kind(), crate::error::ErrorKind::LimitExceeded, "{error}"),
    }
    Some(all)
}

/// All the rows, as a scan reads them.
pub(in crate::format) fn scan(file: &Bytes, verify: bool) -> Result<Vec<RecordBatch>> {
    let description = open(file)?;
    let access = access(&description.header, verify)?;
    let fetch = |range| Ok(slice_at(file, 0, range));
    let all: Vec<usize> = (0..description.columns.len()).collect();
    let read = |chunk: usize| {
        let mut columns = description.open_chunk(chunk, &all, &access, &fetch)?;
        let rows = description.chunks[chunk].rows;
        to_batch(&description.header, rows, |column| columns.column(column, None))
    };
    (0..description.chunks.len()).map(read).collect()
}

/// Whether every byte matches its digest.
pub(in crate::format) fn verifies(file: &Bytes) -> Result<bool> {
    let description = open(file)?;
    let bytes = |range: &Range<u64>| slice_at(file, 0, range.clone());
    let mut all_match = true;
    for chunk in 0..description.chunks.len() {
        for check in description.chunk_checks(chunk, &bytes(&description.chunk_head(chunk)))? {
            all_match &= sha256(&[&bytes(&check.range)]) == check.digest;
        }
    }
    for frame in &description.other_frames {
        v2::check_other_frame(&description, frame, &bytes(&frame.range))?;
    }
    Ok(all_match)
}

/// The number of rows that a salvage finds.
pub(in crate::format) fn rescue(file: &Bytes) -> Result<usize> {
    let fetch = |range| Ok(slice_at(file, 0, range));
    let mut rows = 0;
    if let Some(suspect) = SuspectFile::open(file.len() as u64, &fetch, &mut Vec::new())? {
        suspect.rescue(&access(&suspect.header, true)?, &fetch, &mut |rescued| {
            rows += rescued.batch.num_rows();
            Ok(())
        })?;
    }
    Ok(rows)
}

/// Scans, verifies and rescues a file, and rescues it again without its end.
pub(in crate::format) fn file(file: Vec<u8>, verify: bool, cut: u8) {
    let file = Bytes::from(file);
    let _ = (scan(&file, verify), verifies(&file), rescue(&file));
    let _ = rescue(&file.slice(..file.len().saturating_sub(1 + 8 * usize::from(cut))));
}
