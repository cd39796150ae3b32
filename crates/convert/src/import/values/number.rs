//! The spelling of one number.

use std::fmt::Write;

use arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType};
use permafrost_format::types::{digits, integer_range};

/// Any decimal with this many significant digits survives a trip through an `f64`.
const SAFE_FLOAT_DIGITS: usize = 15;

/// Programs spell out smaller powers of ten, so `1e5` is likelier a code than `1e16` is.
const FIRST_POWER_NOT_SPELT_OUT: u16 = 16;
/// No program prints a float with more, and checking them would be slow.
const MAX_FLOAT_DIGITS: usize = 40;

/// What separates the fraction. The other mark then groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::import) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub(in crate::import) fn byte(self) -> u8 {
        match self {
            Self::Point => b'.',
            Self::Comma => b',',
        }
    }

    fn thousands(self) -> [&'static str; 6] {
        [if self == Self::Point { "," } else { "." }, " ", "\u{A0}", "\u{202F}", "'", "’"]
    }
}

/// A number taken apart. Leading zeros and plus signs mark codes, so they are not numbers.
pub(super) struct Number<'a> {
    pub(super) negative: bool,
    /// Whether it is negative as accountants write it: `(5)` or `5-`.
    pub(super) is_accounting: bool,
    /// With its thousands marks.
    whole: &'a str,
    pub(super) whole_digits: usize,
    pub(super) thousands: Option<&'static str>,
    pub(super) fraction: &'a str,
    /// With its `e`, or empty.
    pub(super) exponent: &'a str,
}

impl<'a> Number<'a> {
    pub(super) fn parse(text: &'a str, mark: DecimalMark) -> Option<Self> {
        let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
        let accounting = text.strip_suffix('-').or_else(bracketed);
        let unsigned = accounting.or(text.strip_prefix(['-', '−'])).unwrap_or(text);
        let (first, mut rest) = split_digits(unsigned);
        let zero_first = first.starts_with('0');
        if zero_first && first.len() > 1 {
            return None;
        }
        let mut whole_digits = first.len();
        let mut thousands = None;
        let at_mark = |rest: &str| rest.as_bytes().first() == Some(&mark.byte());
        if !rest.is_empty() && !at_mark(rest) && !zero_first && (1..=3).contains(&first.len()) {
            thousands = mark.thousands().into_iter().find(|mark| rest.starts_with(mark));
            while let Some(after) = thousands.and_then(|mark| rest.strip_prefix(mark)) {
                let (group, after) = split_digits(after);
                if group.len() != 3 {
                    return None;
                }
                whole_digits += 3;
                rest = after;
            }
        }
        let whole = &unsigned[..unsigned.len() - rest.len()];
        let mut fraction = "";
        if at_mark(rest) {
            (fraction, rest) = split_digits(&rest[1..]);
            if fraction.is_empty() {
                return None;
            }
        }
        let valid = whole_digits + fraction.len() > 0 && (rest.is_empty() || is_exponent(rest));
        let negative = unsigned.len() < text.len();
        valid.then_some(Self {
            negative,
            is_accounting: accounting.is_some(),
            whole,
            whole_digits,
            thousands,
            fraction,
            exponent: rest,
        })
    }

    pub(super) fn is_negative_zero(&self) -> bool {
        self.negative && self.whole == "0"
    }

    /// Whether this could be a code such as `1E5`. Programs write a sign or a fraction, except
    /// for powers too large to spell out.
    pub(super) fn resembles_code(&self) -> bool {
        let large_power = self.whole_digits == 1
            && self.exponent.strip_prefix('e').and_then(|power| power.parse().ok())
                >= Some(FIRST_POWER_NOT_SPELT_OUT);
        self.fraction.is_empty() && !self.exponent.contains(['+', '-']) && !large_power
    }

    fn whole_digits(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.whole.bytes().filter(u8::is_ascii_digit)
    }

    /// The whole part, if it fits.
    pub(super) fn to_integer(&self) -> Option<i128> {
        let magnitude = self.whole_digits().try_fold(0u64, |sum, digit| {
            sum.checked_mul(10)?.checked_add(u64::from(digit - b'0'))
        })?;
        Some(if self.negative { -i128::from(magnitude) } else { i128::from(magnitude) })
    }

