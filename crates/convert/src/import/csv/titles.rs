//! Tells the titles above a table from its header and its rows.

use std::ops::Range;

use permafrost_format::{Error, ErrorExt, Result};

use super::sample::{Sample, SampleRow, usual_width};
use crate::import::InputOptions;
use crate::import::options::{HEADER, SKIP_ROWS};
use crate::import::values::NullTokens;

/// Reports start with a few lines. Below this many, a header is better named than guessed.
const MAX_TITLE_ROWS: usize = 30;
/// More are likelier to be the values of a first column.
const MAX_ONE_WORD_TITLES: usize = 4;

/// The numbers that pass for a year in a header.
const YEARS: Range<u16> = 1900..2100;

/// The position in `sample` of the header, or of the first row if there is none. The sample starts
/// below `skipped` lines, and `place` names a line for a message.
pub(in crate::import) fn find_header(
    sample: &Sample,
    options: &InputOptions,
    skipped: u64,
    place: &dyn Fn(u64) -> String,
) -> Result<usize> {
    let may_have_titles = options.header != Some(false) && options.skip_rows.is_none();
    let titles = if may_have_titles { count_titles(sample) } else { 0 };
    let Some([first, body @ ..]) = sample.rows.get(titles..) else { return Ok(titles) };
    let lines_above = skipped + first.lines_above;
    let doubt = if may_be_a_table(sample, titles) {
        format!(
            "this looks like a header, but the rows above it look like a table too; use {SKIP_ROWS} \
             {lines_above} to drop them, or {SKIP_ROWS} {skipped} to keep them"
        )
    } else if options.header.is_none() && is_data_row(first, body) {
        format!(
            "this looks like a row of data, not a header; use {HEADER} false if the file has no \
             header, {HEADER} true if these are the names of its columns, or {SKIP_ROWS} if the \
             header is further down"
        )
    } else {
        return Ok(titles);
    };
    Err(Error::input(format!("{}: {doubt}", place(lines_above + 1))))
}

/// Counts the rows above the header, but only on evidence: a short header or a ragged row must
/// never pass for a title.
fn count_titles(sample: &Sample) -> usize {
    let rows = &sample.rows;
    // Titles may outnumber the rows of a small table, so its width is taken from further down.
    let lower = &rows[(rows.len() / 2).min(MAX_TITLE_ROWS)..];
    let Some((width, _)) = usual_width(lower) else { return 0 };
    let table = || rows.iter().filter(|row| row.width() == width);
    let used = table().map(SampleRow::used_width).max().unwrap_or_default();
    let filled = table().map(SampleRow::filled).max().unwrap_or_default();
    let spans_table = |row: &SampleRow| {
        let is_caption = row.filled() <= 2 && row.used_width() <= 2 && row.filled() < filled;
        row.width() >= used && row.used_width() <= width && row.filled() * 2 > filled && !is_caption
    };
    let Some(count) = rows.iter().take(MAX_TITLE_ROWS + 1).position(spans_table) else { return 0 };
    let (titles, [header, body @ ..]) = rows.split_at(count) else { return 0 };
    let nulls = NullTokens::new(None);
    let is_value = |(column, cell): (usize, &String)| {
        (header.has_data_in(column) && !is_year(cell)) || (!cell.is_empty() && nulls.contains(cell))
    };
    if count == 0 || header.cells.iter().enumerate().any(is_value) || is_data_row(header, body) {
        return 0;
    }
    if titles.iter().any(|row| row.filled() > 1 && row.has_data_in(0)) {
        return 0;
    }
    let set_apart = titles.iter().all(|row| is_prose(row, header))
        && sample.row_ends.get(count - 1).is_some_and(|&end| end < header.lines_above);
    let plain_titles =
        titles.iter().all(|row| row.used_width() == 1) && filled > 2 && body.len() >= count;
    let has_names = (0..width).any(|column| names_data(header, body, column));
    if set_apart || has_names || (plain_titles && !header.spaced) { count } else { 0 }
}

fn is_prose(row: &SampleRow, header: &SampleRow) -> bool {
    row.filled() == 1 || (row.spaced && !header.spaced) || row.cells[0].ends_with(':')
}

/// Whether the first `count` rows may be the top of the table, or another one, instead of titles.
/// Labelled values that a gap sets apart, as on a bank statement, are not.
fn may_be_a_table(sample: &Sample, count: usize) -> bool {
    let (titles, [header, ..]) = sample.rows.split_at(count) else { return false };
    let is_a_word = |row: &&SampleRow| row.used_width() == 1 && !row.cells[0].contains(' ');
    if titles.iter().filter(is_a_word).count() > MAX_ONE_WORD_TITLES {
        return true;
    }
    let tabular: Vec<usize> = (0..count).filter(|&row| !is_prose(&titles[row], header)).collect();
    let [first, _, ..] = tabular[..] else { return false };
    let names = |column| names_data(&titles[first], &titles[first + 1..], column);
    sample.row_ends[count - 1] == header.lines_above || (0..titles[first].width()).any(names)
}

/// Whether `row` has a name in this column, above values that are mostly numbers or dates.
pub(in crate::import) fn names_data(row: &SampleRow, body: &[SampleRow], column: usize) -> bool {
    let Some(cell) = row.cells.get(column).filter(|cell| !cell.is_empty()) else { return false };
    let below =
        body.iter().filter(|row| row.cells.get(column).is_some_and(|cell| !cell.is_empty()));
    let (all, data) = below.fold((0, 0), |(all, data), row| {
        let is_data = row.has_data_in(column) && !(is_year(cell) && is_year(&row.cells[column]));
        (all + 1, data + usize::from(is_data))
    });
    let is_name =
        is_year(cell) || !(row.has_data_in(column) || NullTokens::new(None).contains(cell));
    is_name && data * 2 > all
}

/// Whether `row` holds numbers or dates where the rows below do, and names none of them.
fn is_data_row(row: &SampleRow, body: &[SampleRow]) -> bool {
    let continues = |column| {
        row.has_data_in(column)
            && (body.is_empty() || body.iter().any(|below| below.has_data_in(column)))
    };
    (0..row.width()).any(continues) && !(0..row.width()).any(|column| names_data(row, body, column))
}

/// Years often name columns.
fn is_year(cell: &str) -> bool {
    cell.len() == 4 && cell.parse().is_ok_and(|year: u16| YEARS.contains(&year))
}
