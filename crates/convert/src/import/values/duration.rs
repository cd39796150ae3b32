//! A length of time in ISO 8601, as an export spells it: `PT90.5S`, `-P1D`.

use super::number::{DecimalMark, Number};

/// `None` if it is no such text, or is finer than a tick.
pub(super) fn parse_duration(text: &str, ticks_per_second: i64) -> Option<i128> {
    let (sign, rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let rest = rest.strip_prefix('P').filter(|rest| rest.len() > 1)?;
    let (mut days, mut time) = rest.split_once('T').unwrap_or((rest, ""));
    let mut scratch = String::new();
    let mut take = |rest: &mut &str, unit: char, seconds: i128| {
        let Some((count, after)) = rest.split_once(unit) else { return Some(0) };
        *rest = after;
        let number = Number::parse(count, DecimalMark::Point).filter(|it| !it.negative)?;
        number.write_scaled(ticks_per_second.ilog10() as i32, &mut scratch)?;
        scratch.parse::<i128>().ok()?.checked_mul(seconds)
    };
    let parts = [
        take(&mut days, 'D', 86_400)?,
        take(&mut time, 'H', 3600)?,
        take(&mut time, 'M', 60)?,
        take(&mut time, 'S', 1)?,
    ];
    let ticks = parts.into_iter().try_fold(0, i128::checked_add)?;
    (days.is_empty() && time.is_empty()).then_some(sign * ticks)
}
