//! One dictionary for each column of an Arrow file, where each chunk has its own.

use std::collections::HashMap;
use std::{mem, slice};

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, RecordBatch, UInt64Array, make_array};
use arrow::compute::{CastOptions, cast_with_options, concat, take};
use arrow::datatypes::{DataType, Schema};
use arrow::row::{RowConverter, Rows, SortField};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result, compacted, compacted_array};

/// The dictionaries of a schema, in the order of a walk through its arrays.
#[derive(Default)]
pub struct Dictionaries(Vec<SharedDictionary>);

/// The entries of one column that the exported rows use.
struct SharedDictionary {
    converter: RowConverter,
    /// Where each entry was first seen, whether used or not. An ordered dictionary depends on it.
    ranks: HashMap<Vec<u8>, usize>,
    /// The position of each used entry among the `parts`, and in the end among the `entries`.
    codes: HashMap<Vec<u8>, u64>,
    parts: Vec<ArrayRef>,
    /// The parts joined and sorted by rank, once the last batch has been collected.
    entries: Option<ArrayRef>,
}

impl Dictionaries {
    pub fn are_in(schema: &Schema) -> bool {
        schema
            .flattened_fields()
            .iter()
            .any(|field| matches!(field.data_type(), DataType::Dictionary(..)))
    }

    pub fn collect(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rewrite(batch, &SharedDictionary::rank)?;
        self.rewrite(&compacted(batch)?, &SharedDictionary::add).map(drop)
    }

    /// Points a compacted batch at the dictionaries that were collected from all the batches.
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
                self.0.push(SharedDictionary::new(converter));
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
    fn new(converter: RowConverter) -> Self {
        let (ranks, codes) = (HashMap::new(), HashMap::new());
        Self { converter, ranks, codes, parts: Vec::new(), entries: None }
    }

    /// A dictionary's entries as bytes that can be compared.
    fn rows_of(&self, array: &ArrayRef) -> Result<Rows> {
        Ok(self.converter.convert_columns(slice::from_ref(array.as_any_dictionary().values()))?)
    }

    fn rank(&mut self, array: &ArrayRef) -> Result<ArrayData> {
        for row in self.rows_of(array)?.iter() {
            if !self.ranks.contains_key(row.as_ref()) {
                self.ranks.insert(row.as_ref().to_vec(), self.ranks.len());
            }
        }
        Ok(array.to_data())
    }

    fn add(&mut self, array: &ArrayRef) -> Result<ArrayData> {
        let mut new = Vec::new();
        for (position, row) in self.rows_of(array)?.iter().enumerate() {
            if !self.codes.contains_key(row.as_ref()) {
                self.codes.insert(row.as_ref().to_vec(), self.codes.len() as u64);
                new.push(position as u64);
            }
        }
        if !new.is_empty() || self.parts.is_empty() {
            let part = take(array.as_any_dictionary().values(), &UInt64Array::from(new), None)?;
            self.parts.push(compacted_array(&part)?);
        }
        Ok(array.to_data())
    }

    fn sorted_entries(&mut self) -> Result<ArrayRef> {
        let mut codes: Vec<_> = self.codes.iter_mut().collect();
        codes.sort_by_cached_key(|(row, _)| self.ranks.get(*row).copied());
        let renumbered = codes.into_iter().zip(0..).map(|((_, code), new)| mem::replace(code, new));
        let order = UInt64Array::from_iter_values(renumbered);
        let parts = mem::take(&mut self.parts);
        Ok(take(&concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?, &order, None)?)
    }

    fn apply(&mut self, array: &ArrayRef) -> Result<ArrayData> {
        let entries = match self.entries.clone() {
            Some(entries) => entries,
            None => self.sorted_entries()?,
        };
        self.entries = Some(entries.clone());
        let rows = self.rows_of(array)?;
        let codes: Option<Vec<u64>> =
            rows.iter().map(|row| self.codes.get(row.as_ref()).copied()).collect();
        let codes = codes.ok_or_else(|| {
            Error::new(ErrorKind::Changed, "the rows changed between the two passes of the export")
        })?;
        let own_keys = array.as_any_dictionary().keys();
        let keys = take(&UInt64Array::from(codes), own_keys, None)?;
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let keys = cast_with_options(&keys, own_keys.data_type(), &strict).map_err(|_| {
            Error::input(
                "its dictionaries together have more entries than its keys can number; \
                 unfreeze to .parquet",
            )
        })?;
        let builder = keys.to_data().into_builder().data_type(array.data_type().clone());
        Ok(builder.child_data(vec![entries.to_data()]).build()?)
    }
}
