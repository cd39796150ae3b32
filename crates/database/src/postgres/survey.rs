//! The Arrow type of a column: the usual one for its own type, or text if a value does not fit that.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, IntervalUnit, TimeUnit,
};
use permafrost_format::Result;
use tokio_postgres::types::{Kind, Type};

use super::spelling::{in_utc, parse_interval, push_array, push_float, split_array};
use super::{MODIFIER_KEY, TYPE_KEY, parse};
use crate::block::{Cell, ColumnCells};
use crate::session::{SHORTEST_KEY, Survey};

/// What the server adds to a type's modifier.
const MODIFIER_OFFSET: i32 = 4;
const SHOWN_CHARACTERS: usize = 40;

/// The usual type of a column's values, or of their items if they are arrays.
#[derive(Clone)]
pub(super) struct Shape {
    pub item: DataType,
    pub is_array: bool,
    /// Whether it is a `numeric` whose digits only its values tell.
    is_unsized: bool,
}

impl Shape {
    pub(super) fn of(own: &Type, modifier: i32) -> Self {
        use DataType::*;
        let (scalar, is_array) = match own.kind() {
            // Boxes are parted by semicolons.
            Kind::Array(item) if *item != Type::BOX && own.name().starts_with('_') => (item, true),
            _ => (own, false),
        };
        let (precision, scale) =
            ((modifier - MODIFIER_OFFSET) >> 16, (modifier - MODIFIER_OFFSET) & 0xFFFF);
        let decimal = (precision > 0 && scale <= precision)
            .then(|| decimal(precision as usize, scale as usize))
            .flatten();
        let item = match *scalar {
            Type::BOOL => Boolean,
            Type::INT2 => Int16,
            Type::INT4 => Int32,
            Type::INT8 => Int64,
            Type::FLOAT4 => Float32,
            Type::FLOAT8 => Float64,
            Type::NUMERIC => decimal.clone().unwrap_or(Decimal128(DECIMAL128_MAX_PRECISION, 0)),
            Type::DATE => Date32,
            Type::TIME => Time64(TimeUnit::Microsecond),
            Type::TIMESTAMP => Timestamp(TimeUnit::Microsecond, None),
            Type::TIMESTAMPTZ => Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Type::INTERVAL => Interval(IntervalUnit::MonthDayNano),
            Type::BYTEA => Binary,
            _ => Utf8,
        };
        Self { item, is_array, is_unsized: *scalar == Type::NUMERIC && decimal.is_none() }
    }

    /// The one spelling of a value that has several: floats have the fewest digits, and instants are in UTC.
    #[inline]
    pub(super) fn settled(&self, text: &[u8]) -> Option<String> {
        let settle: fn(&str) -> Option<String> = match self.item {
            DataType::Float32 => |text| text.parse::<f32>().ok().map(float),
            DataType::Float64 => |text| text.parse::<f64>().ok().map(float),
            DataType::Timestamp(_, Some(_)) => in_utc,
            _ => return None,
        };
        let text = str::from_utf8(text).ok()?;
        if !self.is_array {
            return settle(text);
        }
        let (items, mut settled) = (split_array(text)?, String::new());
        push_array(
            items.into_iter().map(|item| item.map(|own| settle(&own).unwrap_or(own.into_owned()))),
            &mut settled,
        );
        Some(settled)
    }
}

fn float(number: impl std::fmt::Debug) -> String {
    let mut text = String::new();
    push_float(number, &mut text);
    text
}

fn decimal(precision: usize, scale: usize) -> Option<DataType> {
    let (precision, scale) = (u8::try_from(precision).ok()?, i8::try_from(scale).ok()?);
    match precision {
        ..=DECIMAL128_MAX_PRECISION => Some(DataType::Decimal128(precision, scale)),
        _ => (precision <= DECIMAL256_MAX_PRECISION)
            .then_some(DataType::Decimal256(precision, scale)),
    }
}

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    pub shape: Shape,
    metadata: HashMap<String, String>,
    digits: Digits,
    /// The first value that the usual type cannot hold.
    misfit: Option<String>,
    prefers_text: bool,
}

/// What the values of a `numeric` without a size have had.
#[derive(Clone, Default)]
struct Digits {
    whole: usize,
    /// The least and the greatest.
    scales: Option<(usize, usize)>,
    has_last_zero: bool,
}

impl Digits {
    fn observe(&mut self, text: &str) {
        let (whole, fraction) = text
            .trim_start_matches('-')
            .split_once('.')
            .unwrap_or((text.trim_start_matches('-'), ""));
        let (least, most) = self.scales.unwrap_or((usize::MAX, 0));
        self.scales = Some((least.min(fraction.len()), most.max(fraction.len())));
        self.whole = self.whole.max(whole.len());
        self.has_last_zero |= fraction.ends_with('0');
    }

