//! JSON Lines, concatenated objects and arrays of objects.
//!
//! `records` finds each row's object, and `value` takes it apart. The first pass gathers the types
//! in `inference`, `conversion` settles them, and the second pass fills the arrays of `builder`.

mod builder;
mod conversion;
mod dialect;
mod inference;
mod positions;
mod records;
mod value;

use std::collections::VecDeque;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Schema};
use permafrost_core::store::Workers;
use permafrost_format::Result;
use rayon::prelude::*;

use self::builder::ObjectBuilder;
use self::inference::{Context, OTHER_KEYS};
use self::records::{Block, Records};
use super::batch::{BATCH_BYTES, Batches};
use super::encoding::TextEncoding;
use super::options::Settings;
use super::original::Reading;
use super::scan::{FileReader, Scan, Scanner};
use super::schema::ColumnPlan;
use super::tape::Tape;
use super::target::Line;
use super::text::Text;
use super::{InputSummary, SourceFile};

pub(super) use self::conversion::JsonColumns;
pub(super) use self::inference::ObjectType;

/// How to read a file again as the first pass did.
pub(super) struct JsonFile {
    encoding: TextEncoding,
    checksum: u32,
}

/// Adds the file's objects to `rows_type`.
pub(super) fn scan(
    scanner: &mut Scanner,
    encoding: TextEncoding,
    rows_type: &mut ObjectType,
) -> Result<Scan> {
    let mut records = Records::new(Text::open(scanner.file, encoding)?, false);
    let mut context = Context {
        options: scanner.options,
        targets: scanner.targets,
        line: Line::new(scanner.file.name(), 0),
        fields: rows_type.count_fields(),
        has_other_keys: scanner
            .targets
            .of(OTHER_KEYS)
            .is_some_and(|it| matches!(it.data_type(), DataType::Map(..))),
    };
    // What a value's type becomes depends on those before it, so one thread takes them in, while
    // this one checks the syntax of the next.
    let (workers, mut rows, mut block) = (Workers::shared()?, 0, records.next_block());
    while !block.is_end() {
        let observe = |(line, object)| {
            context.line.number = line;
            rows_type.observe_row(object, &mut context)
        };
        let read_on =
            || if block.error.is_none() { records.next_block() } else { Block::default() };
        let (error, next) = workers.beside(|| block.objects().try_for_each(observe).err(), read_on);
        rows += block.objects().len() as u64;
        error.or(std::mem::replace(&mut block, next).error).map_or(Ok(()), Err)?;
        (scanner.progress)(records.text().position());
    }
    (scanner.progress)(records.text().position());

    let mut summary = InputSummary::new(if records.saw_array() { "json" } else { "jsonl" });
    if rows == 1 && !records.saw_array() && rows_type.has_list_of_objects() {
        summary.warnings.push(
            "the file is one object, so it is one row; if the rows are in an array inside it, \
             extract that first, as with jq -c '.data[]'"
                .to_owned(),
        );
    }
    let settings = Settings::of_format(&summary.format);
    let file = JsonFile { encoding, checksum: records.text().checksum() };
    Ok(Scan { rows, summary, settings, columns: None, reader: FileReader::Json(file) })
}

impl JsonFile {
    pub(super) fn reading(
        &self,
        file: &SourceFile,
        columns: &JsonColumns,
        (plans, schema): (&[ColumnPlan], &Schema),
    ) -> Reading {
        Reading {
            dialect: Box::new(columns.dialect(plans, schema)),
            encoding: Some(self.encoding),
            is_unpacked: file.compression().is_some(),
            drops_totals: false,
        }
    }

    pub(super) fn batches(
        &self,
        file: &SourceFile,
        columns: &JsonColumns,
        plans: &[ColumnPlan],
        is_taped: bool,
    ) -> Result<Box<dyn Batches>> {
        let workers = Workers::shared()?;
        Ok(Box::new(JsonBatches {
            checksum: self.checksum,
            records: Records::new(Text::open_taped(file, self.encoding, is_taped)?, true),
            builders: (0..workers.count()).map(|_| columns.builder(plans)).collect(),
            workers,
            ahead: Vec::new(),
            ready: VecDeque::new(),
        }))
    }
}

type Batch = (Vec<ArrayRef>, usize);

struct JsonBatches {
    checksum: u32,
    records: Records,
    workers: Workers,
    /// One for each worker.
    builders: Vec<ObjectBuilder>,
    /// Read but not converted, each with the number of its objects that are.
    ahead: Vec<(Block, usize)>,
    /// Converted, in their order.
    ready: VecDeque<Batch>,
}

/// Converts a block's objects from `start` on, until they fill a batch.
fn convert(builder: &mut ObjectBuilder, block: &Block, start: usize) -> Result<Batch> {
    let (mut rows, mut bytes) = (0, 0);
    for (line, object) in block.objects().skip(start) {
        bytes += object.len();
        builder.append(Some(object), line, &mut bytes)?;
        rows += 1;
        if bytes >= BATCH_BYTES {
            break;
        }
    }
    Ok((builder.finish()?, rows))
}

impl JsonBatches {
    /// Converts the first blocks that are ahead, one on each worker, and reads as many more.
    fn advance(&mut self) -> Result<()> {
        let Self { records, workers, builders, ahead, ready, .. } = self;
        // Absent keys take room too, so a block may give many batches. The others then wait for it.
        let width =
            if ahead.first().is_some_and(|(_, done)| *done > 0) { 1 } else { builders.len() };
        let wanted = (width + builders.len()).saturating_sub(ahead.len()).min(builders.len());
        let jobs = builders.par_iter_mut().zip(&*ahead).take(width);
        let read = || {
            let blocks = std::iter::repeat_with(|| records.next_block())
                .take(wanted)
                .take_while(|block| !block.is_end());
            blocks
                .map(|mut block| block.error.take().map_or(Ok((block, 0)), Err))
                .collect::<Result<Vec<_>>>()
        };
        let (batches, next): (Vec<_>, _) = workers.beside(
            || jobs.map(|(builder, (block, done))| convert(builder, block, *done)).collect(),
            read,
        );
        for batch in batches {
            let (batch, (block, done)) = (batch?, &mut ahead[0]);
            *done += batch.1;
            ready.push_back(batch);
            if *done < block.objects().len() {
                break;
            }
            ahead.remove(0);
        }
        ahead.extend(next?);
        Ok(())
    }
}

impl Batches for JsonBatches {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        while self.ready.is_empty() {
            self.advance()?;
            if self.ready.is_empty() && self.ahead.is_empty() {
                return self.records.text().check_same(self.checksum).map(|()| None);
            }
        }
        Ok(self.ready.pop_front())
    }

    fn tape(&mut self) -> Option<&mut Tape> {
        self.records.tape()
    }
}
