//! Partition keys to bounds, only where that is provably safe.
//!
//! A key is `value` or `first-last`, printed from the source's values before the writer changed
//! them, and with no escaping.

use arrow::datatypes::DataType;
use chrono::NaiveDateTime;

use super::Manifest;
use super::manifest::ColumnSpec;
use crate::options::Predictor;

/// Trying every hyphen takes time that grows with the square of a key's length.
const MAX_KEY_BYTES: usize = 1024;

pub(super) struct KeyRules<'a> {
    pub manifest: &'a Manifest,
    pub quant: u8,
    pub has_short_timestamps: bool,
}

impl KeyRules<'_> {
    /// The least and greatest value that a chunk with this key can hold, spelt as bounds are.
    pub(super) fn bounds(&self, spec: &ColumnSpec, key: &str) -> Option<(String, String)> {
        let spell = |(low, high): (i64, i64)| (low.to_string(), high.to_string());
        match spec.predictor {
            _ if key.len() > MAX_KEY_BYTES => None,
            Predictor::DeltaZigzag
                if spec.dtype.to_lowercase().trim_start_matches('u').starts_with("int") =>
            {
                range(key, |text| text.parse().ok()).filter(is_narrow).map(spell)
            }
            Predictor::TsDeltaS => {
                let unit = if self.quant >= 2 { 60 } else { 1 };
                let seconds = |text: &str| {
                    let seconds = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f")
                        .ok()?
                        .and_utc()
                        .timestamp();
                    Some(seconds - seconds.rem_euclid(unit))
                };
                range(key, seconds)
                    .filter(|range| !self.has_short_timestamps || is_narrow(range))
                    .map(spell)
            }
            Predictor::CategoryU8 | Predictor::RawText
                if self.manifest.text_sources.contains(&spec.name) =>
            {
                let (low, high) = text_range(spec, key)?;
                match spec.data_type() {
                    DataType::Boolean => {
                        Some(spell(((low > "False").into(), (high >= "True").into())))
                    }
                    _ => Some((low.to_owned(), high.to_owned())),
                }
            }
            _ => None,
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

fn text_range<'a>(spec: &'a ColumnSpec, key: &'a str) -> Option<(&'a str, &'a str)> {
    let categories = spec.categories();
    let stood_for_null = ["None", "nan", "<NA>", "NaT"].contains(&key);
    let has_nul = key.contains('\0') || categories.iter().any(|category| category.contains('\0'));
    // Numbers were sorted as numbers, so `2-30` may hold `10`.
    let is_numeric =
        splits(key).any(|(low, high)| low.parse::<f64>().is_ok() && high.parse::<f64>().is_ok());
    if stood_for_null || has_nul || is_numeric {
        return None;
    }
    if !key.contains('-') && categories.iter().any(|category| category == key) {
        return Some((key, key));
    }
    // A null or an unseen category was stored as the last category.
    let ranges = splits(key).filter(|(low, high)| low <= high).flat_map(|(low, high)| [low, high]);
    let possible: Vec<&str> =
        ranges.chain([key]).chain(categories.last().map(String::as_str)).collect();
    Some((possible.iter().min()?, possible.iter().max()?))
}
