//! Checking and decoding one chunk. Nothing else turns stored bytes into arrays.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::FilterPredicate;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use bytes::Bytes;

use crate::encoding::Coded;
use crate::error::{Error, ErrorExt, Layer, Result};
use crate::layout::{
    Access, ChunkColumns, ChunkInfo, Description, Digest, Fetch, Hasher, Header, check_digest,
    sha256,
};

/// What is hashed at a time, so that checking a large block takes little memory.
const HASHED_PIECE_BYTES: u64 = 1 << 20;

/// A chunk whose place is known, from the index or from a search.
#[derive(Clone, Copy)]
pub struct StoredChunk<'a> {
    pub header: &'a Header,
    pub ordinal: usize,
    pub info: &'a ChunkInfo,
    pub fetch: Fetch<'a>,
}

/// A chunk whose columns are fetched, checked and decoded as they are asked for.
pub struct OpenChunk<'a> {
    ordinal: usize,
    columns: Box<dyn ChunkColumns + 'a>,
}

/// Something that is wrong with a chunk's bytes.
pub struct Fault {
    /// The one column in whose block it lies, if it is confined to one.
    pub column: Option<usize>,
    pub error: Error,
}

impl<'a> StoredChunk<'a> {
    pub fn indexed(description: &'a Description, ordinal: usize, fetch: Fetch<'a>) -> Self {
        Self { header: &description.header, ordinal, info: &description.chunks[ordinal], fetch }
    }

    pub fn all_columns(self) -> Vec<usize> {
        (0..self.header.schema.fields().len()).collect()
    }

    /// Opens the chunk in order to decode some of `columns`.
    pub fn open(self, columns: &[usize], access: &Access) -> Result<OpenChunk<'a>> {
        let opened = self.header.open_chunk(self.ordinal, self.info, columns, access, self.fetch);
        let columns = opened.map_err(|error| error.in_layer(Layer::Chunk(self.ordinal)))?;
        Ok(OpenChunk { ordinal: self.ordinal, columns })
    }

    /// All the rows of `columns`, in that order.
    pub fn batch(self, columns: &[usize], access: &Access) -> Result<RecordBatch> {
        let mut arrays = Vec::with_capacity(columns.len());
        let mut chunk = self.open(columns, access)?;
        for &column in columns {
            arrays.push(chunk.column(column, None)?);
        }
        let schema = Arc::new(self.header.schema.project(columns)?);
        let options = RecordBatchOptions::new().with_row_count(Some(self.info.rows));
        RecordBatch::try_new_with_options(schema, arrays, &options)
            .map_err(|error| Error::damaged(error.to_string()).in_layer(Layer::Chunk(self.ordinal)))
    }

    /// The blocks of a format 2 chunk as they are stored, each checked against its digest.
    pub fn blocks(self) -> Result<Vec<(Bytes, Digest)>> {
        let read = || {
            let head = (self.fetch)(self.header.chunk_head(self.info))?;
            let checks = self.header.chunk_checks(self.ordinal, self.info, &head)?.into_iter();
            let checked = checks.map(|check| {
                let bytes = (self.fetch)(check.range)?;
                check_digest(sha256(&[&bytes]), &check.digest).map(|()| (bytes, check.digest))
            });
            checked.collect::<Result<_>>()
        };
        read().map_err(|error| error.in_layer(Layer::Chunk(self.ordinal)))
    }

    /// All the rows, with NULL in the columns that are lost, and which those are. `None` if every
    /// column is lost, or one whose type has no NULL.
    pub fn partial_batch(self, access: &Access) -> Result<Option<(RecordBatch, Vec<usize>)>> {
        let mut intact: Vec<Option<ArrayRef>> = vec![None; self.header.schema.fields().len()];
        self.decoding_faults(access, |column, array| {
            intact[column] = Some(array);
            Ok(())
        })?;
        let lost: Vec<usize> =
            (0..intact.len()).filter(|&column| intact[column].is_none()).collect();
        if lost.len() == intact.len() {
            return Ok(None);
        }
        let mut arrays = Vec::new();
        for (array, field) in intact.into_iter().zip(self.header.schema.fields()) {
            match array.or_else(|| nulls(field.data_type(), self.info.rows)) {
                Some(array) => arrays.push(array),
                None => return Ok(None),
            }
        }
        let schema = with_nullable(&self.header.schema, |column| lost.contains(&column));
        Ok(RecordBatch::try_new(schema, arrays).ok().map(|batch| (batch, lost)))
    }

    /// Checks every byte against its digest, and decodes nothing.
    pub fn digest_faults(self) -> Result<Vec<Fault>> {
        let head = (self.fetch)(self.header.chunk_head(self.info))?;
        let checks = match self.header.chunk_checks(self.ordinal, self.info, &head) {
            Ok(checks) => checks,
            Err(error) => return Ok(vec![Fault { column: None, error }]),
        };
        let mut faults = Vec::new();
        for check in checks {
            if let Err(error) = check_digest(self.digest_of(check.range)?, &check.digest) {
                faults.push(Fault { column: check.column, error });
            }
        }
        Ok(faults)
    }

    /// Decodes every column and gives it to `visit`, which may find fault with it too. Fails only
    /// for what is not the file's fault.
    pub fn decoding_faults(
        self,
        access: &Access,
        mut visit: impl FnMut(usize, ArrayRef) -> Result<()>,
    ) -> Result<Vec<Fault>> {
        let fault = |column: Option<usize>, error: Error| match error.is_fault_of_file() {
            true => Ok(Fault { column, error }),
            false => Err(error.in_layer(Layer::Chunk(self.ordinal))),
        };
        let columns = self.all_columns();
        let mut chunk = match self.open(&columns, access) {
            Ok(chunk) => chunk,
            Err(error) => return Ok(vec![fault(None, error)?]),
        };
        let mut faults = Vec::new();
        for column in columns {
            let field = self.header.schema.field(column);
            let outcome = chunk.column(column, None).and_then(|array| {
                if !field.is_nullable() && array.null_count() > 0 {
                    return Err(Error::damaged("it holds a null but is not nullable"));
                }
                visit(column, array)
            });
            if let Err(error) = outcome {
                faults.push(fault(Some(column), error.in_column(field.name()))?);
            }
        }
        Ok(faults)
    }

    /// The columns that cannot be read because of `faults`, their own or those of a reference.
    pub fn columns_lost_to(self, faults: &[Fault]) -> Vec<usize> {
        let is_lost = |&column: &usize| {
            let needed = self.info.with_references(&[column]);
            faults.iter().any(|fault| fault.column.is_none_or(|faulty| needed.contains(&faulty)))
        };
        self.all_columns().into_iter().filter(is_lost).collect()
    }

    fn digest_of(self, range: Range<u64>) -> Result<Digest> {
        let mut hasher = Hasher::default();
        for start in range.clone().step_by(HASHED_PIECE_BYTES as usize) {
            hasher.update(&(self.fetch)(start..range.end.min(start + HASHED_PIECE_BYTES))?);
        }
        Ok(hasher.finish())
    }
}

