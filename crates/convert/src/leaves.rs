//! Changing the types at the leaves of a nested type.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use permafrost_core::Result;

/// Replaces each type that holds no other, depth first. That is also the order of Parquet's columns.
pub(crate) fn map_leaves(
    field: &FieldRef,
    change: &mut dyn FnMut(&DataType) -> Result<DataType>,
) -> Result<FieldRef> {
    use DataType::*;
    let mut child = |child: &FieldRef| map_leaves(child, change);
    let data_type = match field.data_type() {
        List(item) => List(child(item)?),
        LargeList(item) => LargeList(child(item)?),
        ListView(item) => ListView(child(item)?),
        LargeListView(item) => LargeListView(child(item)?),
        FixedSizeList(item, size) => FixedSizeList(child(item)?, *size),
        Map(entry, sorted) => Map(child(entry)?, *sorted),
        Struct(fields) => Struct(fields.iter().map(child).collect::<Result<_>>()?),
        RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), child(values)?),
        Dictionary(key, values) => {
            let values = child(&Arc::new(Field::new("", values.as_ref().clone(), true)))?;
            Dictionary(key.clone(), Box::new(values.data_type().clone()))
        }
        leaf => change(leaf)?,
    };
    Ok(Arc::new(field.as_ref().clone().with_data_type(data_type)))
}
