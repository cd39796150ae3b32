//! Seeded files in every dialect, each of which must come back byte for byte.

use encoding_rs::{Encoding, GB18030, ISO_2022_JP, SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};
use permafrost_format::encoding::Compression;
use permafrost_format::spelling::{Printer, Spelling};
use rand::prelude::*;

use super::*;

/// The file as it is printed again, and the size of its spelling.
fn printed(mut table: InputTable) -> (Vec<u8>, usize) {
    let (schema, recipe) = (table.schema(), table.keep_spelling().unwrap().remove(0));
    let batches = table.collect::<Result<Vec<_>>>().unwrap();
    let recipe = recipe.get().unwrap();
    let (mut bytes, mut stored) = (recipe.head.clone(), 0);
    for batch in batches {
        let (batch, spelling) = Spelling::detach(&batch, &schema).unwrap();
        let encoded = spelling.encode(Compression::QUICKEST).unwrap().unwrap();
        encoded.read_back(&spelling).unwrap();
        stored += encoded.bytes().len();
        let mut printer = Printer::new(&batch, &spelling).unwrap();
        for row in 0..batch.num_rows() {
            printer.print(row, &recipe.charset, &mut bytes).unwrap();
        }
    }
    bytes.extend(&recipe.tail);
    (bytes, stored)
}

/// Whether it was accepted.
#[track_caller]
fn comes_back(bytes: &[u8], options: &InputOptions) -> bool {
    let Ok(table) = open_all(&[bytes], options, None) else { return false };
    let (back, _) = printed(table);
    assert_eq!(back.escape_ascii().to_string(), bytes.escape_ascii().to_string());
    true
}

type Habit = fn(&mut StdRng) -> String;

fn amount(rng: &mut StdRng) -> f64 {
    f64::from(rng.random_range(-9_999_999..9_999_999)) / 100.0
}

fn moment(rng: &mut StdRng, pattern: &str) -> String {
    let at = chrono::DateTime::from_timestamp_millis(rng.random_range(0..1_900_000_000_000));
    at.unwrap().format(pattern).to_string()
}

fn grouped(rng: &mut StdRng, group: &str, point: &str) -> String {
    let [a, b, cents] = [1..1000, 0..1000, 0..100].map(|range| rng.random_range(range));
    format!("{a}{group}{b:03}{group}{b:03}{point}{cents:02}")
}

/// Ways in which a program prints a column. Each is regular, so it should cost next to nothing.
const HABITS: [Habit; 24] = [
    |rng| rng.random::<i64>().to_string(),
    |rng| format!("{:>8}", rng.random::<i16>()),
    |rng| format!("{:05}", rng.random::<u16>()),
    |rng| format!("{}", amount(rng)),
    |rng| format!("{:?}", amount(rng)),
    |rng| format!("{:.2}", amount(rng)),
    |rng| format!("{:.6}", amount(rng)),
    |rng| format!("{:?}", rng.random::<f64>()),
    |rng| format!("{:.4e}", amount(rng)),
    |rng| format!("{}.{:018}", rng.random::<u64>(), rng.random::<u32>()),
    |rng| grouped(rng, ",", "."),
    |rng| grouped(rng, ".", ","),
    |rng| ["TRUE", "FALSE", "NA"].choose(rng).unwrap().to_string(),
    |rng| ["NaN", "inf", "-inf", "1.5"].choose(rng).unwrap().to_string(),
    |rng| moment(rng, "%Y-%m-%d"),
    |rng| moment(rng, "%d/%m/%Y"),
    |rng| moment(rng, "%-m/%-d/%Y %-I:%M:%S %p"),
    |rng| moment(rng, "%d-%b-%Y"),
    |rng| moment(rng, "%B %-d, %Y"),
    |rng| moment(rng, "%Y-%m-%dT%H:%M:%S%.3fZ"),
    |rng| moment(rng, "%Y-%m-%d %H:%M:%S%.6f-03:00"),
    |rng| moment(rng, "%H:%M"),
    |rng| ["ana", "a,b;c\td|e", "say \"x\"", "two\nlines", ""].choose(rng).unwrap().to_string(),
    |rng| ["pão", "Москва", "東京", "😀", "a\\b"].choose(rng).unwrap().to_string(),
];

