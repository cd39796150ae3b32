//! Every byte comes back, from each layout, also where text only nearly fits it.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, ListArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use rand::prelude::*;

use super::front::FrontCoded;
use super::plain::Plain;
use super::stream::Method;
use super::templates::{self, Reach};
use super::*;
use crate::encoding::allowance::Allowance;
use crate::encoding::wire::{Reader, put_count};
use crate::encoding::{Block, Column, Compression, Plan, encode_block};
use crate::error::ErrorKind;
use crate::options::Codec;

#[rustfmt::skip]
const NEAR_MISSES: [&str; 52] = [
    "0", "-0", "+7", "007", "-007", "1.50", "1.5", "-0.0", "-0.05", "0.000", "1.", ".5", "1.2.3", "1e5", "--3", "5-3",
    "999999999999999999", "9999999999999999999999999", "0.1234567890123456789", "000000000000000000000",
    "123456789.123456789", "deadBEEF01", "deadbeef01", "DEADBEEF01", "0x", "0x0", "0x00ff", "0xffffffffffffffffff",
    "2b3fb44e-36da-4bce-b9ae-6b94ea2e0876", "2B3FB44E-36da-4bce-b9ae-6b94ea2e0876", "00000000-0000-0000-0000-000000000000",
    "2024-02-31", "2024-13-01", "0000-01-01", "9999-12-31T23:59:59.999999999Z", "24:00:00", "99:59:59.10", "12:60:00",
    "1:02:03", "10.0.0.1", "256.1.1.1", "01.2.3.4", "1.2.3.4.5", "٣٤٥", "１２", "\0", "", "\"", "\\", "\"a\":", "k=", "é9",
];

fn thorough() -> Compression {
    Compression::new(Codec::Zstd, 10)
}

fn decode(bytes: &[u8], count: usize, allowance: usize) -> Result<ArrayRef> {
    let (reader, allowance, slots) =
        (Reader::new(bytes), Allowance::new(allowance), &mut Default::default());
    let mut decoder = Decoder {
        wants_only_lane: false,
        reader,
        allowance,
        referenced: &[],
        slots,
        template_levels: 2,
    };
    let array = read(&mut decoder, &DataType::Binary, count, None, &[])?;
    decoder.reader.finish().map(|()| array)
}

/// Lines of a few templates, whose fields are now and then something else.
fn lines(rng: &mut StdRng) -> Vec<String> {
    let (separator, odd_share) =
        (*[" ", ",", "=", "\":\"", "", "-", "."].choose(rng).unwrap(), rng.random_range(0.0..0.4));
    let usual: Vec<&str> = NEAR_MISSES.choose_multiple(rng, 4).copied().collect();
    let line = |_| {
        let field = |usual: &&str| {
            let text =
                if rng.random_bool(odd_share) { NEAR_MISSES.choose(rng).unwrap() } else { usual };
            let vary = |digit: char| match digit.is_ascii_digit() && rng.random_bool(0.2) {
                true => rng.random_range('0'..='9'),
                false => digit,
            };
            text.chars().map(vary).collect::<String>()
        };
        usual.iter().map(field).collect::<Vec<_>>().join(separator)
    };
    (0..120).map(line).collect()
}

#[test]
fn text_that_nearly_fits_comes_back_from_every_layout() {
    let (mut rng, mut templated) = (StdRng::seed_from_u64(15), 0);
    for round in 0..150 {
        let mut lines = lines(&mut rng);
        if round % 50 == 0 {
            lines[7] = NEAR_MISSES.concat().repeat(100);
        }
        let values: Vec<&[u8]> = lines.iter().map(|line| line.as_bytes()).collect();
        let inner = if round % 10 == 0 {
            thorough().within_templates().unwrap()
        } else {
            Compression::QUICKEST
        };
        let mut all = vec![
            Plain::new(&values).write(Method::Phrases, inner).unwrap(),
            FrontCoded::new(&values).write(Method::Huffman, inner).unwrap(),
        ];
        for reach in [Reach::Whole, Reach::FirstClock] {
            all.extend(templates::write(&values, reach, inner).unwrap());
        }
        templated += all.len() - 2;
        for written in all {
            let array = decode(&written.bytes, values.len(), written.decoded_bytes).unwrap();
            assert_eq!(array.as_binary(), &BinaryArray::from_iter_values(&values), "{round}");
            let short = decode(&written.bytes, values.len(), written.decoded_bytes - 1);
            assert_eq!(short.unwrap_err().kind(), ErrorKind::Damaged);
        }
    }
    assert!(templated > 120, "{templated}");
}

