//! Arrow schemas as JSON. Unlike Arrow's own IPC form, it can be read without a library, and
//! each type is checked before Arrow sees it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::{
    DataType, Field, FieldRef, IntervalUnit, Schema, TimeUnit, UnionFields, UnionMode,
};
use serde::{Deserialize, Serialize};

use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::brief;
use crate::limits::{MAX_COLUMNS, MAX_NESTING};

/// The types that a name describes in full.
const SIMPLE: [(&str, DataType); 32] = [
    ("null", DataType::Null),
    ("bool", DataType::Boolean),
    ("int8", DataType::Int8),
    ("int16", DataType::Int16),
    ("int32", DataType::Int32),
    ("int64", DataType::Int64),
    ("uint8", DataType::UInt8),
    ("uint16", DataType::UInt16),
    ("uint32", DataType::UInt32),
    ("uint64", DataType::UInt64),
    ("float16", DataType::Float16),
    ("float32", DataType::Float32),
    ("float64", DataType::Float64),
    ("date32", DataType::Date32),
    ("date64", DataType::Date64),
    ("time32_s", DataType::Time32(TimeUnit::Second)),
    ("time32_ms", DataType::Time32(TimeUnit::Millisecond)),
    ("time64_us", DataType::Time64(TimeUnit::Microsecond)),
    ("time64_ns", DataType::Time64(TimeUnit::Nanosecond)),
    ("duration_s", DataType::Duration(TimeUnit::Second)),
    ("duration_ms", DataType::Duration(TimeUnit::Millisecond)),
    ("duration_us", DataType::Duration(TimeUnit::Microsecond)),
    ("duration_ns", DataType::Duration(TimeUnit::Nanosecond)),
    ("interval_year_month", DataType::Interval(IntervalUnit::YearMonth)),
    ("interval_day_time", DataType::Interval(IntervalUnit::DayTime)),
    ("interval_month_day_nano", DataType::Interval(IntervalUnit::MonthDayNano)),
    ("utf8", DataType::Utf8),
    ("large_utf8", DataType::LargeUtf8),
    ("utf8_view", DataType::Utf8View),
    ("binary", DataType::Binary),
    ("large_binary", DataType::LargeBinary),
    ("binary_view", DataType::BinaryView),
];

const TIMESTAMPS: [(&str, TimeUnit); 4] = [
    ("timestamp_s", TimeUnit::Second),
    ("timestamp_ms", TimeUnit::Millisecond),
    ("timestamp_us", TimeUnit::Microsecond),
    ("timestamp_ns", TimeUnit::Nanosecond),
];

#[derive(Serialize, Deserialize)]
pub(super) struct SchemaJson {
    fields: Vec<FieldJson>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
struct FieldJson {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
    nullable: bool,
    /// Precision and scale, a size, a flag or type ids, as the type needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    zone: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<FieldJson>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
}

impl SchemaJson {
    pub(super) fn new(schema: &Schema) -> Result<Self> {
        let describe = |field: &FieldRef| {
            FieldJson::new(field, 0).map_err(|error| error.in_column(field.name()))
        };
        let fields = schema.fields().iter().map(describe).collect::<Result<_>>()?;
        Ok(Self { fields, metadata: schema.metadata().clone().into_iter().collect() })
    }

    pub(super) fn to_schema(&self) -> Result<Schema> {
        if self.fields.len() > MAX_COLUMNS {
            return Err(Error::limit("the number of columns", MAX_COLUMNS));
        }
        let fields: Vec<_> =
            self.fields.iter().map(|field| field.to_field(0)).collect::<Result<_>>()?;
        Ok(Schema::new_with_metadata(fields, self.metadata.clone().into_iter().collect()))
    }
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_NESTING {
        Err(Error::limit("the nesting of types", MAX_NESTING))
    } else {
        Ok(())
    }
}

impl FieldJson {
    fn new(field: &Field, depth: usize) -> Result<Self> {
        use DataType::*;
        check_depth(depth)?;
        let unknown = || Error::input(format!("the type {} is not valid", field.data_type()));
        let decimal = |name, precision: &u8, scale: &i8| {
            (name, vec![(*precision).into(), (*scale).into()], Vec::new())
        };
        let anonymous = |data_type: &DataType| Arc::new(Field::new("", data_type.clone(), true));
        let mut zone = None;
        let (type_name, parameters, children): (&str, Vec<i32>, Vec<FieldRef>) =
            match field.data_type() {
                Timestamp(unit, time_zone) => {
                    zone = time_zone.as_deref().map(str::to_owned);
                    (
                        TIMESTAMPS.iter().find(|known| known.1 == *unit).ok_or_else(unknown)?.0,
                        vec![],
                        vec![],
                    )
                }
                Decimal32(precision, scale) => decimal("decimal32", precision, scale),
                Decimal64(precision, scale) => decimal("decimal64", precision, scale),
                Decimal128(precision, scale) => decimal("decimal128", precision, scale),
                Decimal256(precision, scale) => decimal("decimal256", precision, scale),
                FixedSizeBinary(size) => ("fixed_size_binary", vec![*size], vec![]),
                List(item) => ("list", vec![], vec![item.clone()]),
                LargeList(item) => ("large_list", vec![], vec![item.clone()]),
                ListView(item) => ("list_view", vec![], vec![item.clone()]),
                LargeListView(item) => ("large_list_view", vec![], vec![item.clone()]),
                FixedSizeList(item, size) => ("fixed_size_list", vec![*size], vec![item.clone()]),
                Map(entries, sorted) => ("map", vec![(*sorted).into()], vec![entries.clone()]),
                Struct(fields) => ("struct", vec![], fields.to_vec()),
                Union(fields, mode) => {
                    let (ids, fields) =
                        fields.iter().map(|(id, field)| (i32::from(id), field.clone())).unzip();
                    (
                        if *mode == UnionMode::Dense { "dense_union" } else { "sparse_union" },
                        ids,
                        fields,
                    )
                }
                Dictionary(key, values) => (
                    "dictionary",
                    vec![(field.dict_is_ordered() == Some(true)).into()],
                    vec![anonymous(key), anonymous(values)],
                ),
                RunEndEncoded(ends, values) => {
                    ("run_end_encoded", vec![], vec![ends.clone(), values.clone()])
                }
                other => (
                    SIMPLE.iter().find(|known| known.1 == *other).ok_or_else(unknown)?.0,
                    vec![],
                    vec![],
                ),
            };
        Ok(Self {
            name: field.name().clone(),
            type_name: type_name.to_owned(),
            nullable: field.is_nullable(),
            parameters,
            zone,
            children: children
                .iter()
                .map(|child| Self::new(child, depth + 1))
                .collect::<Result<_>>()?,
            metadata: field.metadata().clone().into_iter().collect(),
        })
    }

