//! Blocks: one column of one chunk, with the list of the columns that it needs.

use std::cell::RefCell;
use std::rc::Rc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::kernels::length::length;
use arrow::compute::{FilterPredicate, cast, max};
use arrow::datatypes::{DataType, Fields, Int64Type};
use bytes::Bytes;

use super::allowance::Allowance;
use super::decode::{Decoded, Decoder, Meaning, Referenced};
use super::encode::Encoder;
use super::lane::{Fit, Lane, SlotCache};
use super::text::{self, Written};
use super::wire::{Reader, put_count};
use super::{Class, Column, Compression, Plan};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, ErrorKind, Result};
use crate::limits::{MAX_CHUNK_BYTES, MAX_COLUMNS, MAX_REFERENCES, MAX_TEMPLATE_LEVELS};
use crate::options::Predictor;

/// A dictionary is far quicker to read than templates, so they must take less than this share of it.
const UNSHARED_SHARE: f64 = 0.85;

/// What a block says of itself. The index repeats it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockHead {
    pub decoded_bytes: usize,
    pub references: Vec<usize>,
}

impl BlockHead {
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let decoded_bytes = reader.count(MAX_CHUNK_BYTES)?;
        let count = reader.count(MAX_REFERENCES)?;
        let references = (0..count).map(|_| reader.count(MAX_COLUMNS)).collect::<Result<_>>()?;
        Ok(Self { decoded_bytes, references })
    }
}

#[derive(Debug)]
pub struct Block {
    pub bytes: Vec<u8>,
    pub head: BlockHead,
    pub predictor: Predictor,
    /// Set if its column has a lane, and it has none.
    pub drops_lane: bool,
}

impl Block {
    fn of(column: &Column, fit: Option<&Fit>, compression: Compression) -> Result<Self> {
        let mut encoder = Encoder::new(compression);
        let predictor = encoder.node(column, fit)?;
        Self::new(encoder, predictor, fit.map(|fit| fit.relation.references()).unwrap_or_default())
    }

    fn of_text(
        column: &Column,
        text: Written,
        references: Vec<usize>,
        compression: Compression,
    ) -> Result<Self> {
        let mut encoder = Encoder::new(compression);
        encoder.start_node(column)?;
        let predictor = encoder.text(text);
        Self::new(encoder, predictor, references)
    }

    fn new(encoder: Encoder, predictor: Predictor, references: Vec<usize>) -> Result<Self> {
        if encoder.decoded_bytes > MAX_CHUNK_BYTES {
            return Err(Error::limit("the size of a value", "256 MiB"));
        }
        let mut bytes = Vec::with_capacity(encoder.out.len() + 16);
        for &count in [encoder.decoded_bytes, references.len()].iter().chain(&references) {
            put_count(&mut bytes, count);
        }
        bytes.extend_from_slice(&encoder.out);
        Ok(Self {
            bytes,
            head: BlockHead { decoded_bytes: encoder.decoded_bytes, references },
            predictor,
            drops_lane: false,
        })
    }

    /// Decodes the block and compares it with `columns[index]`.
    ///
    /// Its lane is compared too, so the blocks that it refers to need not be decoded again here.
    pub fn read_back(&self, columns: &[Column], index: usize) -> Result<()> {
        let column = &columns[index];
        let resolve = |other: usize| {
            let Column { array, .. } = &columns[other];
            let decoded = match columns[other].lane() {
                Some(lane) => Decoded::Lane(
                    Int64Array::new(lane.all_rows.clone(), None),
                    Meaning::Known(array.clone()),
                ),
                None => Decoded::Array(array.clone()),
            };
            Ok(Referenced { decoded, data_type: array.data_type() })
        };
        let (data_type, rows) = (column.array.data_type(), column.array.len());
        let matches = decode(
            &self.bytes,
            (data_type, rows),
            &RefCell::default(),
            (MAX_TEMPLATE_LEVELS, false),
            resolve,
        )
        .and_then(|decoded| {
            let same_lane =
                self.drops_lane || decoded.lane() == column.lane().map(|lane| &lane.all_rows);
            Ok(same_lane && decoded.to_array(data_type, None)?.to_data() == column.array.to_data())
        });
        let cause = match matches {
            Ok(true) => return Ok(()),
            Ok(false) => "a value differs".to_owned(),
            Err(error) if error.kind() == ErrorKind::LimitExceeded => return Err(error),
            Err(error) => error.message().to_owned(),
        };
        Err(Error::internal(format!(
            "read-back failed ({cause}), so nothing was written; keep the source and report this"
        )))
    }
}

