//! Decimal digits without a loop, for templates and for spelling.

/// The digits of a number below 10^8, one in each byte, the first in the lowest.
#[inline(always)]
pub(crate) fn eight_digits(value: u64) -> u64 {
    // Each step divides every part of the word at once, by a multiplication and a shift.
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}
