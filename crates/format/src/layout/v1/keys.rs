//! Partition keys to bounds, only where that is provably safe.
//!
//! A key is `value` or `first-last`, printed from the source's values before the writer changed
//! them, and with no escaping.

use std::collections::HashSet;

use arrow::datatypes::DataType;
use chrono::NaiveDateTime;

use super::ChunkSettings;
use super::settings::ColumnSpec;
use crate::layout::Header;
use crate::options::Predictor;

/// Trying every hyphen takes time that grows with the square of a key's length.
const MAX_KEY_BYTES: usize = 1024;
/// A category is copied into the bounds of every chunk, so a longer one leaves them unknown.
const MAX_CATEGORY_BYTES: usize = 128;

/// How the keys of one column are read. All that depends on the header is worked out once.
pub(super) enum KeyRules<'a> {
    Integers,
    Seconds { unit: i64, are_short: bool },
    Text { categories: HashSet<&'a str>, last: Option<&'a str>, is_boolean: bool },
    Unusable,
}

impl<'a> KeyRules<'a> {
    pub(super) fn new(header: &Header, settings: &ChunkSettings, spec: &'a ColumnSpec) -> Self {
        let categories = spec.categories().iter().map(String::as_str);
        match spec.predictor {
            Predictor::DeltaZigzag
                if spec.dtype.to_lowercase().trim_start_matches('u').starts_with("int") =>
            {
                Self::Integers
            }
            Predictor::TsDeltaS => Self::Seconds {
                unit: if header.quant >= 2 { 60 } else { 1 },
                are_short: header.version == (1, 2),
            },
            Predictor::CategoryU8 | Predictor::RawText
                if settings.text_sources.contains(&spec.name)
                    && !categories.clone().any(|category| category.contains('\0')) =>
            {
                Self::Text {
                    last: categories.clone().next_back(),
                    categories: categories.collect(),
                    is_boolean: spec.data_type() == DataType::Boolean,
                }
            }
            _ => Self::Unusable,
        }
    }

    /// The least and greatest value that a chunk with this key can hold, spelt as bounds are.
    pub(super) fn bounds(&self, key: &str) -> Option<(String, String)> {
        let spell = |(low, high): (i64, i64)| (low.to_string(), high.to_string());
        match self {
            _ if key.len() > MAX_KEY_BYTES => None,
            Self::Integers => range(key, |text| text.parse().ok()).filter(is_narrow).map(spell),
            Self::Seconds { unit, are_short } => {
                let seconds = |text: &str| {
                    let seconds = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f")
                        .ok()?
                        .and_utc()
                        .timestamp();
                    Some(seconds - seconds.rem_euclid(*unit))
                };
                range(key, seconds).filter(|range| !are_short || is_narrow(range)).map(spell)
            }
            Self::Text { categories, last, is_boolean } => {
                let (low, high) = text_range(categories, *last, key)?;
                if *is_boolean {
                    return Some(spell(((low > "False").into(), (high >= "True").into())));
                }
                (low.len().max(high.len()) <= key.len().max(MAX_CATEGORY_BYTES))
                    .then(|| (low.to_owned(), high.to_owned()))
            }
            Self::Unusable => None,
        }
    }
}

fn splits(key: &str) -> impl Iterator<Item = (&str, &str)> {
    key.match_indices('-').map(|(at, _)| (&key[..at], &key[at + 1..]))
}

fn range(key: &str, parse: impl Fn(&str) -> Option<i64>) -> Option<(i64, i64)> {
    let single = parse(key).map(|value| (value, value));
    single
        .or_else(|| splits(key).find_map(|(low, high)| parse(low).zip(parse(high))))
        .filter(|(low, high)| low <= high)
}

/// Whether no step between such values, or from zero, can have wrapped in 32 bits.
fn is_narrow(&(low, high): &(i64, i64)) -> bool {
    i32::try_from(low).is_ok() && i32::try_from(high).is_ok() && i32::try_from(high - low).is_ok()
}

fn text_range<'a>(
    categories: &HashSet<&str>,
    last: Option<&'a str>,
    key: &'a str,
) -> Option<(&'a str, &'a str)> {
    let stood_for_null = ["None", "nan", "<NA>", "NaT"].contains(&key);
    // Numbers were sorted as numbers, so `2-30` may hold `10`.
    let is_numeric =
        splits(key).any(|(low, high)| low.parse::<f64>().is_ok() && high.parse::<f64>().is_ok());
    if stood_for_null || key.contains('\0') || is_numeric {
        return None;
    }
    if !key.contains('-') && categories.contains(key) {
        return Some((key, key));
    }
    // A null or an unseen category was stored as the last category.
    let ranges = splits(key).filter(|(low, high)| low <= high).flat_map(|(low, high)| [low, high]);
    let possible: Vec<&str> = ranges.chain([key]).chain(last).collect();
    Some((possible.iter().min()?, possible.iter().max()?))
}