    fn scales_differ(&self) -> bool {
        self.scales.is_some_and(|(least, most)| least < most)
    }

    /// Each value's own scale must follow from it: all have one, or each has the least that will do.
    fn data_type(&self) -> Result<DataType, &'static str> {
        if self.scales_differ() && self.has_last_zero {
            return Err(
                "its numbers differ in their last zeros, as 1.5 and 1.50 do, which one decimal would lose",
            );
        }
        let scale = self.scales.map_or(0, |(_, most)| most);
        let sizes = [DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION].map(usize::from);
        let size = sizes.into_iter().find(|&size| self.whole + scale <= size);
        size.and_then(|size| decimal(size, scale)).ok_or("its numbers need over 76 digits")
    }
}

impl Column {
    pub(super) fn new(name: &str, shape: Shape, type_name: String, modifier: i32) -> Self {
        let mut metadata = HashMap::from([(TYPE_KEY.to_owned(), type_name)]);
        metadata.extend((modifier >= 0).then(|| (MODIFIER_KEY.to_owned(), modifier.to_string())));
        Self {
            name: name.to_owned(),
            shape,
            metadata,
            digits: Digits::default(),
            misfit: None,
            prefers_text: false,
        }
    }

    fn fits(&mut self, text: &str) -> bool {
        // Years before 1 and after 9999 would not survive the way to other programs.
        let has_ordinary_year = || text.as_bytes().get(4) == Some(&b'-') && !text.ends_with("BC");
        match &self.shape.item {
            DataType::Date32 | DataType::Timestamp(_, None) => has_ordinary_year(),
            DataType::Timestamp(..) => has_ordinary_year() && text.ends_with("+00"),
            DataType::Time64(_) => !text.starts_with("24"),
            DataType::Interval(_) => parse_interval(text).is_some(),
            number if number.is_decimal() => {
                if self.shape.is_unsized {
                    self.digits.observe(text);
                }
                text.ends_with(|last: char| last.is_ascii_digit())
            }
            _ => true,
        }
    }

    fn data_type(&self) -> Result<DataType, Option<String>> {
        let item = match &self.misfit {
            _ if self.prefers_text => return Err(None),
            Some(value) => return Err(Some(format!("its usual type cannot hold {value:?}"))),
            None if self.shape.is_unsized => {
                self.digits.data_type().map_err(|reason| Some(reason.to_owned()))?
            }
            None => self.shape.item.clone(),
        };
        Ok(if self.shape.is_array {
            DataType::List(Arc::new(Field::new_list_field(item, true)))
        } else {
            item
        })
    }
}

fn texts<'a>(cells: ColumnCells<'a>) -> impl Iterator<Item = Option<&'a [u8]>> {
    cells.iter().map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None })
}

impl Survey for Column {
    fn observe(&mut self, cells: ColumnCells) {
        let Shape { item, is_array, .. } = &self.shape;
        if self.misfit.is_some() || !(*is_array || item.is_temporal() || item.is_decimal()) {
            return;
        }
        for text in texts(cells).flatten() {
            let text = str::from_utf8(text).unwrap_or_default();
            let fits = match self.shape.is_array {
                true => split_array(text)
                    .is_some_and(|items| items.iter().flatten().all(|item| self.fits(item))),
                false => self.fits(text),
            };
            if !fits {
                self.misfit = Some(text.chars().take(SHOWN_CHARACTERS).collect());
                return;
            }
        }
    }

    fn prefer_text(&mut self) {
        // The others can be read as text beside it, and keep their types for the day that it is gone.
        self.prefers_text = self.shape.is_array || matches!(self.shape.item, DataType::Interval(_));
    }

    fn field(&self) -> (Field, Option<String>) {
        let (data_type, mut metadata) = (self.data_type(), self.metadata.clone());
        if data_type.is_ok() && self.digits.scales_differ() {
            metadata.insert(SHORTEST_KEY.to_owned(), "true".to_owned());
        }
        let field = Field::new(&self.name, data_type.clone().unwrap_or(DataType::Utf8), true);
        (field.with_metadata(metadata), data_type.err().flatten())
    }

    fn array_of(&self, cells: ColumnCells) -> Result<ArrayRef> {
        let texts = arrow::array::StringArray::try_from_binary(texts(cells).collect())?;
        parse::array_of(texts, &self.data_type().unwrap_or(DataType::Utf8))
    }
}
