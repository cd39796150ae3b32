//! One dictionary for each column of an Arrow file, where each chunk has its own.

use std::collections::HashMap;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, RecordBatch, UInt64Array, make_array};
use arrow::compute::{CastOptions, cast_with_options, concat, take};
use arrow::datatypes::{DataType, Schema};
use arrow::row::{RowConverter, SortField};
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, Result};

/// The dictionaries of a schema, in the order of a walk through its arrays.
#[derive(Default)]
pub struct Dictionaries(Vec<SharedDictionary>);

/// All the entries that one column has had.
struct SharedDictionary {
    converter: RowConverter,
    codes: HashMap<Vec<u8>, u64>,
    parts: Vec<ArrayRef>,
}

impl Dictionaries {
    pub fn are_in(schema: &Schema) -> bool {
        schema
            .flattened_fields()
            .iter()
            .any(|field| matches!(field.data_type(), DataType::Dictionary(..)))
    }

    pub fn collect(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rewrite(batch, &|shared, array| {
            shared.recode(array.as_any_dictionary().values()).map(|_| array.to_data())
        })
        .map(drop)
    }

    /// Points a batch at the dictionaries that were collected from all the batches.
    pub(super) fn apply(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.0.is_empty() {
            Ok(batch.clone())
        } else {
            self.rewrite(batch, &SharedDictionary::apply)
        }
    }

    fn rewrite(
        &mut self,
        batch: &RecordBatch,
        change: &dyn Fn(&mut SharedDictionary, &ArrayRef) -> Result<ArrayData>,
    ) -> Result<RecordBatch> {
        let mut seen = 0;
        let columns =
            batch.columns().iter().zip(batch.schema_ref().fields()).map(|(column, field)| {
                self.walk(column.to_data(), &mut seen, change)
                    .map(make_array)
                    .map_err(|error| error.in_column(field.name()))
            });
        Ok(RecordBatch::try_new(batch.schema(), columns.collect::<Result<_>>()?)?)
    }

    fn walk(
        &mut self,
        data: ArrayData,
        seen: &mut usize,
        change: &dyn Fn(&mut SharedDictionary, &ArrayRef) -> Result<ArrayData>,
    ) -> Result<ArrayData> {
        if let DataType::Dictionary(_, values) = data.data_type() {
            if *seen == self.0.len() {
                let converter = RowConverter::new(vec![SortField::new(values.as_ref().clone())])?;
                self.0.push(SharedDictionary {
                    converter,
                    codes: HashMap::new(),
                    parts: Vec::new(),
                });
            }
            *seen += 1;
            return change(&mut self.0[*seen - 1], &make_array(data));
        }
        if data.child_data().is_empty() {
            return Ok(data);
        }
        let children = data
            .child_data()
            .iter()
            .map(|child| self.walk(child.clone(), seen, change))
            .collect::<Result<_>>()?;
        Ok(data.into_builder().child_data(children).build()?)
    }
}

impl SharedDictionary {
    /// The shared code of each of `entries`, adding those that are new.
    fn recode(&mut self, entries: &ArrayRef) -> Result<UInt64Array> {
        let mut new = Vec::new();
        let rows = self.converter.convert_columns(std::slice::from_ref(entries))?;
        let codes = rows.iter().enumerate().map(|(position, row)| {
            let next = self.codes.len() as u64;
            *self.codes.entry(row.as_ref().to_vec()).or_insert_with(|| {
                new.push(position as u64);
                next
            })
        });
        let codes = UInt64Array::from(codes.collect::<Vec<_>>());
        if !new.is_empty() || self.parts.is_empty() {
            self.parts.push(take(entries, &UInt64Array::from(new), None)?);
        }
        Ok(codes)
    }

    fn apply(&mut self, array: &ArrayRef) -> Result<ArrayData> {
        let dictionary = array.as_any_dictionary();
        let keys = take(&self.recode(dictionary.values())?, dictionary.keys(), None)?;
        if self.parts.len() > 1 {
            self.parts = vec![concat(&self.parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?];
        }
        let keys = cast_with_options(&keys, dictionary.keys().data_type(), &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(|_| Error::input("its dictionaries together have more entries than its keys can number; unfreeze to .parquet"))?;
        Ok(keys
            .to_data()
            .into_builder()
            .data_type(array.data_type().clone())
            .child_data(vec![self.parts[0].to_data()])
            .build()?)
    }
}
