//! Valid inputs for each target, made with the real encoders.

mod arrays;
pub mod format1;

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampSecondArray,
};
use arrow::datatypes::{Fields, Schema};
use bytes::Bytes;
use permafrost_format::layout::v2::schema_json;
use permafrost_format::options::{Codec, FormatVersion, Predictor, WriteOptions};
use rand::prelude::*;

use crate::archives;
use crate::draft::compress;
use crate::draft::format2::{index_json, settings};
use crate::targets::{FORMAT_2, Input, RAW, VERIFY, parity, spelling};
use crate::types::{self, KINDS};

/// Of each eight rows, those that a filter keeps.
const SELECTION: u8 = 0b0110_1101;

/// The name of a target, and an input for it.
pub type Seed = (&'static str, Vec<u8>);

const TEXTS: [&[u8]; 9] = [
    b"id,price,day,ok\n1,2.50,2024-01-31,true\n2,,2024-02-29,false\n-3,1e9,NA,\n",
    b"Title\n\na;b;c\r\n1.234,5;\"x;\"\"y\"\"\n\";31/12/2020 23:59\r\n007;caf\xe9;01/02/2021 00:00\r\n;;\r\n",
    b"\xef\xbb\xbfsep=|\nat|time\n2020-01-01T00:00:00.123456789+03:00|12:30:01\n2020-01-01 10:00:00Z|1:02\n",
    b"\xff\xfea\0\t\0b\0\n\x001\0\t\x002\0\n\0",
    b"a\tb\ta\n99999999999999999999999\t$1,000.00\tNaN\n1\t(5%)\t-inf\n",
    b"{\"a\":1,\"b\":{\"c\":[1,2.5,null]},\"d\":\"2020-01-01\"}\n{\"a\":\"x\\u00e9\",\"e\":[{\"f\":true}]}\n",
    b"[{\"a\":[[1],[]],\"b\":{}},\n {\"a\":null,\"b\":{\"c\":1e400}}]",
    b"{\"data\":[{\"a\":18446744073709551616},{\"a\":-0.0}]}",
    b"{\"a\":[[1,2],[3,4]]}\n{\"a\":[]}",
];

/// `rounds` tables of each kind of type, and a few others.
pub fn all(rounds: u8) -> Vec<Seed> {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut seeds: Vec<Seed> = TEXTS.iter().map(|text| ("text", text.to_vec())).collect();
    seeds.extend(TEXTS.into_iter().flat_map(spelling::seeds).map(|seed| ("spelling", seed)));
    for round in 0..rounds {
        for kind in 0..KINDS {
            // As a choice, each of these asks for a small size; as a type, they nest often.
            let small = [0, 1, 2, 3, 8, 9, 12, 25, 27, 29, 33, 34, 35, 36, 40, 42, 43, 44];
            let mut codes = vec![kind];
            codes.extend((0..4).map(|_| *small.choose(rng).unwrap()));
            let fields = types::fields(&mut codes.as_slice(), 1);
            if types::has_empty_values(fields[0].data_type()) {
                continue;
            }
            let rows = if round % 4 == 3 && kind < 35 { 600 } else { rng.random_range(1..40) };
            let array = arrays::random(&fields[0], rows, rng);
            seeds.extend(of_format_2(&codes, fields, vec![array], round));
        }
        seeds.extend(related(round, rng));
        seeds.extend(techniques(round, rng));
    }
    // Values of no bytes: alone, in a struct, and in a fixed-size list.
    for codes in [&[34, 0][..], &[40, 1, 34, 0], &[35, 1, 34, 0]] {
        let fields = types::fields(&mut &codes[..], 1);
        let array = arrays::random(&fields[0], 1, rng);
        seeds.extend(of_format_2(codes, fields, vec![array], 0));
    }
    seeds.extend(parity::seeds().into_iter().map(|seed| ("parity", seed)));
    seeds.push(("encrypted", crate::targets::encrypted::seed()));
    for codec in [Codec::Zstd, Codec::Lzma2] {
        seeds.extend(format1::of_file(&format_1_file(codec)));
    }
    seeds
}

/// A table whose last column the first two predict.
fn related(round: u8, rng: &mut StdRng) -> Vec<Seed> {
    let mut draw = |most: i64| (0..400).map(|_| rng.random_range(1..most)).collect::<Vec<_>>();
    let (a, b, noise) = (draw(if round % 6 < 3 { 900 } else { 12 }), draw(50), draw(3));
    let scattered = |key: i64| key.wrapping_mul(0x9e37_79b9_7f4a_7c15_u64 as i64) >> 40;
    let c = (0..a.len()).map(|row| match round % 6 {
        0 => 3 * a[row] + b[row],
        1 => a[row] * b[row],
        2 => a[row] * scattered(b[row]),
        3 => scattered(a[row]),
        4 => scattered(a[row]) + row as i64 * a[row] / 50,
        _ => scattered(a[row] * 3 + noise[row]),
    });
    let columns = [a.clone(), b.clone(), c.collect()];
    let columns = columns.map(|values| Arc::new(Int64Array::from(values)) as ArrayRef);
    let codes = [4; 3];
    of_format_2(&codes, types::fields(&mut codes.as_slice(), 3), columns.into(), round)
}

/// A table for each technique of format 2.1.
fn techniques(round: u8, rng: &mut StdRng) -> Vec<Seed> {
    const ROWS: usize = 300;
    let mut word = || String::from_iter((0..6).map(|_| rng.random_range('a'..='z')));
    let mut words: Vec<String> = (0..ROWS).map(|_| word()).collect();
    words.sort();
    let mut text = |value: &dyn Fn(usize, usize) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(
            (0..ROWS).map(|row| value(row, rng.random::<u32>() as usize)),
        ))
    };
    let log = |row: usize, noise: usize| {
        let (day, second, byte) = (1 + row % 28, row % 60, noise % 256);
        format!(
            "2024-01-{day:02} 10:00:{second:02}.5 10.0.0.{byte} 0x{noise:x} -{row}.{byte} u={}",
            words[noise % 5]
        )
    };
    let sums = (0..ROWS as i64).map(|row| (row * row * row) % 1009);
    let sums = [
        sums.clone().collect(),
        sums.scan(0, |sum, value| Some(*sum + value).inspect(|next| *sum = *next)).collect(),
    ];
    let tables = [
        (Predictor::Templates, vec![text(&log)]),
        (
            Predictor::Phrases,
            vec![text(&|_, noise| {
                [0, 4, 8, 12, 16, 20].map(|at| &*words[(noise >> at) % 16 * 9]).concat()
            })],
        ),
        (
            Predictor::FrontCoding,
            vec![text(&|row, noise| {
                format!("{:08b}{}", row * 5 / 6, noise % 2).replace('0', "a").replace('1', "b")
            })],
        ),
        (
            Predictor::Copy,
            vec![
                text(&|row, _| format!("A {}", words[row * 7 % ROWS])),
                text(&|row, _| format!("/a-{}", words[row * 7 % ROWS])),
            ],
        ),
        (
            Predictor::Series,
            sums.map(|values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef).into(),
        ),
    ];
    let seeds = |(predictor, arrays): (Predictor, Vec<ArrayRef>)| {
        let codes = vec![if predictor == Predictor::Series { 4 } else { 27 }; arrays.len()];
        let batch = RecordBatch::try_new(
            Schema::new(types::fields(&mut codes.as_slice(), codes.len())).into(),
            arrays,
        )
        .unwrap();
        let options = WriteOptions::new().with_level(10);
        let file = archives::open(&archives::write(&batch, &options).unwrap()).unwrap();
        let is_used =
            file.description.columns.iter().any(|column| column.predictors[0] == predictor);
        assert!(is_used || round > 0, "no seed has {predictor}");
        of_batch(&codes, &batch, options, round)
    };
    tables.into_iter().flat_map(seeds).collect()
}

