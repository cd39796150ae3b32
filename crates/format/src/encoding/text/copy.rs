//! Text that holds the value of another column, perhaps respelt: a slug or a URL made from a name.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use memchr::memmem;

use super::front::shared_bytes;
use super::{COPY, TextValues, Written, text_bytes, valid_values};
use crate::encoding::decode::{Decoded, Decoder, Meaning, Referenced};
use crate::encoding::encode::Encoder;
use crate::encoding::nulls::{compact, expand};
use crate::encoding::stream::{pack, unpack};
use crate::encoding::{Class, Compression};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::options::Predictor;

/// A shorter match is as likely to be chance.
const MIN_MATCH: usize = 3;
/// A longer value is not copied from, which bounds the search in each row.
const MAX_SOURCE_BYTES: usize = 1024;
/// Reading a copy means decoding its source, which may be only this many times as large.
const MAX_SOURCE_RATIO: usize = 2;
/// Spellings are compared on this many rows, and the best is tried on [`TRIAL_ROWS`].
const SCREEN_ROWS: usize = 48;
const TRIAL_ROWS: usize = 4096;
/// The share of the bytes that must be copies for a trial, and of the size that it must save.
const MIN_COPIED_SHARE: f64 = 0.08;
const MIN_SAVED_SHARE: f64 = 0.05;
/// In a spelling's map, a byte that is left out.
const DROPPED: i16 = -1;

/// Where a column's text comes from.
#[derive(Clone, Debug)]
pub(in crate::encoding) struct TextCopy {
    pub source: usize,
    spelling: Spelling,
}

#[derive(Clone, Debug)]
struct Spelling {
    /// What each byte becomes.
    map: [i16; 256],
    /// A byte that is written once where it would repeat, or [`DROPPED`] for none.
    squeezed: i16,
}

impl Spelling {
    /// As it is, and as identifiers, slugs and addresses are commonly made.
    fn candidates() -> Vec<Self> {
        let mut all = Vec::new();
        for case in [|byte: &u8| *byte, u8::to_ascii_lowercase, u8::to_ascii_uppercase] {
            for space in [b' ', b'_', b'-', b'+', b'.'].map(i16::from).into_iter().chain([DROPPED])
            {
                for punctuation in [None, Some(DROPPED), Some(space)] {
                    let map = std::array::from_fn(|byte| match (byte as u8, punctuation) {
                        (b' ', _) => space,
                        (byte, Some(other))
                            if byte.is_ascii_punctuation() && i16::from(byte) != space =>
                        {
                            other
                        }
                        (byte, _) => case(&byte).into(),
                    });
                    all.push(Self { map, squeezed: punctuation.map_or(DROPPED, |_| space) });
                }
            }
        }
        all
    }

    fn append(&self, source: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + source.len(), 0);
        let (target, mut length, mut last) = (&mut out[start..], 0, DROPPED);
        for &byte in source {
            let mapped = self.map[usize::from(byte)];
            let is_kept = mapped != DROPPED && (mapped != self.squeezed || mapped != last);
            target[length] = mapped as u8;
            length += usize::from(is_kept);
            last = if is_kept { mapped } else { last };
        }
        out.truncate(start + length);
    }

    /// Where in `value` the respelt `source` starts, how much of it is there, and how much is not.
    fn find(&self, source: &[u8], value: &[u8], respelt: &mut Vec<u8>) -> Option<[usize; 3]> {
        respelt.clear();
        self.append(Some(source).filter(|source| source.len() <= MAX_SOURCE_BYTES)?, respelt);
        let matched = |place: usize| shared_bytes(respelt, &value[place..]);
        let place = memmem::find(value, respelt.get(..MIN_MATCH)?)?;
        let place = match matched(place) == respelt.len() {
            true => place,
            false => memmem::find(value, respelt).unwrap_or(place),
        };
        Some([place, matched(place), respelt.len() - matched(place)])
    }
}

/// The value of `source` in each row that `nulls` leave valid. A null is empty.
fn sources_beside<'a>(source: &'a dyn Array, nulls: Option<&NullBuffer>) -> Vec<&'a [u8]> {
    compact(&expand(valid_values(source), source.nulls()), nulls).into_owned()
}

impl TextCopy {
    /// The best way to make `target` from one of `sources`, and the bytes that it would save.
    pub(in crate::encoding) fn find<'a>(
        target: &ArrayRef,
        sources: impl Iterator<Item = (usize, &'a ArrayRef)>,
    ) -> Result<Option<(Self, f64)>> {
        let rows = target.len().min(TRIAL_ROWS);
        let middle = |array: &ArrayRef| array.slice((array.len() - rows) / 2, rows);
        let (scale, target) = (target.len() as f64 / rows as f64, middle(target));
        let values = valid_values(&target);
        let stride = values.len() / SCREEN_ROWS + 1;
        let screened: usize = values.iter().step_by(stride).map(|value| value.len()).sum();
        let (mut best, mut most_copied) = (None, (screened as f64 * MIN_COPIED_SHARE) as usize);
        let (spellings, mut respelt) = (Spelling::candidates(), Vec::new());
        let most_bytes = MAX_SOURCE_RATIO * text_bytes(&target);
        for (column, source) in sources {
            let source = middle(source);
            if text_bytes(&source) > most_bytes {
                continue;
            }
            let sources = sources_beside(&source, target.nulls());
            for spelling in &spellings {
                let rows = sources.iter().zip(&values).step_by(stride);
                let found =
                    rows.filter_map(|(source, value)| spelling.find(source, value, &mut respelt));
                let copied = found.map(|[_, matched, _]| matched).sum();
                if copied > most_copied {
                    best =
                        Some((Self { source: column, spelling: spelling.clone() }, source.clone()));
                    most_copied = copied;
                }
            }
        }
        let Some((copy, source)) = best else {
            return Ok(None);
        };
        let Some(copied) = copy.write(&target, &source, Compression::QUICKEST)? else {
            return Ok(None);
        };
        let alone = super::write(&target, Compression::QUICKEST)?.bytes.len() as f64;
        let saved = alone - copied.bytes.len() as f64;
        Ok((saved > alone * MIN_SAVED_SHARE).then_some((copy, saved * scale)))
    }

