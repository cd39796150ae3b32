//! Unfreezing logs as lines, with the stray bytes and the line feeds that only their spelling has.

use std::collections::BTreeMap;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::prelude::SessionContext;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use permafrost_convert::{LineForm, LinesEncoder};
use permafrost_core::file::{Archive, ChunkReader};
use permafrost_core::store::{Workers, blocking};
use permafrost_core::table::Snapshot;
use permafrost_format::options::ReadOptions;
use permafrost_format::spelling::{Charset, Printer, Recipe, Spelling};
use permafrost_format::{Error, ErrorExt, Result};

use crate::api::unfreeze::Selection;
use crate::api::{UnfreezeOptions, session_read, table};
use crate::sql::PermafrostTable;
use crate::sql::copy::to_batches;

/// The lines of a table in which some have a spelling.
pub(in crate::api) struct SpeltLines {
    archives: Vec<Archive>,
    read: ReadOptions,
    stretches: BoxStream<'static, Result<Stretch>>,
    /// Whether all the rows are wanted, so that they make up the files.
    is_whole: bool,
    open: Option<OpenFile>,
    /// For the rows that have none. It owes a line feed until it is ended.
    plain: Option<LinesEncoder>,
}

/// Some rows of one chunk.
struct Stretch {
    file: usize,
    chunk: usize,
    rows: Vec<usize>,
}

struct OpenFile {
    file: usize,
    reader: ChunkReader,
    recipes: BTreeMap<usize, Recipe>,
    chunk: Option<(usize, RecordBatch, Spelling)>,
}

fn is_spelt_log(archive: &Archive, source: usize) -> bool {
    let description = &archive.description;
    description.originals.sources.contains_key(&source)
        && LineForm::recorded(&description.header.provenance.sources[source].settings)
            == Some(LineForm::Text)
}

impl SpeltLines {
    /// `None` if the column holds all that there is.
    pub(in crate::api) async fn open(
        ctx: &SessionContext,
        location: &str,
        selection: &UnfreezeOptions,
    ) -> Result<Option<Self>> {
        let read = session_read(ctx, &selection.read);
        let Snapshot { members, archives } = table(ctx, location)?.open(&read).await?;
        let has_logs = |it: &Archive| {
            it.description.originals.sources.keys().any(|&source| is_spelt_log(it, source))
        };
        if !archives.iter().any(has_logs) {
            return Ok(None);
        }
        let is_whole = !selection.leaves_rows_out();
        let stretches = match is_whole {
            true => stream::iter(all_rows(archives.clone())).map(Ok).boxed(),
            false => {
                let (runtime, config) = (ctx.runtime_env(), ctx.copied_config());
                let rows = selection.rows.clone();
                let table = PermafrostTable::open_rows(
                    &runtime,
                    config.options(),
                    location,
                    read.clone(),
                    rows,
                )
                .await?;
                let (table, places) = table.with_places(members);
                let places =
                    Selection::of_table(ctx, table, &selection.clone().with_columns(places))
                        .await?;
                let archives = archives.clone();
                let split =
                    move |batch: RecordBatch| stream::iter(stretches_in(&batch, &archives)).map(Ok);
                to_batches(places.execute()?).map_ok(split).try_flatten().boxed()
            }
        };
        Ok(Some(Self { archives, read, stretches, is_whole, open: None, plain: None }))
    }

    /// The next bytes, and how many rows they are.
    pub(in crate::api) async fn next(mut self) -> Result<Option<((Vec<u8>, usize), Self)>> {
        let Some(Stretch { file, chunk, rows }) = self.stretches.try_next().await? else {
            let last = self.plain.take().map(LinesEncoder::finish);
            return Ok(
                last.map(|bytes| ((bytes, 0), Self { stretches: stream::empty().boxed(), ..self }))
            );
        };
        let mut open = match self.open.take().filter(|open| open.file == file) {
            Some(open) => open,
            None => {
                let archive = &self.archives[file];
                let reader =
                    ChunkReader::with_spelling(archive.clone(), &self.read, Workers::shared()?)
                        .await?;
                let recipes = reader.recipes(|source| is_spelt_log(archive, source)).await?;
                OpenFile { file, reader, recipes, chunk: None }
            }
        };
        if open.chunk.as_ref().is_none_or(|open| open.0 != chunk) {
            let (batch, spelling) = open.reader.read_spelt(chunk).await?;
            open.chunk = Some((chunk, batch, spelling));
        }
        blocking(move || {
            let bytes = self.print(&open, &rows)?;
            Ok(Some(((bytes, rows.len()), Self { open: Some(open), ..self })))
        })
        .await
    }

    fn print(&mut self, open: &OpenFile, rows: &[usize]) -> Result<Vec<u8>> {
        let (_, batch, spelling) =
            open.chunk.as_ref().ok_or_else(|| Error::internal("no chunk is open"))?;
        let makes_files =
            self.is_whole && self.archives[open.file].description.originals.is_ordered;
        let recipe_of = |row: usize| {
            let recipe = open.recipes.get(&spelling.source(row)?)?;
            (makes_files || recipe.charset == Charset::Utf8).then_some(recipe)
        };
        let (mut printer, mut out) = (Printer::new(batch, spelling)?, Vec::new());
        for run in rows.chunk_by(|&a, &b| a + 1 == b && spelling.source(a) == spelling.source(b)) {
            let Some(recipe) = recipe_of(run[0]) else {
                let new = || LinesEncoder::new(&batch.schema());
                let mut plain = self.plain.take().map_or_else(new, Ok)?;
                out.extend(plain.write(&batch.slice(run[0], run.len()))?);
                self.plain = Some(plain);
                continue;
            };
            out.extend(self.plain.take().map(LinesEncoder::finish).unwrap_or_default());
            for &row in run {
                let start = out.len();
                if printer.print(row, &recipe.charset, &mut out)?.row == 0 && makes_files {
                    out.splice(start..start, recipe.head.iter().copied());
                }
                out.extend((!makes_files && !out[start..].ends_with(b"\n")).then_some(b'\n'));
            }
        }
        Ok(out)
    }
}

fn all_rows(archives: Vec<Archive>) -> impl Iterator<Item = Stretch> + Send + 'static {
    archives.into_iter().enumerate().flat_map(|(file, Archive { description, .. })| {
        let whole =
            move |(chunk, rows): (usize, usize)| Stretch { file, chunk, rows: (0..rows).collect() };
        Vec::from_iter(description.chunks.iter().map(|chunk| chunk.rows))
            .into_iter()
            .enumerate()
            .map(whole)
    })
}

/// `places` has the position of each row's file, and its own there.
fn stretches_in(places: &RecordBatch, archives: &[Archive]) -> Vec<Stretch> {
    let [files, rows] =
        [0, 1].map(|column| places.column(column).as_primitive::<Int64Type>().values());
    let mut all: Vec<Stretch> = Vec::new();
    for (&file, &row) in files.iter().zip(rows) {
        let (file, chunks) = (file as usize, &archives[file as usize].description.chunks);
        let chunk = chunks.partition_point(|chunk| chunk.row_range().end <= row as u64);
        let row = (row as u64 - chunks[chunk].first_row) as usize;
        match all.last_mut().filter(|last| (last.file, last.chunk) == (file, chunk)) {
            Some(last) => last.rows.push(row),
            None => all.push(Stretch { file, chunk, rows: vec![row] }),
        }
    }
    all
}
