//! The keys that other programs keep in a Parquet footer, and that an archive keeps in its schema.
//!
//! Some describe the columns or the rows, so they must follow when those change.

use std::collections::BTreeMap;

use arrow::datatypes::Schema;
use permafrost_format::types::GEOPARQUET_KEY;
use serde_json::Value;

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
