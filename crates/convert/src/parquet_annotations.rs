//! Parquet's logical types that no Arrow type stands for, kept in the metadata of their fields.
//!
//! UUID and JSON become Arrow's extensions of those names. The others get a key of our own.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use parquet::basic::{ConvertedType, EdgeInterpolationAlgorithm, LogicalType};
use parquet::errors::ParquetError;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use permafrost_format::Result;
use serde::{Deserialize, Serialize};

use crate::json_text::{self, JSON, with_extension};
use crate::nested::{children, map_children};

const UUID: &str = "arrow.uuid";
/// Holds an [`Annotation`] as JSON.
const ANNOTATION_KEY: &str = "permafrost:parquet_type";
/// The `parquet` crate writes a time of day as UTC if its field has this key, but never sets it.
const UTC_TIME_KEY: &str = "adjusted_to_utc";
/// In the order of their numbers in the Parquet format.
const EDGE_ALGORITHMS: [EdgeInterpolationAlgorithm; 5] = {
    use EdgeInterpolationAlgorithm::*;
    [SPHERICAL, VINCENTY, THOMAS, ANDOYER, KARNEY]
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Annotation {
    Enum,
    Bson,
    Variant { version: Option<i8> },
    Geometry { crs: Option<String> },
    Geography { crs: Option<String>, edges: Option<usize> },
}

/// Where a field is in both kinds of schema, which nest lists differently: the number of its first
/// column, and its name if it is a group.
type Position = (usize, Option<String>);

/// `schema`, with the annotations of the Parquet file that it was made from.
pub(crate) fn annotated_fields(schema: &Schema, parquet: &SchemaDescriptor) -> Result<Schema> {
    let mut annotations = HashMap::new();
    let mut column = 0;
    for node in parquet.root_schema().get_fields() {
        collect_annotations(node, &mut column, &mut annotations);
    }
    map_fields(schema, &mut |field, position| match annotations.get(&position) {
        Some(logical) => annotate(field, logical),
        None => field,
    })
}

/// `parquet`, with the annotations of the Arrow schema that it was made from.
pub(crate) fn annotated_columns(
    parquet: &SchemaDescriptor,
    schema: &Schema,
) -> Result<SchemaDescriptor> {
    let mut annotations = HashMap::new();
    map_fields(schema, &mut |field, position| {
        annotations.extend(logical_type(&field).map(|logical| (position, logical)));
        field
    })?;
    let mut column = 0;
    let nodes = parquet.root_schema().get_fields().iter();
    let nodes = nodes.map(|node| annotate_node(node, &mut column, &annotations)).collect();
    let root = Type::GroupType {
        basic_info: parquet.root_schema().get_basic_info().clone(),
        fields: nodes,
    };
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

fn annotate(mut field: Field, logical: &LogicalType) -> Field {
    let annotation = match logical.clone() {
        LogicalType::Uuid | LogicalType::Json if field.extension_type_name().is_some() => {
            return field;
        }
        LogicalType::Uuid => return with_extension(field, UUID),
        LogicalType::Json => return with_extension(field, JSON),
        LogicalType::Time(time) if time.is_adjusted_to_u_t_c => {
            field.metadata_mut().insert(UTC_TIME_KEY.to_owned(), String::new());
            return field;
        }
        LogicalType::Enum => Annotation::Enum,
        LogicalType::Bson => Annotation::Bson,
        LogicalType::Variant(variant) => {
            Annotation::Variant { version: variant.specification_version }
        }
        LogicalType::Geometry(geometry) => Annotation::Geometry { crs: geometry.crs },
        LogicalType::Geography(geography) => {
            let edges = EDGE_ALGORITHMS.iter().position(|&one| Some(one) == geography.algorithm);
            Annotation::Geography { crs: geography.crs, edges }
        }
        _ => return field,
    };
    let json = serde_json::to_string(&annotation).unwrap_or_default();
    field.metadata_mut().insert(ANNOTATION_KEY.to_owned(), json);
    field
}

fn logical_type(field: &Field) -> Option<LogicalType> {
    if json_text::is_marked(field) {
        return Some(LogicalType::Json);
    }
    if field.extension_type_name() == Some(UUID) {
        return Some(LogicalType::Uuid);
    }
    Some(match serde_json::from_str(field.metadata().get(ANNOTATION_KEY)?).ok()? {
        Annotation::Enum => LogicalType::Enum,
        Annotation::Bson => LogicalType::Bson,
        Annotation::Variant { version } => LogicalType::variant(version),
        Annotation::Geometry { crs } => LogicalType::geometry(crs),
        Annotation::Geography { crs, edges } => {
            LogicalType::geography(crs, edges.and_then(|edges| EDGE_ALGORITHMS.get(edges).copied()))
        }
    })
}

/// Changes each leaf and each struct.
fn map_fields(schema: &Schema, change: &mut dyn FnMut(Field, Position) -> Field) -> Result<Schema> {
    fn visit(
        field: &FieldRef,
        column: &mut usize,
        change: &mut dyn FnMut(Field, Position) -> Field,
    ) -> Result<FieldRef> {
        let first = *column;
        let field = map_children(field, &mut |child| visit(child, column, change))?;
        Ok(Arc::new(if children(field.data_type()).is_empty() {
            *column += 1;
            change(field, (first, None))
        } else if matches!(field.data_type(), DataType::Struct(_)) {
            let name = field.name().clone();
            change(field, (first, Some(name)))
        } else {
            field
        }))
    }
    let mut column = 0;
    let fields = schema.fields().iter().map(|field| visit(field, &mut column, change));
    Ok(Schema::new_with_metadata(fields.collect::<Result<Vec<_>>>()?, schema.metadata().clone()))
}

fn position_of(node: &Type, column: &mut usize) -> Position {
    let position = (*column, node.is_group().then(|| node.name().to_owned()));
    *column += usize::from(node.is_primitive());
    position
}

fn collect_annotations(
    node: &Type,
    column: &mut usize,
    found: &mut HashMap<Position, LogicalType>,
) {
    let position = position_of(node, column);
    let info = node.get_basic_info();
    // Older writers set only the converted type.
    let logical = info.logical_type_ref().cloned().or(match info.converted_type() {
        ConvertedType::JSON => Some(LogicalType::Json),
        ConvertedType::BSON => Some(LogicalType::Bson),
        ConvertedType::ENUM => Some(LogicalType::Enum),
        _ => None,
    });
    found.extend(logical.map(|logical| (position, logical)));
    if node.is_group() {
        node.get_fields().iter().for_each(|child| collect_annotations(child, column, found));
    }
}

fn annotate_node(
    node: &TypePtr,
    column: &mut usize,
    annotations: &HashMap<Position, LogicalType>,
) -> TypePtr {
    let logical = annotations.get(&position_of(node, column));
    let mut node = Type::clone(node);
    if let Type::GroupType { fields, .. } = &mut node {
        *fields = fields.iter().map(|child| annotate_node(child, column, annotations)).collect();
    }
    // A query may have changed a column's type and left its metadata, which then no longer applies.
    let annotated = logical.and_then(|logical| with_logical_type(&node, logical).ok());
    Arc::new(annotated.unwrap_or(node))
}

fn with_logical_type(node: &Type, logical: &LogicalType) -> Result<Type, ParquetError> {
    let info = node.get_basic_info();
    let id = info.has_id().then(|| info.id());
    match node {
        Type::PrimitiveType { physical_type, type_length, .. } => {
            Type::primitive_type_builder(info.name(), *physical_type)
                .with_length(*type_length)
                .with_repetition(info.repetition())
                .with_logical_type(Some(logical.clone()))
                .with_id(id)
                .build()
        }
        Type::GroupType { fields, .. } if matches!(logical, LogicalType::Variant(_)) => {
            Type::group_type_builder(info.name())
                .with_fields(fields.clone())
                .with_repetition(info.repetition())
                .with_logical_type(Some(logical.clone()))
                .with_id(id)
                .build()
        }
        Type::GroupType { .. } => Ok(node.clone()),
    }
}
