//! Whether a column that has turned out to be text was meant to be something else.

use super::{looks_like_data, looks_like_number};

/// Enough to see what most values are.
const SAMPLE_VALUES: u64 = 100;
/// `kg`, `km/h` and `EUR` are units. Longer words beside a number are likelier an address.
const MAX_UNIT_CHARACTERS: usize = 4;
const SIGNS: [char; 9] = ['$', '€', '£', '¥', '₹', '%', '°', ' ', '\u{A0}'];

/// The value that made a column text, and some of those after it.
#[derive(Clone, Default)]
pub(super) struct TextSample {
    values: u64,
    /// Numbers, dates and booleans.
    typed: u64,
    /// Numbers beside a currency or a unit.
    amounts: u64,
    /// Whether there are digits with a leading zero, which show that the column holds codes.
    has_codes: bool,
}

impl TextSample {
    pub(super) fn is_full(&self) -> bool {
        self.values >= SAMPLE_VALUES
    }

    pub(super) fn observe(&mut self, text: &str) {
        let is_data = looks_like_data(text);
        self.has_codes |=
            is_data && text.bytes().all(|byte| byte.is_ascii_digit()) && !looks_like_number(text);
        // The first value is the one that did not fit, whatever it looks like.
        self.typed += u64::from(is_data && self.values > 0);
        self.amounts += u64::from(!is_data && is_amount(text));
        self.values += 1;
    }

    /// `above` values fitted before the first of these.
    pub(super) fn is_mostly_typed(&self, above: u64) -> bool {
        !self.has_codes && 2 * (above + self.typed) > above + self.values
    }

    pub(super) fn is_mostly_amounts(&self) -> bool {
        2 * self.amounts > self.values
    }
}

fn is_amount(text: &str) -> bool {
    let is_unit = |word: &str| {
        word.chars().count() <= MAX_UNIT_CHARACTERS && word.starts_with(char::is_alphabetic)
    };
    let number =
        text.rsplit_once(' ').filter(|(_, unit)| is_unit(unit)).map_or(text, |(number, _)| number);
    looks_like_number(number.trim_start_matches(['-', 'R']).trim_matches(SIGNS))
        && (number != text || text.contains(SIGNS))
}
