//! Reading a column and its children.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::FilterPredicate;
use arrow::datatypes::{DataType, Int64Type};

use super::allowance::Allowance;
use super::column::{BYTES, DICTIONARY, INTEGERS, NESTED, SCALED, WIDE};
use super::decoded_size::row_width;
use super::fixed::{from_buffers, from_integers};
use super::floats::Scaling;
use super::lane::{References, SlotCache};
use super::nulls::{compact, expand, valid_count};
use super::stream::unpack;
use super::wire::{Reader, unknown_tag};
use super::{Class, dictionary, lane, nested, nulls, text};
use crate::error::{Error, ErrorExt, Result};
use crate::limits::MAX_CHUNK_ROWS;

/// A decoded column, one step short of an array so that a filter can go first.
#[derive(Clone, Debug)]
pub(super) enum Decoded {
    Lane(Int64Array, Meaning),
    Array(ArrayRef),
}

/// What the integers of a lane stand for.
#[derive(Clone, Debug)]
pub(super) enum Meaning {
    Values,
    Decimals(std::sync::Arc<Scaling>),
    Codes(ArrayRef),
    /// The array that a writer has made the lane of.
    Known(ArrayRef),
    /// Codes whose text was passed over, since only other lanes were to be made of them.
    Unread,
}

impl Decoded {
    /// All the rows, with zero in the null ones.
    pub(super) fn lane(&self) -> Option<&ScalarBuffer<i64>> {
        match self {
            Self::Lane(lane, _) => Some(lane.values()),
            Self::Array(_) => None,
        }
    }

    pub(super) fn to_array(
        &self,
        data_type: &DataType,
        rows: Option<&FilterPredicate>,
    ) -> Result<ArrayRef> {
        let select = |array: &dyn Array| match rows {
            Some(rows) => super::select::filter(array, rows),
            None => Ok(array.slice(0, array.len())),
        };
        let (lane, meaning) = match self {
            Self::Array(array) | Self::Lane(_, Meaning::Known(array)) => {
                return select(array);
            }
            Self::Lane(lane, meaning) => (select(lane)?, meaning),
        };
        let (integers, nulls) = (lane.as_primitive::<Int64Type>().values(), lane.nulls().cloned());
        match meaning {
            Meaning::Codes(entries) => dictionary::to_array(data_type, entries, integers, nulls),
            Meaning::Decimals(scaling) => from_buffers(
                data_type,
                lane.len(),
                vec![scaling.floats(integers, rows)?],
                Vec::new(),
                nulls,
            ),
            Meaning::Unread => Err(Error::internal("a column's text was passed over")),
            Meaning::Values | Meaning::Known(_) => from_integers(data_type, integers, nulls),
        }
    }
}

/// A column that a block refers to.
pub(super) struct Referenced<'a> {
    pub decoded: Decoded,
    pub data_type: &'a DataType,
}

pub(super) struct Decoder<'a> {
    pub reader: Reader<'a>,
    pub allowance: Allowance,
    /// The columns that the top node refers to.
    pub referenced: &'a [usize],
    pub slots: &'a mut SlotCache,
    /// How deeply templates may still nest.
    pub template_levels: u8,
    /// Whether the top node is wanted for its lane alone.
    pub wants_only_lane: bool,
}

impl Decoder<'_> {
    pub(super) fn child(&mut self, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
        self.node(data_type, rows, &[])?.to_array(data_type, None)
    }

    pub(super) fn node(
        &mut self,
        data_type: &DataType,
        rows: usize,
        references: &[Referenced],
    ) -> Result<Decoded> {
        self.allowance.spend(rows, row_width(data_type))?;
        if rows > MAX_CHUNK_ROWS {
            return Err(Error::limit("the number of items in a column's lists", MAX_CHUNK_ROWS));
        }
        let nulls = nulls::read(&mut self.reader, rows)?;
        let count = valid_count(rows, nulls.as_ref());
        let wants_only_lane = std::mem::take(&mut self.wants_only_lane);
        let read_lane = |decoder: &mut Self| {
            let lanes =
                references.iter().map(|other| Some(compact(other.decoded.lane()?, nulls.as_ref())));
            let lanes = lanes.collect::<Option<_>>();
            let lanes =
                lanes.ok_or_else(|| Error::damaged("it refers to a column without a lane"))?;
            lane::read(
                &mut decoder.reader,
                count,
                References { columns: decoder.referenced, lanes, slots: decoder.slots },
            )
        };
        let (values, meaning) = match (self.reader.byte()?, Class::of(data_type)) {
            (INTEGERS, Class::Boolean | Class::Integer { .. } | Class::Float { .. }) => {
                (read_lane(self)?, Meaning::Values)
            }
            (SCALED, Class::Float { width }) => {
                let scaling = Scaling::read(&mut self.reader, width, count, nulls.as_ref())?;
                (read_lane(self)?, Meaning::Decimals(scaling.into()))
            }
            (DICTIONARY, Class::Bytes) if wants_only_lane => {
                let entries = self.reader.count(count)?;
                let is_text = self.reader.varint()? == 0 && self.reader.byte()? == BYTES;
                crate::ensure_intact!(is_text, "a dictionary holds a null or another dictionary");
                text::skip(self, entries)?;
                (read_lane(self)?, Meaning::Unread)
            }
            (DICTIONARY, Class::Bytes | Class::Dictionary | Class::Integer { .. }) => {
                let entries = self.entries(data_type, count)?;
                let codes = read_lane(self)?;
                dictionary::check_codes(data_type, &entries, &codes)?;
                self.allowance.spend(dictionary::expanded_bytes(data_type, &entries, &codes), 1)?;
                (codes, Meaning::Codes(entries))
            }
            (BYTES, Class::Bytes) => {
                return text::read(self, data_type, rows, nulls, references).map(Decoded::Array);
            }
            (WIDE, Class::Integer { width: width @ 16.., .. }) => {
                return self.wide(data_type, width / 8, rows, nulls).map(Decoded::Array);
            }
            (NESTED, Class::Nested) => {
                return nested::read(self, data_type, rows, nulls).map(Decoded::Array);
            }
            (form, _) if form > NESTED => return Err(unknown_tag("form", form)),
            (form, _) => {
                return Err(Error::damaged(format!("form {form} cannot hold {data_type}")));
            }
        };
        Ok(Decoded::Lane(Int64Array::new(expand(values, nulls.as_ref()).into(), nulls), meaning))
    }

    fn entries(&mut self, data_type: &DataType, most: usize) -> Result<ArrayRef> {
        let count = self.reader.count(most)?;
        if let DataType::Dictionary(_, values) = data_type {
            return self.child(values, count);
        }
        // The entries have the column's own type, so only this check bounds the recursion.
        let mut ahead = self.reader.clone();
        if ahead.varint()? != 0 || ahead.byte()? == DICTIONARY {
            return Err(Error::damaged("a dictionary holds a null or another dictionary"));
        }
        self.child(data_type, count)
    }

    fn wide(
        &mut self,
        data_type: &DataType,
        per_value: usize,
        rows: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let mut words = vec![0i64; rows * per_value];
        for word in 0..per_value {
            let values = expand(
                unpack(&mut self.reader, valid_count(rows, nulls.as_ref()))?,
                nulls.as_ref(),
            );
            for (slot, value) in words.iter_mut().skip(word).step_by(per_value).zip(values) {
                *slot = value;
            }
        }
        from_buffers(data_type, rows, vec![Buffer::from_vec(words)], Vec::new(), nulls)
    }
}