/// Encodes `columns[index]`, with its relation from `plan` if that pays in this chunk too.
pub fn encode_block(
    columns: &[Column],
    index: usize,
    plan: &Plan,
    mut compression: Compression,
) -> Result<Block> {
    let column = &columns[index];
    compression.searches_nearby = compression.is_thorough() && has_huge_value(&column.array);
    if let Some(copy) = plan.copy(index).filter(|_| column.lane().is_none())
        && let Some(text) = copy.write(&column.array, &columns[copy.source].array, compression)?
    {
        return Block::of_text(column, text, vec![copy.source], compression);
    }
    let lanes = |other: usize| -> Option<&Lane> { columns.get(other)?.lane() };
    let fit = column
        .lane()
        .zip(plan.relation(index))
        .and_then(|(lane, relation)| Fit::new(lane, relation, &lanes));
    let fit = fit.filter(|fit| fit.net_saving() > 0.0);
    let block = Block::of(column, fit.as_ref(), compression)?;
    // Values that repeat may still be smaller as templates, if their distinct ones are.
    if block.predictor == Predictor::Templates
        && column.lane().is_some()
        && Class::of(column.array.data_type()) == Class::Bytes
        && !plan.is_referenced(index)
        && let Some(text) = text::write_templates(&column.array, compression)?
        && (text.bytes.len() as f64) < block.bytes.len() as f64 * UNSHARED_SHARE
    {
        return Ok(Block {
            drops_lane: true,
            ..Block::of_text(column, text, Vec::new(), compression)?
        });
    }
    Ok(block)
}

/// Encodes an array alone and quickly, for temporary files.
pub fn encode_plain(array: &ArrayRef) -> Result<Vec<u8>> {
    let columns = [Column::new(array.clone(), None)?];
    let block = Block::of(&columns[0], None, Compression::QUICKEST)?;
    // What comes back from a temporary file is what the archive's own read-back trusts.
    block.read_back(&columns, 0)?;
    Ok(block.bytes)
}

fn has_huge_value(array: &ArrayRef) -> bool {
    const HUGE_BYTES: usize = 2 << 20;
    if Class::of(array.data_type()) != Class::Bytes || array.get_buffer_memory_size() < HUGE_BYTES {
        return false;
    }
    let lengths = length(array).and_then(|lengths| cast(&lengths, &DataType::Int64));
    lengths.is_ok_and(|lengths| max(lengths.as_primitive::<Int64Type>()) > Some(HUGE_BYTES as i64))
}

fn decode<'a>(
    bytes: &[u8],
    (data_type, rows): (&DataType, usize),
    slots: &RefCell<SlotCache>,
    (template_levels, wants_only_lane): (u8, bool),
    mut resolve: impl FnMut(usize) -> Result<Referenced<'a>>,
) -> Result<Decoded> {
    let mut reader = Reader::new(bytes);
    let head = BlockHead::read(&mut reader)?;
    let references: Vec<_> =
        head.references.iter().map(|&other| resolve(other)).collect::<Result<_>>()?;
    let (allowance, slots) = (Allowance::new(head.decoded_bytes), &mut slots.borrow_mut());
    let mut decoder = Decoder {
        reader,
        allowance,
        referenced: &head.references,
        slots,
        template_levels,
        wants_only_lane,
    };
    let decoded = decoder.node(data_type, rows, &references)?;
    decoder.reader.finish()?;
    Ok(decoded)
}

/// A column as integers. Rows that are equal in all of those have the same value.
#[derive(Clone, Debug)]
pub struct Coded {
    /// With zero in the rows that are null.
    pub codes: Int64Array,
    /// The values, if the integers are places among them.
    pub entries: Option<ArrayRef>,
    /// More integers for each row, such as the exponents of floats.
    pub side_streams: Vec<ScalarBuffer<i64>>,
}

