//! Unfreezing into a file of another format.

mod csv;
mod dictionaries;
mod json;

use std::io::{IsTerminal, Write};
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use arrow::ipc::writer::FileWriter;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::progress::Observer;
use super::unfreeze::Selection;
use super::{Progress, STANDARD_STREAM, Stage, UnfreezeOptions, check_distinct};
use crate::archive::{Location, Output, blocking};
use crate::error::{Error, Result};
use crate::sql::place;
use dictionaries::Dictionaries;

/// A Parquet row group is closed at this size, so that memory does not follow the row count.
const ROW_GROUP_BYTES: usize = 64 << 20;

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
        check_distinct(input, &location)?;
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
    Parquet(Box<ArrowWriter<Vec<u8>>>, SchemaRef),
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
            ExportFormat::Parquet => {
                let fields: Vec<_> =
                    schema.fields().iter().map(parquet_field).collect::<Result<_>>()?;
                let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(Default::default()))
                    .build();
                let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties))
                    .map_err(ArrowError::from)?;
                Self::Parquet(Box::new(writer), schema)
            }
        })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        match self {
            Self::Csv(encoder) => encoder.write(batch),
            Self::Json(encoder) => encoder.write(batch),
            Self::Arrow(writer, dictionaries) => {
                writer.write(&dictionaries.apply(batch)?)?;
                Ok(std::mem::take(writer.get_mut()))
            }
            Self::Parquet(writer, schema) => {
                let strict = CastOptions { safe: false, ..CastOptions::default() };
                let columns =
                    batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
                        cast_with_options(column, field.data_type(), &strict)
                    });
                writer
                    .write(&RecordBatch::try_new(
                        schema.clone(),
                        columns.collect::<Result<_, _>>()?,
                    )?)
                    .map_err(ArrowError::from)?;
                if writer.memory_size() > ROW_GROUP_BYTES {
                    writer.flush().map_err(ArrowError::from)?;
                }
                Ok(std::mem::take(writer.inner_mut()))
            }
        }
    }

    fn finish(self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Csv(encoder) => encoder.finish(),
            Self::Json(encoder) => encoder.finish(),
            Self::Arrow(writer, _) => writer.into_inner()?,
            Self::Parquet(writer, _) => writer.into_inner().map_err(ArrowError::from)?,
        })
    }
}

/// Parquet has no unit of seconds: other readers would see bare integers.
fn parquet_field(field: &FieldRef) -> Result<FieldRef> {
    let fields = Schema::new([field.clone()]);
    if fields
        .flattened_fields()
        .iter()
        .any(|field| matches!(field.data_type(), DataType::Union(..)))
    {
        return Err(
            Error::input("Parquet has no union type; unfreeze to .arrow").in_column(field.name())
        );
    }
    let data_type = match field.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        _ => return Ok(field.clone()),
    };
    Ok(Arc::new(field.as_ref().clone().with_data_type(data_type)))
}
