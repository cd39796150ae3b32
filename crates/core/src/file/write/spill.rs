//! Batches in a temporary file, in the archive's own block encoding.

use std::io::{BufReader, BufWriter, Read, Seek, Write};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use permafrost_format::encoding::{ChunkDecoder, encode_plain};
use permafrost_format::layout::sha256;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use rayon::prelude::*;

use super::Environment;
use crate::store::TemporaryFile;

/// A batch, ready for a [`Spill`].
pub(super) struct Record(Vec<u8>);

impl Record {
    pub(super) fn new(batch: &RecordBatch) -> Result<Self> {
        let blocks: Vec<Vec<u8>> =
            batch.columns().par_iter().map(encode_plain).collect::<Result<_>>()?;
        let mut body = (batch.num_rows() as u64).to_le_bytes().to_vec();
        blocks.iter().for_each(|block| body.extend_from_slice(&(block.len() as u64).to_le_bytes()));
        blocks.iter().for_each(|block| body.extend_from_slice(block));
        Ok(Self([&(body.len() as u64).to_le_bytes()[..], &sha256(&[&body]), &body].concat()))
    }
}

pub(super) struct Spill {
    file: BufWriter<TemporaryFile>,
    records: usize,
    pub bytes: u64,
}

impl Spill {
    pub(super) fn new(environment: &Environment) -> Result<Self> {
        Ok(Self { file: BufWriter::new(environment.scratch.file()?), records: 0, bytes: 0 })
    }

    pub(super) fn push(&mut self, record: &Record) -> Result<()> {
        (self.records, self.bytes) = (self.records + 1, self.bytes + record.0.len() as u64);
        Ok(self.file.write_all(&record.0)?)
    }

    pub(super) fn into_batches(self, schema: SchemaRef) -> Result<super::merge::Run> {
        let mut file = self.file.into_inner().map_err(|error| error.into_error())?;
        file.rewind()?;
        let mut file = BufReader::new(file);
        Ok(Box::new((0..self.records).map(move |_| read_record(&mut file, &schema, self.bytes))))
    }
}

fn read_record(file: &mut impl Read, schema: &SchemaRef, file_bytes: u64) -> Result<RecordBatch> {
    let (mut length, mut digest) = ([0; 8], [0; 32]);
    file.read_exact(&mut length).and_then(|()| file.read_exact(&mut digest))?;
    let mut body = vec![0; u64::from_le_bytes(length).min(file_bytes) as usize];
    file.read_exact(&mut body)?;
    if sha256(&[&body]) != digest {
        return Err(Error::new(
            ErrorKind::Io,
            "a temporary file came back changed; check the disk",
        ));
    }
    let mut blocks = Bytes::from(body);
    let head = blocks.split_to(8 * (1 + schema.fields().len()));
    let counts: Vec<usize> =
        head.as_chunks().0.iter().map(|&count| u64::from_le_bytes(count) as usize).collect();
    let blocks: Vec<Bytes> = counts[1..].iter().map(|&length| blocks.split_to(length)).collect();
    let mut decoder =
        ChunkDecoder::new(schema.fields(), counts[0], [], |column| Ok(blocks[column].clone()));
    let columns =
        (0..blocks.len()).map(|column| decoder.column(column, None)).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(counts[0])),
    )?)
}
