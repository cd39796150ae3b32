//! Where each shard and each frame of a span lies.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::layout::v2::frame::{CHECKSUMS, HEAD_BYTES, MAX_POSITION, PARITY};
use crate::limits::{MAX_SPAN_BYTES, MAX_SPAN_SHARDS};

/// A writer ends a span before a chunk would take it past this. A longer span survives a longer
/// burst, and takes longer to mend and more temporary space to write.
pub const WRITTEN_SPAN_BYTES: u64 = 256 << 20;
pub const CHECKSUM_BYTES: usize = 4;
/// A span's six numbers, and a checksum.
pub(super) const DESCRIPTOR_BYTES: usize = 8 + 5 * 4 + CHECKSUM_BYTES;

/// A page of most disks, so that a lost page costs few shards.
const MOST_SHARD_BYTES: usize = 4096;
/// Below this, the checksums would outweigh the parity.
const LEAST_SHARD_BYTES: usize = 256;
/// Whole vectors. It also rounds the shards of a large span up to whole pages.
const SHARD_MULTIPLE: usize = 64;
/// More would survive more scattered damage, and mending one shard would read more.
const MOST_STRIPE_DATA: usize = 200;
/// Data and parity shards of a stripe each need an element of the field to themselves.
const FIELD_SIZE: usize = 256;
/// So that even the smallest file survives damage across the border of two shards.
const LEAST_ROWS: usize = 2;
/// The parity in one frame, and so in memory at one time.
const FRAME_PARITY_BYTES: usize = 8 << 20;

/// A stretch of a file that has parity of its own. Its frames follow it.
///
/// One that was read from a file must pass [`Self::is_valid`] before anything else is asked of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: u64,
    pub length: u32,
    /// The bytes in each shard. The last data shard may be shorter.
    pub shard: u32,
    pub stripes: u32,
    /// The parity shards of each stripe.
    pub rows: u32,
    /// The length of the spare index frame with which a file's last span ends; 0 in the others.
    pub spare_index: u32,
}

impl Span {
    /// The span over `range` that spends about `percent` of it, from 1 to 50, on parity.
    pub fn new(range: Range<u64>, percent: u32, spare_index: u32) -> Self {
        let length = (range.end - range.start) as usize;
        let percent = percent as usize;
        let most_data = (FIELD_SIZE * 100 / (100 + percent)).min(MOST_STRIPE_DATA);
        // Shards shrink until the stripes are full, or rounding the rows up would cost more.
        let stripes = length.div_ceil(most_data * MOST_SHARD_BYTES);
        let shard = length.div_ceil(stripes * most_data).next_multiple_of(SHARD_MULTIPLE);
        let shard = shard.max(LEAST_SHARD_BYTES);
        let data = length.div_ceil(shard).div_ceil(stripes);
        let rows = (data * percent).div_ceil(100).max(LEAST_ROWS);
        Self {
            start: range.start,
            length: length as u32,
            shard: shard as u32,
            stripes: stripes as u32,
            rows: rows as u32,
            spare_index,
        }
    }

    /// Whether it is within the limits, which bound the memory and time that using it takes.
    pub fn is_valid(&self) -> bool {
        let has_shards = self.start < MAX_POSITION
            && (1..=MAX_SPAN_BYTES).contains(&(self.length as usize))
            && (LEAST_SHARD_BYTES..=MOST_SHARD_BYTES).contains(&self.shard_bytes())
            && self.data_shards() <= MAX_SPAN_SHARDS
            && (1..=self.data_shards()).contains(&self.stripe_count());
        has_shards
            && (1..=self.columns().max(LEAST_ROWS)).contains(&self.row_count())
            && self.columns() + self.row_count() <= FIELD_SIZE
            && self.row_bytes() <= FRAME_PARITY_BYTES
            && self.spare_index <= self.length
    }

    pub fn end(&self) -> u64 {
        self.start + u64::from(self.length)
    }

    /// Where its frames end, and so the next span or the index starts.
    pub fn frames_end(&self) -> u64 {
        self.pass_start(self.passes()) + self.checksums_frame_bytes()
    }

    pub fn shard_bytes(&self) -> usize {
        self.shard as usize
    }

    pub fn stripe_count(&self) -> usize {
        self.stripes as usize
    }

    pub fn row_count(&self) -> usize {
        self.rows as usize
    }

    pub fn data_shards(&self) -> usize {
        self.length.div_ceil(self.shard) as usize
    }

    /// The most data shards in a stripe.
    pub fn columns(&self) -> usize {
        self.data_shards().div_ceil(self.stripe_count())
    }

    /// A data shard's stripe, and its column in that stripe.
    pub fn stripe_and_column(&self, shard: usize) -> (usize, usize) {
        (shard % self.stripe_count(), shard / self.stripe_count())
    }

    /// The data shard in a column of a stripe. The last column may have none.
    pub fn shard_at(&self, stripe: usize, column: usize) -> Option<usize> {
        Some(column * self.stripe_count() + stripe).filter(|&shard| shard < self.data_shards())
    }

