//! Finding a style for a value that none of its column's prints right.
//!
//! Guessing can be loose, since each guess is printed and compared.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use super::{Dialect, moments, numbers};
use crate::encoding::wire::{Reader, put_sized};
use crate::spelling::style::{
    AsciiSet, Padding, Quoting, REPLACEMENT, Style, TextStyle, count_characters, word_of,
};
use crate::spelling::template::Styles;
use crate::spelling::values::Value;

/// Of one place in a template. The last is kept for literals.
const MOST_STYLES: usize = 40;
const MOST_WITNESSES: usize = 12;
/// Longer text is no word, and is not worth keeping as a witness.
const MOST_WORD_BYTES: usize = 256;
/// After so many searches in vain in a row, only one in this many values gets another.
const PATIENCE: u32 = 32;

/// A value and all its text.
#[derive(Clone, Debug)]
pub(super) struct Cell<'a> {
    pub value: Value<'a>,
    pub text: Cow<'a, [u8]>,
}

/// What the styles of one place have been through. It is no part of a template's identity.
#[derive(Clone, Debug, Default)]
pub(in crate::spelling) struct Evidence {
    /// One for each style.
    records: Vec<Track>,
    failures: u32,
}

#[derive(Clone, Debug, Default)]
struct Track {
    uses: u32,
    /// Values that it has been changed for, and that a further change must not spoil.
    witnesses: Vec<Cell<'static>>,
}

impl PartialEq for Evidence {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Evidence {}

impl Hash for Evidence {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Cell<'_> {
    /// The bytes that each U+FFFD of its value stands for.
    fn put_strays(&self, literals: &mut Vec<u8>) {
        for chunk in self.text.utf8_chunks() {
            for _ in chunk.valid().matches(char::REPLACEMENT_CHARACTER) {
                put_sized(literals, REPLACEMENT);
            }
            if !chunk.invalid().is_empty() {
                put_sized(literals, chunk.invalid());
            }
        }
    }

    fn is_given_by(&self, style: &Style, printed: &mut Vec<u8>) -> bool {
        let mut literals = Vec::new();
        if style.text == Some(TextStyle::Mended) {
            self.put_strays(&mut literals);
        }
        let mut reader = Reader::new(&literals);
        printed.clear();
        style.print(&self.value, &mut reader, printed).is_some()
            && reader.rest().is_empty()
            && **printed == *self.text
    }
}

impl Styles {
    /// Appends the literals of `cell`, and returns whether the styles had to change for it.
    pub(super) fn fit(
        &mut self,
        cell: Cell,
        dialect: &dyn Dialect,
        literals: &mut Vec<u8>,
        printed: &mut Vec<u8>,
    ) -> bool {
        let known = self.styles.iter().position(|style| cell.is_given_by(style, printed));
        let (place, has_changed) = match known {
            Some(place) => (place, false),
            None => self.learn(&cell, dialect, printed).unwrap_or_else(|| self.literal_style()),
        };
        self.evidence.records[place].uses += 1;
        literals.extend((self.styles.len() > 1).then_some(place as u8));
        match &self.styles[place] {
            Style { literal: true, .. } => put_sized(literals, &cell.text),
            Style { text: Some(TextStyle::Mended), .. } => cell.put_strays(literals),
            _ => {}
        }
        has_changed
    }

    fn add(&mut self, style: Style) -> usize {
        self.styles.push(style);
        self.evidence.records.push(Track::default());
        self.styles.len() - 1
    }

    fn literal_style(&mut self) -> (usize, bool) {
        match self.styles.iter().position(|style| style.literal) {
            Some(place) => (place, false),
            None => (self.add(Style { literal: true, ..Style::default() }), true),
        }
    }

