//! Choosing the form in which an array is stored.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{NullBuffer, ScalarBuffer};

use super::Class;
use super::dictionary::Dictionary;
use super::fixed::to_integers;
use super::floats::{self, Candidate, FLOATING_MARGIN_BITS, Scaling};
use super::lane::Lane;
use crate::error::{Error, ErrorExt, Result};
use crate::options::Predictor;

pub(super) const INTEGERS: u8 = 0;
pub(super) const SCALED: u8 = 1;
pub(super) const DICTIONARY: u8 = 2;
pub(super) const BYTES: u8 = 3;
pub(super) const WIDE: u8 = 4;
pub(super) const NESTED: u8 = 5;

/// Past this many bits for each byte of a float, a decimal is hardly shorter than the float.
const SHORT_DECIMAL_BITS_PER_BYTE: f64 = 5.0;
/// Plain bits need no conversion, so other decimals must save this many bits a value.
const SCALED_MARGIN_BITS: f64 = 0.2;

/// An array, ready to be predicted and packed.
#[derive(Debug)]
pub struct Column {
    pub(super) array: ArrayRef,
    pub(super) nulls: Option<NullBuffer>,
    pub(super) form: Form,
    pub(super) forced: Option<Predictor>,
}

#[derive(Debug)]
pub(super) enum Form {
    /// The values themselves, or the bits of floats.
    Integers(Lane),
    Scaled(Scaling, Lane),
    Dictionary(ArrayRef, Lane),
    Bytes,
    /// Values of this many bytes that do not fit 64 bits.
    Wide(usize),
    Nested,
}

impl Column {
    pub fn new(array: ArrayRef, forced: Option<Predictor>) -> Result<Self> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        let coded = |dictionary: Dictionary| {
            Form::Dictionary(
                dictionary.entries,
                Lane::from_valid(dictionary.codes, nulls.clone(), false),
            )
        };
        let wants_dictionary =
            matches!(forced, Some(Predictor::CategoryU8 | Predictor::Dictionary));
        let form = match (Class::of(array.data_type()), to_integers(&array)) {
            (Class::Float { width: width @ (4 | 8) }, Some(bits)) => {
                float_form(bits, nulls.clone(), width, forced)
            }
            (_, Some(values)) => Form::Integers(Lane::from_rows(values, nulls.clone())),
            (Class::Integer { width, .. }, None) if wants_dictionary => {
                coded(Dictionary::of_wide(&array, width)?)
            }
            (Class::Integer { width, .. }, None) => Form::Wide(width),
            (Class::Bytes, None) if forced == Some(Predictor::RawText) => Form::Bytes,
            (Class::Bytes, None) => {
                Dictionary::of_bytes(&array, !wants_dictionary)?.map_or(Form::Bytes, coded)
            }
            (Class::Dictionary, None) => coded(Dictionary::of_arrow(&array)?),
            _ => Form::Nested,
        };
        Ok(Self { array, nulls, form, forced })
    }

    pub(super) fn lane(&self) -> Option<&Lane> {
        match &self.form {
            Form::Integers(lane) | Form::Scaled(_, lane) | Form::Dictionary(_, lane) => Some(lane),
            Form::Bytes | Form::Wide(_) | Form::Nested => None,
        }
    }

    /// An array with each of the column's values at least once, and often far fewer rows.
    pub fn distinct_or_all(&self) -> &ArrayRef {
        match &self.form {
            Form::Dictionary(entries, _) => entries,
            _ => &self.array,
        }
    }

    /// The name for a dictionary of `entries`, which must respect a forced predictor.
    pub(super) fn dictionary_name(&self, entries: usize) -> Result<Predictor> {
        match (entries, self.forced) {
            (..=256, _) => Ok(Predictor::CategoryU8),
            (_, Some(Predictor::CategoryU8)) => Err(Error::option(format!(
                "category_u8 holds 256 distinct values, but a chunk has {entries}; use dictionary"
            ))),
            _ => Ok(Predictor::Dictionary),
        }
    }
}

fn float_form(
    bits: ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
    width: usize,
    forced: Option<Predictor>,
) -> Form {
    let bits = Lane::from_rows(bits, nulls.clone());
    if matches!(forced, Some(Predictor::FloatBits | Predictor::CategoryU8 | Predictor::Dictionary))
    {
        return Form::Integers(bits);
    }
    let (fixed, floating) = floats::candidates(&bits.valid_rows, width);
    let scale = |candidate: Candidate| {
        let (integers, scaling) = candidate.apply(&bits.valid_rows);
        (scaling, Lane::from_valid(integers, nulls.clone(), true))
    };
    let (mut scaling, mut lane) = scale(fixed);
    let is_short_decimal =
        fixed.is_exact && fixed.bits < SHORT_DECIMAL_BITS_PER_BYTE * width as f64;
    if is_short_decimal && floating.is_none() {
        return Form::Scaled(scaling, lane);
    }
    // Unlike a candidate's estimate, the lane's own cost allows for ranking.
    let mut scaled_bits = lane.own_cost().bits + fixed.side_bits;
    if let Some(floating) = floating
        && floating.bits + FLOATING_MARGIN_BITS < scaled_bits
    {
        (scaling, lane) = scale(floating);
        scaled_bits = floating.bits;
    }
    let must_scale = forced.is_some() || is_short_decimal;
    if !must_scale && bits.own_cost().bits < scaled_bits + SCALED_MARGIN_BITS {
        return Form::Integers(bits);
    }
    Form::Scaled(scaling, lane)
}
