//! What the numbers of a column need, when read with one decimal mark.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};

use super::number::{DecimalMark, Number, parse_non_finite};

/// Any integer of this many digits fits an `i64`.
const SAFE_INTEGER_DIGITS: usize = 18;

#[derive(Clone, Default)]
pub(super) struct NumberStatistics {
    whole_digits: usize,
    scale: usize,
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
}

impl NumberStatistics {
    /// Returns false if `text` is not a number.
    pub(super) fn observe(&mut self, text: &str, mark: DecimalMark, scratch: &mut String) -> bool {
        let Some(number) = Number::parse(text, mark) else {
            self.needs_float = true;
            return parse_non_finite(text).is_some();
        };
        self.whole_digits = self.whole_digits.max(number.whole_digits);
        self.scale = self.scale.max(number.fraction.len());
        self.negative |= number.negative;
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

    pub(super) fn has_fraction(&self) -> bool {
        self.scale > 0
    }

    /// The narrowest type that loses nothing. JSON has no codes, so there `certain` is true.
    pub(super) fn data_type(&self, certain: bool) -> Option<DataType> {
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
        let digits = u8::try_from(self.whole_digits + self.scale).ok()?;
        let scale = i8::try_from(self.scale).ok()?;
        if digits <= DECIMAL128_MAX_PRECISION {
            return Some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale));
        }
        (digits <= DECIMAL256_MAX_PRECISION)
            .then_some(DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale))
    }
}
