//! Unfreezing into a file of another format.

use std::io::{IsTerminal, Read, Write};
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use permafrost_convert::{CsvOptions, Dictionaries, Encoder, ExportFormat, RowLabels};
use permafrost_core::store::{Location, Output, blocking};
use permafrost_database::Address;
use permafrost_format::types::{Conformer, without_value_lists};
use permafrost_format::{Error, ErrorExt, OptionName, Result};

use super::database::restore;
use super::originals::SpeltLines;
use super::progress::Observer;
use super::unfreeze::Selection;
use super::{Progress, STANDARD_STREAM, Stage, UnfreezeOptions, check_distinct, place_for_rows_of};
use crate::escape_for_terminal;
use crate::sql::scratch;

/// What is copied at a time of a workbook, which is whole only after its last row.
const PART_BYTES: u64 = 1 << 20;

/// How [`unfreeze_to`] writes.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    format: Option<ExportFormat>,
    overwrite: bool,
    csv: CsvOptions,
    table: Option<String>,
    appends: bool,
    observer: Observer,
}

impl ExportOptions {
    /// Takes the format from the extension, and refuses to replace an existing file.
    pub fn new() -> Self {
        Self::default()
    }

    /// The format, whatever the extension.
    pub fn with_format(mut self, format: ExportFormat) -> Self {
        self.format = Some(format);
        self
    }

    /// Whether an existing output may be replaced.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// In CSV, puts `'` before text that a spreadsheet would run as a formula. This changes it.
    pub fn with_spreadsheet_safe(mut self, spreadsheet_safe: bool) -> Self {
        self.csv.spreadsheet_safe = spreadsheet_safe;
        self
    }

    /// Starts CSV with the byte-order mark by which Excel knows UTF-8, and makes it spreadsheet-safe.
    pub fn with_excel(mut self, excel: bool) -> Self {
        self.csv.excel = excel;
        self
    }

    /// The ASCII character between the fields of CSV.
    pub fn with_delimiter(mut self, delimiter: u8) -> Self {
        self.csv.delimiter = Some(delimiter);
        self
    }

    /// The decimal mark of numbers in CSV: `.` or `,`.
    pub fn with_decimal(mut self, mark: char) -> Self {
        self.csv.decimal = Some(mark);
        self
    }

    /// The table to make, if the output is a database.
    pub fn with_table(mut self, table: impl Into<String>) -> Self {
        self.table = Some(table.into());
        self
    }

    /// Whether that table may exist, and then gets these rows too.
    pub fn with_append(mut self, append: bool) -> Self {
        self.appends = append;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }

    /// Checks what can be checked without the archive. [`unfreeze_to`] does this first.
    pub fn validate(&self, output: &str, selection: &UnfreezeOptions) -> Result<()> {
        if selection.columns.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::option(format!("{} names no column", OptionName("columns"))));
        }
        match self.database_of(output)? {
            Some(_) => self.csv.validate(ExportFormat::Arrow),
            None => self.csv.validate(self.format_of(output)?),
        }
    }

    fn database_of(&self, output: &str) -> Result<Option<(Address, &str)>> {
        let [table, append] = ["table", "append"].map(OptionName);
        let address = Address::of_url(output)
            .or(Address::of_output(output).filter(|_| self.format.is_none()));
        match (address, self.table.as_deref()) {
            (Some(Address::Sqlite(_)), _) if output.contains("://") => {
                let path = Location::parse_literal(output)?.url().to_file_path().ok();
                let path = path.filter(|_| output.starts_with("file:"));
                let path =
                    path.ok_or_else(|| Error::option("an SQLite file must be on this machine"))?;
                self.database_of(&path.to_string_lossy())
            }
            (Some(address), Some(name)) if !name.is_empty() => Ok(Some((address, name))),
            (Some(_), _) => {
                Err(Error::option(format!("name the table for these rows with {table}")))
            }
            (None, None) if !self.appends => Ok(None),
            (None, _) => Err(Error::option(format!(
                "{table} and {append} are for a postgres:// URL, or a .sqlite or .db file"
            ))),
        }
    }

    fn format_of(&self, output: &str) -> Result<ExportFormat> {
        match self.format {
            Some(format) => Ok(format),
            None if output == STANDARD_STREAM => Ok(ExportFormat::Csv),
            None => output.rsplit('.').next().unwrap_or_default().parse(),
        }
    }
}

