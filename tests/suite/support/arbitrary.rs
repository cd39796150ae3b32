//! Seeded arrays of every type, in the shapes that send the encoder down different paths.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::*;
use rand::prelude::*;

pub fn flat_types() -> Vec<DataType> {
    use DataType::*;
    use TimeUnit::*;
    #[rustfmt::skip]
    let types = vec![
        Boolean, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64, Date32, Date64,
        Time32(Second), Time64(Nanosecond), Duration(Millisecond), Timestamp(Second, None),
        Timestamp(Nanosecond, Some("America/Sao_Paulo".into())), Interval(IntervalUnit::YearMonth),
        Interval(IntervalUnit::DayTime), Interval(IntervalUnit::MonthDayNano), Decimal32(9, 2), Decimal64(18, 0),
        Decimal128(38, 10), Decimal256(76, -3), Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView,
        FixedSizeBinary(3), FixedSizeBinary(20), Null,
    ];
    types
}

pub fn data_type(rng: &mut StdRng, depth: usize) -> DataType {
    use DataType::*;
    if depth == 0 {
        return flat_types().choose(rng).unwrap().clone();
    }
    let mut child = |name: &str| {
        let depth = rng.random_range(0..depth);
        Arc::new(Field::new(name, data_type(rng, depth), true))
    };
    let (a, b) = (child("a"), child("b"));
    let union = |mode| Union(UnionFields::try_new([3, 7], [a.clone(), b.clone()]).unwrap(), mode);
    let entries = Struct(vec![Arc::new(Field::new("key", Utf8, false)), b.clone()].into());
    let flat = data_type(rng, 0);
    match rng.random_range(0..12) {
        0 => List(a),
        1 => LargeList(a),
        2 => ListView(a),
        3 => LargeListView(a),
        4 => FixedSizeList(a, rng.random_range(1..3)),
        5 => Struct(vec![a, b].into()),
        6 => Map(Arc::new(Field::new("entries", entries, false)), false),
        7 => union(UnionMode::Dense),
        8 => union(UnionMode::Sparse),
        9 => RunEndEncoded(
            Arc::new(Field::new("run_ends", Int32, false)),
            Arc::new(Field::new("values", flat, true)),
        ),
        _ if flat == Null => Dictionary(Box::new(UInt16), Box::new(Utf8)),
        _ => Dictionary(
            Box::new([UInt16, Int32, UInt64].choose(rng).unwrap().clone()),
            Box::new(flat),
        ),
    }
}

pub fn integers(rng: &mut StdRng, rows: usize) -> Vec<i64> {
    let (shape, shift) = (rng.random_range(0..7), rng.random_range(0..64));
    let pool: Vec<i64> =
        (0..rng.random_range(1..300)).map(|_| rng.random::<i64>() >> shift).collect();
    let mut walk = pool[0];
    let value = |row: usize| match shape {
        0 => pool[0],
        1 => *pool.choose(rng).unwrap(),
        2 => pool[row / 50 % pool.len()],
        3 => *[i64::MIN, i64::MAX, -1, 0, 1, 1 << 53].choose(rng).unwrap(),
        4 => rng.random::<i64>() >> shift,
        5 => rng.random_range(-5..20),
        _ => {
            walk = walk.wrapping_add(rng.random_range(0..100) * 1000);
            walk
        }
    };
    (0..rows).map(value).collect()
}

pub fn floats(rng: &mut StdRng, rows: usize) -> Vec<f64> {
    let (shape, oddities) = (rng.random_range(0..5), *[0.0, 0.02, 0.5].choose(rng).unwrap());
    let odd = [
        f64::NAN,
        -f64::NAN,
        f64::from_bits(0x7ff0_0000_dead_beef),
        -0.0,
        0.0,
        f64::INFINITY,
        f64::MIN,
        5e-324,
        0.1 + 0.2,
    ];
    let float = |integer: i64| match shape {
        _ if rng.random_bool(oddities) => *odd.choose(rng).unwrap(),
        0 => f64::from_bits(integer as u64),
        1 => f64::from((integer % 10_000) as f32 / 10.0),
        2 => format!("{}e{}", integer % 1000, rng.random_range(-25..25)).parse().unwrap(),
        _ => (integer % 1_000_000) as f64 / 100.0,
    };
    integers(&mut StdRng::seed_from_u64(rows as u64 + shape), rows).into_iter().map(float).collect()
}

