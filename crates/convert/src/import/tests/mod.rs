//! Whole files in, values out.

mod files;
mod json;
mod layout;
mod types;

use arrow::compute::concat_batches;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::*;

/// A table as text: `name:Type` for each column, and each row's values joined by `|`.
#[derive(Debug)]
struct Table {
    columns: Vec<String>,
    rows: Vec<String>,
    summary: InputSummary,
}

impl Table {
    fn warns(&self, words: &str) -> bool {
        self.summary.warnings.iter().any(|warning| warning.contains(words))
    }
}

fn open(bytes: impl AsRef<[u8]>, flags: &[(&str, &str)]) -> Result<InputTable> {
    let options = flags
        .iter()
        .try_fold(InputOptions::new(), |options, (name, value)| options.set(name, value));
    let scratch = Scratch::default();
    let copy = scratch.copy_of(&mut bytes.as_ref())?;
    match Input::open_copy(copy, "input", &options?, &scratch, |_, _| {})? {
        Input::Table(table) => Ok(table),
        Input::Archive(_) => panic!("taken for an archive"),
    }
}

fn read_with(bytes: impl AsRef<[u8]>, flags: &[(&str, &str)]) -> Table {
    let table = open(bytes, flags).unwrap();
    let (schema, count, summary) = (table.schema(), table.rows(), table.summary().clone());
    let batch = concat_batches(&schema, &table.collect::<Result<Vec<_>>>().unwrap()).unwrap();
    assert_eq!(count, Some(batch.num_rows() as u64));
    let style = FormatOptions::new().with_null("∅");
    let row = |row| {
        let cell = |column| ArrayFormatter::try_new(column, &style).unwrap().value(row).to_string();
        batch.columns().iter().map(|column| cell(column.as_ref())).collect::<Vec<_>>().join("|")
    };
    let columns = schema.fields().iter().map(|f| format!("{}:{}", f.name(), f.data_type()));
    Table { columns: columns.collect(), rows: (0..batch.num_rows()).map(row).collect(), summary }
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
    let message = with_flags(open(bytes, &[]).unwrap_err());
    assert!(message.starts_with("input: "), "{message}");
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
    for _ in 0..6000 {
        let mut text: Vec<char> = seeds.choose(&mut random).unwrap().chars().collect();
        for _ in 0..random.random_range(1..6) {
            let at = random.random_range(0..text.len());
            let end = (at + random.random_range(0..3)).min(text.len());
            text.splice(at..end, alphabet.choose(&mut random).copied());
        }
        let bytes = String::from_iter(text).into_bytes();
        detect_for_fuzzing(&bytes);
        detect_for_fuzzing(&bytes[..random.random_range(0..bytes.len())]);
        // Whatever the first pass accepts, the second must convert.
        let source = Source::from_bytes(&bytes);
        if let Ok(table) = open_text(source, "", &InputOptions::new(), &mut |_, _| {}) {
            table.collect::<Result<Vec<_>>>().unwrap();
        }
    }
}
