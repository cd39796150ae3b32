//! Guessing the style of a number from its text.

use crate::spelling::number::{Digits, Exponent, NumberStyle};
use crate::spelling::values::Value;

/// Styles like `base` that may print `value` as `text`. The plain style is `None`.
pub(super) fn guesses(
    base: Option<&NumberStyle>,
    value: &Value,
    text: &str,
) -> Vec<Option<Box<NumberStyle>>> {
    let base = base.cloned().unwrap_or_default();
    let all = [base.comma, !base.comma].map(|comma| with_mark(&base, comma, value, text));
    let boxed = |style: NumberStyle| (style != NumberStyle::default()).then(|| Box::new(style));
    all.into_iter().flatten().flatten().map(boxed).collect()
}

fn with_mark(
    base: &NumberStyle,
    comma: bool,
    value: &Value,
    text: &str,
) -> Option<Vec<NumberStyle>> {
    let (is_negative, needed, power) =
        Digits::of(value, 0, |number| (number.is_negative, number.digits.len(), number.power))?;
    let mark = if comma { ',' } else { '.' };
    let is_digit = |character: char| character.is_ascii_digit();
    let (first, end) = (text.find(is_digit)?, text.rfind(is_digit)? + 1);
    let start = first - usize::from(text[..first].ends_with(mark));
    let around = [text[..start].to_owned(), text[end..].to_owned()];
    let number = &text[start..end];
    let (mantissa, exponent) = number.split_at(number.find(['e', 'E']).unwrap_or(number.len()));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));

    let mut style = NumberStyle { comma, ..base.clone() };
    match is_negative {
        true => style.minus = Some(around).filter(|around| *around != ["-", ""]),
        false => style.plus = around,
    }
    match whole.split(is_digit).find(|group| !group.is_empty()) {
        Some(group) => group.clone_into(&mut style.group),
        None if whole.len() > 3 => style.group.clear(),
        None => {}
    }
    if whole.is_empty() || whole.starts_with('0') {
        style.whole = Some(whole.len().try_into().ok()?).filter(|&digits| digits != 1);
    }
    let significant =
        mantissa.chars().filter(|&it| is_digit(it)).skip_while(|&it| it == '0').count();
    let (significant, decimals) =
        (u8::try_from(significant).ok()?, u8::try_from(fraction.len()).ok()?);
    fit_exponent(&mut style, exponent, power.try_into().ok()?)?;

    let is_float = matches!(value, Value::Double(_) | Value::Single(_));
    let mut roundings = vec![style.rounded, 0];
    roundings.extend((is_float && usize::from(significant) >= needed).then_some(significant));
    roundings.dedup();
    let is_padded = fraction.ends_with('0');
    let mut all = Vec::new();
    for rounded in roundings {
        let mut by_decimals = NumberStyle { rounded, significant: 0, ..style.clone() };
        let least = match &mut by_decimals.exponent {
            Some(own) if !exponent.is_empty() => &mut own.decimals,
            _ => &mut by_decimals.decimals,
        };
        *least = if is_padded { decimals } else { decimals.min(*least) };
        all.extend([NumberStyle { rounded, ..style.clone() }, by_decimals]);
        all.push(NumberStyle { rounded, significant, decimals: 0, ..style.clone() });
    }
    Some(all)
}

/// Takes in that a number of this `power` of ten is written with `text` as its exponent.
fn fit_exponent(style: &mut NumberStyle, text: &str, power: i16) -> Option<()> {
    if text.is_empty() {
        if let Some(Exponent { plain: [least, most], .. }) = &mut style.exponent {
            (*least, *most) = (power.min(*least), power.max(*most));
        }
        return Some(());
    }
    let (mark, digits) = text.split_at(text.find(|it: char| it.is_ascii_digit())?);
    let exponent = style.exponent.get_or_insert_with(|| Exponent {
        plain: [i16::MIN, i16::MAX],
        marks: ["-", "+"].map(|sign| format!("{}{sign}", &mark[..1])),
        ..Exponent::default()
    });
    match power {
        ..0 => exponent.plain[0] = exponent.plain[0].max(power + 1),
        0 => exponent.plain = [1, 0],
        1.. => exponent.plain[1] = exponent.plain[1].min(power - 1),
    }
    mark.clone_into(&mut exponent.marks[usize::from(power >= 0)]);
    let length = u8::try_from(digits.len()).ok()?;
    exponent.digits = if digits.starts_with('0') { length } else { length.min(exponent.digits) };
    Some(())
}
