//! Printing a number from its decimal digits.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::is_default;
use super::values::Value;
use crate::digits::eight_digits;

/// A float below [`SCALED_BELOW`] is first tried as a whole number of these.
const SCALE: f64 = 1e6;
const SCALE_DIGITS: usize = 6;
/// Then it has at most 15 digits, and no other such number gives the same float.
const SCALED_BELOW: f64 = 1e9;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct NumberStyle {
    /// A float is rounded to this many digits. With 0, it has the fewest that give it back.
    #[serde(skip_serializing_if = "is_default")]
    pub rounded: u8,
    /// Zeros make up this many decimals,
    #[serde(skip_serializing_if = "is_default")]
    pub decimals: u8,
    /// and this many significant digits,
    #[serde(skip_serializing_if = "is_default")]
    pub significant: u8,
    /// and this many before the mark, where `None` is 1.
    #[serde(skip_serializing_if = "is_default")]
    pub whole: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub comma: bool,
    /// What stands between thousands.
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    /// What stands before and after a number that is not negative.
    #[serde(skip_serializing_if = "is_default")]
    pub plus: [String; 2],
    /// The same for one that is, where `None` is a hyphen before it.
    #[serde(skip_serializing_if = "is_default")]
    pub minus: Option<[String; 2]>,
    #[serde(skip_serializing_if = "is_default")]
    pub exponent: Option<Exponent>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Exponent {
    /// The least and the greatest power of ten whose numbers have no exponent.
    pub plain: [i16; 2],
    /// What stands before a negative power, and before any other.
    pub marks: [String; 2],
    /// Zeros make up this many digits of the power,
    pub digits: u8,
    /// and this many decimals.
    pub decimals: u8,
}

/// A finite number.
pub(super) struct Digits<'a> {
    pub is_negative: bool,
    /// Without zeros at either end, so zero has none.
    pub digits: &'a [u8],
    /// The power of ten of the first, and 0 for zero.
    pub power: i32,
}

impl<'a> Digits<'a> {
    /// `digits` times ten to the `shift`.
    #[inline]
    fn new(is_negative: bool, digits: &'a [u8], shift: i32) -> Self {
        let start = digits.iter().position(|&digit| digit != b'0').unwrap_or(digits.len());
        let end = digits.iter().rposition(|&digit| digit != b'0').map_or(start, |last| last + 1);
        let power = if start == end { 0 } else { (digits.len() - start) as i32 - 1 + shift };
        Self { is_negative, digits: &digits[start..end], power }
    }

    /// Gives `work` the digits of `value`, unless it is no number.
    #[inline]
    pub(super) fn of<T>(value: &Value, rounded: u8, work: impl FnOnce(Digits) -> T) -> Option<T> {
        let mut buffer = itoa::Buffer::new();
        let text = match *value {
            Value::Integer { is_negative, magnitude } => {
                return Some(work(Digits::new(
                    is_negative,
                    buffer.format(magnitude).as_bytes(),
                    0,
                )));
            }
            Value::Decimal(unscaled, scale) => {
                let wide;
                let digits = match unscaled.to_i128() {
                    Some(narrow) => buffer.format(narrow.unsigned_abs()),
                    None => {
                        wide = unscaled.to_string();
                        wide.trim_start_matches('-')
                    }
                };
                let shift = -i32::from(scale);
                return Some(work(Digits::new(unscaled.is_negative(), digits.as_bytes(), shift)));
            }
            Value::Double(float) if rounded > 0 => format!("{float:.*e}", usize::from(rounded - 1)),
            Value::Single(float) if rounded > 0 => format!("{float:.*e}", usize::from(rounded - 1)),
            Value::Double(float) => {
                let Some(scaled) = scaled(float) else {
                    return parsed(ryu::Buffer::new().format(float), work);
                };
                let (digits, shift) = (buffer.format(scaled).as_bytes(), -(SCALE_DIGITS as i32));
                return Some(work(Digits::new(float.is_sign_negative(), digits, shift)));
            }
            Value::Single(float) => return parsed(ryu::Buffer::new().format(float), work),
            _ => return None,
        };
        parsed(&text, work)
    }
}

/// The magnitude of `float` in millionths, if that is exact.
#[inline]
fn scaled(float: f64) -> Option<u64> {
    let magnitude = float.abs();
    let scaled = (magnitude * SCALE + 0.5) as i64;
    (magnitude < SCALED_BELOW && scaled as f64 / SCALE == magnitude).then_some(scaled as u64)
}

/// From a float as Rust spells it.
fn parsed<T>(text: &str, work: impl FnOnce(Digits) -> T) -> Option<T> {
    let unsigned = text.trim_start_matches('-');
    let (mantissa, power) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = [0; u8::MAX as usize + 1];
    let length = whole.len() + fraction.len();
    let mut room = &mut digits[..];
    room.write_all(whole.as_bytes()).and_then(|()| room.write_all(fraction.as_bytes())).ok()?;
    let shift = power.parse::<i32>().ok()? - fraction.len() as i32;
    let is_finite = digits[0].is_ascii_digit();
    is_finite.then(|| work(Digits::new(unsigned.len() < text.len(), &digits[..length], shift)))
}

impl NumberStyle {
    /// Appends a finite number.
    #[inline]
    pub(super) fn print(&self, value: &Value, out: &mut Vec<u8>) -> Option<()> {
        if let Value::Double(float) = *value
            && self.is_usual()
            && let Some(millionths) = scaled(float)
        {
            self.print_usual(float.is_sign_negative(), millionths, out);
            return Some(());
        }
        Digits::of(value, self.rounded, |number| self.print_digits(&number, out))
    }

