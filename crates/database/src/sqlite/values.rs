//! A type for each column of SQLite, and its cells again.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Float64Array, Int64Array, RecordBatch, StringArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Int64Type};
use permafrost_convert::texts_of;
use permafrost_format::Result;
use permafrost_format::types::{is_bytes, is_json, value_type};
use serde_json::{Value, json};

use super::TYPE_KEY;
use crate::block::{Cell, ColumnCells};
use crate::session::{SHORTEST_KEY, Survey};
use crate::{Block, Dialect};

/// Up to here a float holds every integer.
const EXACT_INTEGERS: u64 = 1 << 53;
/// A float gives any decimal of so many digits back.
pub(super) const FLOAT_DIGITS: u8 = 15;
/// JSON has no word for it, and SQLite spells it so too.
const INFINITY: &str = "9e999";

/// What the values of a column have been.
#[derive(Clone, Default)]
pub(super) struct Classes {
    pub name: String,
    declared: String,
    has_integers: bool,
    has_reals: bool,
    has_text: bool,
    has_blobs: bool,
    /// Whether a float could not tell the integers from the reals, or hold them.
    needs_classes: bool,
    has_stray_bytes: bool,
}

/// The class to which SQLite converts what is stored in a column of this type.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Affinity {
    Integer,
    Text,
    None,
    Real,
    Numeric,
}

impl Affinity {
    pub(super) fn of(declared: &str) -> Self {
        let declared = declared.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        match () {
            _ if has(&["INT"]) => Self::Integer,
            _ if has(&["CHAR", "CLOB", "TEXT"]) => Self::Text,
            _ if has(&["BLOB"]) || declared.is_empty() => Self::None,
            _ if has(&["REAL", "FLOA", "DOUB"]) => Self::Real,
            _ => Self::Numeric,
        }
    }
}

impl Classes {
    pub(super) fn new(name: &str, declared: Option<&str>) -> Self {
        // Outside a strict table, a column of the type ANY makes numbers of text.
        let declared = declared.filter(|declared| !declared.eq_ignore_ascii_case("any"));
        Self {
            name: name.to_owned(),
            declared: declared.unwrap_or_default().to_owned(),
            ..Self::default()
        }
    }

    /// `None` if each value must say its class.
    fn data_type(&self) -> Option<DataType> {
        Some(match [self.has_integers, self.has_reals, self.has_text, self.has_blobs] {
            [false, false, false, false] => match Affinity::of(&self.declared) {
                Affinity::Integer => DataType::Int64,
                Affinity::Real => DataType::Float64,
                _ => DataType::Utf8,
            },
            [true, false, false, false] => DataType::Int64,
            [has_integers, true, false, false] if !(has_integers && self.needs_classes) => {
                DataType::Float64
            }
            [false, false, true, false] if !self.has_stray_bytes => DataType::Utf8,
            [false, false, false, true] => DataType::Binary,
            _ => return None,
        })
    }
}

fn is_whole(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() <= EXACT_INTEGERS as f64
}

impl Survey for Classes {
    fn observe(&mut self, cells: ColumnCells) {
        for cell in cells.iter() {
            match cell {
                Cell::Null => {}
                Cell::Blob(_) => self.has_blobs = true,
                Cell::Integer(number) => {
                    self.has_integers = true;
                    self.needs_classes |= number.unsigned_abs() > EXACT_INTEGERS;
                }
                Cell::Real(number) => {
                    self.has_reals = true;
                    self.needs_classes |= is_whole(number);
                }
                Cell::Text(bytes) => {
                    self.has_text = true;
                    self.has_stray_bytes |= str::from_utf8(bytes).is_err();
                }
            }
        }
    }

    fn field(&self) -> (Field, Option<String>) {
        let mut metadata = HashMap::from([(TYPE_KEY.to_owned(), self.declared.clone())]);
        let data_type = self.data_type();
        let extra: &[_] = match data_type {
            None => &[("ARROW:extension:name", "arrow.json"), ("ARROW:extension:metadata", "")],
            Some(DataType::Float64) if self.has_integers => &[(SHORTEST_KEY, "true")],
            Some(_) => &[],
        };
        metadata.extend(extra.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())));
        let cause = if self.has_stray_bytes {
            "some of its text is no UTF-8"
        } else {
            "its values are of several classes"
        };
        let reason = data_type.is_none().then(|| format!("{cause}, so each is spelt as JSON"));
        (
            Field::new(&self.name, data_type.unwrap_or(DataType::Utf8), true)
                .with_metadata(metadata),
            reason,
        )
    }

    fn array_of(&self, cells: ColumnCells) -> Result<ArrayRef> {
        let bytes = || {
            cells.iter().map(|cell| {
                if let Cell::Text(it) | Cell::Blob(it) = cell { Some(it) } else { None }
            })
        };
        Ok(match self.data_type() {
            None => Arc::new(StringArray::from_iter(cells.iter().map(json_of))),
            Some(DataType::Utf8) => {
                Arc::new(StringArray::try_from_binary(BinaryArray::from_iter(bytes()))?)
            }
            Some(DataType::Binary) => Arc::new(BinaryArray::from_iter(bytes())),
            Some(DataType::Int64) => Arc::new(Int64Array::from_iter(
                cells.iter().map(|cell| if let Cell::Integer(it) = cell { Some(it) } else { None }),
            )),
            Some(_) => Arc::new(Float64Array::from_iter(cells.iter().map(|cell| match cell {
                Cell::Integer(number) => Some(number as f64),
                Cell::Real(number) => Some(number),
                _ => None,
            }))),
        })
    }
}

