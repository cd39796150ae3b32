//! Choosing a layout and a method for text, from samples.
//!
//! A strong codec is by far the slowest way to write text. So its size is foretold from a sample,
//! and it is run on all the values only if no technique has clearly beaten that.

use std::borrow::Cow;

use arrow::array::Array;
use rayon::prelude::*;

use super::front::{FrontCoded, shared_bytes};
use super::plain::Plain;
use super::stream::Method;
use super::templates::Reach;
use super::{Written, templates, total_bytes, valid_values};
use crate::encoding::Compression;
use crate::encoding::codec::zstd_compress;
use crate::error::Result;

/// Fewer values or bytes cannot repay the tables of any technique.
const MIN_VALUES: usize = 32;
const MIN_BYTES: usize = 1024;
/// A sample has this many stretches of consecutive values.
const STRETCHES: usize = 2;
/// The strong codec is tried on one part in this many, within these sizes.
const SAMPLE_ONE_IN: usize = 12;
const SAMPLE_BYTES: std::ops::RangeInclusive<usize> = 12 << 10..=128 << 10;
/// Templates are tried on this much, or on [`TEMPLATE_SAMPLE_VALUES`] if they are more.
const TEMPLATE_SAMPLE_BYTES: usize = 256 << 10;
const TEMPLATE_SAMPLE_VALUES: usize = 256;
/// The level of zstd by which a sample's sizes are scaled up to all the values.
const SCALING_LEVEL: i32 = 5;

/// Each is a share of the codec's size that a technique must stay under, to repay its decoding.
const TEMPLATES_SHARE: f64 = 0.95;
const FRONT_CODING_SHARE: f64 = 0.96;
const PHRASES_SHARE: f64 = 0.99;
/// Front coding is tried if this share of the bytes is shared.
const MIN_SHARED: f64 = 0.12;
/// Under this share of the size that was foretold for the codec, the codec is not run.
const CLEAR_WIN_SHARE: f64 = 0.97;

#[derive(Clone, Copy, PartialEq)]
struct Way {
    is_front_coded: bool,
    method: Method,
}

const BY_CODEC: Way = Way { is_front_coded: false, method: Method::Codec };
const BY_HUFFMAN: Way = Way { method: Method::Huffman, ..BY_CODEC };

impl Way {
    fn write(self, values: &[&[u8]], compression: Compression) -> Result<Written> {
        match self.is_front_coded {
            true => FrontCoded::new(values).write(self.method, compression),
            false => Plain::new(values).write(self.method, compression),
        }
    }

    /// Its size, raised by what its decoding must be repaid with.
    fn price(self, written: &Written) -> f64 {
        let front = if self.is_front_coded { FRONT_CODING_SHARE } else { 1.0 };
        let method = if self.method == Method::Phrases { PHRASES_SHARE } else { 1.0 };
        written.bytes.len() as f64 / front / method
    }
}

/// Writes the valid values.
pub(in crate::encoding) fn write(array: &dyn Array, compression: Compression) -> Result<Written> {
    let values = valid_values(array);
    if !compression.has_techniques()
        || values.len() < MIN_VALUES
        || total_bytes(&values) < MIN_BYTES
    {
        return BY_CODEC.write(&values, compression);
    }
    let (templates, trial) =
        rayon::join(|| try_templates(&values, compression), || Trial::new(&values, compression));
    let (mut trial, templates) = (trial?, templates?);
    let template_price = |written: &Written| written.bytes.len() as f64 / TEMPLATES_SHARE;
    let templates = match templates {
        Some(written) if template_price(&written) < trial.foretold_price * CLEAR_WIN_SHARE => {
            return Ok(written);
        }
        templates => templates,
    };
    let (best, price) = trial.write(&values, compression)?;
    Ok(templates.filter(|written| template_price(written) < price).unwrap_or(best))
}

/// The valid values as templates, if a sample shows that they have any.
pub(in crate::encoding) fn write_templates(
    array: &dyn Array,
    compression: Compression,
) -> Result<Option<Written>> {
    try_templates(&valid_values(array), compression)
}

