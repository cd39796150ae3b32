//! Metadata that gives values their meaning, or holds some of them, where files meet or rows go.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use serde_json::{Value, json};

use crate::error::{Error, ErrorExt, Result};

/// Of a schema: how pandas makes a frame of it.
pub const PANDAS_KEY: &str = "pandas";
/// Of a schema: which columns are geometries.
pub const GEOPARQUET_KEY: &str = "geo";
/// Of a field: a pandas column's categories, as an Arrow stream of one batch in hexadecimal.
pub const CATEGORIES_KEY: &str = "permafrost.categories";
/// Of a field: the values of a Polars `Enum`, each after its length and `;`.
pub const ENUM_KEYS: [&str; 2] = ["_PL_ENUM_VALUES", "_PL_ENUM_VALUES2"];

const EXTENSION_KEYS: [&str; 2] = ["ARROW:extension:name", "ARROW:extension:metadata"];

fn lists_values(key: &str) -> bool {
    key == CATEGORIES_KEY || ENUM_KEYS.contains(&key)
}

/// `schema` for rows that are not all of those it was made for, so that it names no value that has gone.
pub fn without_value_lists(schema: &Schema) -> Schema {
    let fields: Vec<FieldRef> = schema.fields().iter().map(field_without_value_lists).collect();
    Schema::new_with_metadata(fields, schema.metadata().clone())
}

/// Like [`without_value_lists`], for one field.
pub fn field_without_value_lists(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let inner = field_without_value_lists;
    let data_type = match field.data_type() {
        List(item) => List(inner(item)),
        LargeList(item) => LargeList(inner(item)),
        FixedSizeList(item, length) => FixedSizeList(inner(item), *length),
        Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        other => other.clone(),
    };
    let mut metadata = field.metadata().clone();
    metadata.retain(|key, _| !lists_values(key));
    Arc::new(with_part_of_metadata(Field::clone(field).with_data_type(data_type), metadata))
}

/// Fails if `fields`, which are to be stored as one, count in periods that are not all of one length.
pub fn check_same_periods(fields: &[FieldRef]) -> Result<()> {
    let length = |field: &FieldRef| {
        let is_period = field.extension_type_name() == Some("pandas.period");
        is_period.then(|| field.extension_type_metadata().map(str::to_owned))
    };
    let mut filled = fields.iter().filter(|field| !field.data_type().is_null());
    let Some(first) = filled.next() else { return Ok(()) };
    let message =
        "it holds periods of different lengths, or beside other values; convert them first";
    match filled.all(|other| length(other) == length(first)) {
        true => Ok(()),
        false => Err(Error::input(message).in_column(first.name())),
    }
}

/// An extension's name means nothing without its parameters, nor an order without its list.
pub(super) fn with_part_of_metadata(field: Field, mut part: HashMap<String, String>) -> Field {
    let mut lost = field.metadata().keys().filter(|key| !part.contains_key(*key));
    let loses_order = lost.clone().any(|key| lists_values(key));
    if lost.any(|key| EXTENSION_KEYS.contains(&key.as_str())) {
        part.retain(|key, _| !EXTENSION_KEYS.contains(&key.as_str()));
    }
    let field = field.with_metadata(part);
    if loses_order { field.with_dict_is_ordered(false) } else { field }
}

/// The metadata that is true of the files of `schemas` together. One that has none has no say in
/// keys that describe no values.
pub fn common_metadata(schemas: &[&Schema]) -> HashMap<String, String> {
    let described = schemas.iter().map(|schema| schema.metadata()).filter(|keys| !keys.is_empty());
    let described: Vec<&HashMap<String, String>> = described.collect();
    let Some(first) = described.first() else { return HashMap::new() };
    let kept = first.iter().filter_map(|(key, value)| {
        let has_it = |keys: &HashMap<String, String>| keys.get(key) == Some(value);
        let value = match key.as_str() {
            PANDAS_KEY if !schemas.iter().all(|it| has_it(it.metadata())) => {
                common_frame(value, schemas)?
            }
            _ if described.iter().copied().all(has_it) => value.clone(),
            GEOPARQUET_KEY => common_geometries(&described)?,
            _ => return None,
        };
        Some((key.clone(), value))
    });
    kept.collect()
}

/// The notes of pandas in `first`, without those of columns that the files describe differently.
fn common_frame(first: &str, schemas: &[&Schema]) -> Option<String> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    let mut frame = parse(first)?;
    let mut notes: HashMap<&str, Option<Value>> = HashMap::new();
    for schema in schemas {
        let own =
            schema.metadata().get(PANDAS_KEY).and_then(|text| parse(text)).unwrap_or_default();
        let entries = own["columns"].as_array().into_iter().flatten();
        let entries: HashMap<_, _> = entries.map(|it| (it["field_name"].as_str(), it)).collect();
        for field in schema.fields().iter().filter(|field| !field.data_type().is_null()) {
            let note = entries.get(&Some(field.name().as_str())).map(|entry| meaning_of(entry));
            notes
                .entry(field.name())
                .or_insert(note.clone())
                .take_if(|known| Some(&*known) != note.as_ref());
        }
    }

    let index = frame.get_mut("index_columns")?.as_array_mut()?;
    // A range numbers the rows of one file.
    index.retain(Value::is_string);
    let index = index.clone();
    frame.get_mut("columns")?.as_array_mut()?.retain_mut(|entry| {
        let note = entry["field_name"].as_str().and_then(|name| notes.get(name));
        if note.is_none_or(|note| note.as_ref() == Some(&meaning_of(entry))) {
            return true;
        }
        // pyarrow needs an entry for each level of the index.
        let (name, field_name) = (entry["name"].clone(), entry["field_name"].clone());
        let is_level = index.contains(&field_name);
        *entry = json!({
            "name": name, "field_name": field_name,
            "pandas_type": "object", "numpy_type": "object", "metadata": null,
        });
        is_level
    });
    Some(frame.to_string())
}

fn meaning_of(entry: &Value) -> Value {
    json!([entry["pandas_type"], entry["numpy_type"], entry["metadata"]])
}

/// GeoParquet's metadata without its bounds and lists of shapes, if the files agree on the rest.
fn common_geometries(files: &[&HashMap<String, String>]) -> Option<String> {
    let mut all = files.iter().map(|keys| {
        let mut geo: Value = serde_json::from_str(keys.get(GEOPARQUET_KEY)?).ok()?;
        for column in geo.get_mut("columns")?.as_object_mut()?.values_mut() {
            let column = column.as_object_mut()?;
            column.shift_remove("bbox");
            column.insert("geometry_types".to_owned(), Value::Array(Vec::new()));
        }
        Some(geo)
    });
    let first = all.next()??;
    all.all(|other| other.as_ref() == Some(&first)).then(|| first.to_string())
}
