//! Parity, healing and repair, against every kind of damage up to the limit and just past it.

mod copies;
mod damage;
mod partial;
mod stores;

use std::ops::Range;

use bytes::Bytes;

/// `file` with every byte of `ranges` changed.
fn inverted(file: &Bytes, ranges: impl IntoIterator<Item = Range<u64>>) -> Bytes {
    let mut bytes = file.to_vec();
    for range in ranges {
        bytes[range.start as usize..range.end as usize].iter_mut().for_each(|byte| *byte = !*byte);
    }
    bytes.into()
}

fn byte_at(offset: u64) -> Range<u64> {
    offset..offset + 1
}
