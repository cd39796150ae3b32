//! Finds where the table starts and how wide it is.

use super::delimiter;
use super::record::Dialect;
use super::rows::{explain, skip_lines};
use super::sample::{Sample, SampleRow, usual_width};
use crate::error::{Error, Result};
use crate::ingest::summary::excerpt;
use crate::ingest::text::{Text, error_at};
use crate::ingest::values::{DecimalMark, NullTokens};
use crate::ingest::{InputOptions, InputSummary};

const MAX_TITLE_ROWS: usize = 30;

pub(super) struct Layout {
    pub(super) dialect: Dialect,
    /// Lines above the header, or above the first row if there is no header.
    pub(super) lines_above: u64,
    pub(super) has_header: bool,
    /// The fields in every row.
    pub(super) width: usize,
}

impl Layout {
    /// Guesses from the start of `text`, and moves it past the lines above the table.
    pub(super) fn detect(
        text: &mut Text,
        options: &InputOptions,
        summary: &mut InputSummary,
    ) -> Result<Self> {
        let declared = delimiter::declared(text.unread());
        let sep_lines = u64::from(declared.is_some());
        let skipped = skip_lines(text, options.skip_rows.unwrap_or_default().max(sep_lines))?;
        summary.dropped_rows.title = skipped.saturating_sub(sep_lines);
        text.fill_sample()?;

        let mut dialect = choose_dialect(text, declared, options, summary)?;
        let sample = Sample::take(text.unread(), text.ended(), dialect);
        let has_header = options.header.unwrap_or(true);
        let may_have_titles = has_header && options.skip_rows.is_none();
        let titles = if may_have_titles { count_titles(&sample) } else { 0 };
        let Some((first, body)) = sample.rows.get(titles..).and_then(<[_]>::split_first) else {
            return Err(match sample.fault {
                Some((fault, lines)) => explain(fault, skipped + lines + 1),
                None if skipped > sep_lines => Error::input("no rows are left after --skip-rows"),
                None => Error::input("the file is empty: it has no header and no rows"),
            });
        };
        let lines_above = skipped + first.lines_above;
        if options.header.is_none() && is_data_row(first, body) {
            return Err(error_at(
                lines_above + 1,
                "this looks like a row of data, not a header; use --header false if the file \
                 has no header, --header true if these are the names of its columns, or \
                 --skip-rows if the header is further down",
            ));
        }
        report_dropped(&sample, titles, first.lines_above, summary);
        if let Some(title) = sample.rows.first().filter(|_| titles > 0) {
            summary.guesses.push(format!(
                "the header is on line {}, below the title {} (--skip-rows)",
                lines_above + 1,
                excerpt(title.cells.join(" ").trim())
            ));
        } else if options.header.is_none() {
            summary
                .guesses
                .push(format!("line {} is the header (--header false)", lines_above + 1));
        }
        let padded = first.used_width() > 1 && first.spaced && body.iter().all(|row| row.spaced);
        if options.trim.is_none() && padded {
            dialect.trim = true;
            summary.guesses.push("spaces around fields are padding (--trim false)".to_owned());
        }
        let width = if has_header { table_width(first, body) } else { first.width() };
        skip_lines(text, first.lines_above)?;
        Ok(Self { dialect, lines_above, has_header, width })
    }
}

fn choose_dialect(
    text: &Text,
    declared: Option<u8>,
    options: &InputOptions,
    summary: &mut InputSummary,
) -> Result<Dialect> {
    let quote = options.quote.unwrap_or(Some(b'"'));
    let mut dialect = Dialect { delimiter: None, quote, trim: options.trim == Some(true) };
    dialect.delimiter = options.delimiter.unwrap_or_else(|| {
        let comma = options.decimal == Some(DecimalMark::Comma);
        let found = declared
            .or_else(|| delimiter::guess(text.unread(), text.ended(), dialect, comma, summary));
        summary.guesses.push(match found {
            Some(found) => format!("separator {} (--delimiter)", delimiter::describe(found)),
            None => "no separator, so one column (--delimiter)".to_owned(),
        });
        found
    });
    if quote.is_some() && quote == dialect.delimiter {
        return Err(Error::option("--quote and --delimiter must differ"));
    }
    Ok(dialect)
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
    let is_prose = |row: &SampleRow| {
        row.filled() == 1 || (row.spaced && !header.spaced) || row.cells[0].ends_with(':')
    };
    let set_apart = titles.iter().all(is_prose)
        && sample.row_ends.get(count - 1).is_some_and(|&end| end < header.lines_above);
    let plain_titles = titles.iter().all(|row| row.used_width() == 1) && filled > 2;
    let has_names = (0..width).any(|column| names_data(header, body, column));
    if set_apart || has_names || (plain_titles && !header.spaced) { count } else { 0 }
}

/// Whether `row` has a name in this column, above values that are mostly numbers or dates.
fn names_data(row: &SampleRow, body: &[SampleRow], column: usize) -> bool {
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
    cell.len() == 4 && cell.parse().is_ok_and(|year: u16| (1900..2100).contains(&year))
}

/// The header's width, unless it and all the rows differ only by trailing separators.
fn table_width(header: &SampleRow, body: &[SampleRow]) -> usize {
    let Some(width) = body.first().map(SampleRow::width) else { return header.width() };
    let fits = |row: &SampleRow| row.width() == width && row.used_width() <= header.width();
    if header.used_width() <= width && body.iter().all(fits) { width } else { header.width() }
}

fn report_dropped(sample: &Sample, titles: usize, lines: u64, summary: &mut InputSummary) {
    let title_rows = sample.rows.iter().zip(&sample.row_ends).take(titles);
    let title_lines: u64 = title_rows.map(|(row, end)| end - row.lines_above).sum();
    let bare = sample.bare_separators.iter().filter(|&&above| above < lines).count() as u64;
    let dropped = &mut summary.dropped_rows;
    dropped.title += title_lines;
    dropped.bare_separators += bare;
    dropped.blank += lines.saturating_sub(title_lines + bare);
}
