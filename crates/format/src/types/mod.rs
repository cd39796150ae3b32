//! The one rule for types: which holds the values of several, and the cast that changes none.
//!
//! Files that are frozen together, files that join a folder, the archives of a query and the sides
//! of a comparison all ask here.
//!
//! | Function | Job |
//! |---|---|
//! | [`widen`] | The narrowest type that holds every value of two others |
//! | [`unify`], [`unify_all`] | That, or else a type that holds the values that there are |
//! | [`decimal_for`] | What floats count as beside decimals, before they are unified |
//! | [`cast_exactly`] | The values in the chosen type, or nothing |
//! | [`common_metadata`] | What the schemas of several files say of them all |

mod cast;
mod conform;
mod metadata;
mod numbers;
mod unify;
mod widen;

use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field, FieldRef, SchemaRef};
pub use cast::{Cast, are_empty_objects, cast_exactly, round_trip, to_table_type};
pub use conform::Conformer;
pub use metadata::{
    CATEGORIES_KEY, ENUM_KEYS, GEOPARQUET_KEY, PANDAS_KEY, check_same_periods, common_metadata,
    field_without_value_lists, without_value_lists,
};
pub use numbers::{decimal, decimal_for, digits, integer_range};
pub use unify::{becomes_text, unify, unify_all};
pub use widen::{is_widening, widen};

/// What existing archives say about the files that are to join them.
#[derive(Clone, Debug)]
pub struct Precedent {
    /// A column takes its type from here if that holds its values, and otherwise a wider one. The
    /// type `Null` leaves a column free, as suits one in which the archives have no value.
    pub schema: SchemaRef,
    /// How their sources were read. `decimal` and `date_order` settle what a file leaves open.
    pub settings: BTreeMap<String, String>,
    /// The column that gets each row's file name, unless the files have it themselves.
    pub source_column: Option<String>,
}

/// Whether a field is text that spells JSON values.
pub fn is_json(field: &Field) -> bool {
    field.extension_type_name() == Some("arrow.json") && field.data_type().is_string()
}

/// Whether the values are text, however they are encoded.
pub fn is_text(data_type: &DataType) -> bool {
    value_type(data_type).is_string()
}

/// Whether the type is bytes of any length.
pub fn is_bytes(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

/// The type of the values, however they are encoded.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        other => other,
    }
}

/// The items of any kind of list.
pub fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => Some(item),
        FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

fn is_binary(data_type: &DataType) -> bool {
    is_bytes(data_type) || matches!(data_type, DataType::FixedSizeBinary(_))
}

/// Writers name a map's keys and values as they like, so these go by position.
fn key_and_value(entries: &Field) -> Option<(&FieldRef, &FieldRef)> {
    match entries.data_type() {
        DataType::Struct(fields) if fields.len() == 2 => Some((&fields[0], &fields[1])),
        _ => None,
    }
}
