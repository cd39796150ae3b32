//! Record batches to CSV, JSON, Parquet and Arrow files, with every value exact or refused.
//!
//! An [`Encoder`] does no I/O: it takes a batch and returns the file's next bytes. Each format has
//! a module. `spelling` turns a value into text for CSV and JSON, and `csv_size` measures with it.

mod csv;
mod csv_size;
mod dictionaries;
mod json;
mod parquet;
mod spelling;

use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::FileWriter;
pub use csv_size::SampledCsvSize;
pub use dictionaries::Dictionaries;
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, Result};

use self::csv::CsvEncoder;
use self::json::JsonEncoder;
use self::parquet::ParquetEncoder;

/// A format that an archive can be unfrozen to.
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

/// Turns batches into the bytes that follow in the file.
pub struct Encoder(FormatEncoder);

enum FormatEncoder {
    Csv(CsvEncoder),
    Json(JsonEncoder),
    Parquet(Box<ParquetEncoder>),
    Arrow(Box<FileWriter<Vec<u8>>>, Dictionaries),
}

impl Encoder {
    pub fn new(
        format: ExportFormat,
        schema: SchemaRef,
        spreadsheet_safe: bool,
        dictionaries: Dictionaries,
    ) -> Result<Self> {
        Ok(Self(match format {
            ExportFormat::Csv => {
                FormatEncoder::Csv(CsvEncoder::new(&schema, b',', spreadsheet_safe))
            }
            ExportFormat::Tsv => {
                FormatEncoder::Csv(CsvEncoder::new(&schema, b'\t', spreadsheet_safe))
            }
            ExportFormat::Json => FormatEncoder::Json(JsonEncoder::new(true)),
            ExportFormat::JsonLines => FormatEncoder::Json(JsonEncoder::new(false)),
            ExportFormat::Arrow => FormatEncoder::Arrow(
                Box::new(FileWriter::try_new(Vec::new(), &schema)?),
                dictionaries,
            ),
            ExportFormat::Parquet => {
                FormatEncoder::Parquet(Box::new(ParquetEncoder::new(&schema)?))
            }
        }))
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        match &mut self.0 {
            FormatEncoder::Csv(encoder) => encoder.write(batch),
            FormatEncoder::Json(encoder) => encoder.write(batch),
            FormatEncoder::Parquet(encoder) => encoder.write(batch),
            FormatEncoder::Arrow(writer, dictionaries) => {
                writer.write(&dictionaries.apply(batch)?)?;
                Ok(std::mem::take(writer.get_mut()))
            }
        }
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(match self.0 {
            FormatEncoder::Csv(encoder) => encoder.finish(),
            FormatEncoder::Json(encoder) => encoder.finish(),
            FormatEncoder::Arrow(writer, _) => writer.into_inner()?,
            FormatEncoder::Parquet(encoder) => encoder.finish()?,
        })
    }
}
