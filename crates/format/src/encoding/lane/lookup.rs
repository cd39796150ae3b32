//! Predicting a lane from a table with a slot for each distinct key.

use std::cmp::Reverse;

use super::Ranks;
use crate::encoding::stream::unpack;
use crate::encoding::wire::Reader;
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

/// What a key's slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::encoding) enum Lookup {
    /// The mean of the key's values; a row stores its distance from it.
    Fixed,
    /// The key's latest value; a row stores its distance from it and replaces it.
    Latest,
    /// The key's values, commonest first; a row stores its place in that list.
    Choice,
}

/// A table's streams, and what is left of each row.
pub(super) struct LookupStreams {
    /// One stream, or for a choice its lengths and its choices.
    pub table: Vec<Vec<i64>>,
    pub residuals: Vec<i64>,
}

impl Lookup {
    /// `ranks` are those of `values`; without them there is no choice table.
    pub(super) fn build(
        self,
        slots: &Ranks,
        values: &[i64],
        ranks: Option<&Ranks>,
    ) -> Option<LookupStreams> {
        match self {
            Self::Fixed => Some(build_fixed(slots, values)),
            Self::Latest => Some(build_latest(slots, values)),
            Self::Choice => ranks.map(|ranks| build_choice(slots, ranks)),
        }
    }

    /// Reads a table and the residuals that follow it, and returns the values.
    pub(super) fn read(self, reader: &mut Reader, slots: &Ranks) -> Result<Vec<i64>> {
        let mut table = unpack(reader, slots.entries.len())?;
        if self == Self::Choice {
            return read_choice(reader, &table, &slots.codes);
        }
        let mut values = unpack(reader, slots.codes.len())?;
        for (value, &slot) in values.iter_mut().zip(&slots.codes) {
            let predicted = &mut table[slot as usize];
            *value = value.wrapping_add(*predicted);
            if self == Self::Latest {
                *predicted = *value;
            }
        }
        Ok(values)
    }
}

fn first_values(slots: &Ranks, values: &[i64]) -> Vec<i64> {
    let mut table = vec![0; slots.entries.len()];
    for (&slot, &value) in slots.codes.iter().zip(values).rev() {
        table[slot as usize] = value;
    }
    table
}

fn build_fixed(slots: &Ranks, values: &[i64]) -> LookupStreams {
    let mut table = first_values(slots, values);
    // Summing distances from the first value keeps large values, such as times, from overflowing.
    let mut sums = vec![(0i64, 0i64); table.len()];
    for (&slot, value) in slots.codes.iter().zip(values) {
        let (sum, count) = &mut sums[slot as usize];
        let distance = value.wrapping_sub(table[slot as usize]);
        *sum = sum.wrapping_add(distance);
        *count += 1;
    }
    for (mean, (sum, count)) in table.iter_mut().zip(sums) {
        *mean = mean.wrapping_add(sum / count);
    }
    let rows = slots.codes.iter().zip(values);
    let residuals = rows.map(|(&slot, value)| value.wrapping_sub(table[slot as usize])).collect();
    LookupStreams { table: vec![table], residuals }
}

fn build_latest(slots: &Ranks, values: &[i64]) -> LookupStreams {
    let table = first_values(slots, values);
    let mut latest = table.clone();
    let step = |(&slot, &value): (&u32, &i64)| {
        value.wrapping_sub(std::mem::replace(&mut latest[slot as usize], value))
    };
    let residuals = slots.codes.iter().zip(values).map(step).collect();
    LookupStreams { table: vec![table], residuals }
}

fn build_choice(slots: &Ranks, ranks: &Ranks) -> LookupStreams {
    let (rows_by_slot, ends) = group_rows(slots);
    let (mut lengths, mut choices) = (Vec::with_capacity(ends.len()), Vec::new());
    let mut residuals = vec![0; slots.codes.len()];
    // For each value: first its count within the slot, then its place in the slot's list.
    let mut tally = vec![0u32; ranks.entries.len()];
    let mut seen: Vec<u32> = Vec::new();
    let mut start = 0;
    for end in ends {
        let rows = &rows_by_slot[start..end as usize];
        start = end as usize;
        for code in rows.iter().map(|&row| ranks.codes[row as usize]) {
            if tally[code as usize] == 0 {
                seen.push(code);
            }
            tally[code as usize] += 1;
        }
        if seen.len() > 1 {
            seen.sort_unstable_by_key(|&code| (Reverse(tally[code as usize]), code));
            for (place, &code) in seen.iter().enumerate() {
                tally[code as usize] = place as u32;
            }
            for &row in rows {
                residuals[row as usize] = tally[ranks.codes[row as usize] as usize].into();
            }
        }
        lengths.push(seen.len() as i64);
        for code in seen.drain(..) {
            choices.push(ranks.entries[code as usize]);
            tally[code as usize] = 0;
        }
    }
    LookupStreams { table: vec![lengths, choices], residuals }
}

/// A counting sort: the rows in order of their slots, and where each slot's rows end.
fn group_rows(slots: &Ranks) -> (Vec<u32>, Vec<u32>) {
    let mut next = vec![0u32; slots.entries.len()];
    slots.codes.iter().for_each(|&slot| next[slot as usize] += 1);
    let mut total = 0;
    for count in &mut next {
        let start = total;
        total += *count;
        *count = start;
    }
    let mut rows = vec![0; slots.codes.len()];
    for (row, &slot) in slots.codes.iter().enumerate() {
        rows[next[slot as usize] as usize] = row as u32;
        next[slot as usize] += 1;
    }
    (rows, next)
}

fn read_choice(reader: &mut Reader, lengths: &[i64], slots: &[u32]) -> Result<Vec<i64>> {
    let mut starts = Vec::with_capacity(lengths.len());
    let mut total = 0;
    for &length in lengths {
        ensure_intact!(length as u64 <= (slots.len() - total) as u64, "a lookup table is too long");
        starts.push(total as u32);
        total += length as usize;
    }
    let choices = unpack(reader, total)?;
    let mut values = unpack(reader, slots.len())?;
    for (value, &slot) in values.iter_mut().zip(slots) {
        let position = (starts[slot as usize] as usize).wrapping_add(*value as usize);
        *value = *choices
            .get(position)
            .ok_or_else(|| Error::damaged("a choice lies outside its table"))?;
    }
    Ok(values)
}
