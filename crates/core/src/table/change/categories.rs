//! Erasing values from the lists of categories that pandas and Polars leave in a field's metadata.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use permafrost_format::options::ReadOptions;
use permafrost_format::types::{CATEGORIES_KEY, ENUM_KEYS, field_without_value_lists};
use permafrost_format::{Result, compacted};

use super::Removal;
use crate::file::ChunkReader;
use crate::store::Workers;

/// By column, the spellings of the values that only erased rows have.
#[derive(Default)]
pub(in crate::table) struct Erased(HashMap<String, HashSet<String>>);

impl Erased {
    /// `removals` are all the files of a table, whether they lose rows or not.
    pub(in crate::table) async fn by(removals: &[Removal], read: &ReadOptions) -> Result<Self> {
        let fields = removals.iter().flat_map(|it| it.archive.description.header.schema.fields());
        let listing = fields.filter(|field| field_without_value_lists(field) != **field);
        let mut erased = Self::default();
        for name in listing.map(|field| field.name()).collect::<HashSet<_>>() {
            let mut values = HashSet::new();
            for removal in removals.iter().filter(|removal| removal.loses_rows()) {
                visit(removal, name, false, read, |value| _ = values.insert(value)).await?;
            }
            for removal in removals {
                if !values.is_empty() {
                    visit(removal, name, true, read, |value| _ = values.remove(&value)).await?;
                }
            }
            erased.0.extend((!values.is_empty()).then(|| (name.clone(), values)));
        }
        Ok(erased)
    }

    /// `schema` without them.
    pub(in crate::table) fn remove_from(&self, schema: &SchemaRef) -> SchemaRef {
        let edit = |field: &FieldRef| match self.0.get(field.name()) {
            // What cannot be edited may hold an erased value, so it goes whole.
            Some(values) => {
                without(field, values).unwrap_or_else(|| field_without_value_lists(field))
            }
            None => field.clone(),
        };
        let fields = Vec::from_iter(schema.fields().iter().map(edit));
        Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
    }
}

/// Gives `take` a column's values in the rows that stay, or in those that go.
async fn visit(
    removal: &Removal,
    name: &str,
    stays: bool,
    read: &ReadOptions,
    mut take: impl FnMut(String),
) -> Result<()> {
    let description = &removal.archive.description;
    let Ok(column) = description.header.schema.index_of(name) else { return Ok(()) };
    let reader =
        ChunkReader::new(removal.archive.clone(), vec![column], read, Workers::shared()?).await?;
    for chunk in (0..description.chunks.len()).filter(|&it| stays || removal.touches(it)) {
        let values = spellings(reader.read(chunk).await?.column(0))?.into_iter().enumerate();
        values.filter(|(row, _)| removal.keeps(chunk, *row) == stays).for_each(|(_, it)| take(it));
    }
    Ok(())
}

fn spellings(array: &dyn Array) -> Result<Vec<String>> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("\0"))?;
    Ok((0..array.len()).map(|row| formatter.value(row).to_string()).collect())
}

fn without(field: &FieldRef, erased: &HashSet<String>) -> Option<FieldRef> {
    let mut metadata = field.metadata().clone();
    for (key, list) in &mut metadata {
        match key.as_str() {
            CATEGORIES_KEY => *list = categories_without(list, erased)?,
            key if ENUM_KEYS.contains(&key) => *list = enum_without(list, erased)?,
            _ => {}
        }
    }
    let has_inner_lists = field_without_value_lists(field).data_type() != field.data_type();
    (!has_inner_lists).then(|| Arc::new(Field::clone(field).with_metadata(metadata)))
}

fn categories_without(stored: &str, erased: &HashSet<String>) -> Option<String> {
    let bytes = hex::decode(stored).ok()?;
    // Arrow's reader panics on some malformed streams.
    let batch = std::panic::catch_unwind(|| {
        StreamReader::try_new(bytes.as_slice(), None).ok()?.next()?.ok()
    });
    let categories: RecordBatch = batch.ok()?.filter(|batch| batch.num_columns() == 1)?;
    let listed = spellings(categories.column(0)).ok()?;
    let stays = BooleanArray::from_iter(listed.iter().map(|it| Some(!erased.contains(it))));
    if stays.false_count() == 0 {
        return Some(stored.to_owned());
    }
    let left = compacted(&filter_record_batch(&categories, &stays).ok()?).ok()?;
    let mut writer = StreamWriter::try_new(Vec::new(), left.schema_ref()).ok()?;
    writer.write(&left).ok()?;
    writer.into_inner().ok().map(hex::encode)
}

fn enum_without(mut stored: &str, erased: &HashSet<String>) -> Option<String> {
    let mut left = String::new();
    while !stored.is_empty() {
        let (length, rest) = stored.split_once(';')?;
        let value;
        (value, stored) = rest.split_at_checked(length.parse().ok()?)?;
        if !erased.contains(value) {
            left.extend([length, ";", value]);
        }
    }
    Some(left)
}
