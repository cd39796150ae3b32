//! Columns in which one number is spelt with two fractions, as the codes `1.1` and `1.10` are.

use ahash::{AHashMap, RandomState};
use arrow::array::AsArray;
use permafrost_format::Result;

use super::InputTable;
use super::values::DecimalMark;

/// A column with more distinct numbers holds measurements, so no further ones are remembered.
const MOST_NUMBERS: usize = 1 << 20;

pub(super) const REASON: &str = "one number is spelt with two fractions, as the codes 1.1 and 1.10 are; --types makes it a number";

/// Those of `suspects` that are such columns. `texts` has every column as text.
pub(super) fn among(
    suspects: Vec<(String, DecimalMark)>,
    texts: InputTable,
) -> Result<Vec<String>> {
    let hasher = RandomState::new();
    let mut open =
        Vec::from_iter(suspects.into_iter().map(|it| (it, AHashMap::<u64, usize>::new())));
    let mut codes = Vec::new();
    for batch in texts {
        let batch = batch?;
        let found = open.extract_if(.., |((name, mark), digits_by_number)| {
            let column = batch.column_by_name(name).and_then(|it| it.as_string_opt::<i32>());
            let split = column.into_iter().flatten().flatten();
            let mut split =
                split.filter_map(|text| text.trim().rsplit_once(char::from(mark.byte())));
            split.any(|(whole, fraction)| {
                let number = hasher.hash_one((whole, fraction.trim_end_matches('0')));
                let earlier = match digits_by_number.len() < MOST_NUMBERS {
                    true => digits_by_number.insert(number, fraction.len()),
                    false => digits_by_number.get(&number).copied(),
                };
                earlier.is_some_and(|digits| digits != fraction.len())
            })
        });
        codes.extend(found.map(|((name, _), _)| name));
        if open.is_empty() {
            break;
        }
    }
    Ok(codes)
}
