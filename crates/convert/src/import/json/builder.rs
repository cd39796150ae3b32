//! Converts JSON values to nested arrays.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, NullBufferBuilder, StringBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, FieldRef, Fields};
use permafrost_format::Result;
use permafrost_format::limits::MAX_STORED_CHUNK_BYTES;

use super::conversion::{Conversion, struct_fields};
use super::positions::Positions;
use super::value::{self, Kind};
use crate::import::batch::VALUE_BYTES;
use crate::import::options::TEXT_COLUMNS;
use crate::import::source::changed;
use crate::import::text::error_at;
use crate::import::values::{ColumnBuilder, ColumnType};
use crate::json_text;
use crate::nested::children;

enum Builder {
    Scalar(ColumnBuilder),
    /// Any value, as its JSON text.
    Json(ColumnBuilder),
    List(Box<Items>),
    Map(Box<Items>, StringBuilder),
    Struct(ObjectBuilder, Fields, NullBufferBuilder),
}

/// The items of lists, or the values of maps.
struct Items {
    /// Of an item, or of a map's entry.
    field: FieldRef,
    values: Builder,
    lengths: Vec<usize>,
    nulls: NullBufferBuilder,
}

impl Builder {
    fn new(conversion: &Conversion) -> Self {
        let items = |field, values| {
            let nulls = NullBufferBuilder::new(0);
            Box::new(Items { field, values: Self::new(values), lengths: Vec::new(), nulls })
        };
        match conversion {
            Conversion::Scalar(column) => Self::Scalar(ColumnBuilder::new(column.clone())),
            Conversion::Json => Self::Json(ColumnBuilder::new(ColumnType::plain(DataType::Utf8))),
            Conversion::List(item) => Self::List(items(item.as_list_item(), item)),
            Conversion::Map(values) => {
                Self::Map(items(values.as_map_entry(), values), StringBuilder::with_capacity(0, 0))
            }
            Conversion::Struct(members) => Self::Struct(
                ObjectBuilder::new(members),
                struct_fields(members),
                NullBufferBuilder::new(0),
            ),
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
            (Self::Scalar(column) | Self::Json(column), None) => column.append_null(),
            (Self::Scalar(column), Some(json)) => column.append(&value::scalar(json, line)?)?,
            (Self::Json(column), Some(json)) => column.append(&json_text::compact(json))?,
            (Self::List(items), json) => {
                let mut length = 0;
                for element in value::elements(json.unwrap_or("[]")) {
                    items.values.append(Some(element), line, bytes)?;
                    length += 1;
                }
                items.lengths.push(length);
                items.nulls.append(json.is_some());
            }
            (Self::Map(items, keys), json) => {
                let members: Vec<_> =
                    value::members(json.unwrap_or("{}"), line).collect::<Result<_>>()?;
                for (key, value) in &members {
                    keys.append_value(key);
                    items.values.append(Some(value), line, bytes)?;
                }
                items.lengths.push(members.len());
                items.nulls.append(json.is_some());
            }
            (Self::Struct(object, _, nulls), json) => {
                object.append(json, line, bytes)?;
                nulls.append(json.is_some());
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Scalar(column) | Self::Json(column) => column.finish()?,
            Self::List(items) => {
                let offsets = OffsetBuffer::from_lengths(items.lengths.drain(..));
                let (field, values) = (items.field.clone(), items.values.finish()?);
                Arc::new(ListArray::try_new(field, offsets, values, items.nulls.finish())?)
            }
            Self::Map(items, keys) => {
                let offsets = OffsetBuffer::from_lengths(items.lengths.drain(..));
                let pair = vec![Arc::new(keys.finish()) as ArrayRef, items.values.finish()?];
                let entries =
                    StructArray::try_new(children(items.field.data_type()).into(), pair, None)?;
                let nulls = items.nulls.finish();
                Arc::new(MapArray::try_new(items.field.clone(), offsets, entries, nulls, false)?)
            }
            Self::Struct(object, fields, nulls) => {
                let length = nulls.len();
                Arc::new(StructArray::try_new_with_length(
                    fields.clone(),
                    object.finish()?,
                    nulls.finish(),
                    length,
                )?)
            }
        })
    }
}

pub(super) struct ObjectBuilder {
    children: Vec<Builder>,
    positions: Positions,
    present: Vec<bool>,
    /// Whether the last child is a map that takes the keys which no other has.
    has_others: bool,
}

impl ObjectBuilder {
    pub(super) fn new(members: &[(String, Conversion)]) -> Self {
        let mut positions = Positions::default();
        members.iter().for_each(|(name, _)| positions.push(name));
        Self {
            children: members.iter().map(|(_, member)| Builder::new(member)).collect(),
            positions,
            present: vec![false; members.len()],
            has_others: false,
        }
    }

    pub(super) fn with_others(self, has_others: bool) -> Self {
        Self { has_others, ..self }
    }

    pub(super) fn append(
        &mut self,
        json: Option<&str>,
        line: u64,
        bytes: &mut usize,
    ) -> Result<()> {
        self.present.fill(false);
        let mut others = Vec::new();
        for member in value::members(json.unwrap_or("{}"), line) {
            let (key, value) = member?;
            let Some(position) = self.positions.find(&key) else {
                others.push(format!("{}:{value}", serde_json::Value::from(key)));
                continue;
            };
            if std::mem::replace(&mut self.present[position], true) {
                return Err(changed());
            }
            self.children[position].append(Some(value), line, bytes)?;
        }
        if !others.is_empty() {
            let last = self.children.iter_mut().zip(&mut self.present).last();
            let (map, is_present) = last.filter(|_| self.has_others).ok_or_else(changed)?;
            *is_present = true;
            map.append(Some(&format!("{{{}}}", others.join(","))), line, bytes)?;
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
