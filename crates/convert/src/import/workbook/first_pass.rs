//! Reads the chosen sheets to find their tables and what their columns hold.

use ahash::AHashMap;
use permafrost_core::store::Workers;
use permafrost_format::layout::OTHER_CELLS;
use permafrost_format::{Error, ErrorExt, OptionName, Result};
use rayon::prelude::*;

use super::book::Book;
use super::cell::Kind;
use super::layout::Layout;
use super::merges::Merges;
use super::rows::{Block, Rows};
use super::{SheetPlan, Spool, WorkbookFile, cell_label};
use crate::import::InputSummary;
use crate::import::csv::{column_names, report_renamed};
use crate::import::naming::drift_of;
use crate::import::options::{HEADER, SHEET, SKIP_ROWS, Settings};
use crate::import::scan::{FileReader, Scan, Scanner};
use crate::import::schema::{ColumnGroup, ColumnValues};
use crate::import::summary::{excerpt, name_columns};
use crate::import::target::{Line, Misfit};
use crate::import::values::{Candidates, Conventions, NullTokens};

/// What the cells of one column have been, in all the sheets.
struct Column {
    name: String,
    candidates: Candidates,
    /// Whether its type is the user's or the archives' choice.
    has_target: bool,
    has_typed_cells: bool,
    has_not_available: bool,
    first_text: Option<Misfit>,
    first_error: Option<Misfit>,
}

#[derive(Default)]
struct Table {
    columns: Vec<Column>,
    by_name: AHashMap<String, usize>,
    by_lower_case: AHashMap<String, usize>,
    sheets: Vec<SheetPlan>,
    /// The names of each sheet's columns.
    groups: Vec<ColumnGroup>,
    rows: u64,
}

pub(in crate::import) fn scan(scanner: &mut Scanner, spool: &mut Spool) -> Result<Scan> {
    let options = scanner.options;
    let mut book = Book::open(scanner.file, scanner.scratch)?;
    let names = book.choose(options.sheet.as_deref())?;
    let (mut table, mut summaries, mut other_cells) = (Table::default(), Vec::new(), String::new());
    for name in &names {
        let mut summary = InputSummary::new(book.format());
        let sheet = spool.add(&mut book, name, scanner.scratch)?;
        let layout = Layout::detect(sheet, Merges::new(book.merges(name)?), options, &mut summary)?;
        layout.list_other_cells(&mut other_cells)?;
        table.add(layout, scanner, &mut summary)?;
        summaries.push((name.as_str(), summary));
        (scanner.progress)(scanner.file.size() / names.len() as u64 * summaries.len() as u64);
    }

    let summaries = Vec::from_iter(summaries.iter().map(|(name, summary)| (*name, summary)));
    let mut summary = InputSummary::of_files(&summaries);
    let sheets = Vec::from_iter(names.iter().map(|name| excerpt(name))).join(", ");
    let read = format!(
        "the values of {sheets} are kept (--sheet), and not the workbook's bytes, formulas or formats"
    );
    summary.guesses.insert(0, read);
    summary.warnings.extend(drift_of(&table.groups, None, &[]));

    let mut settings = Settings::of_format(book.format());
    settings.set_null_values_and_totals(options);
    settings.set(OptionName(OTHER_CELLS), other_cells);
    options.sheet.iter().for_each(|sheet| settings.set(SHEET, sheet));
    options.skip_rows.iter().for_each(|rows| settings.set(SKIP_ROWS, rows));
    options.header.iter().for_each(|header| settings.set(HEADER, header));

    let Table { columns, mut sheets, rows, .. } = table;
    sheets.iter_mut().for_each(|sheet| sheet.positions.resize(columns.len(), None));
    let group = conclude(columns, scanner.file.name(), &mut summary);
    let reader =
        FileReader::Workbook(WorkbookFile { sheets, null_values: options.null_values.clone() });
    Ok(Scan { rows, summary, settings, columns: Some(group), reader })
}

impl Table {
    fn add(&mut self, layout: Layout, scanner: &Scanner, summary: &mut InputSummary) -> Result<()> {
        let (positions, names) = named_columns(&layout, summary)?;
        let mut own = vec![None; self.columns.len()];
        for (position, name) in positions.into_iter().zip(names) {
            let index = self.column_named(name, &own, scanner);
            own.resize(self.columns.len(), None);
            own[index] = Some(position);
        }
        let present = self.columns.iter().zip(&own).filter(|(_, position)| position.is_some());
        let fields = present.map(|(it, _)| {
            arrow::datatypes::Field::new(&it.name, arrow::datatypes::DataType::Null, true)
        });
        self.groups.push(ColumnGroup::of_fields(&format!("sheet {:?}", layout.sheet.name), fields));

        let sheet = &layout.sheet;
        let labels = Vec::from_iter(sheet.columns.iter().map(|&it| cell_label(&sheet.name, it)));
        let nulls = NullTokens::new(scanner.options.null_values.as_deref());
        let (file, mut rows) = (scanner.file.name(), Rows::new(layout.clone()));
        loop {
            let block = rows.next_block()?;
            if block.numbers.is_empty() {
                break;
            }
            let observe = |(column, position): (&mut Column, &Option<usize>)| {
                let Some(position) = *position else { return Ok(()) };
                column.observe(
                    &block,
                    position,
                    &nulls,
                    Line { file, label: &labels[position], number: 0 },
                )
            };
            let all = || self.columns.par_iter_mut().zip(&own).map(observe).collect::<Vec<_>>();
            Workers::shared()?.install(all).into_iter().collect::<Result<()>>()?;
            self.rows += block.numbers.len() as u64;
        }

        summary.dropped_rows.blank += rows.dropped.blank;
        summary.dropped_rows.repeated_header += rows.dropped.repeated_header;
        if let Some((row, column)) = rows.filler.first_used {
            summary.warnings.push(format!(
                "{}{}: a cell that is merged down gives its value to each of its rows",
                cell_label(&sheet.name, column),
                row + 1
            ));
        }
        self.sheets.push(SheetPlan { layout, positions: own });
        Ok(())
    }

