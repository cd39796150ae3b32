//! Converts JSON values to nested arrays.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, ListArray, NullBufferBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Fields};
use permafrost_core::Result;
use permafrost_core::internal::MAX_STORED_CHUNK_BYTES;

use super::value::{self, Kind};
use crate::import::batch::VALUE_BYTES;
use crate::import::options::TEXT_COLUMNS;
use crate::import::source::changed;
use crate::import::text::error_at;
use crate::import::values::ColumnBuilder;
use crate::json_text;

pub(super) enum Builder {
    /// Numbers and booleans.
    Literal(ColumnBuilder),
    String(ColumnBuilder),
    /// Any value, as its JSON text.
    Json(ColumnBuilder),
    List {
        item: Box<Builder>,
        lengths: Vec<usize>,
        nulls: NullBufferBuilder,
    },
    Struct {
        object: ObjectBuilder,
        nulls: NullBufferBuilder,
    },
}

impl Builder {
    pub(super) fn list(item: Self) -> Self {
        Self::List { item: Box::new(item), lengths: Vec::new(), nulls: NullBufferBuilder::new(0) }
    }

    pub(super) fn structure(object: ObjectBuilder) -> Self {
        Self::Struct { object, nulls: NullBufferBuilder::new(0) }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Literal(column) | Self::String(column) | Self::Json(column) => {
                column.data_type().clone()
            }
            Self::List { item, .. } => DataType::new_list(item.data_type(), true),
            Self::Struct { object, .. } => DataType::Struct(object.fields()),
        }
    }

    /// Appends a value, or NULL for an absent one, and adds its cost to `bytes`.
    fn append(&mut self, json: Option<&str>, line: u64, bytes: &mut usize) -> Result<()> {
        *bytes += VALUE_BYTES;
        // Absent keys take memory too, so a short row can be huge as columns.
        if *bytes > MAX_STORED_CHUNK_BYTES {
            let message =
                format!("this row is too large as columns; {TEXT_COLUMNS} keeps one as JSON text");
            return Err(error_at(line, message));
        }
        match (self, json.filter(|json| Kind::of(json) != Kind::Null)) {
            (Self::Literal(column) | Self::String(column) | Self::Json(column), None) => {
                column.append_null();
            }
            (Self::Literal(column), Some(json)) => column.append(json)?,
            (Self::String(column), Some(json)) => column.append(&value::string(json, line)?)?,
            (Self::Json(column), Some(json)) => column.append(&json_text::compact(json))?,
            (Self::List { item, lengths, nulls }, json) => {
                let mut length = 0;
                for element in value::elements(json.unwrap_or("[]"), line)? {
                    item.append(Some(element), line, bytes)?;
                    length += 1;
                }
                lengths.push(length);
                nulls.append(json.is_some());
            }
            (Self::Struct { object, nulls }, json) => {
                object.append(json, line, bytes)?;
                nulls.append(json.is_some());
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Literal(column) | Self::String(column) | Self::Json(column) => column.finish()?,
            Self::List { item, lengths, nulls } => {
                let items = item.finish()?;
                let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                let offsets = OffsetBuffer::from_lengths(lengths.drain(..));
                Arc::new(ListArray::try_new(field, offsets, items, nulls.finish())?)
            }
            Self::Struct { object, nulls } => {
                Arc::new(StructArray::try_new(object.fields(), object.finish()?, nulls.finish())?)
            }
        })
    }
}

pub(super) struct ObjectBuilder {
    fields: Fields,
    children: Vec<Builder>,
    positions: AHashMap<String, usize>,
    present: Vec<bool>,
}

impl ObjectBuilder {
    pub(super) fn new(
        children: Vec<(String, Builder)>,
        positions: AHashMap<String, usize>,
    ) -> Self {
        let fields = children.iter().map(|(name, child)| Field::new(name, child.data_type(), true));
        Self {
            fields: fields.collect(),
            present: vec![false; children.len()],
            children: children.into_iter().map(|(_, child)| child).collect(),
            positions,
        }
    }

    pub(super) fn fields(&self) -> Fields {
        self.fields.clone()
    }

    pub(super) fn append(
        &mut self,
        json: Option<&str>,
        line: u64,
        bytes: &mut usize,
    ) -> Result<()> {
        self.present.fill(false);
        for (key, value) in value::members(json.unwrap_or("{}"), line)? {
            let position = *self.positions.get(key.as_ref()).ok_or_else(changed)?;
            self.present[position] = true;
            self.children[position].append(Some(value), line, bytes)?;
        }
        let children = self.children.iter_mut().zip(&self.present);
        children
            .filter(|(_, present)| !**present)
            .try_for_each(|(child, _)| child.append(None, line, bytes))
    }

    pub(super) fn finish(&mut self) -> Result<Vec<ArrayRef>> {
        self.children.iter_mut().map(Builder::finish).collect()
    }
}
