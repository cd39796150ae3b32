//! Values one after another, each ended by a zero or with their lengths beside them.

use super::stream::{self, Method};
use super::{TERMINATED, TextValues, WITH_LENGTHS, Written, total_bytes};
use crate::encoding::Compression;
use crate::encoding::decode::Decoder;
use crate::encoding::stream::{pack, unpack};
use crate::encoding::wire::put_count;
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::options::Predictor;

/// Values that are laid out, but not yet compressed.
pub(super) struct Plain {
    pub bytes: Vec<u8>,
    /// Unless the values are terminated.
    lengths: Option<Vec<i64>>,
}

impl Plain {
    pub(super) fn new(values: &[&[u8]]) -> Self {
        // Terminators compress better than lengths, unless the lengths are all the same.
        if values.iter().any(|value| value.len() != values[0].len()) {
            let mut bytes = Vec::with_capacity(total_bytes(values) + values.len());
            for value in values {
                bytes.extend_from_slice(value);
                bytes.push(0);
            }
            if memchr::memchr_iter(0, &bytes).count() == values.len() {
                return Self { bytes, lengths: None };
            }
        }
        let lengths = values.iter().map(|value| value.len() as i64).collect();
        Self { bytes: values.concat(), lengths: Some(lengths) }
    }

    pub(super) fn write(&self, method: Method, compression: Compression) -> Result<Written> {
        let mut out = vec![if self.lengths.is_some() { WITH_LENGTHS } else { TERMINATED }];
        pack(self.lengths.as_deref().unwrap_or_default(), compression, &mut out)?;
        put_count(&mut out, self.bytes.len());
        stream::write(&self.bytes, method, compression, &mut out)?;
        let predictor = match method {
            Method::Codec | Method::Huffman => Predictor::RawText,
            Method::Phrases => Predictor::Phrases,
        };
        Ok(Written { bytes: out, decoded_bytes: self.bytes.len(), predictor })
    }
}

/// The lengths, unless the values are terminated, and how many bytes follow.
fn read_start(decoder: &mut Decoder, count: usize) -> Result<(Option<Vec<i64>>, usize)> {
    let lengths = match decoder.reader.byte()? {
        TERMINATED => None,
        WITH_LENGTHS => Some(unpack(&mut decoder.reader, count)?),
        _ => return Err(Error::damaged("text layouts are nested wrongly")),
    };
    let total = decoder.reader.count(decoder.allowance.left())?;
    decoder.allowance.spend(total, 1).map(|()| (lengths, total))
}

pub(super) fn skip(decoder: &mut Decoder, count: usize) -> Result<()> {
    let (_, total) = read_start(decoder, count)?;
    stream::skip(&mut decoder.reader, total)
}

pub(super) fn read(decoder: &mut Decoder, count: usize) -> Result<TextValues> {
    let (lengths, total) = read_start(decoder, count)?;
    let bytes = stream::read(&mut decoder.reader, total)?;
    let (mut ends, gap) = (Vec::with_capacity(count), u32::from(lengths.is_none()));
    match lengths {
        None => find_zeros(&bytes, count, &mut ends),
        Some(lengths) => {
            let mut end = 0;
            for length in lengths {
                ensure_intact!(length as u64 <= (total - end) as u64, "a value is too long");
                end += length as usize;
                ends.push(end as u32);
            }
        }
    }
    let used = ends.last().map_or(0, |end| end + gap) as usize;
    ensure_intact!(ends.len() == count && used == total, "the number of values is wrong");
    Ok(TextValues { bytes, ends, gap })
}

/// Lists where the zero bytes are, and stops soon after `most`. Values are short, so 64 bytes are
/// searched at once rather than each value on its own.
fn find_zeros(bytes: &[u8], most: usize, positions: &mut Vec<u32>) {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let zero_bits = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        // The sum carries into a byte's top bit unless its other bits are zero.
        let top_bits = !(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);
        // The product collects the eight flags in its highest byte.
        (top_bits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
    };
    let (lines, rest) = bytes.as_chunks::<64>();
    let mut last = [1; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (index, line) in lines.iter().chain([&last]).enumerate() {
        let mut mask =
            line.as_chunks().0.iter().rev().fold(0, |mask, word| mask << 8 | zero_bits(word));
        while mask != 0 {
            positions.push(index as u32 * 64 + mask.trailing_zeros());
            mask &= mask - 1;
        }
        if positions.len() > most {
            return;
        }
    }
}
