//! Reads a whole file to find its layout and what its columns hold.

use permafrost_core::store::Workers;
use permafrost_format::{ErrorKind, Result};
use rayon::prelude::*;

use super::block::Block;
use super::header::Header;
use super::layout::Layout;
use super::quoting::QuoteEvidence;
use super::rows::{Rows, skip_lines};
use super::totals::LastRow;
use super::{CsvFile, names};
use crate::import::encoding::TextEncoding;
use crate::import::scan::{FileReader, Scan, Scanner};
use crate::import::schema::{ColumnGroup, ColumnValues};
use crate::import::summary::excerpt;
use crate::import::target::Line;
use crate::import::text::Text;
use crate::import::values::{Candidates, Conventions, NullTokens};
use crate::import::{InputOptions, InputSummary};

/// The whole file, read in one way.
struct Attempt {
    layout: Layout,
    summary: InputSummary,
    names: Vec<String>,
    columns: Vec<Candidates>,
    quotes: QuoteEvidence,
    rows: u64,
    checksum: u32,
    last_row: LastRow,
}

/// What an earlier attempt has shown of rows that are none.
#[derive(Clone, Copy, Default)]
struct Leaving {
    keeps_repeated_header: bool,
    totals_line: Option<u64>,
}

pub(in crate::import) fn scan(scanner: &mut Scanner, encoding: TextEncoding) -> Result<Scan> {
    let options = scanner.options;
    let mut attempt = match Attempt::run(scanner, encoding, options, Leaving::default()) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => {
            with_other_quoting(scanner, encoding).ok_or(error)?
        }
        standard => standard?,
    };
    attempt = attempt.settle_totals(scanner, encoding)?;
    if options.quote.is_none() {
        attempt.quotes.check_joined_rows(&mut attempt.summary)?;
    }
    let Attempt { layout, summary, names, columns, rows, checksum, .. } = attempt;
    let mut settings = layout.settings();
    settings.set_null_values_and_totals(options);
    let shown = Conventions::common_to(columns.iter().map(Conventions::shown_by));
    let values = columns.into_iter().map(|candidates| ColumnValues::Text(Box::new(candidates)));
    let group = ColumnGroup {
        file: scanner.file.name().to_owned(),
        columns: names.into_iter().zip(values).collect(),
        shown: shown.usual_beside(layout.syntax.delimiter),
        schema: None,
    };
    let file = CsvFile { encoding, layout, null_values: options.null_values.clone(), checksum };
    Ok(Scan { rows, summary, settings, columns: Some(group), reader: FileReader::Csv(file) })
}

/// For a file that is not standard CSV: the other ways in which programs write quotes, if one of
/// them reads all of it.
fn with_other_quoting(scanner: &mut Scanner, encoding: TextEncoding) -> Option<Attempt> {
    let options = scanner.options;
    if options.escape.is_none() && options.quote != Some(None) {
        let escaped = InputOptions { escape: Some(Some(b'\\')), ..options.clone() };
        if let Ok(mut attempt) = Attempt::run(scanner, encoding, &escaped, Leaving::default()) {
            let guess = "a backslash escapes quotes, separators and line ends (--escape none)";
            attempt.summary.guesses.push(guess.to_owned());
            return Some(attempt);
        }
    }
    let unquoted =
        options.quote.is_none().then(|| InputOptions { quote: Some(None), ..options.clone() })?;
    let mut attempt = Attempt::run(scanner, encoding, &unquoted, Leaving::default()).ok()?;
    attempt.quotes.confirms_no_quotes(&attempt.names, &mut attempt.summary).then_some(attempt)
}

