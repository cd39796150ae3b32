//! Where the values stand in an object, as far down as its columns are nested.

use std::ops::Range;

use ahash::AHashMap;
use arrow::datatypes::DataType;
use permafrost_format::spelling::{Dialect, Outline, Part};

use super::value::{self, Kind};

/// A type, with what finds its fields quickly.
enum Nesting {
    Value,
    Struct(Object),
    List(Box<Nesting>),
    Map(Box<Nesting>),
}

struct Object {
    by_key: AHashMap<String, (usize, Nesting)>,
    /// The map that takes all other keys.
    others: Option<(usize, Box<Nesting>)>,
}

pub(super) struct JsonDialect(Object);

impl JsonDialect {
    /// Each column comes with its key and its place in the table.
    pub(super) fn new<'a>(
        columns: impl Iterator<Item = (&'a String, usize, &'a DataType)>,
        has_others: bool,
    ) -> Self {
        let mut columns =
            Vec::from_iter(columns.map(|(key, at, own)| (key.clone(), (at, Nesting::of(own)))));
        let others = match columns.pop_if(|_| has_others) {
            Some((_, (at, Nesting::Map(values)))) => Some((at, values)),
            _ => None,
        };
        Self(Object { by_key: columns.into_iter().collect(), others })
    }
}

impl Dialect for JsonDialect {
    fn outline(&self, row: &[u8]) -> Option<Outline> {
        let row = str::from_utf8(row).ok()?;
        self.0.outline(row, 0..row.len())
    }

    fn is_json(&self) -> bool {
        true
    }
}

/// The values inside the array at `span`, or the keys and values inside the object.
fn elements(row: &str, span: &Range<usize>) -> Vec<Range<usize>> {
    let place = |element: &str| {
        let start = element.as_ptr().addr() - row.as_ptr().addr();
        start..start + element.len()
    };
    value::elements(&row[span.clone()]).map(place).collect()
}

impl Nesting {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Struct(fields) => {
                let fields = fields.iter().enumerate();
                let by_key =
                    fields.map(|(at, it)| (it.name().clone(), (at, Self::of(it.data_type()))));
                Self::Struct(Object { by_key: by_key.collect(), others: None })
            }
            DataType::List(item) | DataType::LargeList(item) => {
                Self::List(Box::new(Self::of(item.data_type())))
            }
            DataType::Map(entry, _) => match entry.data_type() {
                DataType::Struct(pair) if pair.len() == 2 => {
                    Self::Map(Box::new(Self::of(pair[1].data_type())))
                }
                _ => Self::Value,
            },
            _ => Self::Value,
        }
    }

    fn outline(&self, row: &str, span: Range<usize>) -> Outline {
        match (self, Kind::of(&row[span.clone()])) {
            (Self::Struct(object), Kind::Object) => {
                object.outline(row, span.clone()).unwrap_or(Outline::Value(span))
            }
            (Self::List(item), Kind::Array) => {
                let items = elements(row, &span).into_iter().map(|it| item.outline(row, it));
                Outline::List(span, items.collect())
            }
            (Self::Map(values), Kind::Object) => {
                let pairs = elements(row, &span);
                Outline::List(
                    span,
                    pairs.as_chunks().0.iter().map(|it| values.entry(row, it)).collect(),
                )
            }
            _ => Outline::Value(span),
        }
    }

    /// That of a map whose values are of this type.
    fn entry(&self, row: &str, [key, value]: &[Range<usize>; 2]) -> Outline {
        let parts = vec![
            Part { at: 0, start: key.start, outline: Outline::Value(key.clone()) },
            Part { at: 1, start: value.start, outline: self.outline(row, value.clone()) },
        ];
        Outline::Record(key.start..value.end, parts)
    }
}

impl Object {
    fn outline(&self, row: &str, span: Range<usize>) -> Option<Outline> {
        let mut parts: Vec<Part> = Vec::new();
        for pair @ [key, value] in elements(row, &span).as_chunks().0 {
            if let Some((at, nesting)) =
                self.by_key.get(&*value::scalar(&row[key.clone()], 0).ok()?)
            {
                let outline = nesting.outline(row, value.clone());
                parts.push(Part { at: *at, start: key.start, outline });
                continue;
            }
            let (at, values) = self.others.as_ref()?;
            if parts.last().is_none_or(|last| last.at != *at) {
                let outline = Outline::List(key.clone(), Vec::new());
                parts.push(Part { at: *at, start: key.start, outline });
            }
            if let Outline::List(all, entries) = &mut parts.last_mut()?.outline {
                all.end = value.end;
                entries.push(values.entry(row, pair));
            }
        }
        Some(Outline::Record(span, parts))
    }
}