    /// Spells the number times ten to the `scale` as an integer, and returns how many digits that
    /// has. `None` if it is not whole, or longer than any type.
    pub(super) fn write_scaled(&self, scale: i32, out: &mut String) -> Option<usize> {
        out.clear();
        let digits = self.whole_digits().chain(self.fraction.bytes());
        out.extend(digits.skip_while(|&digit| digit == b'0').map(char::from));
        if out.is_empty() {
            out.push('0');
            return Some(0);
        }
        let power: i32 = self.exponent.get(1..).map_or(Some(0), |power| power.parse().ok())?;
        let shift = i64::from(scale) + i64::from(power) - self.fraction.len() as i64;
        let length = usize::try_from(out.len() as i64 + shift).ok()?;
        let drops_a_digit = out.bytes().skip(length).any(|digit| digit != b'0');
        if drops_a_digit || length > usize::from(DECIMAL256_MAX_PRECISION) {
            return None;
        }
        out.truncate(length);
        out.extend(std::iter::repeat_n('0', length - out.len()));
        if self.negative {
            out.insert(0, '-');
        }
        Some(length)
    }

    /// The value, if it is whole, however it is spelt.
    pub(super) fn to_exact_integer(&self, scratch: &mut String) -> Option<i128> {
        if self.fraction.is_empty() && self.exponent.is_empty() {
            return self.to_integer();
        }
        self.write_scaled(0, scratch)?;
        scratch.parse().ok()
    }

    /// Whether `data_type` holds this number without loss.
    pub(super) fn fits(&self, data_type: &DataType, scratch: &mut String) -> bool {
        if let Some(range) = integer_range(data_type) {
            return self.to_exact_integer(scratch).is_some_and(|value| range.contains(&value));
        }
        match data_type {
            DataType::Float64 => self.survives_as_float(scratch),
            DataType::Float32 => {
                self.survives_as_float(scratch)
                    && self.to_float(scratch).is_some_and(survives_as_f32)
            }
            _ => digits(data_type).is_some_and(|(whole, scale)| {
                let length = self.write_scaled(scale, scratch);
                length.is_some_and(|length| length as i32 <= whole + scale)
            }),
        }
    }

    pub(super) fn to_float(&self, scratch: &mut String) -> Option<f64> {
        self.write_whole(scratch);
        scratch.push('.');
        scratch.push_str(self.fraction);
        scratch.push_str(self.exponent);
        scratch.parse().ok()
    }

    fn write_whole(&self, out: &mut String) {
        out.clear();
        if self.negative {
            out.push('-');
        }
        out.extend(self.whole_digits().map(char::from));
    }

    /// Whether the nearest `f64` prints as these same digits.
    pub(super) fn survives_as_float(&self, scratch: &mut String) -> bool {
        let digit_count = self.whole_digits + self.fraction.len();
        if digit_count <= SAFE_FLOAT_DIGITS && self.exponent.len() <= "e99".len() {
            return true;
        }
        let Some(float) = self.to_float(scratch).filter(|float| float.is_finite()) else {
            return false;
        };
        let digits = || self.whole_digits().chain(self.fraction.bytes()).skip_while(|&d| d == b'0');
        let significant = digits().zip(1..).filter(|&(digit, _)| digit != b'0').last();
        let Some((_, significant)) = significant else { return true };
        let prints_alike = |printed: &str| mantissa_digits(printed).eq(digits().take(significant));
        scratch.clear();
        if write!(scratch, "{float:e}").is_ok() && prints_alike(scratch) {
            return true;
        }
        // Two shortest spellings may be equally near. And only a float is written with an
        // exponent, often with more digits than it needs.
        let shortest = mantissa_digits(scratch).count();
        scratch.clear();
        (significant == shortest || !self.exponent.is_empty())
            && significant <= MAX_FLOAT_DIGITS
            && write!(scratch, "{float:.*e}", significant - 1).is_ok()
            && prints_alike(scratch)
    }
}

/// Whether the nearest `f32` is this float, or prints as the same digits.
fn survives_as_f32(float: f64) -> bool {
    let narrow = float as f32;
    f64::from(narrow) == float || format!("{narrow:e}").parse() == Ok(float)
}

pub(in crate::import) fn parse_non_finite(text: &str) -> Option<f64> {
    match text {
        "NaN" | "nan" => Some(f64::NAN),
        "inf" | "Inf" | "Infinity" => Some(f64::INFINITY),
        "-inf" | "-Inf" | "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

pub(super) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

fn is_exponent(text: &str) -> bool {
    text.strip_prefix(['e', 'E']).is_some_and(|power| {
        let (digits, rest) = split_digits(power.strip_prefix(['+', '-']).unwrap_or(power));
        !digits.is_empty() && rest.is_empty()
    })
}

fn mantissa_digits(printed: &str) -> impl Iterator<Item = u8> {
    printed.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit)
}