    /// `None` if these rows have too little of `source`.
    pub(in crate::encoding) fn write(
        &self,
        target: &dyn Array,
        source: &dyn Array,
        compression: Compression,
    ) -> Result<Option<Written>> {
        let (mut places, mut cuts, mut rests) = (Vec::new(), Vec::new(), Vec::new());
        let (mut respelt, mut source_bytes) = (Vec::new(), 0);
        for (value, source) in
            valid_values(target).into_iter().zip(sources_beside(source, target.nulls()))
        {
            match self.spelling.find(source, value, &mut respelt) {
                Some([place, matched, cut]) => {
                    places.push(place as i64 + 1);
                    cuts.push(cut as i64);
                    rests.push([&value[..place], &value[place + matched..]].concat());
                    source_bytes += source.len();
                }
                None => {
                    places.push(0);
                    rests.push(value.to_vec());
                }
            }
        }
        let rests = BinaryArray::from_iter_values(rests);
        let rest_bytes = rests.value_data().len();
        if (source_bytes as f64) < rest_bytes as f64 * MIN_COPIED_SHARE / 2.0 {
            return Ok(None);
        }
        let mut encoder = Encoder::new(compression);
        encoder.out.push(COPY);
        let shifts =
            self.spelling.map.iter().zip(0..).map(|(&mapped, byte)| i64::from(mapped) - byte);
        let spelling: Vec<i64> = shifts.chain([self.spelling.squeezed.into()]).collect();
        for stream in [&spelling, &places, &cuts] {
            pack(stream, compression, &mut encoder.out)?;
        }
        encoder.child(Arc::new(rests))?;
        let decoded_bytes = encoder.decoded_bytes + source_bytes + rest_bytes;
        Ok(Some(Written { bytes: encoder.out, decoded_bytes, predictor: Predictor::Copy }))
    }
}

pub(super) fn read(
    decoder: &mut Decoder,
    source: &Referenced,
    nulls: Option<&NullBuffer>,
    count: usize,
) -> Result<TextValues> {
    ensure_intact!(Class::of(source.data_type) == Class::Bytes, "it copies from what is no text");
    decoder.reader.byte()?;
    let stored = unpack(&mut decoder.reader, 257)?;
    let map = std::array::from_fn(|byte| stored[byte].wrapping_add(byte as i64) as i16);
    let spelling = Spelling { map, squeezed: stored[256] as i16 };
    let places = unpack(&mut decoder.reader, count)?;
    let copies = places.iter().filter(|&&place| place != 0).count();
    let mut cuts = unpack(&mut decoder.reader, copies)?.into_iter();
    let rests = decoder.child(&DataType::Binary, count)?;
    ensure_intact!(rests.null_count() == 0, "the rest of a copy is null");
    let rests = rests.as_binary::<i32>();
    let array;
    let sources = match &source.decoded {
        // Each block that copies from a dictionary would otherwise expand it once more.
        Decoded::Lane(codes, Meaning::Codes(entries)) => {
            let entries = valid_values(entries);
            let entry = |code: Option<i64>| code.map_or(&[][..], |code| entries[code as usize]);
            compact(&Vec::from_iter(codes.iter().map(entry)), nulls).into_owned()
        }
        other => {
            array = other.to_array(source.data_type, None)?;
            sources_beside(&array, nulls)
        }
    };

    let copied = sources.iter().zip(&places).filter(|&(_, &place)| place != 0);
    let most =
        copied.map(|(source, _)| source.len()).fold(text_bytes(rests), usize::saturating_add);
    decoder.allowance.spend(most, 1)?;
    let (mut bytes, mut ends) = (Vec::with_capacity(most), Vec::with_capacity(count));
    for (row, (&place, source)) in places.iter().zip(sources).enumerate() {
        let mut rest = rests.value(row);
        if place != 0 {
            let misplaced = || Error::damaged("a copy lies outside its value");
            bytes.extend_from_slice(rest.split_off(..(place as usize) - 1).ok_or_else(misplaced)?);
            let start = bytes.len();
            spelling.append(source, &mut bytes);
            let kept = (bytes.len() - start).checked_sub(cuts.next().unwrap_or(0) as usize);
            bytes.truncate(start + kept.ok_or_else(misplaced)?);
        }
        bytes.extend_from_slice(rest);
        ends.push(bytes.len() as u32);
    }
    Ok(TextValues { bytes, ends, gap: 0 })
}
