//! What the numbers of a column need, when read with one decimal mark.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};
use permafrost_format::types::{decimal, digits};

use super::candidates::Value;
use super::number::{DecimalMark, Number, parse_non_finite};
use crate::import::target::Misfit;

/// Any integer of this many digits fits an `i64`.
const SAFE_INTEGER_DIGITS: usize = 18;

#[derive(Clone, Default)]
pub(in crate::import) struct NumberStatistics {
    whole_digits: usize,
    scale: usize,
    /// The fewest digits of any fraction.
    least_scale: Option<usize>,
    /// A fraction such as that of `1.10`, which another number may have without its last zero.
    padded: bool,
    negative: bool,
    negative_zero: bool,
    beyond_i64: bool,
    beyond_u64: bool,
    beyond_float: bool,
    /// An exponent, NaN or infinity that only a float can have meant.
    needs_float: bool,
    /// An exponent that could also be part of a code.
    code_like: bool,
    /// Thousands marked by a point or a comma.
    pub(super) grouped: bool,
    /// Thousands marked by a space, as telephone numbers also are.
    pub(super) spaced: bool,
    /// Thousands marked by an apostrophe, as in Switzerland.
    pub(super) apostrophes: bool,
    /// Negatives such as `(5)` and `5-`, which codes also look like.
    pub(super) accounting: bool,
    /// The first number that the column's target cannot hold.
    pub(super) misfit: Option<Box<Misfit>>,
}

impl NumberStatistics {
    /// Returns false if `text` is not a number.
    pub(super) fn observe(
        &mut self,
        value: &Value,
        mark: DecimalMark,
        scratch: &mut String,
    ) -> bool {
        let number = Number::parse(value.text, mark);
        if number.is_none() && parse_non_finite(value.text).is_none() {
            return false;
        }
        value.check(&mut self.misfit, |target| match &number {
            Some(number) => number.fits(target, scratch),
            None => matches!(target, DataType::Float32 | DataType::Float64),
        });
        let Some(number) = number else {
            self.needs_float = true;
            return true;
        };
        self.whole_digits = self.whole_digits.max(number.whole_digits);
        self.scale = self.scale.max(number.fraction.len());
        if let digits @ 1.. = number.fraction.len() {
            self.least_scale = Some(self.least_scale.unwrap_or(digits).min(digits));
            self.padded |= digits > 1 && number.fraction.ends_with('0');
        }
        self.negative |= number.negative;
        self.accounting |= number.is_accounting;
        self.negative_zero |= number.is_negative_zero();
        if let Some(thousands) = number.thousands {
            self.grouped |= matches!(thousands, "." | ",");
            self.spaced |= thousands == " ";
            self.apostrophes |= matches!(thousands, "'" | "’");
        }
        if !number.exponent.is_empty() {
            self.code_like |= number.resembles_code();
            self.needs_float |= !number.resembles_code();
        }
        if number.whole_digits > SAFE_INTEGER_DIGITS {
            let integer = number.to_integer();
            self.beyond_u64 |= integer.is_none();
            self.beyond_i64 |= integer.is_none_or(|integer| i64::try_from(integer).is_err());
        }
        self.beyond_float = self.beyond_float || !number.survives_as_float(scratch);
        true
    }

    /// Takes in the numbers of another column.
    pub(in crate::import) fn merge(&mut self, other: &Self) {
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.least_scale = self.least_scale.into_iter().chain(other.least_scale).min();
        self.padded |= other.padded;
        self.negative |= other.negative;
        self.negative_zero |= other.negative_zero;
        self.beyond_i64 |= other.beyond_i64;
        self.beyond_u64 |= other.beyond_u64;
        self.beyond_float |= other.beyond_float;
        self.needs_float |= other.needs_float;
        self.code_like |= other.code_like;
        self.grouped |= other.grouped;
        self.spaced |= other.spaced;
        self.apostrophes |= other.apostrophes;
        self.accounting |= other.accounting;
    }

    /// The narrowest type for these numbers that is most like `other`.
    pub(super) fn type_like(&self, other: &DataType) -> Option<DataType> {
        use DataType::*;
        if other.is_decimal() && !self.needs_float && !self.code_like {
            return decimal(self.whole_digits.try_into().ok()?, self.scale.try_into().ok()?);
        }
        if other.is_floating() && !self.beyond_float {
            return Some(Float64);
        }
        // An integer type holds every number that is a digit shorter than its largest.
        let is_long_enough = |narrow: &DataType| {
            digits(narrow).is_some_and(|(whole, _)| self.whole_digits < whole as usize)
        };
        match self.data_type(true)? {
            Int64 => [Int8, Int16, Int32].into_iter().find(is_long_enough).or(Some(Int64)),
            own => Some(own),
        }
    }

    pub(in crate::import) fn may_repeat_with_zeros(&self) -> bool {
        self.padded && self.least_scale < Some(self.scale)
    }

    pub(super) fn has_fraction(&self) -> bool {
        self.scale > 0
    }

    /// The narrowest type that loses nothing. JSON has no codes, so there `certain` is true.
    pub(in crate::import) fn data_type(&self, certain: bool) -> Option<DataType> {
        let unusual = self.code_like || self.negative_zero;
        if self.has_fraction() || self.needs_float || (certain && unusual) {
            if !self.beyond_float {
                return Some(DataType::Float64);
            }
            return if self.needs_float || self.code_like { None } else { self.decimal() };
        }
        if unusual {
            None
        } else if !self.beyond_i64 {
            Some(DataType::Int64)
        } else if !self.beyond_u64 && !self.negative {
            Some(DataType::UInt64)
        } else {
            self.decimal()
        }
    }

    fn decimal(&self) -> Option<DataType> {
        let precision = u8::try_from(self.whole_digits + self.scale).ok()?;
        let scale = i8::try_from(self.scale).ok()?;
        if precision <= DECIMAL128_MAX_PRECISION {
            return Some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale));
        }
        (precision <= DECIMAL256_MAX_PRECISION)
            .then_some(DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale))
    }
}
