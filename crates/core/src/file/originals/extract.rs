//! Streaming the bytes of an archive's sources.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::OptionFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use permafrost_format::options::{ReadOptions, SortKey};
use permafrost_format::spelling::Spelling;
use permafrost_format::{Error, ErrorExt, Result, ensure_intact};

use super::assembler::{Assembler, PRINTED, Piece, Recipes, print};
use crate::file::write::grouped;
use crate::file::{Archive, Batches, ChunkReader, Environment};
use crate::store::Workers;

/// Rows that one job prints.
const SLICE_ROWS: usize = 4096;
/// Of rows that wait to be put back in their order. The rest waits in a temporary file.
const SORT_BYTES: usize = 16 << 20;

type Slice = (RecordBatch, Spelling);

/// The sources at the positions `wanted`, one after another. Each must have a recipe, and is
/// compared with its SHA-256 before it ends.
pub async fn extract(
    environment: &Environment,
    archive: &Archive,
    wanted: &BTreeSet<usize>,
    read: &ReadOptions,
) -> Result<BoxStream<'static, Result<Piece>>> {
    let (description, workers) = (archive.description.clone(), environment.workers.clone());
    let reader = ChunkReader::with_spelling(archive.clone(), read, workers.clone()).await?;
    let recipes = Arc::new(reader.recipes(|source| wanted.contains(&source)).await?);
    ensure_intact!(recipes.len() == wanted.len(), "a recipe is missing");

    let chunks = description.originals.chunks.iter();
    let holding = chunks.filter(|(_, (_, [first, last]))| {
        wanted.range(first..).next().is_some_and(|it| it <= last)
    });
    let chunks = Vec::from_iter(holding.map(|(&chunk, _)| chunk));
    let mut printed = printed_rows(reader, chunks, recipes.clone(), workers);
    if !description.originals.is_ordered {
        let mut environment = environment.clone();
        environment.sort_bytes = SORT_BYTES;
        printed = grouped(&environment, &PRINTED, printed, &["source", "row"].map(SortKey::from))?;
    }

    let assemble = |(mut printed, assembler): (Batches, Option<Assembler>)| async move {
        let Some(mut assembler) = assembler else { return Ok(None) };
        Ok::<_, Error>(Some(match printed.try_next().await? {
            Some(rows) => (assembler.push(&rows)?, (printed, Some(assembler))),
            None => (assembler.finish()?, (printed, None)),
        }))
    };
    let name = archive.object.name.clone();
    let pieces =
        stream::try_unfold((printed, Some(Assembler::new(description, recipes))), assemble);
    let pieces = pieces.map_ok(|pieces| stream::iter(pieces).map(Ok)).try_flatten();
    Ok(pieces.map_err(move |error: Error| error.in_file(&name)).boxed())
}

fn printed_rows(
    reader: ChunkReader,
    chunks: Vec<usize>,
    recipes: Recipes,
    workers: Workers,
) -> Batches {
    let ahead = workers.count();
    let decode = move |chunk| {
        let reader = reader.clone();
        async move { reader.read_spelt(chunk).await }
    };
    let slices = |(batch, spelling): Slice| {
        stream::iter((0..batch.num_rows()).step_by(SLICE_ROWS).map(move |start| {
            let rows = SLICE_ROWS.min(batch.num_rows() - start);
            Ok::<_, Error>((batch.slice(start, rows), spelling.slice(start, rows)))
        }))
    };
    let start = move |(batch, spelling): Slice| {
        let recipes = recipes.clone();
        let job = workers.spawn(move || {
            let (printed, done) = print(&batch, &spelling, &recipes)?;
            let left = batch.num_rows() - done;
            Ok((printed, (left > 0).then(|| (batch.slice(done, left), spelling.slice(done, left)))))
        });
        job.finish()
    };
    // Only long rows leave a rest, which is printed when its turn comes.
    let start_again = start.clone();
    let with_rest = move |(printed, rest): (RecordBatch, Option<Slice>)| {
        let start = start_again.clone();
        let next = move |rest: Option<Slice>| {
            let job = rest.map(&start);
            async move { OptionFuture::from(job).await.transpose() }
        };
        stream::iter([Ok(printed)]).chain(stream::try_unfold(rest, next))
    };
    let slices = stream::iter(chunks).map(decode).buffered(ahead).map_ok(slices).try_flatten();
    slices.map_ok(start).try_buffered(4 * ahead).map_ok(with_rest).try_flatten().boxed()
}
