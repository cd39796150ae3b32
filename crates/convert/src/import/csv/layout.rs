//! Finds where the table starts and how wide it is.

use permafrost_format::{Error, ErrorExt, Result};

use super::delimiter;
use super::record::Syntax;
use super::rows::{explain, skip_lines};
use super::sample::{Sample, SampleRow};
use super::titles::find_header;
use crate::import::options::{DELIMITER, ESCAPE, HEADER, QUOTE, SKIP_ROWS, Settings, TRIM};
use crate::import::summary::excerpt;
use crate::import::text::Text;
use crate::import::values::DecimalMark;
use crate::import::{InputOptions, InputSummary};

#[derive(Clone)]
pub(super) struct Layout {
    pub(super) syntax: Syntax,
    /// Lines above the header, or above the first row if there is no header.
    pub(super) lines_above: u64,
    pub(super) has_header: bool,
    /// Whether a row that equals the header is another header, and not data.
    pub(super) drops_repeated_header: bool,
    /// The line of a row of totals that is left out.
    pub(super) totals_line: Option<u64>,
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
        text.fill_sample()?;
        let declared = delimiter::declared(text.unread());
        let sep_lines = u64::from(declared.is_some());
        let skipped = skip_lines(text, options.skip_rows.unwrap_or_default().max(sep_lines))?;
        summary.dropped_rows.title = skipped.saturating_sub(sep_lines);
        text.fill_sample()?;

        let mut syntax = choose_syntax(text, declared, options, summary)?;
        let sample = Sample::take(text.unread(), text.ended(), syntax);
        let has_header = options.header.unwrap_or(true);
        let titles = find_header(&sample, options, skipped, &|line| format!("line {line}"))?;
        let Some((first, body)) = sample.rows.get(titles..).and_then(<[_]>::split_first) else {
            return Err(match sample.fault {
                Some((fault, lines)) => explain(fault, skipped + lines + 1),
                None if skipped > sep_lines => {
                    Error::input(format!("no rows are left after {SKIP_ROWS}"))
                }
                None => Error::input("the file is empty: it has no header and no rows"),
            });
        };
        let lines_above = skipped + first.lines_above;
        report_dropped(&sample, titles, first.lines_above, summary);
        if titles > 0 {
            let quoted =
                sample.rows[..titles].iter().map(|title| excerpt(title.cells.join(" ").trim()));
            summary.guesses.push(format!(
                "the header is on line {}, below the title {} (--skip-rows)",
                lines_above + 1,
                quoted.collect::<Vec<_>>().join(", ")
            ));
        } else if options.header.is_none() {
            summary
                .guesses
                .push(format!("line {} is the header (--header false)", lines_above + 1));
        }
        let padded = first.used_width() > 1 && first.spaced && body.iter().all(|row| row.spaced);
        if options.trim.is_none() && padded {
            syntax.trim = true;
            summary.guesses.push("spaces around fields are padding (--trim false)".to_owned());
        }
        let width = if has_header { table_width(first, body) } else { first.width() };
        skip_lines(text, first.lines_above)?;
        Ok(Self {
            syntax,
            lines_above,
            has_header,
            drops_repeated_header: true,
            totals_line: None,
            width,
        })
    }

    pub(super) fn settings(&self) -> Settings {
        let mut settings = Settings::of_format("csv");
        settings.set_character(DELIMITER, self.syntax.delimiter);
        settings.set_character(QUOTE, self.syntax.quote);
        if self.syntax.escape.is_some() {
            settings.set_character(ESCAPE, self.syntax.escape);
        }
        settings.set(SKIP_ROWS, self.lines_above);
        settings.set(HEADER, self.has_header);
        settings.set(TRIM, self.syntax.trim);
        settings
    }
}

fn choose_syntax(
    text: &Text,
    declared: Option<u8>,
    options: &InputOptions,
    summary: &mut InputSummary,
) -> Result<Syntax> {
    let quote = options.quote.unwrap_or(Some(b'"'));
    let escape = options.escape.flatten();
    let mut syntax = Syntax { delimiter: None, quote, escape, trim: options.trim == Some(true) };
    syntax.delimiter = options.delimiter.unwrap_or_else(|| {
        let comma = options.decimal == Some(DecimalMark::Comma);
        let found = declared
            .or_else(|| delimiter::guess(text.unread(), text.ended(), syntax, comma, summary));
        summary.guesses.push(match found {
            Some(found) => format!("separator {} (--delimiter)", delimiter::describe(found)),
            None => "no separator, so one column (--delimiter)".to_owned(),
        });
        found
    });
    if quote.is_some() && quote == syntax.delimiter {
        return Err(Error::option(format!("{QUOTE} and {DELIMITER} must differ")));
    }
    if escape.is_some() && [quote, syntax.delimiter].contains(&escape) {
        return Err(Error::option(format!("{ESCAPE} must differ from {QUOTE} and {DELIMITER}")));
    }
    Ok(syntax)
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
