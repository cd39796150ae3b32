//! `permafrost unfreeze`

use std::io::IsTerminal;
use std::ops::RangeInclusive;

use crate::{
    ExportFormat, ExportOptions, Filter, UnfreezeOptions, parse_column_names, unfreeze_to,
};
use datafusion::prelude::SessionContext;

use super::output::{Writes, check_positional, output_named_after, shown};
use super::wrong_option;
use crate::cli::progress::Bar;
use crate::cli::terminal;

const EXAMPLES: &str = "\
Examples:
  permafrost unfreeze vendas.permafrost -o 2021.parquet --filter-col ano --filter-val 2021
  permafrost unfreeze vendas.permafrost -o - --rows 0-9 --columns id,total
  permafrost unfreeze archive/ -o auditor.xlsx --where 'ano = 2021'
  permafrost unfreeze archive/ -o postgres://app@localhost/shop --table orders_2019
  permafrost unfreeze vendas.permafrost --excel --delimiter ';' --decimal ,
  permafrost unfreeze archive/ -o large.csv --where 'total > 9000'";

/// Write an archive's rows, in order, to CSV, JSON, Parquet, Arrow, a workbook or a database
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Unfreeze {
    /// An archive, or a folder, glob or URL
    input: String,
    /// The same as --output
    #[arg(value_name = "OUTPUT", conflicts_with = "output")]
    target: Option<String>,
    /// A .csv, .tsv, .json, .jsonl, .parquet, .arrow or .xlsx file, a postgres:// URL or a .sqlite file, or - for standard output [default: the input's name with .csv]
    #[arg(short, long)]
    output: Option<String>,
    /// The output's format, whatever its extension; lines gives back a file that was frozen as lines
    #[arg(long)]
    format: Option<String>,
    /// Keep the rows where this column has a --filter-val
    #[arg(long, value_name = "COLUMN", requires = "filter_val")]
    filter_col: Option<String>,
    /// A value to keep; repeat it for several
    #[arg(long, value_name = "VALUE", requires = "filter_col", allow_hyphen_values = true)]
    filter_val: Vec<String>,
    /// Keep the rows where this SQL condition holds
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    conditions: Vec<String>,
    /// Keep these rows of the file, counted from 0, both ends included
    #[arg(long, value_name = "FIRST-LAST", value_parser = parse_rows)]
    rows: Option<RangeInclusive<u64>>,
    /// Keep these columns, separated by commas
    #[arg(long)]
    columns: Option<String>,
    /// Skip the SHA-256 check of the chunks
    #[arg(long)]
    no_verify: bool,
    /// In CSV, put ' before text that starts with =, +, - or @, so that it is no formula
    #[arg(long)]
    spreadsheet_safe: bool,
    /// CSV for Excel: UTF-8 with a byte-order mark, and --spreadsheet-safe
    #[arg(long)]
    excel: bool,
    /// The character between the fields of CSV, or tab
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark in CSV: . or ,
    #[arg(long, value_name = "MARK")]
    decimal: Option<char>,
    /// The table to make, if the output is a database
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Add the rows to that table if it exists
    #[arg(long, requires = "table")]
    append: bool,
    /// Replace the output if it is a file that exists
    #[arg(long)]
    force: bool,
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err("expected one ASCII character, or tab"),
    }
}

fn parse_rows(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), if last.is_empty() { Ok(u64::MAX) } else { last.trim().parse() }) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected FIRST-LAST, such as 0-9999, with FIRST not above LAST"),
    }
}

impl Unfreeze {
    pub async fn run(self, context: &SessionContext) -> anyhow::Result<()> {
        let extension = self.format.as_deref().unwrap_or("csv");
        if let Some(target) = &self.target {
            check_positional(context, &self.input, target, Writes::OtherFormat).await?;
        }
        let output = self
            .output
            .or(self.target)
            .map_or_else(|| output_named_after(&self.input, extension), Ok)?;
        let mut selection = UnfreezeOptions::new().with_verify(!self.no_verify);
        let by_value = self.filter_col.map(|column| Filter::one_of(column, self.filter_val));
        for filter in self.conditions.into_iter().map(Filter::sql).chain(by_value) {
            selection = selection.with_filter(filter);
        }
        if let Some(rows) = self.rows {
            selection = selection.with_rows(rows);
        }
        if let Some(columns) = &self.columns {
            selection = selection.with_columns(parse_column_names(columns).map_err(wrong_option)?);
        }
        let shows_rows = output == "-" && std::io::stdout().is_terminal();
        let bar = if shows_rows { Bar::hidden() } else { Bar::new() };
        let mut export = ExportOptions::new()
            .with_overwrite(self.force)
            .with_spreadsheet_safe(self.spreadsheet_safe)
            .with_excel(self.excel)
            .with_append(self.append);
        export = self.table.into_iter().fold(export, ExportOptions::with_table);
        export = self.delimiter.into_iter().fold(export, ExportOptions::with_delimiter);
        export = self.decimal.into_iter().fold(export, ExportOptions::with_decimal);
        if let Some(format) = &self.format {
            export = export.with_format(format.parse::<ExportFormat>().map_err(wrong_option)?);
        }
        export.validate(&output, &selection).map_err(wrong_option)?;
        let rows = unfreeze_to(
            context,
            &self.input,
            &output,
            &selection,
            &export.with_progress(bar.observer()),
        )
        .await?;
        drop(bar);
        if output != "-" {
            terminal::print(format_args!(
                "Wrote {} to {}",
                terminal::counted(rows, "row"),
                shown(&output)
            ))?;
        }
        Ok(())
    }
}
