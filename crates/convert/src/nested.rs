//! Changing the fields and arrays inside a nested type.

use std::slice;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use permafrost_format::Result;

/// The fields that a type holds directly. A dictionary's entries are not a field.
pub(crate) fn children(data_type: &DataType) -> &[FieldRef] {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            slice::from_ref(item)
        }
        FixedSizeList(item, _) | Map(item, _) | RunEndEncoded(_, item) => slice::from_ref(item),
        Struct(fields) => fields,
        _ => &[],
    }
}

/// Replaces each of the [`children`] of a field.
pub(crate) fn map_children(
    field: &Field,
    child: &mut dyn FnMut(&FieldRef) -> Result<FieldRef>,
) -> Result<Field> {
    use DataType::*;
    let data_type = match field.data_type() {
        List(item) => List(child(item)?),
        LargeList(item) => LargeList(child(item)?),
        ListView(item) => ListView(child(item)?),
        LargeListView(item) => LargeListView(child(item)?),
        FixedSizeList(item, size) => FixedSizeList(child(item)?, *size),
        Map(entry, sorted) => Map(child(entry)?, *sorted),
        Struct(fields) => Struct(fields.iter().map(child).collect::<Result<_>>()?),
        RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), child(values)?),
        leaf => leaf.clone(),
    };
    Ok(field.clone().with_data_type(data_type))
}

/// Replaces each field that holds no other, depth first. That is also the order of Parquet's columns.
pub(crate) fn map_leaves(
    field: &FieldRef,
    change: &mut dyn FnMut(Field) -> Result<Field>,
) -> Result<FieldRef> {
    let changed = match field.data_type() {
        DataType::Dictionary(key, values) => {
            let entries = Arc::new(Field::clone(field).with_data_type(DataType::clone(values)));
            let entries = map_leaves(&entries, change)?;
            let values = Box::new(entries.data_type().clone());
            Field::clone(&entries).with_data_type(DataType::Dictionary(key.clone(), values))
        }
        leaf if children(leaf).is_empty() => change(Field::clone(field))?,
        _ => map_children(field, &mut |child| map_leaves(child, change))?,
    };
    Ok(Arc::new(changed))
}

/// Gives an array a type of the same structure. `convert` is called for each leaf that differs.
pub(crate) fn with_leaves_of(
    array: &ArrayRef,
    data_type: &DataType,
    convert: &dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    if array.data_type() == data_type {
        return Ok(array.clone());
    }
    let child_types: Vec<&DataType> = match data_type {
        DataType::Dictionary(_, values) => vec![values],
        DataType::RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        other => children(other).iter().map(|child| child.data_type()).collect(),
    };
    if child_types.is_empty() {
        return convert(array, data_type);
    }
    let data = array.to_data();
    let converted = data.child_data().iter().zip(child_types).map(|(child, child_type)| {
        Ok(with_leaves_of(&make_array(child.clone()), child_type, convert)?.to_data())
    });
    let converted: Vec<ArrayData> = converted.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().data_type(data_type.clone()).child_data(converted).build()?))
}
