//! Whole files in, values out.

mod columnar;
mod declared;
mod encodings;
mod files;
mod json;
mod layout;
mod lines;
mod quoting;
mod several;
mod spelling;
mod types;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use permafrost_format::Error;
use permafrost_format::types::Precedent;

use super::*;
use crate::ExportFormat;
use crate::export::tests::export;

/// A table as text: `name:Type` for each column, and each row's values joined by `|`.
#[derive(Debug)]
struct Table {
    columns: Vec<String>,
    rows: Vec<String>,
    summary: InputSummary,
    batch: RecordBatch,
    sources: Vec<SourceFacts>,
}

impl Table {
    fn guesses(&self, words: &str) -> bool {
        self.summary.guesses.iter().any(|guess| guess.contains(words))
    }

    fn as_json_lines(&self) -> String {
        String::from_utf8(export(ExportFormat::JsonLines, std::slice::from_ref(&self.batch)))
            .unwrap()
    }

    fn warns(&self, words: &str) -> bool {
        self.summary.warnings.iter().any(|warning| warning.contains(words))
    }
}

fn options(flags: &[(&str, &str)]) -> InputOptions {
    flags
        .iter()
        .fold(InputOptions::new(), |options, (name, value)| options.set(name, value).unwrap())
}

fn open(bytes: impl AsRef<[u8]>, flags: &[(&str, &str)]) -> Result<InputTable> {
    open_all(&[bytes], &options(flags), None)
}

/// The files are called `input`, `input2` and so on.
pub(crate) fn open_all(
    files: &[impl AsRef<[u8]>],
    options: &InputOptions,
    precedent: Option<&Precedent>,
) -> Result<InputTable> {
    let file = |(bytes, number): (&[u8], u32)| {
        let name = if number == 1 { "input".to_owned() } else { format!("input{number}") };
        SourceFile::of_private(io::Cursor::new(bytes.to_vec()), &name).unwrap()
    };
    let files = files.iter().map(AsRef::as_ref).zip(1..).map(file).collect();
    InputTable::open(files, options, precedent, &Scratch::default(), |_, _| {})
}

fn read_with(bytes: impl AsRef<[u8]>, flags: &[(&str, &str)]) -> Table {
    collect(open(bytes, flags))
}

fn parquet_of(columns: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> Vec<u8> {
    export(ExportFormat::Parquet, &[RecordBatch::try_from_iter(columns).unwrap()])
}

#[track_caller]
fn collect(table: Result<InputTable>) -> Table {
    let table = table.unwrap();
    let (schema, count, summary) = (table.schema(), table.rows(), table.summary().clone());
    let sources = table.sources().to_vec();
    let batch = concat_batches(&schema, &table.collect::<Result<Vec<_>>>().unwrap()).unwrap();
    assert_eq!(count, Some(batch.num_rows() as u64));
    let style = FormatOptions::new().with_null("∅");
    let row = |row| {
        let cell = |column| ArrayFormatter::try_new(column, &style).unwrap().value(row).to_string();
        batch.columns().iter().map(|column| cell(column.as_ref())).collect::<Vec<_>>().join("|")
    };
    let columns = schema.fields().iter().map(|f| format!("{}:{}", f.name(), f.data_type()));
    let rows = (0..batch.num_rows()).map(row).collect();
    Table { columns: columns.collect(), rows, summary, batch, sources }
}

fn read(bytes: impl AsRef<[u8]>) -> Table {
    read_with(bytes, &[])
}

/// The message as the command line shows it.
fn with_flags(error: Error) -> String {
    error.spelling_options(|name| format!("--{}", name.replace('_', "-"))).to_string()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, words: &[&str]) {
    assert_error(open(bytes, &[]), &[&["input: "], words].concat());
}

#[track_caller]
fn assert_error(table: Result<InputTable>, words: &[&str]) {
    let message = with_flags(table.unwrap_err());
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn mangled_text_never_panics() {
    use rand::prelude::*;
    let seeds = [
        "Título;;\r\n\r\na;b;c\r\n1.234,50;\"x\"\"é\ny\";31/01/2021 10:00\r\n;;\r\n-1e5;NA;1 Jan 21\r\n",
        "sep=,\na, b\n2021-01-31T10:00:00.123456789+03:00, 123456789012345678901234.5\n",
        r#"[{"a":[1,{"b":"é\u00e9"}],"c":1.5e300},{"a":null,"c":{"d":"10:00:00 PM"}}]"#,
    ];
    let alphabet: Vec<char> = "\"\",,;\t\r\n\n 019.-:e{}[]\\é’−\u{1A}".chars().collect();
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..3000 {
        let mut text: Vec<char> = seeds.choose(&mut random).unwrap().chars().collect();
        for _ in 0..random.random_range(1..6) {
            let at = random.random_range(0..text.len());
            let end = (at + random.random_range(0..3)).min(text.len());
            text.splice(at..end, alphabet.choose(&mut random).copied());
        }
        let bytes = String::from_iter(text).into_bytes();
        detect_for_fuzzing(&bytes[..random.random_range(0..bytes.len())]);
        // Whatever the first pass accepts, the second must convert.
        if let Ok(table) = open(&bytes, &[]) {
            table.collect::<Result<Vec<_>>>().unwrap();
        }
    }
}