    /// Changes a style so that it gives `cell` too, or else adds one.
    fn learn(
        &mut self,
        cell: &Cell,
        dialect: &dyn Dialect,
        printed: &mut Vec<u8>,
    ) -> Option<(usize, bool)> {
        self.evidence.failures += 1;
        let failures = self.evidence.failures;
        (failures <= PATIENCE || failures.is_multiple_of(PATIENCE)).then_some(())?;

        let (mut changed, mut new) = (None, None);
        let bases = self.styles.iter().enumerate().filter(|(_, style)| !style.literal);
        for (place, base) in bases {
            let witnesses = &self.evidence.records[place].witnesses;
            let mut guesses = guesses(base, cell, dialect);
            guesses.retain(|guess| cell.is_given_by(guess, printed));
            let spoils_none =
                |guess: &Style| witnesses.iter().all(|it| it.is_given_by(guess, printed));
            if let Some(found) = guesses.iter().position(spoils_none) {
                changed = Some((place, guesses.swap_remove(found)));
                break;
            }
            new = new.or(guesses.into_iter().next());
        }
        let place = match changed {
            Some((place, style)) => {
                self.styles[place] = style;
                place
            }
            None if self.styles.len() + 1 >= MOST_STYLES => return None,
            None => {
                let fresh = || {
                    let guesses = guesses(&Style::default(), cell, dialect);
                    guesses.into_iter().find(|guess| cell.is_given_by(guess, printed))
                };
                self.add(new.or_else(fresh)?)
            }
        };

        self.evidence.failures = 0;
        let witnesses = &mut self.evidence.records[place].witnesses;
        if cell.text.len() <= MOST_WORD_BYTES {
            witnesses.drain(..(witnesses.len() + 1).saturating_sub(MOST_WITNESSES));
            let (value, text) = (cell.value.clone().into_owned(), cell.text.to_vec().into());
            witnesses.push(Cell { value, text });
        }
        Some((place, true))
    }

    pub(super) fn forget_unused(&mut self) {
        let mut all = Vec::from_iter(self.styles.drain(..).zip(self.evidence.records.drain(..)));
        // The order stays while all are in use, and with it the template.
        if all.iter().any(|(_, track)| track.uses == 0) {
            all.sort_by_key(|(style, track)| (style.literal, std::cmp::Reverse(track.uses)));
            let used = all.iter().filter(|(_, track)| track.uses > 0).count();
            if used > 0 {
                all.retain(|(_, track)| track.uses > 0);
            }
        }
        all.iter_mut().for_each(|(_, track)| track.uses = 0);
        (self.styles, self.evidence.records) = all.into_iter().unzip();
    }
}

/// Styles like `base` that may give `cell`, the likeliest first.
fn guesses(base: &Style, cell: &Cell, dialect: &dyn Dialect) -> Vec<Style> {
    let is_text = matches!(cell.value, Value::Text(_));
    let Ok(text) = str::from_utf8(&cell.text) else {
        return Vec::from_iter(is_text.then(|| mended(base)));
    };
    if !is_text && text.len() > MOST_WORD_BYTES {
        return Vec::new();
    }
    if matches!(cell.value, Value::Null) {
        return vec![Style { null: text.to_owned(), ..base.clone() }];
    }
    let mut all = Vec::new();
    for (padding, padded) in paddings(base.padding, text) {
        for (quoting, own) in quotings(base.quoting.as_ref(), padded, dialect) {
            let wrapped = Style { padding, quoting, ..base.clone() };
            match cell.value {
                Value::Text(_) => {
                    let spaced = dialect.is_json().then_some(Some(TextStyle::Spaced));
                    let kinds = [base.text, None].into_iter().chain(spaced);
                    all.extend(kinds.map(|text| Style { text, ..wrapped.clone() }));
                }
                Value::Moment { seconds, nanoseconds } => {
                    let found = moments::guesses(base.moment.as_deref(), seconds, nanoseconds, own);
                    let style = |it| Style { moment: Some(Box::new(it)), ..wrapped.clone() };
                    all.extend(found.into_iter().map(style));
                }
                _ if let Some(word) = word_of(&cell.value) => {
                    let mut words = base.words.clone();
                    words.resize(words.len().max(word + 1), String::new());
                    own.clone_into(&mut words[word]);
                    all.push(Style { words, ..wrapped });
                }
                _ => {
                    let found = numbers::guesses(base.number.as_deref(), &cell.value, own);
                    all.extend(found.into_iter().map(|number| Style { number, ..wrapped.clone() }));
                }
            }
        }
    }
    all
}

fn mended(base: &Style) -> Style {
    Style { text: Some(TextStyle::Mended), ..base.clone() }
}

/// Each with the text inside it.
fn paddings(base: Option<Padding>, text: &str) -> Vec<(Option<Padding>, &str)> {
    let inner = text.trim_matches(' ');
    let before = text.len() - text.trim_start_matches(' ').len();
    let after = text.len() - before - inner.len();
    let mut all = vec![(base, inner)];
    if let (Ok(before), Ok(after), Ok(width)) = (
        u8::try_from(before),
        u8::try_from(after),
        i16::try_from(count_characters(text.as_bytes())),
    ) && before.max(after) > 0
    {
        let paddings = [
            Padding { before, after, width: 0 },
            Padding { before: 0, after, width },
            Padding { before, after: 0, width: -width },
        ];
        all.extend(paddings.map(|padding| (Some(padding), inner)));
    }
    all.extend((base.is_some() || inner.len() < text.len()).then_some((None, text)));
    all
}

/// Each with the text inside its quotes.
fn quotings<'a>(
    base: Option<&Quoting>,
    text: &'a str,
    dialect: &dyn Dialect,
) -> Vec<(Option<Quoting>, &'a str)> {
    let [separator, quote, escape] = dialect.marks();
    let quote = if dialect.is_json() { Some(b'"') } else { quote };
    let inside = |quote: u8| text.strip_prefix(char::from(quote))?.strip_suffix(char::from(quote));
    let inner = quote.and_then(inside);
    if dialect.is_json() {
        let quoted = inner.map(|inner| (Some(json_quoting(base, inner)), inner));
        return quoted.into_iter().chain([(None, text)]).collect();
    }

    let usual =
        AsciiSet::from_iter([separator, quote, Some(b'\r'), Some(b'\n')].into_iter().flatten());
    let known = base.and_then(|base| base.when).unwrap_or(usual);
    let own = inner.unwrap_or(text);
    let mut conditions = vec![base.map_or(Some(usual), |base| base.when)];
    match inner {
        Some(_) => {
            let with_space = AsciiSet::from_iter(String::from(known).bytes().chain([b' ']));
            conditions.extend([Some(usual), None, Some(with_space)]);
        }
        None => {
            let mut without = known;
            own.bytes().for_each(|byte| without.set(byte, false));
            conditions.push(Some(without));
        }
    }

    let mut all = Vec::from_iter((base.is_none() && inner.is_none()).then_some((None, text)));
    for when in conditions {
        let doubled = Quoting {
            quote,
            when,
            escape: quote,
            escaped: quote.into_iter().collect(),
            json: None,
        };
        if let Some(escape) = escape {
            let known = base.filter(|base| base.escape == Some(escape)).map(|base| base.escaped);
            let escaped = escaped_in(own, escape, known.unwrap_or_default());
            all.push((Some(Quoting { escape: Some(escape), escaped, ..doubled.clone() }), own));
        }
        all.push((Some(doubled), own));
    }
    all.push((None, text));
    all
}