    /// Whether it says no more than the mark and a few decimals.
    fn is_usual(&self) -> bool {
        (self.rounded, self.significant, self.whole) == (0, 0, None)
            && usize::from(self.decimals) <= SCALE_DIGITS
            && self.group.is_empty()
            && self.plus.iter().all(String::is_empty)
            && self.minus.is_none()
            && self.exponent.is_none()
    }

    /// The same as [`Self::print_digits`], without a loop over the digits.
    fn print_usual(&self, is_negative: bool, millionths: u64, out: &mut Vec<u8>) {
        out.extend(is_negative.then_some(b'-'));
        put_integer(millionths / SCALE as u64, out);
        let digits = eight_digits(millionths % SCALE as u64) >> (8 * (8 - SCALE_DIGITS));
        let decimals = (8 - digits.leading_zeros() as usize / 8).max(self.decimals.into());
        if decimals > 0 {
            out.push(if self.comma { b',' } else { b'.' });
            put_digits(digits, decimals, out);
        }
    }

    fn print_digits(&self, number: &Digits, out: &mut Vec<u8>) {
        let (before, after) = match (number.is_negative, &self.minus) {
            (true, None) => ("-", ""),
            (true, Some([before, after])) => (before.as_str(), after.as_str()),
            (false, _) => (self.plus[0].as_str(), self.plus[1].as_str()),
        };
        put(before, out);
        let is_beyond = |exponent: &&Exponent| {
            !(exponent.plain[0].into()..=exponent.plain[1].into()).contains(&number.power)
        };
        match self.exponent.as_ref().filter(is_beyond) {
            None => self.print_plain(number.digits, number.power, self.decimals, out),
            Some(exponent) => {
                self.print_plain(number.digits, 0, exponent.decimals, out);
                put(&exponent.marks[usize::from(number.power >= 0)], out);
                padded(number.power.unsigned_abs(), exponent.digits.into(), out);
            }
        }
        put(after, out);
    }

    fn print_plain(&self, digits: &[u8], power: i32, decimals: u8, out: &mut Vec<u8>) {
        let whole_length = if digits.is_empty() { 0 } else { (power + 1).max(0) as usize };
        let (whole, fraction) = digits.split_at(whole_length.min(digits.len()));
        let leading = if digits.is_empty() { 0 } else { (-power - 1).max(0) as usize };
        let fraction_length = (leading + fraction.len()).max(decimals.into()).max(
            if self.significant == 0 { 0 } else { i32::from(self.significant) - 1 - power }.max(0)
                as usize,
        );

        let start = out.len();
        let least = usize::from(self.whole.unwrap_or(1)).max(usize::from(fraction_length == 0));
        zeros(least.saturating_sub(whole_length), out);
        out.extend_from_slice(whole);
        zeros(whole_length - whole.len(), out);
        if !self.group.is_empty() {
            for place in (start + 1..out.len().saturating_sub(2)).rev().step_by(3) {
                out.splice(place..place, self.group.bytes());
            }
        }
        if fraction_length > 0 {
            out.push(if self.comma { b',' } else { b'.' });
            zeros(leading, out);
            out.extend_from_slice(fraction);
            zeros(fraction_length - leading - fraction.len(), out);
        }
    }
}

/// Most are empty or one byte, for which a call to copy them would be most of the cost.
#[inline]
pub(super) fn put(text: &str, out: &mut Vec<u8>) {
    match text.as_bytes() {
        [] => {}
        [byte] => out.push(*byte),
        bytes => out.extend_from_slice(bytes),
    }
}

/// Copying all eight and dropping the excess is quicker than a call to copy fewer.
#[inline]
fn put_digits(digits: u64, count: usize, out: &mut Vec<u8>) {
    let end = out.len() + count;
    out.extend_from_slice(&(digits | u64::from_le_bytes([b'0'; 8])).to_le_bytes());
    out.truncate(end);
}

#[inline]
pub(super) fn put_integer(number: u64, out: &mut Vec<u8>) {
    if number >= 100_000_000 {
        return put(itoa::Buffer::new().format(number), out);
    }
    let digits = eight_digits(number);
    let leading = (digits.trailing_zeros() as usize / 8).min(7);
    put_digits(digits >> (8 * leading), 8 - leading, out);
}

#[inline]
fn zeros(count: usize, out: &mut Vec<u8>) {
    (0..count).for_each(|_| out.push(b'0'));
}

#[inline]
pub(super) fn padded(number: u32, width: usize, out: &mut Vec<u8>) {
    if width == 2 && number < 100 {
        return out.extend_from_slice(&[b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]);
    }
    zeros(width.saturating_sub(number.max(1).ilog10() as usize + 1), out);
    put_integer(number.into(), out);
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn the_quick_ways_print_what_the_general_ones_do() {
        let mut rng = StdRng::seed_from_u64(1);
        let random = (0..50_000).map(|_| {
            let [most, unit] = [12, 7].map(|digits| 10u64.pow(rng.random_range(0..digits)));
            rng.random_range(0..=most) * unit
        });
        for number in (0..20_000).chain([99_999_999, 100_000_000]).chain(random) {
            let (mut quick, mut general) = (Vec::new(), number.to_string().into_bytes());
            put_integer(number, &mut quick);
            let style = NumberStyle { decimals: (number % 7) as u8, ..NumberStyle::default() };
            for float in [1.0, -1.0].map(|sign| Value::Double(sign * number as f64 / SCALE)) {
                style.print(&float, &mut quick);
                Digits::of(&float, 0, |digits| style.print_digits(&digits, &mut general));
            }
            assert_eq!(str::from_utf8(&quick), str::from_utf8(&general));
        }
    }
}
