//! Files that try to make a salvage hash the same bytes over and over.

use std::cell::Cell;

use bytes::Bytes;
use permafrost_format::read::SuspectFile;

use super::{VALUES, format1, format2};

const FILE_BYTES: usize = 256 << 10;

/// Rescues the one chunk of a file, and checks how much was fetched in all.
fn check_search(file: Vec<u8>) {
    let (file, fetched) = (Bytes::from(file), Cell::new(0));
    let fetch = |range: std::ops::Range<u64>| {
        fetched.set(fetched.get() + range.end - range.start);
        Ok(file.slice(range.start as usize..range.end as usize))
    };
    let suspect = SuspectFile::open(file.len() as u64, &fetch, &mut Vec::new()).unwrap().unwrap();
    let mut rows = 0;
    let access = suspect.header.access(true, || Ok(None)).unwrap();
    let total = suspect.rescue(&access, &fetch, false, &mut |rescued| {
        rows += rescued.batch.num_rows();
        Ok(())
    });
    assert!(total.is_ok());
    assert_eq!(rows, VALUES.len());
    assert!(fetched.get() < 80 << 20, "{} bytes were fetched", fetched.get());
}

#[test]
fn false_starts_in_format_1_end_the_search() {
    let mut file = format1::plain().finish(|_| ());
    while file.len() < FILE_BYTES {
        // Each ends where another begins.
        file.extend((FILE_BYTES as u32 / 2 + 4).to_be_bytes());
        file.extend(b"\x28\xb5\x2f\xfd");
    }
    check_search(file);
}

#[test]
fn false_starts_in_format_2_end_the_search() {
    let mut file = format2::plain(1).bytes;
    while file.len() < FILE_BYTES {
        let (offset, length) = (file.len() as u64, FILE_BYTES as u32 / 2);
        let lengths = [length.to_le_bytes(), (length - 100).to_le_bytes()].concat();
        file.extend([&b"\xf5PFR\x01"[..], &[0; 16], &offset.to_le_bytes(), &lengths].concat());
    }
    check_search(file);
}