pub fn texts(rng: &mut StdRng, rows: usize) -> Vec<String> {
    let tails =
        ["", "é", "東京", "\0", "\u{10ffff}", &"long text ".repeat(8), &"\u{10ffff}".repeat(20)]
            .map(str::to_owned);
    let tails = &tails[..rng.random_range(1..=tails.len())];
    let text = |n: i64| {
        if n % 7 == 0 { String::new() } else { format!("{}{n:x}", tails[n as usize % tails.len()]) }
    };
    integers(rng, rows).into_iter().map(text).collect()
}

pub fn array(rng: &mut StdRng, data_type: &DataType, rows: usize, nullable: bool) -> ArrayRef {
    use DataType::*;
    let share = if nullable { *[0.0, 0.0, 0.1, 0.9, 1.0].choose(rng).unwrap() } else { 0.0 };
    let nulls =
        (share > 0.0).then(|| NullBuffer::from_iter((0..rows).map(|_| !rng.random_bool(share))));
    let builder = ArrayData::builder(data_type.clone()).len(rows).align_buffers(true);
    let child = |rng: &mut StdRng, field: &FieldRef, rows| {
        array(rng, field.data_type(), rows, field.is_nullable()).to_data()
    };
    let words = |values: &[i64], width: usize| -> Buffer {
        values
            .iter()
            .flat_map(|&value| i256::from(value).to_le_bytes().into_iter().take(width))
            .collect::<Vec<u8>>()
            .into()
    };
    let offset_width = if matches!(data_type, LargeList(_) | LargeListView(_)) { 8 } else { 4 };
    let builder = match data_type {
        Null => return Arc::new(NullArray::new(rows)),
        Boolean => builder.add_buffer(integers(rng, rows).iter().map(|n| n % 2 == 0).collect()),
        Float64 => builder.add_buffer(Buffer::from_vec(floats(rng, rows))),
        Float32 => builder.add_buffer(Buffer::from_vec(
            floats(rng, rows).into_iter().map(|x| x as f32).collect(),
        )),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            arrow::compute::cast(&StringArray::from(texts(rng, rows)), data_type)
                .unwrap()
                .to_data()
                .into_builder()
        }
        FixedSizeBinary(width) => builder.add_buffer(words(&integers(rng, rows), *width as usize)),
        List(item) | LargeList(item) | Map(item, _) => {
            let mut end = 1;
            let offsets: Vec<i64> =
                (0..=rows).map(|_| (end, end += rng.random_range(0..4)).0).collect();
            builder.add_buffer(words(&offsets, offset_width)).add_child_data(child(
                rng,
                item,
                end as usize,
            ))
        }
        ListView(item) | LargeListView(item) => {
            let [offsets, sizes] = [20, 4]
                .map(|most| (0..rows).map(|_| rng.random_range(0..most)).collect::<Vec<_>>());
            builder
                .add_buffer(words(&offsets, offset_width))
                .add_buffer(words(&sizes, offset_width))
                .add_child_data(child(rng, item, 24))
        }
        FixedSizeList(item, size) => {
            builder.add_child_data(child(rng, item, rows * *size as usize))
        }
        Struct(fields) => {
            builder.child_data(fields.iter().map(|field| child(rng, field, rows)).collect())
        }
        Union(fields, mode) => {
            let ids: Vec<i8> = (0..rows).map(|_| *[3, 7].choose(rng).unwrap()).collect();
            let offsets = (*mode == UnionMode::Dense).then(|| (0..rows as i32).collect());
            let children =
                fields.iter().map(|(_, field)| make_array(child(rng, field, rows))).collect();
            return Arc::new(
                UnionArray::try_new(fields.clone(), ids.into(), offsets, children).unwrap(),
            );
        }
        RunEndEncoded(_, values) => {
            let ends: Vec<i32> = (1..=rows as i32)
                .filter(|&end| end == rows as i32 || rng.random_bool(0.3))
                .collect();
            let children =
                vec![Int32Array::from(ends.clone()).to_data(), child(rng, values, ends.len())];
            return make_array(builder.child_data(children).build().unwrap());
        }
        Dictionary(key, values) => {
            let keys: Vec<i64> = integers(rng, rows).iter().map(|n| n.rem_euclid(12)).collect();
            builder
                .add_buffer(words(&keys, key.primitive_width().unwrap()))
                .add_child_data(array(rng, values, 12, nullable).to_data())
        }
        _ => match data_type.primitive_width().unwrap() {
            width @ 16.. if rng.random_bool(0.5) => {
                builder.add_buffer(words(&integers(rng, rows * width / 8), 8))
            }
            width => builder.add_buffer(words(&integers(rng, rows), width)),
        },
    };
    make_array(builder.nulls(nulls).build().unwrap())
}