/// `known`, with what `text` shows of the characters that get an `escape`.
fn escaped_in(text: &str, escape: u8, mut known: AsciiSet) -> AsciiSet {
    let mut bytes = text.bytes().peekable();
    while let Some(byte) = bytes.next() {
        match bytes.next_if(|next| byte == escape && !next.is_ascii_alphanumeric()) {
            Some(next) => known.set(next, true),
            None => known.set(byte, false),
        }
    }
    known
}

fn json_quoting(base: Option<&Quoting>, text: &str) -> Quoting {
    let mut escaped = base.map(|base| base.escaped).unwrap_or_default();
    let mut json = base.and_then(|base| base.json).unwrap_or_default();
    json.ascii &= text.is_ascii();
    let mut rest = text.as_bytes();
    while let [first, after @ ..] = rest {
        rest = match (first, after) {
            (b'\\', [b'u', after @ ..]) if let Some((hex, after)) = after.split_at_checked(4) => {
                let unit =
                    str::from_utf8(hex).ok().and_then(|hex| u16::from_str_radix(hex, 16).ok());
                match unit.and_then(|unit| u8::try_from(unit).ok()).filter(u8::is_ascii) {
                    // A letter that is escaped is content, and no habit.
                    Some(byte) => escaped.set(byte, !byte.is_ascii_alphanumeric()),
                    None => json.ascii = true,
                }
                if let Some(letter) = hex.iter().find(|it| it.is_ascii_alphabetic()) {
                    json.capitals = letter.is_ascii_uppercase();
                }
                after
            }
            (b'\\', [next, after @ ..]) => {
                escaped.set(*next, *next == b'/');
                after
            }
            _ => {
                escaped.set(*first, false);
                after
            }
        };
    }
    Quoting { quote: Some(b'"'), when: None, escaped, escape: None, json: Some(json) }
}
