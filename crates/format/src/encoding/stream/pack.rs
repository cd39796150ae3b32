//! Choosing the outer packer of an integer stream: constant, differences, sparse or plain words.

use super::choose::best_packing;
use super::words::{Words, pco_file};
use super::{CONSTANT, DELTA, MAX_DEPTH, SPARSE};
use crate::encoding::Compression;
use crate::encoding::cost::Cost;
use crate::encoding::sample::rough_median;
use crate::encoding::wire::{put_count, put_signed};
use crate::error::Result;

/// A stream is sparse when at most one value in this many differs from the usual one. Each
/// exception costs a gap as well as its value, but the usual values cost no bits and little time.
const SPARSE_ONE_IN: usize = 6;

/// Whether to store differences between consecutive values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::encoding) enum Delta {
    IfSmaller,
    Always,
    Never,
}

pub(crate) fn pack(values: &[i64], compression: Compression, out: &mut Vec<u8>) -> Result<()> {
    pack_with(values, Delta::IfSmaller, compression, out).map(drop)
}

/// Writes `values`, and returns whether it stored their differences.
pub(in crate::encoding) fn pack_with(
    values: &[i64],
    delta: Delta,
    compression: Compression,
    out: &mut Vec<u8>,
) -> Result<bool> {
    Packer { compression, out }.pack(values, delta, 0)
}

/// Writes codes below 65,536 for `unpack_codes`: their number of bytes and a pco file.
pub(in crate::encoding) fn pack_codes(
    codes: &[u16],
    compression: Compression,
    out: &mut Vec<u8>,
) -> Result<()> {
    let file = pco_file(codes, compression)?;
    put_count(out, file.len());
    out.extend(file);
    Ok(())
}

struct Packer<'a> {
    compression: Compression,
    out: &'a mut Vec<u8>,
}

impl Packer<'_> {
    fn pack(&mut self, values: &[i64], delta: Delta, depth: u8) -> Result<bool> {
        let Some(&first) = values.first() else {
            return Ok(false);
        };
        if delta != Delta::Always && values.iter().all(|&value| value == first) {
            self.out.push(CONSTANT);
            put_signed(self.out, first);
            return Ok(false);
        }
        if depth < MAX_DEPTH {
            let takes_differences = match delta {
                Delta::IfSmaller => Cost::of(values).prefers_delta,
                Delta::Always => true,
                Delta::Never => false,
            };
            if takes_differences {
                self.out.push(DELTA);
                put_signed(self.out, first);
                let differences: Vec<i64> =
                    values[1..].iter().zip(values).map(|(b, a)| b.wrapping_sub(*a)).collect();
                self.pack(&differences, Delta::IfSmaller, depth + 1)?;
                return Ok(true);
            }
            if self.try_sparse(values, depth)? {
                return Ok(false);
            }
        }
        let words = Words::new(values);
        words.write(&best_packing(&words, self.compression)?, self.out);
        Ok(false)
    }

    fn try_sparse(&mut self, values: &[i64], depth: u8) -> Result<bool> {
        let usual = rough_median(values);
        let count = values.iter().filter(|&&value| value != usual).count();
        if count * SPARSE_ONE_IN > values.len() {
            return Ok(false);
        }
        let (mut gaps, mut others) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut next = 0;
        for (position, &value) in values.iter().enumerate() {
            if value != usual {
                gaps.push((position - next) as i64);
                others.push(value);
                next = position + 1;
            }
        }
        self.out.push(SPARSE);
        put_signed(self.out, usual);
        put_count(self.out, count);
        self.pack(&gaps, Delta::IfSmaller, depth + 1)?;
        self.pack(&others, Delta::IfSmaller, depth + 1)?;
        Ok(true)
    }
}