    fn to_field(&self, depth: usize) -> Result<FieldRef> {
        check_depth(depth)?;
        let children: Vec<FieldRef> =
            self.children.iter().map(|child| child.to_field(depth + 1)).collect::<Result<_>>()?;
        let data_type = self.data_type(&children);
        let data_type = data_type.ok_or_else(|| {
            Error::damaged(format!("the type {:?} is malformed", brief(&self.type_name)))
        })?;
        ensure_intact!(
            self.zone.is_none() || matches!(data_type, DataType::Timestamp(..)),
            "a zone is out of place"
        );
        let is_ordered = matches!(data_type, DataType::Dictionary(..)) && self.parameters == [1];
        let field =
            Field::new(&self.name, data_type, self.nullable).with_dict_is_ordered(is_ordered);
        Ok(Arc::new(field.with_metadata(HashMap::from_iter(self.metadata.clone()))))
    }

    fn data_type(&self, children: &[FieldRef]) -> Option<DataType> {
        use DataType::*;
        let decimal = |make: fn(u8, i8) -> DataType, precision: i32, scale: i32, most: i32| {
            let is_valid = (1..=most).contains(&precision) && scale <= precision;
            Some(make(precision as u8, scale.try_into().ok()?)).filter(|_| is_valid)
        };
        let union = |mode| {
            let ids: Vec<i8> =
                self.parameters.iter().map(|&id| id.try_into().ok()).collect::<Option<_>>()?;
            Some(Union(
                UnionFields::try_new(ids, children.iter().cloned())
                    .ok()
                    .filter(|fields| !fields.is_empty())?,
                mode,
            ))
        };
        Some(match (self.type_name.as_str(), self.parameters.as_slice(), children) {
            ("decimal32", &[precision, scale], []) => decimal(Decimal32, precision, scale, 9)?,
            ("decimal64", &[precision, scale], []) => decimal(Decimal64, precision, scale, 18)?,
            ("decimal128", &[precision, scale], []) => decimal(Decimal128, precision, scale, 38)?,
            ("decimal256", &[precision, scale], []) => decimal(Decimal256, precision, scale, 76)?,
            ("fixed_size_binary", &[size @ 0..=i32::MAX], []) => FixedSizeBinary(size),
            ("list", [], [item]) => List(item.clone()),
            ("large_list", [], [item]) => LargeList(item.clone()),
            ("list_view", [], [item]) => ListView(item.clone()),
            ("large_list_view", [], [item]) => LargeListView(item.clone()),
            ("fixed_size_list", &[size @ 0..=i32::MAX], [item]) => {
                FixedSizeList(item.clone(), size)
            }
            ("map", &[sorted], [entries]) if matches!(entries.data_type(), Struct(pair) if pair.len() == 2) => {
                Map(entries.clone(), sorted != 0)
            }
            ("struct", [], fields) => Struct(fields.into()),
            ("dense_union", ..) => union(UnionMode::Dense)?,
            ("sparse_union", ..) => union(UnionMode::Sparse)?,
            ("dictionary", [_], [key, values]) if key.data_type().is_dictionary_key_type() => {
                Dictionary(key.data_type().clone().into(), values.data_type().clone().into())
            }
            ("run_end_encoded", [], [ends, values]) if ends.data_type().is_run_ends_type() => {
                RunEndEncoded(ends.clone(), values.clone())
            }
            (name, [], []) => match TIMESTAMPS.iter().find(|known| known.0 == name) {
                Some(&(_, unit)) => Timestamp(unit, self.zone.as_deref().map(Arc::from)),
                None => SIMPLE.iter().find(|known| known.0 == name)?.1.clone(),
            },
            _ => return None,
        })
    }
}
