//! The keys that other programs keep in a Parquet footer, and that an archive keeps in its schema.
//!
//! Some describe the columns or the rows, so they must follow when those change.

use std::collections::{BTreeMap, HashMap};

use arrow::datatypes::Schema;
use serde_json::Value;

use crate::pandas::PANDAS_KEY;

const GEOPARQUET_KEY: &str = "geo";
/// Spark and Avro trust their own copy of the schema over the file's.
const SCHEMA_KEYS: [&str; 3] =
    ["org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "avro.schema"];

/// The metadata of `schema`, without what describes columns that it lacks.
pub(crate) fn footer_keys(schema: &Schema) -> BTreeMap<String, String> {
    let kept = schema.metadata().iter().filter_map(|(key, value)| {
        let value = match key.as_str() {
            GEOPARQUET_KEY => with_geometries_of(schema, value)?,
            key if SCHEMA_KEYS.contains(&key) && names_other_columns(value, schema) => return None,
            _ => value.clone(),
        };
        Some((key.clone(), value))
    });
    kept.collect()
}

/// The keys that are true of several files together.
pub(crate) fn common_keys(files: &[&HashMap<String, String>]) -> HashMap<String, String> {
    let Some((first, others)) = files.split_first() else { return HashMap::new() };
    let kept = first.iter().filter_map(|(key, value)| {
        let is_common = others.iter().all(|other| other.get(key) == Some(value));
        let value = match key.as_str() {
            _ if is_common => value.clone(),
            // It differs by the number of rows, and names the columns that are the index.
            PANDAS_KEY => value.clone(),
            GEOPARQUET_KEY => common_geometries(files)?,
            _ => return None,
        };
        Some((key.clone(), value))
    });
    kept.collect()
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

fn names_other_columns(json: &str, schema: &Schema) -> bool {
    let copy: Value = serde_json::from_str(json).unwrap_or_default();
    let names = schema.fields().iter().map(|field| Some(field.name().as_str()));
    copy["fields"]
        .as_array()
        .is_some_and(|fields| !fields.iter().map(|field| field["name"].as_str()).eq(names))
}

/// GeoParquet's metadata for the geometry columns that are left, if any are.
fn with_geometries_of(schema: &Schema, json: &str) -> Option<String> {
    let mut geo: Value = serde_json::from_str(json).unwrap_or_default();
    let is_left = |name: &str| schema.column_with_name(name).is_some();
    let columns = geo.get_mut("columns").and_then(Value::as_object_mut);
    let Some(columns) = columns.filter(|columns| !columns.keys().all(|name| is_left(name))) else {
        return Some(json.to_owned());
    };
    columns.retain(|name, _| is_left(name));
    let first = columns.keys().next()?.clone();
    if !geo["primary_column"].as_str().is_some_and(is_left) {
        geo["primary_column"] = first.into();
    }
    Some(geo.to_string())
}