impl OpenChunk<'_> {
    /// Keeps a column decoded. Returns its integers, if it has a lane.
    pub fn hold(&mut self, column: usize) -> Result<Option<Coded>> {
        self.columns.hold(column).map_err(|error| error.in_layer(Layer::Chunk(self.ordinal)))
    }

    /// The column, or only the rows that `rows` selects.
    pub fn column(&mut self, column: usize, rows: Option<&FilterPredicate>) -> Result<ArrayRef> {
        let array = self.columns.column(column, rows);
        array.map_err(|error| error.in_layer(Layer::Chunk(self.ordinal)))
    }
}

/// `schema` with nulls allowed in the columns that `is_lost` picks.
pub fn with_nullable(schema: &Schema, is_lost: impl Fn(usize) -> bool) -> SchemaRef {
    let relax = |(column, field): (usize, &FieldRef)| {
        field.as_ref().clone().with_nullable(field.is_nullable() || is_lost(column))
    };
    let fields: Vec<_> = schema.fields().iter().enumerate().map(relax).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// Unions and runs have no nulls of their own, so their children must allow them.
fn nulls(data_type: &DataType, rows: usize) -> Option<ArrayRef> {
    let has_null = match data_type {
        DataType::Union(fields, _) => {
            fields.iter().next().is_some_and(|(_, first)| first.is_nullable())
        }
        DataType::RunEndEncoded(ends, values) => {
            values.is_nullable()
                && (*ends.data_type() != DataType::Int16 || rows <= i16::MAX as usize)
        }
        _ => true,
    };
    has_null.then(|| new_null_array(data_type, rows))
}
