//! Dividing a lane by another column, as an amount by its quantity.

use super::Lane;
use crate::encoding::divisor::{ExactDivisor, common_divisor};
use crate::encoding::nulls::compact;

pub(in crate::encoding) struct Quotient {
    pub lane: Lane,
    /// What every value of the factor is divided by first: 100 for whole quantities in cents.
    pub unit: u64,
}

impl Lane {
    /// This lane divided by `factor`, if that leaves no remainder in any row.
    pub(in crate::encoding) fn quotient(&self, factor: &Self) -> Option<Quotient> {
        let factors = compact(&factor.all_rows, self.nulls.as_ref());
        let unit = common_divisor(factors.iter().map(|factor| factor.unsigned_abs()));
        if unit == 0 || unit > i64::MAX as u64 {
            return None;
        }
        let divisor = ExactDivisor::new(unit);
        let divide = |(&value, &factor): (&i64, &i64)| {
            let factor = divisor.signed(factor);
            let quotient = value.checked_div(factor).unwrap_or(0);
            (quotient.wrapping_mul(factor) == value).then_some(quotient)
        };
        let rows = self.valid_rows.iter().zip(factors.iter());
        let quotients = rows.map(divide).collect::<Option<_>>()?;
        Some(Quotient { lane: Self::from_valid(quotients, self.nulls.clone(), true), unit })
    }
}
