//! How other columns predict a lane. All arithmetic wraps, so it is the same everywhere.

use super::{Lookup, Recurrence};
use crate::encoding::wire::{Reader, put_signed, put_varint};
use crate::ensure_intact;
use crate::error::Result;
use crate::limits::MAX_REFERENCES;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::encoding) struct Relation {
    pub prediction: Prediction,
    /// The columns that `prediction` works on.
    pub operands: Vec<usize>,
    /// A column that divides every value. `prediction` then predicts the quotient.
    pub factor: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::encoding) enum Prediction {
    #[default]
    None,
    Linear(Linear),
    Product(Product),
    Lookup(Lookup),
    Series(Recurrence),
}

impl Relation {
    pub(in crate::encoding) fn new(prediction: Prediction, operands: Vec<usize>) -> Self {
        Self { prediction, operands, factor: None }
    }

    /// The columns that a block lists, in its order.
    pub(in crate::encoding) fn references(&self) -> Vec<usize> {
        self.operands.iter().copied().chain(self.factor).collect()
    }
}

/// `(bias + sum of weight * operand) >> shift`
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::encoding) struct Linear {
    pub weights: Vec<i64>,
    pub bias: i64,
    pub shift: u8,
}

fn times(weight: i64) -> impl Fn(&i64) -> i64 {
    move |value| value.wrapping_mul(weight)
}

impl Linear {
    pub(super) fn predict(&self, operands: &[impl AsRef<[i64]>], rows: usize) -> Vec<i64> {
        let (bias, shift) = (self.bias, self.shift);
        let terms = |at: usize| operands[at].as_ref().iter().map(times(self.weights[at]));
        let finish = move |sum: i64| sum.wrapping_add(bias) >> shift;
        // One pass, since a lane is larger than the processor's nearest cache.
        match self.weights.len().min(operands.len()) {
            0 => vec![finish(0); rows],
            1 => terms(0).map(finish).collect(),
            2 => terms(0).zip(terms(1)).map(|(a, b)| finish(a.wrapping_add(b))).collect(),
            _ => {
                const { assert!(MAX_REFERENCES == 3) };
                let sums = terms(0).zip(terms(1)).zip(terms(2));
                sums.map(|((a, b), c)| finish(a.wrapping_add(b).wrapping_add(c))).collect()
            }
        }
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.push(self.shift);
        put_signed(out, self.bias);
        self.weights.iter().for_each(|&weight| put_signed(out, weight));
    }

    pub(super) fn read(reader: &mut Reader, operands: usize) -> Result<Self> {
        let (shift, bias) = (reader.byte()?, reader.signed()?);
        ensure_intact!(shift < 64, "a shift is too large");
        let weights = (0..operands).map(|_| reader.signed()).collect::<Result<_>>()?;
        Ok(Self { weights, bias, shift })
    }
}

/// `a * b * multiplier / divisor`, with halves rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::encoding) struct Product {
    pub multiplier: i64,
    pub divisor: i64,
}

impl Product {
    pub(super) fn predict(self, a: &[i64], b: &[i64]) -> Vec<i64> {
        let products =
            a.iter().zip(b).map(|(a, b)| a.wrapping_mul(*b).wrapping_mul(self.multiplier));
        if self.divisor == 1 {
            return products.collect();
        }
        products
            .map(|product| product.wrapping_add(self.divisor / 2).div_euclid(self.divisor))
            .collect()
    }

    pub(super) fn write(self, out: &mut Vec<u8>) {
        put_signed(out, self.multiplier);
        put_varint(out, self.divisor as u64);
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self> {
        let (multiplier, divisor) = (reader.signed()?, reader.varint()? as i64);
        ensure_intact!(divisor > 0, "a divisor is not positive");
        Ok(Self { multiplier, divisor })
    }
}
