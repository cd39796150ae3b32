//! Rows that have been read from a database, and wait in an encrypted temporary file.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use permafrost_core::store::{Scratch, TemporaryFile, Workers};
use permafrost_format::types::is_text;
use permafrost_format::{Error, ErrorExt, Result};
use rayon::prelude::*;

use crate::block::ColumnCells;
use crate::digest::digest_of;
use crate::session::Survey;
use crate::{Block, Facts, Fetch, Reader, RowDigest, RowSum, fold_blocks};

/// The quickest that still halves text.
const LEVEL: i32 = -1;

/// The last value may change a column's type, so no row is converted before all have come.
pub struct Extract {
    pub facts: Facts,
    pub sum: RowSum,
    /// Of the rows' cells.
    pub bytes: u64,
    surveys: Vec<Box<dyn Survey>>,
    file: Mutex<TemporaryFile>,
    /// The bytes of each block in the file, and once it is unpacked.
    lengths: Vec<(usize, usize)>,
}

impl Extract {
    /// `count` receives the rows as they come.
    pub async fn read(
        reader: &mut dyn Reader,
        scratch: &Scratch,
        count: impl Fn(usize) + Send + 'static,
    ) -> Result<Self> {
        let empty = Self {
            facts: reader.facts().clone(),
            sum: RowSum::default(),
            bytes: 0,
            surveys: reader.surveys().0,
            file: Mutex::new(scratch.file()?),
            lengths: Vec::new(),
        };
        let schema = empty.schema();
        let mut names = std::collections::HashSet::new();
        if let Some(twice) = schema.fields().iter().find(|field| !names.insert(field.name())) {
            return Err(Error::input(format!(
                "two columns are named {:?}; rename one with AS",
                twice.name()
            )));
        }
        if names.is_empty() {
            return Err(Error::input("these rows have no columns"));
        }
        let step = move |extract: &mut Self, block: Block| {
            extract.push(&block).map(|()| count(block.len()))
        };
        fold_blocks(reader, Fetch::Chosen, empty, step).await
    }

    fn push(&mut self, block: &Block) -> Result<()> {
        let (all, width) = (&Vec::from_iter(block.cells()), self.surveys.len());
        for (column, survey) in self.surveys.iter_mut().enumerate() {
            survey.observe(ColumnCells { all, column, width });
        }
        self.sum.add_all(block);
        self.bytes += block.bytes.len() as u64;

        let packed = zstd::bulk::compress(&block.bytes, LEVEL)?;
        self.file.get_mut().unwrap_or_else(PoisonError::into_inner).write_all(&packed)?;
        self.lengths.push((packed.len(), block.bytes.len()));
        Ok(())
    }

    /// Makes text of the columns that are text in `table`, since a list or bytes could not join those.
    pub fn follow(&mut self, table: &Schema) {
        for survey in &mut self.surveys {
            let own = survey.field().0;
            if table.field_with_name(own.name()).is_ok_and(|field| is_text(field.data_type())) {
                survey.prefer_text();
            }
        }
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(Vec::<Field>::from_iter(self.surveys.iter().map(|it| it.field().0))))
    }

    /// A line for each column that has an unusual type.
    pub fn warnings(&self) -> Vec<String> {
        let fields = self.surveys.iter().map(|survey| survey.field());
        let warning = |(field, reason): (Field, Option<_>)| {
            reason.map(|reason| format!("column {:?} kept as text: {reason}", field.name()))
        };
        fields.filter_map(warning).collect()
    }

    pub fn blocks(self: Arc<Self>) -> impl Iterator<Item = Result<Block>> + Send {
        let mut start = 0;
        (0..self.lengths.len()).map(move |block| {
            let (stored, length) = self.lengths[block];
            let mut packed = vec![0; stored];
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut packed)?;
            start += stored as u64;
            Block::of_bytes(zstd::bulk::decompress(&packed, length)?, self.surveys.len())
        })
    }

    /// The rows, but for so many of each as are `left_out`.
    pub fn batches(
        self: Arc<Self>,
        mut left_out: HashMap<RowDigest, u64>,
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let schema = self.schema();
        self.clone().blocks().map(move |block| {
            let mut block = block?;
            if !left_out.is_empty() {
                block = block.filter(|row| {
                    let count = left_out.get_mut(&digest_of(row)).filter(|count| **count > 0);
                    count.map(|count| *count -= 1).is_none()
                });
            }
            let (all, width) = (&Vec::from_iter(block.cells()), self.surveys.len());
            let convert = |column: usize| {
                let array = self.surveys[column].array_of(ColumnCells { all, column, width });
                array.map_err(|error| error.in_column(schema.field(column).name()))
            };
            let arrays = || (0..width).into_par_iter().map(convert).collect::<Result<_>>();
            Ok(RecordBatch::try_new(schema.clone(), Workers::shared()?.install(arrays)?)?)
        })
    }
}