/// Writes what [`unfreeze`](crate::unfreeze) returns to a path or URL, whole or not at all, and
/// returns the number of rows. An `output` of `-` is standard output, as CSV by default.
/// A `postgres://` URL, or a file named `.sqlite`, `.sqlite3` or `.db`, gets the rows as a table.
pub async fn unfreeze_to(
    ctx: &SessionContext,
    input: &str,
    output: &str,
    selection: &UnfreezeOptions,
    options: &ExportOptions,
) -> Result<u64> {
    options.validate(output, selection)?;
    if let Some((address, table)) = options.database_of(output)? {
        let target = (address, table, options.appends);
        return Box::pin(restore(ctx, (input, selection), target, &options.observer)).await;
    }
    let format = options.format_of(output)?;
    let planned = Selection::plan(ctx, input, selection).await?;
    let mut file = None;
    if output != STANDARD_STREAM {
        let location = Location::parse_literal(output)?;
        check_distinct(ctx, input, &location).await?;
        file = Some(
            Output::create(&place_for_rows_of(ctx, input, &location).await?, options.overwrite)
                .await?,
        );
    }
    let copy = async {
        let (mut batches, count, mut rows) =
            (planned.execute()?, options.observer.counter(Stage::Writing, planned.rows), 0);
        let mut dictionaries = Dictionaries::default();
        if format == ExportFormat::Arrow && Dictionaries::are_in(&batches.schema()) {
            let mut first_pass = Selection::plan(ctx, input, selection).await?.execute()?;
            while let Some(batch) = first_pass.try_next().await? {
                dictionaries =
                    blocking(move || dictionaries.collect(&batch).map(|()| dictionaries)).await?;
            }
        }
        let mut schema = batches.schema();
        if matches!(format, ExportFormat::Parquet | ExportFormat::Arrow)
            && would_mislabel(ctx, input, &schema, planned.rows).await?
        {
            schema = Arc::new(RowLabels::removed_from(&schema));
            log::warn!(
                "the pandas index is left out: this archive holds it only as a range of \
                 positions, which these rows no longer have",
            );
        }
        if selection.leaves_rows_out() {
            schema = Arc::new(without_value_lists(&schema));
        }
        let conformer = (schema != batches.schema()).then(|| Conformer::new(schema.clone()));
        let mut encoder =
            Encoder::new(format, schema, &options.csv, dictionaries, &scratch(&ctx.runtime_env()))?;
        if format == ExportFormat::Lines
            && let Some(mut lines) = SpeltLines::open(ctx, input, selection).await?
        {
            while let Some(((bytes, printed), rest)) = lines.next().await? {
                (lines, rows) = (rest, rows + printed as u64);
                count(printed);
                emit(&mut file, bytes).await?;
            }
            return Ok(rows);
        }
        while let Some(batch) = batches.try_next().await? {
            let batch = conformer.as_ref().map_or(Ok(batch.clone()), |it| it.apply(&batch))?;
            count(batch.num_rows());
            rows += batch.num_rows() as u64;
            let bytes;
            (bytes, encoder) = blocking(move || Ok((encoder.write(&batch)?, encoder))).await?;
            emit(&mut file, bytes).await?;
        }
        let mut warnings = Vec::new();
        let (rest, warnings) =
            blocking(move || Ok((encoder.finish(&mut warnings)?, warnings))).await?;
        warnings.iter().for_each(|warning| log::warn!("{warning}"));
        emit_all(&mut file, rest).await.map(|()| rows)
    };
    let outcome = copy.await;
    match file {
        Some(file) => file.commit(outcome).await,
        None => outcome,
    }
}

/// Whether the schema has pandas labels that go by position, as files of format 2.0 may, and
/// the `rows` are not all of one archive in their first order.
async fn would_mislabel(
    ctx: &SessionContext,
    input: &str,
    schema: &Schema,
    rows: Option<u64>,
) -> Result<bool> {
    let Some(labels) = RowLabels::of(schema) else { return Ok(false) };
    let Some(rows) = rows.filter(|&rows| labels.covers(rows)) else { return Ok(true) };
    Ok(match super::audit_all(ctx, input).await?.as_slice() {
        [archive] => archive.orig_rows != rows || !archive.partition_cols.is_empty(),
        _ => true,
    })
}

async fn emit_all(file: &mut Option<Output>, mut rest: Box<dyn Read + Send>) -> Result<()> {
    loop {
        let mut part = Vec::new();
        let read = move || {
            Ok((&mut rest).take(PART_BYTES).read_to_end(&mut part).map(|_| (part, rest))?)
        };
        (part, rest) = blocking(read).await?;
        if part.is_empty() {
            return Ok(());
        }
        emit(file, part).await?;
    }
}

pub(super) async fn emit(file: &mut Option<Output>, bytes: Vec<u8>) -> Result<()> {
    match file {
        Some(file) => file.write(bytes).await,
        None => blocking(move || Ok(print(&bytes)?)).await,
    }
}

/// A pipe gets the exact bytes. On a terminal, control characters in values are escaped.
fn print(bytes: &[u8]) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    if out.is_terminal() {
        let text = String::from_utf8_lossy(bytes);
        out.write_all(escape_for_terminal(&text, &['\n', '\t']).as_bytes())?;
    } else {
        out.write_all(bytes)?;
    }
    out.flush()
}
