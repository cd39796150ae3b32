//! Finds the separator.

use super::record::{Fault, Syntax};
use super::sample::{Sample, usual_width};
use crate::import::InputSummary;
use crate::import::values::{NullTokens, looks_like_number};

/// The later wins a tie, because it is the less likely to occur inside values.
pub(crate) const SEPARATORS: [u8; 4] = [b',', b'|', b';', b'\t'];

/// The separator that Excel's `sep=;` line names.
pub(super) fn declared(text: &str) -> Option<u8> {
    let line = text.split(['\r', '\n']).next()?.trim_matches('"');
    let (prefix, rest) = line.split_at_checked(4)?;
    let delimiter = rest.bytes().next().filter(u8::is_ascii)?;
    // Saving the file again pads the line with separators.
    let padded = rest.bytes().skip(1).all(|byte| byte == delimiter || byte == b' ');
    (prefix.eq_ignore_ascii_case("sep=") && padded).then_some(delimiter)
}

/// The candidate that splits the most rows alike, or `None` for a single column.
pub(super) fn guess(
    text: &str,
    ended: bool,
    syntax: Syntax,
    decimal_comma: bool,
    summary: &mut InputSummary,
) -> Option<u8> {
    let sample = |delimiter| Sample::take(text, ended, Syntax { delimiter, ..syntax });
    let single_column = is_column_of_numbers(&sample(None), decimal_comma);
    let mut scores: Vec<_> = SEPARATORS
        .into_iter()
        .filter(|&delimiter| !(delimiter == b',' && single_column))
        .filter_map(|delimiter| Some((score(&sample(Some(delimiter)))?, delimiter)))
        .collect();
    scores.sort_by_key(|&(score, _)| score);
    let (best, delimiter) = scores.pop()?;
    if let Some((_, rival)) = scores.pop().filter(|&(score, _)| score == best) {
        summary.warnings.push(format!(
            "the separator may be {} or {}; took the former (--delimiter)",
            describe(delimiter),
            describe(rival)
        ));
    }
    Some(delimiter)
}

pub(super) fn describe(delimiter: u8) -> String {
    if delimiter == b'\t' { "tab".to_owned() } else { format!("{:?}", char::from(delimiter)) }
}

fn score(sample: &Sample) -> Option<usize> {
    // So that the limit is reported, and the line is not taken for one value.
    if sample.rows.is_empty() && matches!(sample.fault, Some((Fault::TooManyFields, _))) {
        return Some(usize::MAX);
    }
    let (_, alike) = usual_width(&sample.rows)?;
    let first = sample.rows.iter().position(|row| row.width() > 1)?;
    let split = sample.rows.iter().filter(|row| row.width() > 1).count();
    // Below a first line without it, a separator that many rows lack is only punctuation.
    (first == 0 || (split > 1 && split * 2 > sample.rows.len() - first)).then_some(split + alike)
}

/// Whether the lines are a name above numbers, whose commas are then no separators.
fn is_column_of_numbers(lines: &Sample, decimal_comma: bool) -> bool {
    let nulls = NullTokens::new(None);
    let mut cells = lines.rows.iter().flat_map(|row| &row.cells);
    cells
        .next()
        .is_some_and(|name| !name.contains(',') || (decimal_comma && looks_like_number(name)))
        && cells.all(|cell| looks_like_number(cell) || nulls.contains(cell))
}
