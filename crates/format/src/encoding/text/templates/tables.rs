//! Lanes as the columns of tables, in which one may predict another.
//!
//! A lane is the valid values of its column. Which rows they stand in matters only to predictors.

use std::sync::Arc;

use ahash::HashMap;
use arrow::array::{ArrayRef, BinaryViewArray, BooleanBufferBuilder, Int64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Fields};
use bytes::Bytes;
use rayon::prelude::*;

use super::MAX_LANES;
use crate::encoding::decode::Decoder;
use crate::encoding::encode::Encoder;
use crate::encoding::nulls::expand;
use crate::encoding::wire::{Reader, put_count};
use crate::encoding::{
    Block, BlockHead, ChunkDecoder, Column, Compression, Plan, check_references, encode_block,
};
use crate::ensure_intact;
use crate::error::Result;
use crate::limits::MAX_CHUNK_ROWS;

/// A lane that is once in this percentage of the rows is stored with nulls in the others, so that
/// it lines up with those that are in every row.
const NEARLY_ALL_PERCENT: usize = 90;

#[derive(Clone, Default)]
pub(super) struct Lane<'a> {
    /// The row of each field.
    pub rows: Vec<u32>,
    /// One of these is empty.
    pub numbers: Vec<i64>,
    pub texts: Vec<&'a [u8]>,
}

impl Lane<'_> {
    fn is_in_nearly_all(&self, rows: usize) -> bool {
        self.rows.len() * 100 >= rows * NEARLY_ALL_PERCENT && self.rows.is_sorted_by(|a, b| a < b)
    }

    fn to_array(&self, rows: usize) -> ArrayRef {
        let nulls = self.is_in_nearly_all(rows).then(|| {
            let mut valid = BooleanBufferBuilder::new(rows);
            valid.append_n(rows, false);
            self.rows.iter().for_each(|&row| valid.set_bit(row as usize, true));
            NullBuffer::new(valid.finish())
        });
        if self.texts.is_empty() {
            return Arc::new(Int64Array::new(
                expand(self.numbers.clone(), nulls.as_ref()).into(),
                nulls,
            ));
        }
        let texts = expand(self.texts.iter().copied().map(Some).collect(), nulls.as_ref());
        Arc::new(BinaryViewArray::from(texts))
    }
}

/// Lanes that are in the same rows share a table. Returns the lanes of each.
pub(super) fn arrange(lanes: &[Lane], rows: usize) -> Vec<Vec<usize>> {
    let (mut places, mut tables) = (HashMap::default(), Vec::<Vec<usize>>::new());
    for (index, lane) in lanes.iter().enumerate() {
        let key = (!lane.is_in_nearly_all(rows)).then_some(&lane.rows);
        let place = *places.entry(key).or_insert(tables.len());
        tables.resize_with(tables.len().max(place + 1), Vec::new);
        tables[place].push(index);
    }
    tables
}

pub(super) fn write(
    tables: &[Vec<usize>],
    lanes: &[Lane],
    rows: usize,
    compression: Compression,
    encoder: &mut Encoder,
) -> Result<()> {
    let encode = |table: &Vec<usize>| {
        let prepare = |&lane: &usize| Column::new(lanes[lane].to_array(rows), None);
        let columns: Vec<Column> = table.par_iter().map(prepare).collect::<Result<_>>()?;
        // Trials go without, since a plan takes most of their time.
        let plan = match compression.is_thorough() {
            true => Plan::new(&columns, &[], compression)?,
            false => Plan::default(),
        };
        let block = |index: usize| encode_block(&columns, index, &plan, compression);
        let blocks: Vec<Block> =
            (0..columns.len()).into_par_iter().map(block).collect::<Result<_>>()?;
        Ok((columns[0].array.len(), blocks))
    };
    let encoded: Vec<_> = tables.par_iter().map(encode).collect::<Result<_>>()?;
    put_count(&mut encoder.out, tables.len());
    for (table, (rows, blocks)) in tables.iter().zip(encoded) {
        put_count(&mut encoder.out, rows);
        put_count(&mut encoder.out, blocks.len());
        for (&lane, block) in table.iter().zip(blocks) {
            encoder.out.push(lanes[lane].numbers.is_empty().into());
            put_count(&mut encoder.out, block.bytes.len());
            encoder.out.extend(block.bytes);
            encoder.decoded_bytes += block.head.decoded_bytes;
        }
    }
    Ok(())
}

/// The columns of all the tables, each of `Int64` or of `BinaryView`.
pub(super) fn read(decoder: &mut Decoder) -> Result<Vec<ArrayRef>> {
    ensure_intact!(decoder.template_levels > 0, "templates are nested too deeply");
    let mut arrays = Vec::new();
    for _ in 0..decoder.reader.count(MAX_LANES)? {
        let rows = decoder.reader.count(MAX_CHUNK_ROWS)?;
        let (mut fields, mut blocks, mut references) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..decoder.reader.count(MAX_LANES - arrays.len())? {
            let is_text = decoder.reader.count(1)? == 1;
            let data_type = if is_text { DataType::BinaryView } else { DataType::Int64 };
            let block = decoder.reader.sized_bytes()?;
            let head = BlockHead::read(&mut Reader::new(block))?;
            decoder.allowance.spend(head.decoded_bytes, 1)?;
            fields.push(Field::new("a template's field", data_type, true));
            blocks.push(block);
            references.push(head.references);
        }
        check_references(rows, references.len(), |column| &references[column])?;
        let (fields, block_of) =
            (Fields::from(fields), |column: usize| Ok(Bytes::copy_from_slice(blocks[column])));
        let mut table = ChunkDecoder::new(&fields, rows, references.concat(), block_of);
        table.template_levels = decoder.template_levels - 1;
        for column in 0..fields.len() {
            arrays.push(table.column(column, None)?);
        }
    }
    Ok(arrays)
}