/// Decodes the columns of one chunk on demand, each referenced block only once.
pub struct ChunkDecoder<'a, F> {
    fields: &'a Fields,
    rows: usize,
    block_of: F,
    /// The columns that others refer to, once decoded. The rest are dropped, to spare the cache.
    shared: Vec<(usize, Option<Decoded>)>,
    slots: Rc<RefCell<SlotCache>>,
    pub(super) template_levels: u8,
    /// The columns that will be asked for, ascending. Absent if any may be.
    wanted: Option<Vec<usize>>,
}

impl<'a, F: FnMut(usize) -> Result<Bytes>> ChunkDecoder<'a, F> {
    pub fn new(
        fields: &'a Fields,
        rows: usize,
        referenced: impl IntoIterator<Item = usize>,
        block_of: F,
    ) -> Self {
        let mut shared: Vec<_> = referenced.into_iter().map(|column| (column, None)).collect();
        shared.sort_unstable_by_key(|&(column, _)| column);
        shared.dedup_by_key(|&mut (column, _)| column);
        Self {
            fields,
            rows,
            block_of,
            shared,
            slots: Rc::default(),
            template_levels: MAX_TEMPLATE_LEVELS,
            wanted: None,
        }
    }

    /// The text of other columns is passed over where only their lanes are referred to.
    pub fn expecting(self, columns: &[usize]) -> Self {
        let mut wanted = columns.to_vec();
        wanted.sort_unstable();
        Self { wanted: Some(wanted), ..self }
    }

    pub fn column(&mut self, column: usize, rows: Option<&FilterPredicate>) -> Result<ArrayRef> {
        let decoded = self.decoded(column, 0, false)?;
        let field = &self.fields[column];
        decoded.to_array(field.data_type(), rows).map_err(|error| error.in_column(field.name()))
    }

    /// Keeps a column for later calls, and returns its integers if it has a lane.
    pub fn hold(&mut self, column: usize) -> Result<Option<Coded>> {
        if let Err(place) = self.shared.binary_search_by_key(&column, |&(column, _)| column) {
            self.shared.insert(place, (column, None));
        }
        Ok(match self.decoded(column, 0, false)? {
            Decoded::Lane(codes, Meaning::Codes(entries))
                if entries.data_type() == self.fields[column].data_type() =>
            {
                Some(Coded { codes, entries: Some(entries), side_streams: Vec::new() })
            }
            Decoded::Array(_) | Decoded::Lane(_, Meaning::Known(_)) => None,
            Decoded::Lane(codes, Meaning::Decimals(scaling)) => {
                Some(Coded { codes, entries: None, side_streams: scaling.side_streams() })
            }
            Decoded::Lane(codes, _) => {
                Some(Coded { codes, entries: None, side_streams: Vec::new() })
            }
        })
    }

    fn decoded(&mut self, column: usize, depth: usize, lane_will_do: bool) -> Result<Decoded> {
        ensure_intact!(depth <= MAX_REFERENCES, "its references are circular");
        let slot = self.shared.binary_search_by_key(&column, |&(column, _)| column).ok();
        if let Some(decoded) = slot.and_then(|slot| self.shared[slot].1.clone())
            && (lane_will_do || !matches!(decoded, Decoded::Lane(_, Meaning::Unread)))
        {
            return Ok(decoded);
        }
        let is_unwanted =
            self.wanted.as_ref().is_some_and(|all| all.binary_search(&column).is_err());
        let wishes = (self.template_levels, lane_will_do && is_unwanted);
        let fields = self.fields;
        let field =
            fields.get(column).ok_or_else(|| Error::damaged("it refers to a missing column"))?;
        let decoded = (self.block_of)(column)
            .and_then(|bytes| {
                let (shape, slots) = ((field.data_type(), self.rows), self.slots.clone());
                let may_copy_text = Class::of(field.data_type()) == Class::Bytes;
                decode(&bytes, shape, &slots, wishes, |other| {
                    let decoded = self.decoded(other, depth + 1, !may_copy_text)?;
                    Ok(Referenced { decoded, data_type: fields[other].data_type() })
                })
            })
            .map_err(|error| error.in_column(field.name()))?;
        if let Some(slot) = slot {
            self.shared[slot].1 = Some(decoded.clone());
        }
        Ok(decoded)
    }
}
