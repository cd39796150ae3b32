//! Guessing the pattern of a date or a time from its text, where the value says what each number is.

use chrono::{Datelike, NaiveDateTime, Timelike};

use crate::spelling::moment::MomentStyle;

/// The letters of each part, the likeliest first. Those of a time come last, and in their order.
const PARTS: [&[u8]; 6] = [b"Yy", b"mn", b"de", b"HkIl", b"M", b"S"];
const MONTH: usize = 1;
const HOUR: usize = 3;
const SECOND: usize = 5;
const MOST_GUESSES: usize = 128;

/// Styles like `base` that may print this moment as `text`.
pub(super) fn guesses(
    base: Option<&MomentStyle>,
    seconds: i64,
    nanoseconds: u32,
    text: &str,
) -> Vec<MomentStyle> {
    let (local, zone, offset) = split_zone(text).unwrap_or((text, "", 0));
    let style = MomentStyle { pattern: String::new(), offset, ..base.cloned().unwrap_or_default() };
    let Some(moment) = style.local(seconds, nanoseconds).filter(|_| !text.contains('%')) else {
        return Vec::new();
    };
    let mut search = Search { moment, found: Vec::new() };
    search.extend(style, local, [false; PARTS.len()]);
    search.found.iter_mut().for_each(|style| style.pattern.push_str(zone));
    search.found
}

/// The text before an offset such as `-03:00`, that offset, and its seconds.
fn split_zone(text: &str) -> Option<(&str, &str, i32)> {
    let (local, zone) =
        text.split_at(text.rfind(['+', '-']).filter(|&at| text[..at].contains(':'))?);
    let digits = zone[1..].replace(':', "");
    let (hours, minutes) = digits.split_at_checked(2)?;
    let minutes: u8 = if minutes.is_empty() { 0 } else { minutes.parse().ok()? };
    let seconds = 3600 * i32::from(hours.parse::<u8>().ok()?) + 60 * i32::from(minutes);
    Some((local, zone, if zone.starts_with('-') { -seconds } else { seconds }))
}

struct Search {
    moment: NaiveDateTime,
    found: Vec<MomentStyle>,
}

type Used = [bool; PARTS.len()];

impl Search {
    /// Finds the ways in which `style` can go on to print `rest`. No digit is left as a constant.
    fn extend(&mut self, mut style: MomentStyle, rest: &str, used: Used) {
        let next = rest.find(|it: char| it.is_ascii_digit() || it.is_alphabetic());
        let (marks, rest) = rest.split_at(next.unwrap_or(rest.len()));
        style.pattern.push_str(marks);
        let has_whole_date = used[..HOUR].iter().all(|&part| part == used[0]);
        match rest.chars().next() {
            _ if self.found.len() >= MOST_GUESSES => {}
            None => self.found.extend(has_whole_date.then_some(style)),
            Some('0'..='9') => self.extend_by_number(&style, rest, used),
            Some(_) => self.extend_by_word(style, rest, used),
        }
    }

    fn extend_by_number(&mut self, style: &MomentStyle, rest: &str, used: Used) {
        let may_follow =
            |&part: &usize| !used[part] && if part > HOUR { used[part - 1] } else { !used[HOUR] };
        for part in (0..PARTS.len()).filter(may_follow) {
            for &letter in PARTS[part] {
                let mut printed = Vec::new();
                style.print_part(letter, &self.moment, &mut printed);
                if !rest.as_bytes().starts_with(&printed) {
                    continue;
                }
                let (mut style, mut used) = (style.clone(), used);
                style.pattern.extend(['%', letter.into()]);
                used[part] = true;
                match part {
                    SECOND => self.extend_by_fraction(style, &rest[printed.len()..], used),
                    _ => self.extend(style, &rest[printed.len()..], used),
                }
            }
        }
    }

    fn extend_by_fraction(&mut self, mut style: MomentStyle, rest: &str, used: Used) {
        style.pattern.push_str("%f");
        let Some(digits) = rest.strip_prefix(['.', ',']) else {
            return self.extend(MomentStyle { decimals: 0, ..style }, rest, used);
        };
        let after = digits.trim_start_matches(|it: char| it.is_ascii_digit());
        let length = (digits.len() - after.len()) as u8;
        style.comma = rest.starts_with(',');
        for (decimals, step) in [(length, 0), (0, length), (0, 3), (0, 0), (1, 0)] {
            self.extend(MomentStyle { decimals, step, ..style.clone() }, after, used);
        }
    }

    fn extend_by_word(&mut self, mut style: MomentStyle, rest: &str, mut used: Used) {
        let after = rest.trim_start_matches(char::is_alphabetic);
        let word = &rest[..rest.len() - after.len()];
        if used[HOUR] && ["am", "pm"].iter().any(|half| word.eq_ignore_ascii_case(half)) {
            word.clone_into(&mut style.halves[usize::from(self.moment.hour12().0)]);
            style.pattern.push_str("%p");
            return self.extend(style, after, used);
        }
        let pattern = format!("{}{word}", style.pattern);
        self.extend(MomentStyle { pattern, ..style.clone() }, after, used);
        if !used[MONTH] && !used[HOUR] {
            // Only the longer names are shortened, and get a full stop.
            let is_short =
                after.strip_prefix('.').is_some_and(|it| it.starts_with([' ', '/', '-']));
            let (name, after) = rest.split_at(word.len() + usize::from(is_short));
            style.months.resize(12, String::new());
            name.clone_into(&mut style.months[self.moment.month0() as usize]);
            style.pattern.push_str("%b");
            used[MONTH] = true;
            self.extend(style, after, used);
        }
    }
}