    /// The data shards that hold `range`, which lies in the span.
    pub fn shards_in(&self, range: &Range<u64>) -> Range<usize> {
        let shard = u64::from(self.shard);
        ((range.start - self.start) / shard) as usize
            ..(range.end - self.start).div_ceil(shard) as usize
    }

    /// The bytes of some data shards.
    pub fn range_of(&self, shards: Range<usize>) -> Range<u64> {
        let start_of = |shard: usize| self.start + shard as u64 * u64::from(self.shard);
        start_of(shards.start)..start_of(shards.end).min(self.end())
    }

    /// The two copies of the data shards' checksums.
    pub fn checksum_tables(&self) -> [Range<u64>; 2] {
        let frames = [self.end(), self.pass_start(self.passes())];
        frames.map(|start| start + Self::CONTENT_OFFSET..start + self.checksums_frame_bytes())
    }

    /// A parity shard, with the checksum that follows it.
    pub fn parity_range(&self, stripe: usize, row: usize) -> Range<u64> {
        let (pass, rows_before) = (row / self.rows_per_pass(), row % self.rows_per_pass());
        let within = rows_before * self.row_bytes() + self.place_in_row(stripe);
        let start = self.pass_start(pass) + Self::CONTENT_OFFSET + within as u64;
        start..start + (self.shard_bytes() + CHECKSUM_BYTES) as u64
    }

    /// The kind and the place of each of its frames, in order.
    pub fn frames(&self) -> Vec<(u8, Range<u64>)> {
        let parity = |pass: usize| (PARITY, self.pass_start(pass)..self.pass_start(pass + 1));
        let mut frames = vec![(CHECKSUMS, self.end()..self.pass_start(0))];
        frames.extend((0..self.passes()).map(parity));
        frames.push((CHECKSUMS, self.pass_start(self.passes())..self.frames_end()));
        frames
    }

    /// Its parity frames. Making one takes a pass over the span.
    pub fn passes(&self) -> usize {
        self.row_count().div_ceil(self.rows_per_pass())
    }

    /// The bytes in a frame before its checksums or its parity.
    const CONTENT_OFFSET: u64 = (HEAD_BYTES + DESCRIPTOR_BYTES) as u64;

    pub(super) fn rows_of_pass(&self, pass: usize) -> Range<usize> {
        let first_row = |pass: usize| (pass * self.rows_per_pass()).min(self.row_count());
        first_row(pass)..first_row(pass + 1)
    }

    /// One parity shard of each stripe, with their checksums.
    pub(super) fn row_bytes(&self) -> usize {
        self.stripe_count() * (self.shard_bytes() + CHECKSUM_BYTES)
    }

    /// In bytes. Dealing goes on where the data stopped, so that a burst across the end of the
    /// data also falls evenly on the stripes.
    pub(super) fn place_in_row(&self, stripe: usize) -> usize {
        let stripes = self.stripe_count();
        let place = (stripe + stripes - self.data_shards() % stripes) % stripes;
        place * (self.shard_bytes() + CHECKSUM_BYTES)
    }

    fn rows_per_pass(&self) -> usize {
        FRAME_PARITY_BYTES / self.row_bytes()
    }

    fn checksums_frame_bytes(&self) -> u64 {
        Self::CONTENT_OFFSET + (self.data_shards() * CHECKSUM_BYTES) as u64
    }

    /// Where a parity frame starts, or the last one ends.
    fn pass_start(&self, pass: usize) -> u64 {
        let parity_before = self.rows_of_pass(pass).start as u64 * self.row_bytes() as u64;
        let heads_before = pass as u64 * Self::CONTENT_OFFSET;
        self.end() + self.checksums_frame_bytes() + heads_before + parity_before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_span_has_whole_pages_and_full_stripes() {
        let shape = |percent: u32| {
            let span = Span::new(0..WRITTEN_SPAN_BYTES, percent, 0);
            (span.shard, span.columns(), span.rows, span.passes())
        };
        assert_eq!(shape(2), (4096, 200, 4, 1));
        assert_eq!(shape(50), (4096, 170, 85, 17));
    }

    #[test]
    fn every_span_that_is_written_is_valid_and_costs_what_was_asked() {
        let lengths = (0..).map(|step| (200.0 * 1.07f64.powi(step)) as u64);
        for length in lengths.take_while(|&length| length <= MAX_SPAN_BYTES as u64) {
            for percent in 1..=50 {
                let span = Span::new(7..7 + length, percent, 0);
                assert!(span.is_valid(), "{span:?}");
                let cost = 100.0 * (span.frames_end() - span.end()) as f64 / length as f64;
                let most = 1.03 * f64::from(percent) + 1.0;
                assert!(cost >= percent.into() && (length < 1 << 20 || cost < most), "{span:?}");
            }
        }
    }
}
