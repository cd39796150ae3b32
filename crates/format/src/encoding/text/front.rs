//! Front coding: each value as the bytes that it shares with the one before, and the rest.

use super::plain::{self, Plain};
use super::stream::Method;
use super::{FRONT_CODED, TextValues, Written, total_bytes};
use crate::encoding::Compression;
use crate::encoding::decode::Decoder;
use crate::encoding::stream::{pack, unpack};
use crate::ensure_intact;
use crate::error::Result;
use crate::options::Predictor;

pub(super) struct FrontCoded {
    shared: Vec<i64>,
    pub rests: Plain,
    value_bytes: usize,
}

pub(super) fn shared_bytes(one: &[u8], other: &[u8]) -> usize {
    one.iter().zip(other).take_while(|(a, b)| a == b).count()
}

impl FrontCoded {
    pub(super) fn new(values: &[&[u8]]) -> Self {
        let (mut previous, mut rests): (&[u8], _) = (&[], Vec::with_capacity(values.len()));
        let mut shared = Vec::with_capacity(values.len());
        for value in values {
            let count = shared_bytes(previous, value);
            shared.push(count as i64);
            rests.push(&value[count..]);
            previous = value;
        }
        Self { shared, rests: Plain::new(&rests), value_bytes: total_bytes(values) }
    }

    pub(super) fn write(&self, method: Method, compression: Compression) -> Result<Written> {
        let mut bytes = vec![FRONT_CODED];
        pack(&self.shared, compression, &mut bytes)?;
        let rests = self.rests.write(method, compression)?;
        bytes.extend(rests.bytes);
        let decoded_bytes = rests.decoded_bytes + self.value_bytes;
        Ok(Written { bytes, decoded_bytes, predictor: Predictor::FrontCoding })
    }
}

pub(super) fn read(decoder: &mut Decoder, count: usize) -> Result<TextValues> {
    decoder.reader.byte()?;
    let shared = unpack(&mut decoder.reader, count)?;
    let rests = plain::read(decoder, count)?;
    let (mut previous, mut total) = (0, 0usize);
    for (&shared, rest) in shared.iter().zip(rests.spans()) {
        ensure_intact!(shared as u64 <= previous as u64, "a value shares more than there is");
        previous = shared as usize + rest.len();
        total = total.saturating_add(previous);
    }
    decoder.allowance.spend(total, 1)?;
    let (mut bytes, mut ends, mut start) =
        (Vec::with_capacity(total), Vec::with_capacity(count), 0);
    for (&shared, rest) in shared.iter().zip(rests.spans()) {
        let previous = std::mem::replace(&mut start, bytes.len());
        bytes.extend_from_within(previous..previous + shared as usize);
        bytes.extend_from_slice(&rests.bytes[rest]);
        ends.push(bytes.len() as u32);
    }
    Ok(TextValues { bytes, ends, gap: 0 })
}
