//! Predicting a value from the previous valid row: its own there, and its operands' there and here.

use crate::encoding::stream::unpack;
use crate::encoding::wire::{Reader, put_signed};
use crate::ensure_intact;
use crate::error::Result;

/// `(bias + own * previous value + sum of weights * operands) >> shift`. Before the first row, all is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::encoding) struct Recurrence {
    pub own: i64,
    /// For each operand, of its present and of its previous value.
    pub weights: Vec<[i64; 2]>,
    pub bias: i64,
    pub shift: u8,
}

impl Recurrence {
    /// For each row, the bias and the operands' terms.
    fn sums(&self, operands: &[impl AsRef<[i64]>], rows: usize) -> Vec<i64> {
        let mut sums = vec![self.bias; rows];
        for (weights, operand) in self.weights.iter().zip(operands) {
            for (back, &weight) in weights.iter().enumerate().filter(|&(_, &weight)| weight != 0) {
                for (sum, value) in sums.iter_mut().skip(back).zip(operand.as_ref()) {
                    *sum = sum.wrapping_add(value.wrapping_mul(weight));
                }
            }
        }
        sums
    }

    fn complete(&self, sum: i64, previous: i64) -> i64 {
        sum.wrapping_add(previous.wrapping_mul(self.own)) >> self.shift
    }

    pub(super) fn predict(&self, operands: &[impl AsRef<[i64]>], values: &[i64]) -> Vec<i64> {
        let mut sums = self.sums(operands, values.len());
        for (sum, &previous) in sums.iter_mut().zip([&0].into_iter().chain(values)) {
            *sum = self.complete(*sum, previous);
        }
        sums
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.push(self.shift);
        for &number in [self.bias, self.own].iter().chain(self.weights.as_flattened()) {
            put_signed(out, number);
        }
    }

    /// Reads a recurrence and the residuals that follow it, and returns the values.
    pub(super) fn read(
        reader: &mut Reader,
        operands: &[impl AsRef<[i64]>],
        rows: usize,
    ) -> Result<Vec<i64>> {
        let (shift, bias, own) = (reader.byte()?, reader.signed()?, reader.signed()?);
        ensure_intact!(shift < 64, "a shift is too large");
        let weights = operands
            .iter()
            .map(|_| Ok([reader.signed()?, reader.signed()?]))
            .collect::<Result<_>>()?;
        let recurrence = Self { own, weights, bias, shift };
        let (mut values, mut previous) = (unpack(reader, rows)?, 0);
        for (value, sum) in values.iter_mut().zip(recurrence.sums(operands, rows)) {
            previous = value.wrapping_add(recurrence.complete(sum, previous));
            *value = previous;
        }
        Ok(values)
    }
}