fn try_templates(values: &[&[u8]], compression: Compression) -> Result<Option<Written>> {
    let Some(inner) = compression.within_templates() else {
        return Ok(None);
    };
    let bytes = total_bytes(values) / values.len().max(1) * TEMPLATE_SAMPLE_VALUES;
    let sample = sample_of(values, bytes.max(TEMPLATE_SAMPLE_BYTES));
    let (mut best, mut least) = (None, BY_CODEC.write(&sample, Compression::QUICKEST)?.bytes.len());
    for reach in [Reach::Whole, Reach::FirstClock] {
        let quick = templates::write(&sample, reach, Compression::QUICKEST)?;
        if let Some(quick) = quick.filter(|quick| quick.bytes.len() < least) {
            (best, least) = (Some(reach), quick.bytes.len());
        }
    }
    best.map_or(Ok(None), |reach| templates::write(values, reach, inner))
}

/// How the ways other than templates do on a sample.
struct Trial {
    best: Way,
    /// If the sample was all the values.
    written: Option<Written>,
    /// Of the best way, and of the codec alone, on all the values.
    foretold_price: f64,
    foretold_codec_price: f64,
}

impl Trial {
    fn new(values: &[&[u8]], compression: Compression) -> Result<Self> {
        let bytes = total_bytes(values) / SAMPLE_ONE_IN;
        let sample = sample_of(values, bytes.clamp(*SAMPLE_BYTES.start(), *SAMPLE_BYTES.end()));
        let shared: usize = sample.windows(2).map(|pair| shared_bytes(pair[0], pair[1])).sum();
        let may_front_code = shared as f64 > total_bytes(&sample) as f64 * MIN_SHARED;
        let mut ways = vec![BY_CODEC, BY_HUFFMAN, Way { method: Method::Phrases, ..BY_CODEC }];
        if may_front_code {
            ways.extend(
                [Method::Codec, Method::Phrases].map(|method| Way { is_front_coded: true, method }),
            );
        }
        let attempt = |way: Way| Ok((way, way.write(&sample, compression)?));
        let mut tried = ways.into_par_iter().map(attempt).collect::<Result<Vec<_>>>()?;
        let codec_price = BY_CODEC.price(&tried[0].1);
        tried.sort_by(|a, b| a.0.price(&a.1).total_cmp(&b.0.price(&b.1)));
        let (best, written) = tried.swap_remove(0);

        let is_whole = sample.len() == values.len();
        let scale = if is_whole { 1.0 } else { quick_size(values)? / quick_size(&sample)? };
        Ok(Self {
            best,
            foretold_price: best.price(&written) * scale,
            foretold_codec_price: codec_price * scale,
            written: is_whole.then_some(written),
        })
    }

    /// All the values in the best way, and their price.
    fn write(&mut self, values: &[&[u8]], compression: Compression) -> Result<(Written, f64)> {
        if let Some(written) = self.written.take() {
            return Ok((written, self.foretold_price));
        }
        let written = self.best.write(values, compression)?;
        let price = self.best.price(&written);
        let is_clear = match self.best {
            BY_CODEC => true,
            // Repeats may lie further apart than the sample reaches.
            BY_HUFFMAN => price <= quick_size(values)?,
            _ => price < self.foretold_codec_price * CLEAR_WIN_SHARE,
        };
        if is_clear {
            return Ok((written, price));
        }
        let by_codec = BY_CODEC.write(values, compression)?;
        let codec_price = BY_CODEC.price(&by_codec);
        Ok(if price < codec_price { (written, price) } else { (by_codec, codec_price) })
    }
}

/// About `bytes` of `values`, in a few stretches.
fn sample_of<'a, 'v>(values: &'a [&'v [u8]], bytes: usize) -> Cow<'a, [&'v [u8]]> {
    let share = bytes as f64 / total_bytes(values).max(1) as f64;
    if share > 0.5 {
        return Cow::Borrowed(values);
    }
    let middle = |part: &'a [&'v [u8]]| {
        let count = (part.len() as f64 * share).ceil() as usize;
        &part[(part.len() - count) / 2..][..count]
    };
    values.chunks(values.len().div_ceil(STRETCHES)).flat_map(middle).copied().collect()
}

fn quick_size(values: &[&[u8]]) -> Result<f64> {
    Ok(zstd_compress(&Plain::new(values).bytes, SCALING_LEVEL)?.len() as f64)
}
