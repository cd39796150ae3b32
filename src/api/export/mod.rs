//! Unfreezing into a file of another format.

#[path = "../../../crates/convert/src/export/csv.rs"]
mod csv;
#[path = "../../../crates/convert/src/export/dictionaries.rs"]
mod dictionaries;
#[path = "../../../crates/convert/src/export/json.rs"]
mod json;
#[path = "../../../crates/convert/src/export/parquet.rs"]
mod parquet;
#[path = "../../../crates/convert/src/export/spelling.rs"]
mod spelling;

use std::io::{IsTerminal, Write};
use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::FileWriter;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use super::progress::Observer;
use super::unfreeze::Selection;
use super::{Progress, STANDARD_STREAM, Stage, UnfreezeOptions, check_distinct};
use crate::archive::{Location, Output, blocking};
use crate::error::{Error, Result};
use crate::sql::place;
use dictionaries::Dictionaries;

/// A format that [`unfreeze_to`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// Comma-separated. NULL is an empty field and an empty string is `""`.
    Csv,
    /// The same with tabs.
    Tsv,
    /// One array of objects.
    Json,
    /// One object on each line.
    JsonLines,
    /// Parquet with zstd.
    Parquet,
    /// An Arrow IPC file, which keeps every type.
    Arrow,
}

impl FromStr for ExportFormat {
    type Err = Error;

    /// Parses a file extension.
    fn from_str(extension: &str) -> Result<Self> {
        Ok(match extension.to_ascii_lowercase().as_str() {
            "csv" | "txt" => Self::Csv,
            "tsv" => Self::Tsv,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "parquet" => Self::Parquet,
            "arrow" | "feather" | "ipc" => Self::Arrow,
            _ => {
                return Err(Error::option(format!(
                    "unknown output format {extension:?}; choose from csv, tsv, json, jsonl, parquet, arrow"
                )));
            }
        })
    }
}

/// How [`unfreeze_to`] writes.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    format: Option<ExportFormat>,
    overwrite: bool,
    spreadsheet_safe: bool,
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
        self.spreadsheet_safe = spreadsheet_safe;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }
}

/// Writes what [`unfreeze`](crate::unfreeze) returns to a path or URL, whole or not at all, and
/// returns the number of rows. An `output` of `-` is standard output, as CSV by default.
pub async fn unfreeze_to(
    ctx: &SessionContext,
    input: &str,
    output: &str,
    selection: &UnfreezeOptions,
    options: &ExportOptions,
) -> Result<u64> {
    let by_name = || {
        if output == STANDARD_STREAM {
            Ok(ExportFormat::Csv)
        } else {
            output.rsplit('.').next().unwrap_or_default().parse()
        }
    };
    let format = options.format.map_or_else(by_name, Ok)?;
    let planned = Selection::plan(ctx, input, selection).await?;
    let mut file = None;
    if output != STANDARD_STREAM {
        let location = Location::parse_literal(output)?;
        check_distinct(ctx, input, &location).await?;
        file =
            Some(Output::create(&place(&ctx.runtime_env(), &location)?, options.overwrite).await?);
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
        let mut encoder =
            Encoder::new(format, batches.schema(), options.spreadsheet_safe, dictionaries)?;
        while let Some(batch) = batches.try_next().await? {
            count(batch.num_rows());
            rows += batch.num_rows() as u64;
            let bytes;
            (bytes, encoder) = blocking(move || Ok((encoder.write(&batch)?, encoder))).await?;
            emit(&mut file, bytes).await?;
        }
        emit(&mut file, blocking(move || encoder.finish()).await?).await.map(|()| rows)
    };
    let outcome = copy.await;
    match file {
        Some(file) => file.commit(outcome).await,
        None => outcome,
    }
}

async fn emit(file: &mut Option<Output>, bytes: Vec<u8>) -> Result<()> {
    match file {
        Some(file) => file.write(bytes).await,
        None => blocking(move || Ok(print(&bytes)?)).await,
    }
}

/// A pipe gets the exact bytes. On a terminal, control characters in values are escaped.
fn print(bytes: &[u8]) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    if out.is_terminal() {
        let is_unsafe =
            |character: char| character.is_control() && !matches!(character, '\n' | '\t');
        let show = |character: char| {
            if is_unsafe(character) {
                character.escape_default().to_string()
            } else {
                character.into()
            }
        };
        out.write_all(
            String::from_utf8_lossy(bytes).chars().map(show).collect::<String>().as_bytes(),
        )?;
    } else {
        out.write_all(bytes)?;
    }
    out.flush()
}

/// Turns batches into the bytes that follow in the file.
enum Encoder {
    Csv(csv::Encoder),
    Json(json::Encoder),
    Parquet(Box<parquet::Encoder>),
    Arrow(Box<FileWriter<Vec<u8>>>, Dictionaries),
}

impl Encoder {
    fn new(
        format: ExportFormat,
        schema: SchemaRef,
        spreadsheet_safe: bool,
        dictionaries: Dictionaries,
    ) -> Result<Self> {
        Ok(match format {
            ExportFormat::Csv => Self::Csv(csv::Encoder::new(&schema, b',', spreadsheet_safe)),
            ExportFormat::Tsv => Self::Csv(csv::Encoder::new(&schema, b'\t', spreadsheet_safe)),
            ExportFormat::Json => Self::Json(json::Encoder::new(true)),
            ExportFormat::JsonLines => Self::Json(json::Encoder::new(false)),
            ExportFormat::Arrow => {
                Self::Arrow(Box::new(FileWriter::try_new(Vec::new(), &schema)?), dictionaries)
            }
            ExportFormat::Parquet => Self::Parquet(Box::new(parquet::Encoder::new(&schema)?)),
        })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        match self {
            Self::Csv(encoder) => encoder.write(batch),
            Self::Json(encoder) => encoder.write(batch),
            Self::Parquet(encoder) => encoder.write(batch),
            Self::Arrow(writer, dictionaries) => {
                writer.write(&dictionaries.apply(batch)?)?;
                Ok(std::mem::take(writer.get_mut()))
            }
        }
    }

    fn finish(self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Csv(encoder) => encoder.finish(),
            Self::Json(encoder) => encoder.finish(),
            Self::Arrow(writer, _) => writer.into_inner()?,
            Self::Parquet(encoder) => encoder.finish()?,
        })
    }
}