    /// Finds or adds it. Another letter case will do, unless this sheet has `taken` that column.
    fn column_named(&mut self, name: String, taken: &[Option<usize>], scanner: &Scanner) -> usize {
        let known = self.by_name.get(&name).or(self.by_lower_case.get(&name.to_lowercase()));
        if let Some(&index) = known.filter(|&&index| taken[index].is_none()) {
            return index;
        }
        self.by_name.insert(name.clone(), self.columns.len());
        self.by_lower_case.entry(name.to_lowercase()).or_insert(self.columns.len());
        self.columns.push(Column {
            candidates: scanner.candidates_for(&name, scanner.options),
            has_target: scanner.targets.of_own(&name).is_some(),
            name,
            has_typed_cells: false,
            has_not_available: false,
            first_text: None,
            first_error: None,
        });
        self.columns.len() - 1
    }
}

/// The positions in the sheet of the columns that have a name or a value, and their names.
fn named_columns(layout: &Layout, summary: &mut InputSummary) -> Result<(Vec<usize>, Vec<String>)> {
    let width = layout.sheet.columns.len();
    let header = layout.header.clone().unwrap_or_else(|| vec![String::new(); width]);
    let mut is_used = Vec::from_iter(header.iter().map(|name| !name.is_empty()));
    let mut rows = Rows::new(layout.clone());
    while is_used.contains(&false) {
        let block = rows.next_block()?;
        if block.numbers.is_empty() {
            break;
        }
        for (position, is_used) in is_used.iter_mut().enumerate().filter(|(_, it)| !**it) {
            let shows =
                |(kind, text): (Kind, &str)| kind == Kind::Unsaved || !text.trim().is_empty();
            *is_used =
                (0..block.numbers.len()).any(|row| block.cell(row, position).is_some_and(shows));
        }
    }
    let positions = Vec::from_iter((0..width).filter(|&position| is_used[position]));
    let written = Vec::from_iter(positions.iter().map(|&position| header[position].clone()));
    let names = column_names(Some(&written), written.len());
    if layout.header.is_some() {
        report_renamed(&names, &written, summary);
    }
    Ok((positions, names))
}

impl Column {
    fn observe(
        &mut self,
        block: &Block,
        position: usize,
        nulls: &NullTokens,
        line: Line,
    ) -> Result<()> {
        for (row, &number) in block.numbers.iter().enumerate() {
            let Some((kind, text)) = block.cell(row, position) else { continue };
            let line = Line { number, ..line };
            match kind {
                Kind::Number => self.candidates.observe_number(text, line),
                Kind::Typed => self.candidates.observe(text, line),
                Kind::Text | Kind::Error => {
                    self.candidates.observe_field(text, nulls, line);
                    let first = if kind == Kind::Text {
                        &mut self.first_text
                    } else {
                        &mut self.first_error
                    };
                    if first.is_none() && !nulls.contains(text.trim_ascii()) {
                        *first = Some(Misfit::on_line(line, text));
                    }
                }
                Kind::NotAvailable => self.has_not_available = true,
                Kind::Unsaved => {
                    return Err(Error::input(format!(
                        "{}{number}: its formula has no saved value; open the workbook in Excel or \
                         LibreOffice, and save it",
                        line.label
                    )));
                }
            }
            self.has_typed_cells |= matches!(kind, Kind::Number | Kind::Typed);
        }
        Ok(())
    }

    /// A column of nothing but text is text. Beside numbers or dates, text that spells one is one.
    fn settle(&mut self, summary: &mut InputSummary) {
        let name = excerpt(&self.name);
        if let Some(Misfit { place, value, .. }) =
            self.first_error.as_ref().filter(|_| !self.has_target)
        {
            summary.warnings.push(format!(
                "column {name} kept as text: {place} holds the error {value} (--null-values, if that \
                 means a missing value)"
            ));
            self.candidates = Candidates::text();
        }
        let Some(Misfit { place, value, .. }) =
            self.first_text.as_ref().filter(|_| !self.has_target)
        else {
            return;
        };
        match (self.has_typed_cells, self.candidates.is_typed()) {
            (true, true) => summary.guesses.push(format!(
                "column {name}: text such as {value} in {place} is read like the other cells (--text-columns)"
            )),
            (true, false) => self.candidates.expect_warning(),
            (false, is_typed) => {
                summary.warnings.extend(is_typed.then(|| {
                    format!("column {name} kept as text: its values are stored as text, as {value} in {place} is; --types gives it another type")
                }));
                self.candidates = Candidates::text();
            }
        }
    }
}

fn conclude(mut columns: Vec<Column>, file: &str, summary: &mut InputSummary) -> ColumnGroup {
    columns.iter_mut().for_each(|column| column.settle(summary));
    let with_gaps =
        Vec::from_iter(columns.iter().filter(|it| it.has_not_available).map(|it| &it.name));
    if !with_gaps.is_empty() {
        summary.guesses.push(format!("{}: #N/A is NULL", name_columns(&with_gaps)));
    }
    let shown =
        Conventions::common_to(columns.iter().map(|it| Conventions::shown_by(&it.candidates)));
    let values = |it: Column| (it.name, ColumnValues::Text(Box::new(it.candidates)));
    ColumnGroup {
        file: file.to_owned(),
        columns: columns.into_iter().map(values).collect(),
        shown,
        schema: None,
    }
}
