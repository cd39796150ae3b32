//! Arrow types from a few bytes each, so that nearly every mutation gives another valid type.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit, UnionFields, UnionMode};

use crate::targets::take;

/// Every kind of type has a code below this. The top bit of a code forbids nulls.
pub const KINDS: u8 = 48;
const MAX_DEPTH: usize = 5;
const SIZES: [i32; 8] = [0, 1, 2, 3, 16, 40, 1 << 20, i32::MAX];

pub fn fields(codes: &mut &[u8], count: usize) -> Fields {
    (0..count).map(|column| field(&format!("c{column}"), codes, 0)).collect()
}

/// Whether `FixedSizeBinary(0)` is in the type. The encoder takes only a single such value.
pub fn has_empty_values(data_type: &DataType) -> bool {
    format!("{data_type:?}").contains("FixedSizeBinary(0)")
}

fn field(name: &str, codes: &mut &[u8], depth: usize) -> Field {
    let [code] = if depth < MAX_DEPTH { take(codes) } else { [0] };
    Field::new(name, data_type((code & 0x7f) % KINDS, codes, depth), code < 0x80)
}

fn data_type(kind: u8, codes: &mut &[u8], depth: usize) -> DataType {
    use DataType::*;
    let integers = [Int8, UInt8, Int16, Int32, Int64, UInt16, UInt32, UInt64];
    let choice = if kind >= 34 { usize::from(take::<1>(codes)[0]) } else { 0 };
    let mut child = |name: &str| Arc::new(field(name, codes, depth + 1));
    match kind {
        0..8 => integers[usize::from(kind)].clone(),
        8 => Null,
        9 => Boolean,
        10 => Float16,
        11 => Float32,
        12 => Float64,
        13 => Date32,
        14 => Date64,
        15 => Time32(TimeUnit::Second),
        16 => Time64(TimeUnit::Nanosecond),
        17 => Duration(TimeUnit::Millisecond),
        18 => Timestamp(TimeUnit::Second, None),
        19 => Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        20 => Interval(IntervalUnit::YearMonth),
        21 => Interval(IntervalUnit::DayTime),
        22 => Interval(IntervalUnit::MonthDayNano),
        23 => Decimal32(9, 2),
        24 => Decimal64(18, -2),
        25 => Decimal128(38, 10),
        26 => Decimal256(76, 0),
        27 => Utf8,
        28 => LargeUtf8,
        29 => Utf8View,
        30 => Binary,
        31 => LargeBinary,
        32 => BinaryView,
        33 => List(child("item")),
        34 => FixedSizeBinary(SIZES[choice % 8]),
        35 => FixedSizeList(child("item"), SIZES[choice % 8]),
        36 => LargeList(child("item")),
        37 => ListView(child("item")),
        38 => LargeListView(child("item")),
        39 => {
            let key = if choice & 0x40 == 0 {
                Field::new("key", Utf8, false).into()
            } else {
                child("key")
            };
            let pair = Struct([key, child("value")].into());
            Map(Field::new("entries", pair, choice & 0x80 != 0).into(), choice & 1 != 0)
        }
        40 | 41 => Struct(["a", "b", "c"][..choice % 4].iter().map(|name| child(name)).collect()),
        42 | 43 => {
            let ids = &[3, 0, 127][..1 + choice % 3];
            let members = ids.iter().map(|id| child(&format!("m{id}")));
            let mode = if kind == 42 { UnionMode::Dense } else { UnionMode::Sparse };
            Union(UnionFields::try_new(ids.iter().copied(), members).unwrap(), mode)
        }
        44 | 45 => {
            Dictionary(integers[choice % 8].clone().into(), child("").data_type().clone().into())
        }
        _ => {
            let ends = Field::new("run_ends", integers[2 + choice % 3].clone(), choice >= 0x80);
            RunEndEncoded(ends.into(), child("values"))
        }
    }
}
