//! A worked example of each packer and codec. A signed number `n` ≥ 0 is stored as `2 * n`.

use super::bytes::{LZMA2, RAW, ZSTD, as_lzma2, as_raw};
use super::words::{Packed, Words};
use super::*;
use crate::encoding::Compression;
use crate::encoding::wire::Reader;

/// With base 10 and step 5, these are the words 0x0000, 0x0102 and 0x0301.
const TWO_BYTE_VALUES: [i64; 3] = [10, 10 + 5 * 0x0102, 10 + 5 * 0x0301];

fn assert_reads_back(stream: &[u8], values: &[i64]) {
    let mut reader = Reader::new(stream);
    assert_eq!(unpack(&mut reader, values.len()).unwrap(), values);
    reader.finish().unwrap();
}

/// The stream that the writer chooses.
fn packed(values: &[i64]) -> Vec<u8> {
    let mut stream = Vec::new();
    pack(values, Compression::QUICKEST, &mut stream).unwrap();
    assert_reads_back(&stream, values);
    stream
}

/// The stream of a packer that the writer would choose only for more values.
fn packed_by(values: &[i64], packer: impl Fn(&Words) -> Packed) -> Vec<u8> {
    let words = Words::new(values);
    let mut stream = Vec::new();
    words.write(&packer(&words), &mut stream);
    assert_reads_back(&stream, values);
    stream
}

#[test]
fn no_values_take_no_bytes() {
    assert!(packed(&[]).is_empty());
}

#[test]
fn constant_stores_one_value() {
    assert_eq!(packed(&[7, 7, 7, 7, 7]), [CONSTANT, 2 * 7]);
}

#[test]
fn delta_stores_the_first_value_and_a_stream_of_differences() {
    assert_eq!(packed(&[10, 13, 16, 19, 22]), [DELTA, 2 * 10, CONSTANT, 2 * 3]);
}

#[test]
fn sparse_stores_the_usual_value_and_the_exceptions() {
    let usual_and_count = [SPARSE, 2 * 5, 2];
    let gaps = [CONSTANT, 2 * 4];
    let others = [CONSTANT, 2 * 9];
    assert_eq!(
        packed(&[5, 5, 5, 5, 9, 5, 5, 5, 5, 9, 5, 5]),
        [&usual_and_count[..], &gaps, &others].concat()
    );
}

#[test]
fn planes_store_the_low_bytes_and_then_the_high_ones() {
    let base_step_and_size = [PLANES, 2 * 10, 5, 2];
    let low = [RAW, 0x00, 0x02, 0x01];
    let high = [RAW, 0x00, 0x01, 0x03];
    assert_eq!(packed(&TWO_BYTE_VALUES), [base_step_and_size, low, high].concat());
}

#[test]
fn interleaved_stores_whole_words() {
    let stream = packed_by(&TWO_BYTE_VALUES, |words| {
        words.interleaved(&words.byte_planes(), |bytes| Ok(as_raw(bytes))).unwrap()
    });
    assert_eq!(stream[..4], [INTERLEAVED, 2 * 10, 5, 2]);
    assert_eq!(stream[4..], [RAW, 0x00, 0x00, 0x02, 0x01, 0x01, 0x03]);
}

#[test]
fn bit_packed_fills_each_byte_from_its_lowest_bit() {
    let stream = packed(&[101, 100, 103]);
    // The base of 100 takes two bytes. The words are 1, 0 and 3, in 2 bits each.
    assert_eq!(stream[..5], [BIT_PACKED, 2 * 100, 1, 1, 2]);
    assert_eq!(stream[5..], [RAW, 0b11_00_01]);
}

#[test]
fn pco_stores_a_standalone_file_of_words() {
    let stream = packed_by(&TWO_BYTE_VALUES, |words| words.pco(Compression::QUICKEST).unwrap());
    assert_eq!(stream[..4], [PCO, 2 * 10, 5, 2]);
    let file = Reader::new(&stream[4..]).sized_bytes().unwrap();
    assert_eq!(pco::standalone::simple_decompress::<u16>(file).unwrap(), [0x0000, 0x0102, 0x0301]);
}

#[test]
fn bytes_stay_raw_unless_a_codec_makes_them_smaller() {
    let mut stream = Vec::new();
    pack_bytes(b"ice", Compression::QUICKEST, &mut stream).unwrap();
    assert_eq!(stream, [RAW, b'i', b'c', b'e']);
}

#[test]
fn compressed_bytes_follow_their_codec_and_length() {
    let data = b"ice".repeat(100);
    let mut zstd = Vec::new();
    pack_bytes(&data, Compression::QUICKEST, &mut zstd).unwrap();
    for (stream, codec) in [(zstd, ZSTD), (as_lzma2(&data, 1).unwrap(), LZMA2)] {
        assert_eq!(stream[..2], [codec, stream.len() as u8 - 2]);
        assert_eq!(*unpack_bytes(&mut Reader::new(&stream), data.len()).unwrap(), data);
    }
}
