//! Counting records up and down in bounded memory.
//!
//! When the table is full, it is dealt into temporary files by hash. A record and its twin meet
//! in the same file, and each file is then counted on its own in the same way.

use std::io::{Read, Seek, Write};

use ahash::{AHashMap, RandomState};
use permafrost_format::encoding::wire::{Reader, put_count};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::records::prefix;
use super::sum::Sum;
use crate::store::{Scratch, TemporaryFile};

const PARTS: usize = 64;
/// Each level divides the records by [`PARTS`]. What is still together this deep shares one key.
const MOST_LEVELS: usize = 6;
/// What a record costs in the table beyond its bytes.
const ENTRY_BYTES: usize = 96;

#[derive(Clone, Copy)]
pub(super) struct Count {
    /// How many more the left side has than the right.
    pub surplus: i64,
    /// Where it was first seen.
    pub position: u64,
}

pub(super) type Counted = (Box<[u8]>, Count);

pub(super) struct Tally {
    scratch: Scratch,
    capacity: usize,
    /// If set, records that agree in so many first fields stay together.
    key_fields: Option<usize>,
    level: usize,
    dealer: RandomState,
    table: AHashMap<Box<[u8]>, Count>,
    bytes: usize,
    /// Each with the lengths of its blocks.
    parts: Vec<Option<(TemporaryFile, Vec<usize>)>>,
}

impl Tally {
    pub(super) fn new(scratch: Scratch, capacity: usize, key_fields: Option<usize>) -> Self {
        let (dealer, table) = (RandomState::new(), AHashMap::new());
        Self { scratch, capacity, key_fields, level: 0, dealer, table, bytes: 0, parts: Vec::new() }
    }

    pub(super) fn add(&mut self, record: &[u8], count: Count) -> Result<()> {
        if let Some(known) = self.table.get_mut(record) {
            known.surplus += count.surplus;
            if known.surplus == 0 {
                self.table.remove(record);
                self.bytes -= record.len() + ENTRY_BYTES;
            }
            return Ok(());
        }
        // One record may be larger than all that is allowed.
        if self.is_full() {
            self.spill()?;
        }
        self.table.insert(record.into(), count);
        self.bytes += record.len() + ENTRY_BYTES;
        Ok(())
    }

    /// Whether another record would make it spill.
    pub(super) fn is_full(&self) -> bool {
        self.bytes >= self.capacity && self.table.len() > 1
    }

    /// Moves all that it holds into a sum. It must not have spilled.
    pub(super) fn take_sum(&mut self) -> Result<Sum> {
        let mut sum = Sum::new()?;
        std::mem::take(&mut self.table)
            .iter()
            .for_each(|(record, count)| sum.add(record, count.surplus));
        self.bytes = 0;
        Ok(sum)
    }

    fn spill(&mut self) -> Result<()> {
        if self.level == MOST_LEVELS {
            return Err(Error::option(
                "too many of the rows that differ share one key; name a key that tells rows apart",
            ));
        }
        let mut blocks = vec![Vec::new(); PARTS];
        for (record, count) in self.table.drain() {
            let dealt_by = self.key_fields.map_or(&record[..], |fields| prefix(&record, fields));
            let block = &mut blocks[self.dealer.hash_one(dealt_by) as usize % PARTS];
            put_count(block, record.len());
            block.extend_from_slice(&record);
            block.extend_from_slice(&count.surplus.to_le_bytes());
            block.extend_from_slice(&count.position.to_le_bytes());
        }
        self.bytes = 0;
        self.parts.resize_with(PARTS, || None);
        // Its checksum keeps a failing disk from inventing or hiding a difference.
        let mut compressor = zstd::bulk::Compressor::new(1)?;
        compressor.include_checksum(true)?;
        for (part, block) in
            self.parts.iter_mut().zip(blocks).filter(|(_, block)| !block.is_empty())
        {
            let (file, lengths) = match part {
                Some(part) => part,
                empty => empty.insert((self.scratch.file()?, Vec::new())),
            };
            let block = compressor.compress(&block)?;
            file.write_all(&block)?;
            lengths.push(block.len());
        }
        Ok(())
    }

    /// Gives `visit` the records whose count is not zero, in groups that fit the memory.
    pub(super) fn drain(mut self, visit: &mut dyn FnMut(Vec<Counted>) -> Result<()>) -> Result<()> {
        if self.parts.is_empty() {
            return visit(self.table.into_iter().collect());
        }
        self.spill()?;
        drop(self.table);
        for (mut file, lengths) in self.parts.into_iter().flatten() {
            let mut part = Self::new(self.scratch.clone(), self.capacity, self.key_fields);
            part.level = self.level + 1;
            file.rewind()?;
            for length in lengths {
                let mut block = vec![0; length];
                file.read_exact(&mut block)?;
                let changed = |_| {
                    Error::new(ErrorKind::Io, "a temporary file came back changed; check the disk")
                };
                part.add_block(&zstd::decode_all(block.as_slice()).map_err(changed)?)?;
            }
            drop(file);
            part.drain(visit)?;
        }
        Ok(())
    }

    fn add_block(&mut self, block: &[u8]) -> Result<()> {
        let mut reader = Reader::new(block);
        while !reader.rest().is_empty() {
            let record = reader.sized_bytes()?;
            let (surplus, position) =
                (i64::from_le_bytes(reader.array()?), u64::from_le_bytes(reader.array()?));
            self.add(record, Count { surplus, position })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_cancel_across_spills() {
        let mut tally = Tally::new(Scratch::default(), 1000, None);
        let (up, down) =
            ((0..3000u32).chain([7]).map(|row| (row, 1)), (1..3001u32).rev().map(|row| (row, -1)));
        for (row, surplus) in up.chain(down) {
            tally.add(&row.to_be_bytes(), Count { surplus, position: 0 }).unwrap();
        }
        assert!(!tally.parts.is_empty());
        let mut left = Vec::new();
        let mut keep = |group: Vec<Counted>| {
            left.extend(group.into_iter().map(|(record, count)| {
                (u32::from_be_bytes(record[..].try_into().unwrap()), count.surplus)
            }));
            Ok(())
        };
        tally.drain(&mut keep).unwrap();
        left.sort_unstable();
        assert_eq!(left, [(0, 1), (7, 1), (3000, -1)]);
    }
}