fn json_of(cell: Cell) -> Option<String> {
    Some(match cell {
        Cell::Null => return None,
        Cell::Integer(number) => number.to_string(),
        Cell::Real(f64::INFINITY) => INFINITY.to_owned(),
        Cell::Real(f64::NEG_INFINITY) => format!("-{INFINITY}"),
        Cell::Real(number) => format!("{number:?}"),
        Cell::Blob(bytes) => json!({ "blob": hex::encode(bytes) }).to_string(),
        Cell::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) => json!(text).to_string(),
            Err(_) => json!({ "text": hex::encode(bytes) }).to_string(),
        },
    })
}

fn push_json(text: &str, block: &mut Block) {
    let bytes_in = |value: &Value, class| hex::decode(value.get(class)?.as_str()?).ok();
    match (text.parse(), text.parse()) {
        (Ok(number), _) => block.push(Cell::Integer(number)),
        (_, Ok(number)) => block.push(Cell::Real(number)),
        _ => {
            let value = serde_json::from_str(text).unwrap_or(Value::Null);
            match (value.as_str(), bytes_in(&value, "blob"), bytes_in(&value, "text")) {
                (_, Some(bytes), _) => block.push(Cell::Blob(&bytes)),
                (_, _, Some(bytes)) => block.push(Cell::Text(&bytes)),
                (own, ..) => block.push(Cell::Text(own.unwrap_or(text).as_bytes())),
            }
        }
    }
}

pub(super) struct Sqlite;

/// Appends the cell of a row that is not NULL.
type Push = Box<dyn Fn(usize, &mut Block)>;

fn pusher(field: &FieldRef, array: &ArrayRef) -> Result<Push> {
    use DataType::*;
    let own = value_type(field.data_type());
    if own.is_integer() && *own != UInt64 || *own == Boolean {
        let numbers = cast(array, &Int64)?.as_primitive::<Int64Type>().clone();
        return Ok(Box::new(move |row, block| block.push(Cell::Integer(numbers.value(row)))));
    }
    if is_bytes(own) || matches!(own, FixedSizeBinary(_)) {
        let blobs = cast(array, &LargeBinary)?.as_binary::<i64>().clone();
        return Ok(Box::new(move |row, block| block.push(Cell::Blob(blobs.value(row)))));
    }
    if own.is_floating() {
        let numbers = cast(array, &Float64)?.as_primitive::<Float64Type>().clone();
        let has_integers = field.metadata().contains_key(SHORTEST_KEY);
        return Ok(Box::new(move |row, block| match numbers.value(row) {
            // SQLite would store NULL.
            number if number.is_nan() => block.push(Cell::Text(b"NaN")),
            number if has_integers && is_whole(number) => block.push(Cell::Integer(number as i64)),
            number => block.push(Cell::Real(number)),
        }));
    }

    let texts = texts_of(field, array)?;
    let has_classes = is_json(field) && field.metadata().contains_key(TYPE_KEY);
    let (is_short, is_integer) = (is_short_decimal(own), own.is_integer());
    Ok(Box::new(move |row, block| match texts.value(row) {
        text if has_classes || is_short || is_integer && text.parse::<i64>().is_ok() => {
            push_json(text, block)
        }
        text => block.push(Cell::Text(text.as_bytes())),
    }))
}

pub(super) fn is_short_decimal(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) if *digits <= FLOAT_DIGITS)
}

impl Dialect for Sqlite {
    fn block_of(&self, batch: &RecordBatch) -> Result<Block> {
        let mut columns = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            columns.push((pusher(field, array)?, array.logical_nulls()));
        }
        let mut block = Block::default();
        for row in 0..batch.num_rows() {
            for (push, nulls) in &columns {
                match nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    true => block.push(Cell::Null),
                    false => push(row, &mut block),
                }
            }
            block.end_row();
        }
        Ok(block)
    }
}
