//! Printing results in datafusion-cli's formats, as they arrive where the format allows.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::Instant;

use crate::escape_for_terminal;
use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::csv::WriterBuilder;
use datafusion::arrow::json::ArrayWriter;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::SessionContext;
use datafusion_cli::object_storage::instrumented::{InstrumentedObjectStoreMode, RequestSummaries};
use datafusion_cli::print_format::PrintFormat;
use datafusion_cli::print_options::{MaxRows, PrintOptions};
use futures::TryStreamExt;

use crate::cli::terminal;

pub(super) async fn print(
    mut batches: SendableRecordBatchStream,
    context: &SessionContext,
    options: &PrintOptions,
    started: Instant,
) -> anyhow::Result<()> {
    let style = context.copied_config().options().format.clone();
    let format =
        if options.format == PrintFormat::Automatic { PrintFormat::Table } else { options.format };
    let most_rows = match options.maxrows {
        MaxRows::Limited(rows) if format == PrintFormat::Table => rows,
        _ => usize::MAX,
    };
    let (mut rows, mut table, mut json) = (0, Vec::new(), ArrayWriter::new(Vec::new()));
    while let Some(batch) = batches.try_next().await? {
        let (mut bytes, count) = (Vec::new(), batch.num_rows());
        match format {
            PrintFormat::Table => table.extend((rows <= most_rows).then_some(batch)),
            PrintFormat::Json => {
                json.write(&batch)?;
                bytes = std::mem::take(json.get_mut());
            }
            _ if count == 0 => {}
            _ => {
                let batch =
                    if format == PrintFormat::NdJson { batch } else { without_nesting(&batch)? };
                format.print_batches(
                    &mut bytes,
                    batch.schema(),
                    &[batch],
                    MaxRows::Unlimited,
                    rows == 0,
                    &style,
                )?;
            }
        }
        emit(&bytes, format)?;
        rows += count;
    }
    let (mut bytes, has_columns) = (Vec::new(), !batches.schema().fields().is_empty());
    if format == PrintFormat::Table {
        format.print_batches(
            &mut bytes,
            batches.schema(),
            &table,
            options.maxrows,
            true,
            &style,
        )?;
    } else if format == PrintFormat::Json && has_columns {
        json.finish()?;
        bytes = [json.get_ref().as_slice(), b"\n"].concat();
    } else if let Some(delimiter) = delimiter_of(format).filter(|_| rows == 0 && has_columns) {
        let mut header = WriterBuilder::new().with_delimiter(delimiter).build(&mut bytes);
        header.write(&without_nesting(&RecordBatch::new_empty(batches.schema()))?)?;
    }
    emit(&bytes, format)?;
    if !options.quiet {
        let cut = if rows > most_rows {
            format!(" (first {most_rows} shown; see --maxrows)")
        } else {
            String::new()
        };
        terminal::note(format_args!(
            "{}{cut} in {:.3} s\n",
            terminal::counted(rows, "row"),
            started.elapsed().as_secs_f64()
        ));
        report_requests(options);
    }
    Ok(())
}

fn delimiter_of(format: PrintFormat) -> Option<u8> {
    match format {
        PrintFormat::Csv => Some(b','),
        PrintFormat::Tsv => Some(b'\t'),
        _ => None,
    }
}

/// Data that goes down a pipe stays exact. What a person reads is escaped.
fn emit(bytes: &[u8], format: PrintFormat) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    if format == PrintFormat::Table || out.is_terminal() {
        let text = String::from_utf8_lossy(bytes);
        let kept: &[char] = if format == PrintFormat::Tsv { &['\n', '\t'] } else { &['\n'] };
        out.write_all(escape_for_terminal(&text, kept).as_bytes())?;
    } else {
        out.write_all(bytes)?;
    }
    out.flush()
}

/// Arrow's CSV writer refuses lists and structs, so they go as the text that a table shows.
fn without_nesting(batch: &RecordBatch) -> anyhow::Result<RecordBatch> {
    let flatten = |column: &ArrayRef| -> anyhow::Result<ArrayRef> {
        if !column.data_type().is_nested() {
            return Ok(column.clone());
        }
        let text =
            |row| column.is_valid(row).then(|| array_value_to_string(column, row)).transpose();
        Ok(Arc::new((0..column.len()).map(text).collect::<Result<StringArray, _>>()?))
    };
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    let columns: Vec<ArrayRef> =
        batch.columns().iter().map(flatten).collect::<anyhow::Result<_>>()?;
    Ok(if columns.is_empty() {
        batch.clone()
    } else {
        RecordBatch::try_from_iter(names.zip(columns))?
    })
}

fn report_requests(options: &PrintOptions) {
    let registry = &options.instrumented_registry;
    for store in registry.stores() {
        let requests = store.take_requests();
        if !requests.is_empty() {
            terminal::note(&store);
            requests
                .iter()
                .filter(|_| registry.instrument_mode() == InstrumentedObjectStoreMode::Trace)
                .for_each(terminal::note);
            terminal::note(RequestSummaries::new(&requests));
        }
    }
}
