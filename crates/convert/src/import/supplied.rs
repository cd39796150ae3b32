//! Columns that come from where a file lies, and not from what it holds.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{DataType, Field};
use permafrost_core::store::FolderKey;
use permafrost_format::{Error, ErrorExt, Result};

use super::SourceFile;
use super::cast::cast_as_input;
use super::target::Targets;

/// A column of the table, and the value that it has in every row of one file.
pub(super) type Constant = (usize, Option<String>);

/// The names of the `key=value` folders of `files`, outermost first.
pub(super) fn key_columns(files: &[SourceFile]) -> Vec<&str> {
    let mut names = Vec::new();
    for key in files.iter().flat_map(SourceFile::keys) {
        if !names.contains(&key.column.as_str()) {
            names.push(&key.column);
        }
    }
    names
}

/// It has its target's type if that holds the values, and else the type of a folder's key.
pub(super) fn key_field(name: &str, files: &[SourceFile], targets: &Targets) -> Field {
    let keys = files.iter().flat_map(SourceFile::keys).filter(|key| key.column == name);
    let values: StringArray = keys.map(|key| key.value.as_deref()).collect();
    let own = match FolderKey::are_integers(values.iter().flatten()) {
        true => DataType::Int64,
        false => DataType::Utf8,
    };
    let field = |data_type: &DataType| Field::new(name, data_type.clone(), true);
    let values: ArrayRef = Arc::new(values);
    let target = targets.of(name).filter(|target| {
        target.is_declared
            || cast_as_input(&values, &field(&DataType::Utf8), &field(target.data_type())).is_some()
    });
    field(target.map_or(&own, |target| target.data_type()))
}

pub(super) fn repeated(value: Option<&str>, field: &Field, rows: usize) -> Result<ArrayRef> {
    let texts: ArrayRef = Arc::new(StringArray::from_iter(repeat_n(value, rows)));
    cast_as_input(&texts, &Field::new("", DataType::Utf8, true), field).ok_or_else(|| {
        let message = format!("its folder's value does not fit the type {}", field.data_type());
        Error::input(message).in_column(field.name())
    })
}