fn last_block(arrays: &[ArrayRef], compression: Compression) -> Block {
    let columns: Vec<Column> =
        arrays.iter().map(|array| Column::new(array.clone(), None).unwrap()).collect();
    let plan = Plan::new(&columns, &[], compression).unwrap();
    let block = encode_block(&columns, columns.len() - 1, &plan, compression).unwrap();
    block.read_back(&columns, columns.len() - 1).unwrap();
    block
}

#[test]
fn each_technique_is_chosen_where_it_wins_and_never_in_format_2_0() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut word =
        || (0..rng.random_range(4..9)).map(|_| rng.random_range('a'..='z')).collect::<String>();
    let words: Vec<String> = (0..3000).map(|_| word()).collect();
    let mut sorted: Vec<String> =
        words.iter().map(|word| format!("/srv/{}/{word}", &word[..1])).collect();
    sorted.sort();
    let mut column = |text: &dyn Fn(usize, usize) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter(
            (0..3000).map(|row| (row % 97 > 0).then(|| text(row, rng.random::<u32>() as usize))),
        ))
    };
    let log = column(&|row, noise| format!("took {} ms for request {}", noise % 1000, 3 * row));
    let prose = column(&|_, noise| {
        [0, 6, 12, 18, 24].map(|shift| words[(noise >> shift) % 64].as_str()).join(" ")
    });
    let name = column(&|row, _| format!("The {}, {}!", words[row], words[2999 - row]));
    let slug = column(&|row, _| format!("/wiki/the-{}-{}.html", words[row], words[2999 - row]));
    let cases = [
        (vec![log.clone()], Predictor::Templates),
        (vec![prose], Predictor::Phrases),
        (vec![column(&|row, _| sorted[row].clone())], Predictor::FrontCoding),
        (vec![name, slug], Predictor::Copy),
    ];
    let quick = Compression::new(Codec::Zstd, 9);
    for (arrays, predictor) in cases {
        assert_eq!(last_block(&arrays, thorough()).predictor, predictor);
        assert_eq!(last_block(&arrays, quick).predictor, Predictor::RawText);
    }
    let item = Arc::new(Field::new_list_field(DataType::Utf8, true));
    let lists: [ArrayRef; 1] =
        [Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([3; 1000]), log, None))];
    assert!(
        last_block(&lists, thorough()).bytes.len() * 3 < last_block(&lists, quick).bytes.len() * 2
    );
}

#[test]
fn values_that_repeat_may_be_templates_without_a_dictionary() {
    let line = |row| format!("host=n{} port={} state=open", row * 7 % 53, row * 3 % 59);
    let lines: ArrayRef = Arc::new(StringArray::from_iter_values((0..20_000).map(line)));
    assert_eq!(last_block(&[lines], thorough()).predictor, Predictor::Templates);
}

#[test]
fn a_large_text_comes_back_from_its_pieces() {
    let mut rng = StdRng::seed_from_u64(2);
    let value: Vec<u8> = (0..(2 << 20) + 9).map(|_| rng.random()).collect();
    let written = Plain::new(&[&value]).write(Method::Codec, thorough()).unwrap();
    assert!(written.bytes[..12].windows(2).any(|pair| pair == [3, 0x85]), "pieces of 1 MiB and 5");
    assert_eq!(decode(&written.bytes, 1, value.len()).unwrap().as_binary::<i32>().value(0), value);
}

/// Counts and constant streams, one after another.
fn forged(numbers: &[usize]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|&number| put_count(&mut bytes, number));
    bytes
}

#[test]
fn text_that_would_expand_without_end_is_refused() {
    const MILLION: usize = 1_000_000;
    // A stream is 0 and twice its one value, or 1, its first value, and a stream of differences.
    let cases = [
        // Each value is the one before and one byte more.
        (
            forged(&[2, 1, 0, 0, 2, 1, 0, 2, 4000, 0]).into_iter().chain([b'a'; 4000]).collect(),
            4000,
            "declared length",
        ),
        // Each phrase is the one before, twice.
        (forged(&[0, 60_000, 4, 50_000, 1, 510, 0, 2, 1, 510, 0, 2]), 1, "a phrase is too long"),
        // A million values of a template of 100,000 empty pieces.
        (
            forged(&[
                3, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 1, 0, 200_000, 0, 0, 0, 0,
            ]),
            MILLION,
            "too many pieces",
        ),
        // A million values of a literal that fills the text by itself.
        (
            forged(&[
                3, 1, 1, 1, 0, 2, 1, 0, 97, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 1, 0, 2, 0, 0, 0, 0, 0,
            ]),
            MILLION,
            "runs past",
        ),
    ];
    for (bytes, count, cause) in cases {
        let error = decode(&bytes, count, MILLION).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}
