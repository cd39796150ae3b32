//! Encoding and decoding one table, several times.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use arrow::array::{Array, RecordBatch};
use bytes::Bytes;
use permafrost_format::encoding::{
    Block, ChunkDecoder, Column, Compression, Plan, PlanSchedule, encode_block,
};
use permafrost_format::options::{Predictor, WriteOptionsExt};
use sha2::{Digest, Sha256};

use crate::Result;
use crate::arguments::Arguments;

/// The size of some blocks, and the time of each run.
#[derive(Default)]
pub struct Figures {
    pub bytes: usize,
    pub encode: Vec<Duration>,
    pub decode: Vec<Duration>,
}

pub struct TableFigures {
    pub rows: usize,
    /// Encoding includes planning, and decoding takes each block once.
    pub total: Figures,
    pub planning: Vec<Duration>,
    /// Of all the blocks. A change that is only for speed must keep it.
    pub digest: String,
    /// Empty unless they were asked for.
    pub columns: Vec<ColumnFigures>,
}

pub struct ColumnFigures {
    pub name: String,
    /// Decoding includes the columns that it refers to, as in a query of this column alone.
    pub figures: Figures,
    /// How many chunks chose each predictor, with its references.
    pub predictors: BTreeMap<String, usize>,
}

struct StoredBlock {
    bytes: Bytes,
    references: Vec<usize>,
    predictor: Predictor,
}

/// One run of the encoder over a table.
struct Encoded {
    /// The blocks of each chunk.
    chunks: Vec<Vec<StoredBlock>>,
    planning: Duration,
    column_times: Vec<Duration>,
}

pub fn table(chunks: &[RecordBatch], arguments: &Arguments) -> Result<TableFigures> {
    let compression = arguments.options.compression();
    let fields = chunks[0].schema_ref().fields();
    let all_columns: Vec<usize> = (0..fields.len()).collect();
    let mut table = TableFigures {
        rows: chunks.iter().map(RecordBatch::num_rows).sum(),
        total: Figures::default(),
        planning: Vec::new(),
        digest: String::new(),
        columns: Vec::new(),
    };
    for run in 0..arguments.runs {
        let encoded = encode(chunks, compression)?;
        if run == 0 {
            table.digest = encoded.digest();
            table.total.bytes = all_columns.iter().map(|&column| encoded.bytes(column)).sum();
            if arguments.per_column {
                let describe = |&column: &usize| encoded.describe(column, &chunks[0]);
                table.columns = all_columns.iter().map(describe).collect();
            }
        } else if encoded.digest() != table.digest {
            return Err("two runs wrote different bytes".into());
        }
        table.planning.push(encoded.planning);
        table.total.encode.push(encoded.planning + encoded.column_times.iter().sum::<Duration>());
        table.total.decode.push(decode(chunks, &encoded, &all_columns)?);
        for (index, column) in table.columns.iter_mut().enumerate() {
            column.figures.encode.push(encoded.column_times[index]);
            column.figures.decode.push(decode(chunks, &encoded, &[index])?);
        }
    }
    Ok(table)
}

/// Runs `work`, and adds the time that it takes to `total`.
fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}

fn encode(chunks: &[RecordBatch], compression: Compression) -> Result<Encoded> {
    let mut encoded = Encoded {
        chunks: Vec::new(),
        planning: Duration::ZERO,
        column_times: vec![Duration::ZERO; chunks[0].num_columns()],
    };
    let mut schedule = PlanSchedule::default();
    let mut plan = Plan::default();
    for chunk in chunks {
        let mut columns = Vec::new();
        for (array, time) in chunk.columns().iter().zip(&mut encoded.column_times) {
            columns.push(timed(time, || Column::new(array.clone(), None))?);
        }
        if schedule.next_is_planned(chunk.num_rows()) {
            plan = timed(&mut encoded.planning, || Plan::new(&columns, &[], compression))?;
        }
        let mut blocks = Vec::new();
        for (index, time) in encoded.column_times.iter_mut().enumerate() {
            let Block { bytes, head, predictor, .. } =
                timed(time, || encode_block(&columns, index, &plan, compression))?;
            blocks.push(StoredBlock {
                bytes: bytes.into(),
                references: head.references,
                predictor,
            });
        }
        encoded.chunks.push(blocks);
    }
    Ok(encoded)
}

/// The time to decode `columns` of every chunk. Comparing them with their source is not timed.
fn decode(chunks: &[RecordBatch], encoded: &Encoded, columns: &[usize]) -> Result<Duration> {
    let mut time = Duration::ZERO;
    for (chunk, blocks) in chunks.iter().zip(&encoded.chunks) {
        let fields = chunk.schema_ref().fields();
        let referenced = referenced_by(columns, blocks);
        let block_of = |column: usize| Ok(blocks[column].bytes.clone());
        let mut decoder = ChunkDecoder::new(fields, chunk.num_rows(), referenced, block_of);
        for &column in columns {
            let array = timed(&mut time, || decoder.column(column, None))?;
            if array.to_data() != chunk.column(column).to_data() {
                return Err(format!("column {} came back changed", fields[column].name()).into());
            }
        }
    }
    Ok(time)
}

/// The columns that `columns` refer to, directly or through a chain.
fn referenced_by(columns: &[usize], blocks: &[StoredBlock]) -> BTreeSet<usize> {
    let mut referenced = BTreeSet::new();
    let mut pending = columns.to_vec();
    while let Some(column) = pending.pop() {
        for &other in &blocks[column].references {
            if referenced.insert(other) {
                pending.push(other);
            }
        }
    }
    referenced
}

impl Encoded {
    fn bytes(&self, column: usize) -> usize {
        self.chunks.iter().map(|blocks| blocks[column].bytes.len()).sum()
    }

    fn digest(&self) -> String {
        let mut hasher = Sha256::new();
        self.chunks.iter().flatten().for_each(|block| hasher.update(&block.bytes));
        hex::encode(&hasher.finalize()[..6])
    }

    /// A column's size and predictors, as yet without times. `chunk` supplies the names.
    fn describe(&self, column: usize, chunk: &RecordBatch) -> ColumnFigures {
        let name_of = |column: usize| chunk.schema_ref().field(column).name().as_str();
        let mut predictors = BTreeMap::new();
        for blocks in &self.chunks {
            let StoredBlock { references, predictor, .. } = &blocks[column];
            let names: Vec<&str> = references.iter().map(|&other| name_of(other)).collect();
            let label = match names.as_slice() {
                [] => predictor.to_string(),
                _ => format!("{predictor}({})", names.join(", ")),
            };
            *predictors.entry(label).or_default() += 1;
        }
        let figures = Figures { bytes: self.bytes(column), ..Figures::default() };
        ColumnFigures { name: name_of(column).to_owned(), figures, predictors }
    }
}