fn field(text: &str, separator: char, always_quotes: bool) -> String {
    match always_quotes || text.contains([separator, '"', '\n']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.to_owned(),
    }
}

fn delimited(rng: &mut StdRng) -> String {
    let separator = *[',', ';', '\t', '|'].choose(rng).unwrap();
    let habits = Vec::from_iter((0..rng.random_range(1..7)).map(|_| *HABITS.choose(rng).unwrap()));
    let (mut end, mut quotes) = (*["\n", "\r\n", "\r"].choose(rng).unwrap(), rng.random_bool(0.3));
    let untidiness = *[0.0, 0.02, 0.3].choose(rng).unwrap();
    let header = (0..habits.len()).map(|at| field(&format!("name {at}"), separator, quotes));
    let header = Vec::from_iter(header).join(&separator.to_string());
    let mut text =
        ["", "\u{FEFF}", "Report\n\n", "\n\n"].choose(rng).unwrap().to_string() + &header;
    for _ in 0..rng.random_range(0..60) {
        let mut cells = Vec::new();
        for &habit in &habits {
            let cell = match rng.random_bool(untidiness).then(|| rng.random_range(0..6)) {
                Some(0) => ["", "NULL", "\\N", "n/a"].choose(rng).unwrap().to_string(),
                Some(1) => format!(" {} ", habit(rng)),
                Some(2) => habit(rng).to_lowercase(),
                Some(3) => habit(rng) + "0",
                _ => habit(rng),
            };
            quotes ^= rng.random_bool(untidiness / 4.0);
            cells.push(field(&cell, separator, quotes));
        }
        match rng.random_bool(untidiness / 2.0).then(|| rng.random_range(0..3)) {
            Some(0) => text += end,
            Some(1) => text += &format!("{end}{header}"),
            Some(_) => end = ["\n", "\r\n"].choose(rng).unwrap(),
            None => {}
        }
        text += &format!("{end}{}", cells.join(&separator.to_string()));
    }
    text + &end.repeat(rng.random_range(0..3)) + ["", "", "", "\u{1A}"].choose(rng).unwrap()
}

