//! Record batches to CSV, JSON, Parquet and Arrow files and workbooks, with every value exact or refused.
//!
//! An [`Encoder`] takes a batch and returns the file's next bytes. Each format has
//! a module. `spelling` turns a value into text for CSV and JSON, and `csv_size` measures with it.

mod csv;
mod csv_options;
mod csv_size;
mod decimal_mark;
mod dictionaries;
mod json;
mod lines;
mod parquet;
mod spelling;
#[cfg(test)]
pub(crate) mod tests;
#[cfg(feature = "workbooks")]
mod xlsx;
#[cfg(feature = "workbooks")]
mod xlsx_cell;

use std::io::{Cursor, Read};
use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::FileWriter;
use permafrost_core::store::Scratch;
use permafrost_format::{Error, ErrorExt, Result, compacted};

use self::csv::CsvEncoder;
use self::json::JsonEncoder;
use self::parquet::ParquetEncoder;

pub use csv::texts_of;
pub use csv_options::CsvOptions;
pub use csv_size::SampledCsvSize;
pub use dictionaries::Dictionaries;
pub use lines::LinesEncoder;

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
    /// The bytes of the files that were frozen as lines, from the column `line`.
    Lines,
    /// An Excel workbook. A value that Excel would change is text.
    #[cfg(feature = "workbooks")]
    Xlsx,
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
            "lines" => Self::Lines,
            #[cfg(feature = "workbooks")]
            "xlsx" => Self::Xlsx,
            _ => {
                return Err(Error::option(format!(
                    "unknown output format {extension:?}; choose from csv, tsv, json, jsonl, parquet, arrow, xlsx, lines"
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
    Lines(LinesEncoder),
    Parquet(Box<ParquetEncoder>),
    Arrow(Box<FileWriter<Vec<u8>>>, Dictionaries),
    #[cfg(feature = "workbooks")]
    Xlsx(Box<xlsx::XlsxEncoder>),
}

impl Encoder {
    pub fn new(
        format: ExportFormat,
        schema: SchemaRef,
        csv: &CsvOptions,
        dictionaries: Dictionaries,
        #[cfg_attr(not(feature = "workbooks"), expect(unused_variables))] scratch: &Scratch,
    ) -> Result<Self> {
        csv.validate(format)?;
        Ok(Self(match format {
            ExportFormat::Csv => FormatEncoder::Csv(CsvEncoder::new(&schema, b',', csv)),
            ExportFormat::Tsv => FormatEncoder::Csv(CsvEncoder::new(&schema, b'\t', csv)),
            ExportFormat::Json => FormatEncoder::Json(JsonEncoder::new(true)),
            ExportFormat::JsonLines => FormatEncoder::Json(JsonEncoder::new(false)),
            ExportFormat::Lines => FormatEncoder::Lines(LinesEncoder::new(&schema)?),
            ExportFormat::Arrow => FormatEncoder::Arrow(
                Box::new(FileWriter::try_new(Vec::new(), &schema)?),
                dictionaries,
            ),
            #[cfg(feature = "workbooks")]
            ExportFormat::Xlsx => {
                FormatEncoder::Xlsx(Box::new(xlsx::XlsxEncoder::new(schema, scratch)?))
            }
            ExportFormat::Parquet => {
                FormatEncoder::Parquet(Box::new(ParquetEncoder::new(&schema)?))
            }
        }))
    }

    /// A batch may share buffers with rows that a filter left out. Text is written value by value,
    /// but the other formats get a copy without those.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        match &mut self.0 {
            FormatEncoder::Csv(encoder) => encoder.write(batch),
            FormatEncoder::Json(encoder) => encoder.write(batch),
            FormatEncoder::Lines(encoder) => encoder.write(batch),
            #[cfg(feature = "workbooks")]
            FormatEncoder::Xlsx(encoder) => encoder.write(batch),
            FormatEncoder::Parquet(encoder) => encoder.write(&compacted(batch)?),
            FormatEncoder::Arrow(writer, dictionaries) => {
                writer.write(&dictionaries.apply(&compacted(batch)?)?)?;
                Ok(std::mem::take(writer.get_mut()))
            }
        }
    }

    /// Returns the last bytes, which of a workbook are all, and adds a line to `warnings` for what the format could not hold.
    pub fn finish(self, warnings: &mut Vec<String>) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(match self.0 {
            FormatEncoder::Csv(encoder) => encoder.finish(warnings),
            FormatEncoder::Json(encoder) => encoder.finish(),
            FormatEncoder::Lines(encoder) => encoder.finish(),
            FormatEncoder::Arrow(writer, _) => writer.into_inner()?,
            FormatEncoder::Parquet(encoder) => encoder.finish()?,
            #[cfg(feature = "workbooks")]
            FormatEncoder::Xlsx(encoder) => return encoder.finish(warnings),
        })))
    }
}
