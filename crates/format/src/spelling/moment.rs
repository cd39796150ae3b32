//! Printing a date, a time of day or both, by a pattern.

use chrono::{DateTime, Datelike, NaiveDateTime, Timelike};
use serde::{Deserialize, Serialize};

use super::is_default;
use super::number::{padded, put};

const FRACTION_DIGITS: usize = 9;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MomentStyle {
    /// Text in which `%` and a letter stand for a part.
    pub pattern: String,
    /// Seconds that are added first.
    #[serde(skip_serializing_if = "is_default")]
    pub offset: i32,
    /// From January on.
    #[serde(skip_serializing_if = "is_default")]
    pub months: Vec<String>,
    /// Before noon, and after.
    #[serde(skip_serializing_if = "is_default")]
    pub halves: [String; 2],
    #[serde(skip_serializing_if = "is_default")]
    pub comma: bool,
    /// A fraction of a second has at least this many digits,
    #[serde(skip_serializing_if = "is_default")]
    pub decimals: u8,
    /// and a multiple of this many.
    #[serde(skip_serializing_if = "is_default")]
    pub step: u8,
}

impl MomentStyle {
    /// The time on the clocks that it was written by.
    pub(super) fn local(&self, seconds: i64, nanoseconds: u32) -> Option<NaiveDateTime> {
        let moment =
            DateTime::from_timestamp(seconds.checked_add(self.offset.into())?, nanoseconds);
        moment.map(|it| it.naive_utc()).filter(|it| (0..=9999).contains(&it.year()))
    }

    pub(super) fn print(&self, seconds: i64, nanoseconds: u32, out: &mut Vec<u8>) -> Option<()> {
        let moment = self.local(seconds, nanoseconds)?;
        let mut pattern = self.pattern.bytes();
        while let Some(byte) = pattern.next() {
            match byte {
                b'%' => self.print_part(pattern.next()?, &moment, out)?,
                _ => out.push(byte),
            }
        }
        Some(())
    }

    #[inline]
    pub(super) fn print_part(
        &self,
        letter: u8,
        moment: &NaiveDateTime,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        match letter {
            b'Y' => padded(moment.year() as u32, 4, out),
            b'y' => padded(moment.year() as u32 % 100, 2, out),
            b'm' => padded(moment.month(), 2, out),
            b'n' => padded(moment.month(), 1, out),
            b'd' => padded(moment.day(), 2, out),
            b'e' => padded(moment.day(), 1, out),
            b'H' => padded(moment.hour(), 2, out),
            b'k' => padded(moment.hour(), 1, out),
            b'I' => padded(moment.hour12().1, 2, out),
            b'l' => padded(moment.hour12().1, 1, out),
            b'M' => padded(moment.minute(), 2, out),
            b'S' => padded(moment.second(), 2, out),
            b'b' => put(self.months.get(moment.month0() as usize)?, out),
            b'p' => put(&self.halves[usize::from(moment.hour12().0)], out),
            b'f' => self.print_fraction(moment.nanosecond(), out),
            _ => return None,
        }
        Some(())
    }

    fn print_fraction(&self, nanoseconds: u32, out: &mut Vec<u8>) {
        if nanoseconds == 0 && self.decimals == 0 {
            return;
        }
        out.push(if self.comma { b',' } else { b'.' });
        let start = out.len();
        padded(nanoseconds, FRACTION_DIGITS, out);
        let needed = out[start..].iter().rposition(|&digit| digit != b'0').map_or(0, |at| at + 1);
        let length = needed.next_multiple_of(self.step.max(1).into()).max(self.decimals.into());
        out.resize(start + length, b'0');
    }
}
