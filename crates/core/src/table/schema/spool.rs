//! Tables that come one after another, each with types of its own, as one table.

use std::io::{Read, Seek, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use permafrost_format::types::{
    Conformer, becomes_text, check_same_periods, common_metadata, is_text, unify_all,
};
use permafrost_format::{Error, ErrorExt, Result};

use super::evidence::shown_by;
use crate::store::{Scratch, TemporaryFile};

/// The last batch may change a column's type, so all wait in an encrypted temporary file.
pub struct Spool {
    file: TemporaryFile,
    /// The bytes of each batch.
    lengths: Vec<usize>,
    /// Those that differ from the one before.
    schemas: Vec<SchemaRef>,
    /// In the order first seen.
    columns: Vec<Column>,
}

struct Column {
    declared: FieldRef,
    /// The distinct fields that its values have shown.
    shown: Vec<FieldRef>,
    batches: usize,
}

impl Spool {
    /// An empty one.
    pub fn new(scratch: &Scratch) -> Result<Self> {
        let (lengths, schemas, columns) = Default::default();
        Ok(Self { file: scratch.file()?, lengths, schemas, columns })
    }

    /// Adds rows. Their columns match those of the others by name.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        for (place, (field, array)) in
            batch.schema_ref().fields().iter().zip(batch.columns()).enumerate()
        {
            let is_it = |column: &Column| column.declared.name() == field.name();
            let usual = Some(place).filter(|&place| self.columns.get(place).is_some_and(is_it));
            let place =
                usual.or_else(|| self.columns.iter().position(is_it)).unwrap_or_else(|| {
                    self.columns.push(Column {
                        declared: field.clone(),
                        shown: Vec::new(),
                        batches: 0,
                    });
                    self.columns.len() - 1
                });
            let (column, shown) = (&mut self.columns[place], shown_by(array, field, false)?);
            column.batches += 1;
            if !column.shown.contains(&shown) {
                column.shown.push(shown);
            }
        }
        if self.schemas.last() != Some(batch.schema_ref()) {
            self.schemas.push(batch.schema());
        }

        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        let bytes = zstd::bulk::compress(&writer.into_inner()?, 1)?;
        self.file.write_all(&bytes)?;
        self.lengths.push(bytes.len());
        Ok(())
    }

    /// The schema that holds all the batches, without the column `left_out`, and those batches.
    pub fn finish(
        mut self,
        left_out: Option<&str>,
    ) -> Result<(SchemaRef, impl Iterator<Item = Result<RecordBatch>> + Send + use<>)> {
        self.columns.retain(|column| Some(column.declared.name().as_str()) != left_out);
        self.count_floats_as_decimals()?;
        let fields = self.columns.iter().map(|column| self.field_of(column));
        let metadata = common_metadata(&Vec::from_iter(self.schemas.iter().map(AsRef::as_ref)));
        let schema =
            Arc::new(Schema::new_with_metadata(fields.collect::<Result<Vec<_>>>()?, metadata));

        self.file.rewind()?;
        let conformer = Conformer::new(schema.clone());
        let Self { mut file, lengths, .. } = self;
        Ok((
            schema,
            lengths.into_iter().map(move |length| conformer.apply(&read(&mut file, length)?)),
        ))
    }

    /// As in a table of archives, floats beside decimals count by their digits.
    fn count_floats_as_decimals(&mut self) -> Result<()> {
        let is_mixed = |column: &&mut Column| {
            let has =
                |test: fn(&DataType) -> bool| column.shown.iter().any(|it| test(it.data_type()));
            has(DataType::is_decimal) && has(DataType::is_floating) && !has(is_text)
        };
        let mut mixed: Vec<&mut Column> = self.columns.iter_mut().filter(is_mixed).collect();
        mixed.iter_mut().for_each(|column| column.shown.clear());
        self.file.rewind()?;
        for &length in self.lengths.iter().take(if mixed.is_empty() { 0 } else { usize::MAX }) {
            let batch = read(&mut self.file, length)?;
            for column in &mut mixed {
                if let Some((place, field)) =
                    batch.schema_ref().fields().find(column.declared.name())
                {
                    column.shown.push(shown_by(batch.column(place), field, true)?);
                }
            }
        }
        Ok(())
    }

    fn field_of(&self, Column { declared, shown, batches }: &Column) -> Result<Field> {
        check_same_periods(shown)?;
        let merged = unify_all(shown).map_err(|places| {
            let [one, other] = places.map(|place| shown[place].data_type());
            let message =
                format!("it is {one} in one frame but {other} in another, and no type holds both");
            Error::input(message).in_column(declared.name())
        })?;
        if shown.iter().any(|own| becomes_text(own.data_type(), merged.data_type())) {
            log::warn!(
                "column {:?} is stored as text, as its frames differ in type",
                declared.name()
            );
        }
        // A part without values has the type that it was declared with, where that fits the rest.
        let has_one_type = self.schemas.iter().all(|schema| schema.fields()[..].contains(declared));
        let field = if has_one_type || merged.data_type().is_null() { declared } else { &merged };
        let may_lack = *batches < self.lengths.len() || shown.iter().any(|it| it.is_nullable());
        Ok(Field::clone(field).with_nullable(field.is_nullable() || may_lack))
    }
}

fn read(file: &mut TemporaryFile, length: usize) -> Result<RecordBatch> {
    let mut bytes = vec![0; length];
    file.read_exact(&mut bytes)?;
    let batch = StreamReader::try_new(zstd::Decoder::new(bytes.as_slice())?, None)?.next();
    Ok(batch.ok_or_else(|| Error::internal("a temporary file has lost its rows"))??)
}
