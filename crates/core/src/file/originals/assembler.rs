//! Printing rows, and putting those that come in their order together as files.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, BinaryArray, Int64Array, RecordBatch};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use permafrost_format::layout::{Description, Digest, Hasher};
use permafrost_format::spelling::{Printer, Recipe, Spelling};
use permafrost_format::{Error, ErrorExt, Layer, Result, ensure_intact};

/// Printing stops after the row that passes this, however much a few values may spell.
const PRINTED_BYTES: usize = 4 << 20;

/// By the positions of their sources.
pub(super) type Recipes = Arc<BTreeMap<usize, Recipe>>;

/// That of printed rows, which sort by its first two columns.
pub(super) static PRINTED: LazyLock<SchemaRef> = LazyLock::new(|| {
    let numbers = ["source", "row", "lead"].map(|name| Field::new(name, DataType::Int64, false));
    Arc::new(Schema::new([&numbers[..], &[Field::new("text", DataType::Binary, false)]].concat()))
});

/// Prints the first rows of `batch`, but only those with a recipe, and says how many it has been through.
pub(super) fn print(
    batch: &RecordBatch,
    spelling: &Spelling,
    recipes: &Recipes,
) -> Result<(RecordBatch, usize)> {
    let mut printer = Printer::new(batch, spelling)?;
    let [mut sources, mut rows, mut leads] = [(); 3].map(|()| Vec::with_capacity(batch.num_rows()));
    let (mut text, mut ends, mut done) = (Vec::new(), vec![0], 0);
    while done < batch.num_rows() && text.len() < PRINTED_BYTES {
        let own = spelling.source(done).and_then(|source| recipes.get_key_value(&source));
        if let Some((&source, recipe)) = own {
            let printed = printer.print(done, &recipe.charset, &mut text)?;
            sources.push(source as i64);
            rows.push(printed.row as i64);
            leads.push(printed.lead as i64);
            ends.push(text.len() as i32);
        }
        done += 1;
    }
    let text = BinaryArray::try_new(OffsetBuffer::new(ends.into()), Buffer::from_vec(text), None)?;
    let [sources, rows, leads] =
        [sources, rows, leads].map(|it| Arc::new(Int64Array::from(it)) as _);
    Ok((RecordBatch::try_new(PRINTED.clone(), vec![sources, rows, leads, Arc::new(text)])?, done))
}

/// What comes next of the sources that are being given back.
#[derive(Debug)]
pub enum Piece {
    /// The source at this position starts.
    Start(usize),
    /// More of it.
    Bytes(Vec<u8>),
    /// It has ended.
    End(Extracted),
}

/// All that was given of a source.
#[derive(Clone, Copy, Debug)]
pub struct Extracted {
    /// Its size.
    pub bytes: u64,
    /// If no row is gone, it has been compared with the recorded one.
    pub sha256: Digest,
    /// The rows that it had and that are not in it.
    pub rows_gone: u64,
}

pub(super) struct Assembler {
    description: Arc<Description>,
    recipes: Recipes,
    waiting: VecDeque<usize>,
    open: Option<Open>,
    pieces: Vec<Piece>,
}

#[derive(Default)]
struct Open {
    source: usize,
    hasher: Hasher,
    bytes: u64,
    rows: u64,
    last_row: Option<i64>,
}

impl Assembler {
    pub(super) fn new(description: Arc<Description>, recipes: Recipes) -> Self {
        let waiting = recipes.keys().copied().collect();
        Self { description, recipes, waiting, open: None, pieces: Vec::new() }
    }

    /// Takes the next rows from [`print`].
    pub(super) fn push(&mut self, printed: &RecordBatch) -> Result<Vec<Piece>> {
        let [sources, rows, leads] =
            [0, 1, 2].map(|column| printed.column(column).as_primitive::<Int64Type>().values());
        let (text, mut start) = (printed.column(3).as_binary::<i32>(), 0);
        for run in sources.chunk_by(|a, b| a == b) {
            let (end, open) = (start + run.len(), self.move_to(run[0] as usize)?);
            let ascend =
                open.last_row < Some(rows[start]) && rows[start..end].is_sorted_by(|a, b| a < b);
            ensure_intact!(ascend, "the rows of a source are out of order");
            let skipped = if open.rows == 0 { leads[start] as usize } else { 0 };
            (open.rows, open.last_row) = (open.rows + run.len() as u64, Some(rows[end - 1]));

            let [from, to] = [start, end].map(|row| text.value_offsets()[row] as usize);
            self.emit(text.value_data()[from + skipped..to].to_vec());
            start = end;
        }
        Ok(std::mem::take(&mut self.pieces))
    }

    /// Ends the last source, and gives those that have no rows.
    pub(super) fn finish(mut self) -> Result<Vec<Piece>> {
        while self.advance()? {}
        Ok(self.pieces)
    }

    fn move_to(&mut self, source: usize) -> Result<&mut Open> {
        while self.open.as_ref().is_none_or(|open| open.source < source) && self.advance()? {}
        let open = self.open.as_mut().filter(|open| open.source == source);
        open.ok_or_else(|| Error::damaged("its sources are out of order").in_layer(Layer::Frame))
    }

    /// Ends the open source, and returns whether another has started.
    fn advance(&mut self) -> Result<bool> {
        if let Some(open) = &self.open {
            self.emit(self.recipes[&open.source].tail.clone());
        }
        if let Some(open) = self.open.take() {
            let extracted = self.judge(open).map_err(|error| error.in_layer(Layer::Frame))?;
            self.pieces.push(Piece::End(extracted));
        }
        let Some(source) = self.waiting.pop_front() else { return Ok(false) };
        self.open = Some(Open { source, ..Open::default() });
        self.pieces.push(Piece::Start(source));
        self.emit(self.recipes[&source].head.clone());
        Ok(true)
    }

    fn emit(&mut self, bytes: Vec<u8>) {
        if let Some(open) = self.open.as_mut().filter(|_| !bytes.is_empty()) {
            open.hasher.update(&bytes);
            open.bytes += bytes.len() as u64;
            self.pieces.push(Piece::Bytes(bytes));
        }
    }

    fn judge(&self, Open { source, hasher, bytes, rows, .. }: Open) -> Result<Extracted> {
        let record = &self.description.header.provenance.sources[source];
        let listed = self.description.originals.sources.get(&source).map(|(_, rows)| *rows);
        ensure_intact!(listed == Some(rows), "the index miscounts the rows of {:?}", record.name);
        let extracted = Extracted { bytes, sha256: hasher.finish(), rows_gone: record.rows - rows };
        let unpacked = self.recipes[&source].unpacked.map(|(_, digest)| hex::encode(digest));
        ensure_intact!(
            extracted.rows_gone > 0
                || hex::encode(extracted.sha256) == *unpacked.as_ref().unwrap_or(&record.sha256),
            "{:?} does not come out with its SHA-256",
            record.name
        );
        Ok(extracted)
    }
}