fn json_value(rng: &mut StdRng, kind: usize, gap: &str) -> String {
    let kind = if rng.random_bool(0.03) { rng.random_range(0..7) } else { kind };
    let choice = |rng: &mut StdRng, all: &[&str]| all.choose(rng).unwrap().to_string();
    match kind % 7 {
        _ if rng.random_bool(0.1) => "null".to_owned(),
        0 => choice(rng, &["1", "-0", "12345678901234567890123", "7"]),
        1 => choice(rng, &["1.50", "1.5", "1e3", "1E+3", "-0.0", "2", "NaN", "0.1"]),
        2 => {
            choice(rng, &[r#""é""#, r#""\u00e9\/""#, r#""\uD83D\uDE00""#, r#""\u0041\n""#, "\"\""])
        }
        3 => moment(rng, "\"%Y-%m-%dT%H:%M:%S%.fZ\""),
        4 => choice(rng, &["true", "false"]),
        5 => {
            let items = (0..rng.random_range(0..4)).map(|_| json_value(rng, kind / 7, gap));
            format!("[{}]", Vec::from_iter(items).join(&format!(",{gap}")))
        }
        _ => json_object(rng, kind / 7, gap),
    }
}

fn json_object(rng: &mut StdRng, kinds: usize, gap: &str) -> String {
    let mut keys = Vec::from_iter((0..4).filter(|_| rng.random_bool(0.8)));
    if rng.random_bool(0.1) {
        keys.shuffle(rng);
    }
    let member = |key: usize| format!("\"k{key}\":{gap}{}", json_value(rng, kinds + key, gap));
    format!("{{{gap}{}}}", Vec::from_iter(keys.into_iter().map(member)).join(&format!(",{gap}")))
}

fn json(rng: &mut StdRng) -> String {
    let (kinds, gap) = (rng.random_range(0..300), *["", " ", "\n  "].choose(rng).unwrap());
    let rows = Vec::from_iter((0..rng.random_range(1..30)).map(|_| json_object(rng, kinds, gap)));
    match rng.random_range(0..4) {
        0 => format!("[{gap}{}{gap}]\n", rows.join(&format!(",{gap}"))),
        1 => rows.join("\r\n\r\n"),
        2 => format!("\u{FEFF}{}", rows.concat()),
        _ => rows.join("\n") + "\n",
    }
}

fn encoded(text: &str, rng: &mut StdRng) -> (Vec<u8>, InputOptions) {
    let all: [&Encoding; 6] = [UTF_8, WINDOWS_1252, WINDOWS_1251, SHIFT_JIS, GB18030, ISO_2022_JP];
    let units = || "\u{FEFF}".encode_utf16().chain(text.trim_matches('\u{FEFF}').encode_utf16());
    match rng.random_range(0..12) {
        6 => (units().flat_map(u16::to_le_bytes).collect(), options(&[])),
        7 => (units().flat_map(u16::to_be_bytes).collect(), options(&[])),
        8.. => (text.into(), options(&[])),
        at => (all[at].encode(text).0.into_owned(), options(&[("encoding", all[at].name())])),
    }
}

fn most_come_back(make: Habit, mangles: bool) {
    const FILES: u64 = 500;
    let alphabet = b"\"\",;\t\r\n 019.-:e{}[]\\\xC3\xFF";
    let is_accepted = |&seed: &u64| {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (mut bytes, options) = encoded(&make(rng), rng);
        if mangles {
            let at = rng.random_range(0..bytes.len());
            bytes.splice(at..at + rng.random_range(0..2), alphabet.choose(rng).copied());
        }
        comes_back(&bytes, &options)
    };
    let accepted = (0..FILES).filter(is_accepted).count() as u64;
    assert!(accepted > if mangles { FILES / 8 } else { FILES / 2 }, "{accepted}");
}

#[test]
fn delimited_text_comes_back() {
    most_come_back(delimited, false);
    most_come_back(delimited, true);
}

#[test]
fn json_comes_back() {
    most_come_back(json, false);
    most_come_back(json, true);
}

#[test]
fn any_bytes_come_back_as_a_log() {
    let pieces: [&[u8]; 8] =
        [b"a", b"\n", b"\r\n", b"\xFF", b"\xC3", b"\xEF\xBF\xBD", b"\xEF\xBB\xBF", b"\xFF\xFE"];
    let lines = options(&[("input_format", "lines")]).with_line_form(LineForm::Text);
    let rng = &mut StdRng::seed_from_u64(1);
    for length in 0..500 {
        let bytes = Vec::from_iter((0..length % 12).map(|_| *pieces.choose(rng).unwrap())).concat();
        assert!(comes_back(&bytes, &lines), "{}", bytes.escape_ascii());
    }
}

#[test]
fn a_regular_column_costs_nothing_for_each_row() {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut dear = Vec::new();
    for (habit, quotes) in HABITS.iter().flat_map(|habit| [(habit, false), (habit, true)]) {
        let row = |id| format!("{id};{}\r\n", field(&habit(rng), ';', quotes));
        let text = format!("id;value\r\n{}", String::from_iter((0..5000).map(row)));
        let (back, stored) = printed(open(&text, &[]).unwrap());
        assert!(back == text.as_bytes());
        // No style pads inside the quotes, so each width takes one of its own.
        let most = if text.contains(";\" ") { 2000 } else { 600 };
        dear.extend((stored > most).then(|| format!("{stored} bytes for {:.80}", text)));
    }
    assert!(dear.is_empty(), "{dear:#?}");
}
