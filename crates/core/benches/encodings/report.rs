//! Printing the figures.

use std::cmp::Reverse;
use std::time::Duration;

use permafrost_format::options::WriteOptionsExt;

use crate::arguments::Arguments;
use crate::measure::{ColumnFigures, Figures, TableFigures};

pub fn print_heading(arguments: &Arguments) {
    let options = &arguments.options;
    println!(
        "{} level {}, chunks of up to {} rows, one thread.",
        options.codec(),
        options.level(),
        options.chunk_rows()
    );
    println!("A time is the median of {} runs, ± half their range.", arguments.runs);
    if cfg!(debug_assertions) {
        println!("This build is not optimised: only its sizes count.");
    }
    println!();
    print_line("table", ["rows", "bytes", "encode ms", "decode ms"], "digest");
}

pub fn print_table(name: &str, table: &TableFigures) {
    print_figures(name, &table.rows.to_string(), &table.total, &table.digest);
    if table.columns.is_empty() {
        return;
    }
    print_line("  (planning)", ["", "", &with_spread(&table.planning), ""], "");
    for column in &table.columns {
        print_figures(&format!("  {}", column.name), "", &column.figures, &predictors(column));
    }
}

pub fn print_means(tables: &[TableFigures]) {
    if tables.is_empty() {
        return;
    }
    let geometric_mean = |figure: fn(&Figures) -> f64| {
        let logarithms = tables.iter().map(|table| figure(&table.total).ln());
        (logarithms.sum::<f64>() / tables.len() as f64).exp()
    };
    let bytes = format!("{:.0}", geometric_mean(|total| total.bytes as f64));
    // The spaces stand where the other lines have a spread.
    let encode = format!("{:.2}      ", geometric_mean(|total| median(&total.encode)));
    let decode = format!("{:.2}      ", geometric_mean(|total| median(&total.decode)));
    print_line("geometric mean", ["", &bytes, &encode, &decode], "");
}

fn print_figures(name: &str, rows: &str, figures: &Figures, note: &str) {
    let bytes = figures.bytes.to_string();
    let encode = with_spread(&figures.encode);
    let decode = with_spread(&figures.decode);
    print_line(name, [rows, &bytes, &encode, &decode], note);
}

fn print_line(name: &str, [rows, bytes, encode, decode]: [&str; 4], note: &str) {
    let line = format!("{name:<28} {rows:>10} {bytes:>11} {encode:>16} {decode:>15}  {note}");
    println!("{}", line.trim_end());
}

/// The commonest first, each with its number of chunks unless all chose the same.
fn predictors(column: &ColumnFigures) -> String {
    let mut counted: Vec<_> = column.predictors.iter().collect();
    if let [(only, _)] = counted[..] {
        return only.clone();
    }
    counted.sort_by_key(|&(_, chunks)| Reverse(chunks));
    let labels = counted.iter().map(|(label, chunks)| format!("{label} ×{chunks}"));
    labels.collect::<Vec<_>>().join(", ")
}

fn sorted_milliseconds(times: &[Duration]) -> Vec<f64> {
    let mut sorted: Vec<f64> = times.iter().map(|time| time.as_secs_f64() * 1000.0).collect();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// In milliseconds.
fn median(times: &[Duration]) -> f64 {
    let sorted = sorted_milliseconds(times);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

fn with_spread(times: &[Duration]) -> String {
    let sorted = sorted_milliseconds(times);
    let half_range = (sorted[sorted.len() - 1] - sorted[0]) / 2.0;
    let median = median(times);
    let spread = format!("±{:.0}%", 100.0 * half_range / median.max(f64::MIN_POSITIVE));
    format!("{median:.2} {spread:<5}")
}
