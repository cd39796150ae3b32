//! Writing a column and its children.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;

use super::column::{BYTES, DICTIONARY, Form, INTEGERS, NESTED, SCALED, WIDE};
use super::decoded_size::row_width;
use super::dictionary::expanded_bytes;
use super::fixed::words_of;
use super::lane::{Fit, Lane, LaneOptions, LaneSummary, Prediction};
use super::stream::{Delta, pack, pack_with};
use super::text::Written;
use super::wire::put_count;
use super::{Class, Column, Compression, nested, nulls, text};
use crate::error::Result;
use crate::options::Predictor;

pub(super) struct Encoder {
    pub out: Vec<u8>,
    /// The decoded length of what has been written.
    pub decoded_bytes: usize,
    compression: Compression,
}

impl Encoder {
    pub(super) fn new(compression: Compression) -> Self {
        Self { out: Vec::new(), decoded_bytes: 0, compression }
    }

    pub(super) fn integers(&mut self, values: &[i64]) -> Result<()> {
        pack(values, self.compression, &mut self.out)
    }

    pub(super) fn child(&mut self, array: ArrayRef) -> Result<()> {
        self.node(&Column::new(array, None)?, None).map(drop)
    }

    /// Writes a column, through `fit` if other columns predict it, and names its predictor.
    pub(super) fn node(&mut self, column: &Column, fit: Option<&Fit>) -> Result<Predictor> {
        let array = &column.array;
        self.start_node(column)?;
        let named = match &column.form {
            Form::Integers(lane) => {
                self.out.push(INTEGERS);
                self.lane(column, lane, fit)?
            }
            Form::Scaled(scaling, lane) => {
                self.out.push(SCALED);
                scaling.write(lane.valid_rows.len(), self.compression, &mut self.out)?;
                self.lane(column, lane, fit)?
            }
            Form::Dictionary(entries, codes) => {
                self.out.push(DICTIONARY);
                put_count(&mut self.out, entries.len());
                self.decoded_bytes += expanded_bytes(array.data_type(), entries, &codes.valid_rows);
                let of_entries = self.entries(array.data_type(), entries)?;
                match self.lane(column, codes, fit)? {
                    // Many entries take most of the block, so their technique names it.
                    Predictor::Dictionary if of_entries.is_for_text() => of_entries,
                    of_codes => of_codes,
                }
            }
            Form::Bytes => {
                let compression = match column.forced {
                    Some(_) => self.compression.without_techniques(),
                    None => self.compression,
                };
                self.text(text::write(array, compression)?)
            }
            Form::Wide(width) => self.wide(column, *width)?,
            Form::Nested => {
                self.out.push(NESTED);
                nested::write(array, self)?;
                Predictor::Nested
            }
        };
        Ok(column.forced.unwrap_or(named))
    }

    pub(super) fn start_node(&mut self, column: &Column) -> Result<()> {
        self.decoded_bytes += column.array.len() * row_width(column.array.data_type());
        nulls::write(column.nulls.as_ref(), self.compression, &mut self.out)
    }

    pub(super) fn text(&mut self, text: Written) -> Predictor {
        self.out.push(BYTES);
        self.out.extend(text.bytes);
        self.decoded_bytes += text.decoded_bytes;
        text.predictor
    }

    fn entries(&mut self, column_type: &DataType, entries: &ArrayRef) -> Result<Predictor> {
        // Distinct text has no use for a second dictionary, so do not look for one.
        let is_text = Class::of(column_type) == Class::Bytes;
        let column = Column::new(entries.clone(), is_text.then_some(Predictor::RawText))?;
        self.node(&Column { forced: None, ..column }, None)
    }

    fn lane(&mut self, column: &Column, lane: &Lane, fit: Option<&Fit>) -> Result<Predictor> {
        if let Some(fit) = fit {
            fit.write(self.compression, &mut self.out)?;
            return Ok(match fit.relation.prediction {
                Prediction::Lookup(_) => Predictor::Lookup,
                Prediction::Linear(_) => Predictor::Difference,
                Prediction::Series(_) => Predictor::Series,
                Prediction::Product(_) | Prediction::None => Predictor::Product,
            });
        }
        let summary = lane.write(lane_options(column), self.compression, &mut self.out)?;
        if column.forced.is_none() && lane.is_constant() {
            return Ok(Predictor::Constant);
        }
        name(column, summary)
    }

    fn wide(&mut self, column: &Column, width: usize) -> Result<Predictor> {
        self.out.push(WIDE);
        let words = words_of(&column.array.to_data(), width);
        let mut delta = false;
        for word in 0..width / 8 {
            let values: Vec<i64> = words.iter().skip(word).step_by(width / 8).copied().collect();
            let values = nulls::compact(&values, column.nulls.as_ref());
            delta |=
                pack_with(&values, lane_options(column).delta, self.compression, &mut self.out)?;
        }
        name(column, LaneSummary { delta, entries: None })
    }
}

fn lane_options(column: &Column) -> LaneOptions {
    use Predictor::*;
    let (delta, ranked) = match column.forced {
        None => (Delta::IfSmaller, None),
        Some(DeltaZigzag | Lag1Zigzag | TsDeltaS) => (Delta::Always, Some(false)),
        Some(Offset | Scaled) => (Delta::Never, Some(false)),
        Some(CategoryU8 | Dictionary) => {
            (Delta::IfSmaller, Some(!matches!(column.form, Form::Dictionary(..))))
        }
        Some(_) => (Delta::IfSmaller, Some(false)),
    };
    LaneOptions { delta, ranked }
}

fn name(column: &Column, summary: LaneSummary) -> Result<Predictor> {
    let data_type = column.array.data_type();
    Ok(match (&column.form, summary.entries, summary.delta) {
        (Form::Dictionary(entries, _), ..) => column.dictionary_name(entries.len())?,
        (_, Some(entries), _) => column.dictionary_name(entries)?,
        (Form::Scaled(..), _, true) => Predictor::Lag1Zigzag,
        (Form::Scaled(..), _, false) => Predictor::Scaled,
        _ if data_type.is_floating() => Predictor::FloatBits,
        (.., true) if matches!(data_type, DataType::Timestamp(..)) => Predictor::TsDeltaS,
        (.., true) => Predictor::DeltaZigzag,
        (.., false) => Predictor::Offset,
    })
}