fn of_format_2(codes: &[u8], fields: Fields, arrays: Vec<ArrayRef>, round: u8) -> Vec<Seed> {
    let batch = RecordBatch::try_new(Schema::new(fields).into(), arrays).unwrap();
    let codec = if round % 8 == 3 { Codec::Lzma2 } else { Codec::Zstd };
    of_batch(codes, &batch, WriteOptions::new().with_codec(codec).with_level(1), round)
}

fn of_batch(codes: &[u8], batch: &RecordBatch, options: WriteOptions, round: u8) -> Vec<Seed> {
    let file = archives::write(batch, &options).unwrap();
    let description = archives::open(&file).unwrap().description;
    let ranges = description.chunks[0].blocks.iter().map(|block| block.range());
    let blocks = ranges.map(|range| file[range.start as usize..range.end as usize].to_vec());
    let shape = [&(batch.num_rows() as u16).to_le_bytes()[..], &[SELECTION], codes].concat();
    let table: Vec<Vec<u8>> = [shape].into_iter().chain(blocks).collect();
    let table: Vec<&[u8]> = table.iter().map(Vec::as_slice).collect();
    let flags = FORMAT_2 | if round.is_multiple_of(2) { VERIFY } else { 0 };
    let mut seeds = vec![
        ("block", Input::join(flags, &table)),
        ("chunk", Input::join(flags, &[&[&b""[..], b""], table.as_slice()].concat())),
    ];
    if round < 2 {
        let schema = schema_json(&batch.schema()).unwrap();
        let two_chunks = options.with_chunk_rows(batch.num_rows().div_ceil(2));
        let index = index_json(&archives::write(batch, &two_chunks).unwrap());
        let settings = settings().to_string();
        let (flags, schema) =
            if round == 0 { (flags, schema) } else { (flags | RAW, compress(schema)) };
        let codes = [&[batch.num_columns() as u8], codes].concat();
        seeds.push(("header", Input::join(flags, &[&[2, 0], settings.as_bytes(), &schema])));
        seeds.push(("index", Input::join(FORMAT_2, &[&codes, &index])));
    }
    seeds
}

fn format_1_file(codec: Codec) -> Bytes {
    let columns: [(&str, ArrayRef); 5] = [
        ("year", Arc::new(Int64Array::from(vec![2020, 2020, 2021]))),
        ("price", Arc::new(Float64Array::from(vec![1.25, -3.5, 0.0]))),
        ("at", Arc::new(TimestampSecondArray::from(vec![0, 60, 1_700_000_000]))),
        ("state", Arc::new(StringArray::from(vec!["SP", "RJ", "SP"]))),
        ("ok", Arc::new(BooleanArray::from(vec![true, false, true]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let options = WriteOptions::new()
        .with_format_version(FormatVersion::V1)
        .with_codec(codec)
        .with_level(1)
        .with_partition_by(["year", "state"]);
    archives::write(&batch, &options).unwrap()
}
