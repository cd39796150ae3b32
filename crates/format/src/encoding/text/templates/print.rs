//! Printing typed fields. Any integer prints as something, in any format.

use super::{Format, Kind};
use crate::digits::eight_digits;

/// No field writes further than this, the bytes that it leaves as waste included.
pub(super) const ROOM: usize = 64;

const ZEROS: u64 = 0x3030_3030_3030_3030;
pub(super) const POWERS_OF_TEN: [u64; 19] = {
    let (mut powers, mut exponent) = ([1; 19], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};
const EIGHT_DIGITS: u64 = POWERS_OF_TEN[8];

/// Prints at the start of `out`, and returns the length.
#[inline(always)]
pub(super) fn print(format: Format, value: i64, out: &mut [u8; ROOM]) -> usize {
    let (width, word) = (usize::from(format.width), value as u64);
    match format.kind {
        Kind::Number => {
            out[0] = b'-';
            let (sign, magnitude) = (usize::from(value < 0), value.unsigned_abs());
            if format.scale == 0 {
                return decimal(magnitude, width, out, sign);
            }
            let (whole, part) = split(magnitude, format.scale);
            let end = decimal(whole, width, out, sign);
            fraction(part, format, out, end)
        }
        Kind::LowerHex => hexadecimal(word, width, b'a', out),
        Kind::UpperHex => hexadecimal(word, width, b'A', out),
        Kind::Clock => {
            let (seconds, part) = split(word, format.scale);
            let [hours, minutes, seconds] = [seconds / 3600 % 100, seconds / 60 % 60, seconds % 60];
            let digits = eight_digits(hours * 1_000_000 + minutes * 1000 + seconds) | ZEROS;
            out[..8].copy_from_slice(&digits.to_le_bytes());
            (out[2], out[5]) = (b':', b':');
            fraction(part, format, out, 8)
        }
        Kind::Date => {
            let [year, month, day] = [word / (12 * 31) % 10_000, word / 31 % 12 + 1, word % 31 + 1];
            let digits = (eight_digits(year * 10_000 + month * 100 + day) | ZEROS).to_le_bytes();
            let [y1, y2, y3, y4, m1, m2, d1, d2] = digits;
            out[..10].copy_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
            10
        }
        Kind::Ipv4 => {
            let mut at = 0;
            for byte in (word as u32).to_be_bytes() {
                at = decimal(byte.into(), 1, out, at);
                out[at] = b'.';
                at += 1;
            }
            at - 1
        }
        Kind::None | Kind::Text => 0,
    }
}

fn split(value: u64, scale: u8) -> (u64, u64) {
    let unit = POWERS_OF_TEN[usize::from(scale)];
    (value / unit, value % unit)
}

/// Prints at least `width` digits, which is at least 1, from `at`. Returns their end.
#[inline(always)]
fn decimal(value: u64, width: usize, out: &mut [u8; ROOM], at: usize) -> usize {
    if value >= EIGHT_DIGITS || width > 8 {
        return long_decimal(value, width, out, at);
    }
    let digits = eight_digits(value);
    let skipped = (digits.trailing_zeros() as usize / 8).min(8 - width);
    out[at..at + 8].copy_from_slice(&((digits | ZEROS) >> (8 * skipped)).to_le_bytes());
    at + 8 - skipped
}

#[inline(never)]
fn long_decimal(value: u64, width: usize, out: &mut [u8; ROOM], at: usize) -> usize {
    let at = decimal(value / EIGHT_DIGITS, width.saturating_sub(8).max(1), out, at);
    decimal(value % EIGHT_DIGITS, 8, out, at)
}

#[inline(always)]
fn fraction(part: u64, format: Format, out: &mut [u8; ROOM], at: usize) -> usize {
    if format.scale == 0 {
        return at;
    }
    out[at] = b'.';
    let mut end = decimal(part, format.scale.into(), out, at + 1);
    while end > at + 1 + usize::from(format.decimals) && out[end - 1] == b'0' {
        end -= 1;
    }
    if end == at + 1 { at } else { end }
}

fn hexadecimal(value: u64, width: usize, ten: u8, out: &mut [u8; ROOM]) -> usize {
    let length = (16 - value.leading_zeros() as usize / 4).max(width.min(16));
    let eight = |word: u32| {
        // Spreads the digits to one in each byte. Adding 6 carries out of those that are letters.
        let halves = u64::from(word >> 16) << 32 | u64::from(word & 0xffff);
        let bytes = (halves << 8 | halves) & 0x00ff_00ff_00ff_00ff;
        let digits = (bytes << 4 | bytes) & 0x0f0f_0f0f_0f0f_0f0f;
        let letters = ((digits + 0x0606_0606_0606_0606) >> 4) & 0x0101_0101_0101_0101;
        (digits + ZEROS + letters * u64::from(ten - b'0' - 10)).to_be_bytes()
    };
    let aligned = value << (4 * (16 - length));
    out[..8].copy_from_slice(&eight((aligned >> 32) as u32));
    out[8..16].copy_from_slice(&eight(aligned as u32));
    length
}