impl Attempt {
    fn run(
        scanner: &mut Scanner,
        encoding: TextEncoding,
        options: &InputOptions,
        leaving: Leaving,
    ) -> Result<Self> {
        let mut summary = InputSummary::new("csv");
        let mut text = Text::open(scanner.file, encoding)?;
        let layout = Layout {
            drops_repeated_header: !leaving.keeps_repeated_header,
            totals_line: leaving.totals_line,
            ..Layout::detect(&mut text, options, &mut summary)?
        };
        let mut rows = Rows::after_header(text, &layout)?;
        let names =
            names::column_names(rows.header().map(|header| &header.names[..]), layout.width);
        let naming = &scanner.targets.naming;
        if scanner.is_alone && scanner.file.keys().is_empty() {
            options.check_columns(names.iter().map(|name| naming.of(name)), true)?;
        }
        let columns = names.iter().map(|name| scanner.candidates_for(name, options)).collect();
        let quotes = QuoteEvidence::new(&layout);
        let mut attempt = Self {
            layout,
            summary,
            names,
            columns,
            quotes,
            rows: 0,
            checksum: 0,
            last_row: LastRow::default(),
        };
        let nulls = NullTokens::new(options.null_values.as_deref());
        let used_width = attempt.observe(&mut rows, &nulls, scanner)?;

        if let Some(header) = rows.header() {
            let mut named = header.names.iter().zip(&attempt.columns);
            let is_proven = named.any(|(name, column)| column.is_typed() && !nulls.contains(name));
            if !is_proven && header.repeats_may_be_data() {
                return Self::run(
                    scanner,
                    encoding,
                    options,
                    Leaving { keeps_repeated_header: true, ..leaving },
                );
            }
            attempt.report_header(header, used_width, !is_proven && options.header.is_none());
        }
        rows.count_dropped(&mut attempt.summary.dropped_rows);
        Ok(Self { checksum: rows.text().checksum(), ..attempt })
    }

    /// Refuses a last row of totals, or reads the file again without it, as the options say.
    fn settle_totals(self, scanner: &mut Scanner, encoding: TextEncoding) -> Result<Self> {
        let Self { layout, last_row, .. } = &self;
        let Some(label) = last_row.label().filter(|_| layout.width > 1) else {
            return Ok(self);
        };
        match scanner.options.keeps_totals {
            Some(true) => Ok(self),
            Some(false) => {
                let (quote, escape) = (Some(layout.syntax.quote), Some(layout.syntax.escape));
                let options = InputOptions { quote, escape, ..scanner.options.clone() };
                let leaving = Leaving { totals_line: Some(last_row.line), ..Leaving::default() };
                let mut attempt = Self::run(scanner, encoding, &options, leaving)?;
                attempt
                    .summary
                    .guesses
                    .push(format!("line {} is left out (--totals)", last_row.line));
                Ok(attempt)
            }
            None => {
                let mut text = Text::open(scanner.file, encoding)?;
                skip_lines(&mut text, layout.lines_above)?;
                match last_row.holds_a_sum(Rows::after_header(text, layout)?)? {
                    true => Err(LastRow::refusal(&format!("line {}", last_row.line), label)),
                    false => Ok(self),
                }
            }
        }
    }

    /// Takes in every row, and returns how many columns there are up to the last with a value.
    fn observe(
        &mut self,
        rows: &mut Rows,
        nulls: &NullTokens,
        scanner: &mut Scanner,
    ) -> Result<usize> {
        let Self { columns, quotes, .. } = self;
        let (mut used_width, width, file) = (0, columns.len(), scanner.file.name());
        let mut read = |rows: &mut Rows| Block::read(rows, width, |record| quotes.observe(record));
        let (workers, mut block) = (Workers::shared()?, read(rows)?);
        while !block.lines.is_empty() {
            let observe = |(index, column): (usize, &mut Candidates)| {
                let mut used_width = 0;
                for (field, &number) in block.column(index).zip(&block.lines) {
                    if let Some(field) = field {
                        column.observe_field(field, nulls, Line::new(file, number));
                        used_width = index + 1;
                    }
                }
                used_width
            };
            let (used, next) = workers
                .beside(|| columns.par_iter_mut().enumerate().map(observe).max(), || read(rows));
            used_width = used_width.max(used.unwrap_or(0));
            self.rows += block.lines.len() as u64;
            let last = std::mem::replace(&mut block, next?);
            if block.lines.is_empty() {
                self.last_row = last.last_row();
            }
            (scanner.progress)(rows.text().position());
        }
        (scanner.progress)(rows.text().position());
        Ok(used_width)
    }

    fn report_header(&mut self, header: &Header, used_width: usize, may_be_data: bool) {
        names::drop_unused(&mut self.names, &header.names, used_width, &mut self.summary);
        self.columns.truncate(self.names.len());
        names::report_renamed(&self.names, &header.names, &mut self.summary);
        if let Some(column) = header.recurs_in.filter(|_| may_be_data) {
            self.summary.warnings.push(format!(
                "line {} was taken for the header, but {} is also a value below it; use --header \
                 false if the file has no header, or --header true if it has",
                self.layout.lines_above + 1,
                excerpt(&header.names[column])
            ));
        }
    }
}
