//! Taking the spelling along when rows go to another archive.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use permafrost_format::layout::RowHistory;
use permafrost_format::options::ReadOptions;
use permafrost_format::spelling::{RecipeSlot, Spelling, respelt};
use permafrost_format::{Error, ErrorExt, Result};

use crate::file::write::rewrite::Part;
use crate::file::{Archive, ChunkReader, Rows};
use crate::store::{Workers, blocking};

/// Gives `history` the recipes of the sources that `parts` bring, and returns whether there are any.
pub(in crate::file) async fn carry_recipes(
    parts: &[Part],
    history: &mut RowHistory,
    read: &ReadOptions,
) -> Result<bool> {
    let mut slots =
        Vec::from_iter(history.provenance.sources.iter().map(|_| RecipeSlot::default()));
    for Part { archive, sources, .. } in parts {
        if archive.description.originals.sources.is_empty() {
            continue;
        }
        let place = |source: usize| *sources.get(source)?;
        let reader =
            ChunkReader::of_spelling_and(Vec::new(), archive.clone(), read, Workers::shared()?);
        for (source, recipe) in reader.await?.recipes(|source| place(source).is_some()).await? {
            if let Some(slot) = place(source).and_then(|place| slots.get_mut(place)) {
                *slot = Arc::new(OnceLock::from(recipe));
            }
        }
    }
    history.recipes = slots.iter().any(|slot| slot.get().is_some()).then_some(slots);
    Ok(history.recipes.is_some())
}

/// `batch`, with its `spelling` if there is a `wide` schema for that.
pub(in crate::file) fn spelt(
    batch: RecordBatch,
    spelling: Spelling,
    wide: Option<&SchemaRef>,
) -> Result<RecordBatch> {
    match wide {
        Some(wide) => spelling.attach(batch, wide),
        None => Ok(batch),
    }
}

/// A chunk's spelling, and its rows as they were stored if they now have other columns.
type Stored = (Option<RecordBatch>, Spelling);

/// Adds their spelling to `rows`, which are those of `archives`, in order and as one table.
pub async fn with_originals(rows: Rows, archives: &[Archive], read: &ReadOptions) -> Result<Rows> {
    let Rows { schema, batches, mut history } = rows;
    let parts = Part::all_of(archives, |_| Vec::new());
    if !carry_recipes(&parts, &mut history, read).await? {
        return Ok(Rows { schema, batches, history });
    }
    let (wide, read, table) = (history.carried(&schema), read.clone(), schema.clone());
    let stored = stream::iter(parts).then(move |part| stored_in(part, table.clone(), read.clone()));
    let state = (batches, stored.try_flatten().boxed(), None, None);
    let batches = stream::try_unfold(state, move |(mut batches, mut chunks, batch, chunk)| {
        let wide = wide.clone();
        async move {
            let mut batch: Option<RecordBatch> = batch;
            while batch.as_ref().is_none_or(|batch| batch.num_rows() == 0) {
                let Some(next) = batches.try_next().await? else { return Ok(None) };
                batch = Some(next);
            }
            let chunk = if chunk.is_some() { chunk } else { chunks.try_next().await? };
            let pair = batch.zip(chunk).ok_or_else(|| Error::internal("rows have no chunk"))?;
            let (spelt, batch, chunk) = blocking(move || join(pair.0, pair.1, &wide)).await?;
            Ok(Some((spelt, (batches, chunks, Some(batch), chunk))))
        }
    });
    Ok(Rows { schema, batches: batches.boxed(), history })
}

async fn stored_in(
    Part { archive, sources, .. }: Part,
    schema: SchemaRef,
    read: ReadOptions,
) -> Result<BoxStream<'static, Result<Stored>>> {
    let description = archive.description.clone();
    let differs = description.header.schema.fields() != schema.fields()
        && !description.originals.chunks.is_empty();
    let columns = (0..if differs { description.columns.len() } else { 0 }).collect();
    let reader = ChunkReader::of_spelling_and(columns, archive, &read, Workers::shared()?).await?;
    let sources = Arc::new(sources);
    let read = move |chunk| {
        let (reader, sources) = (reader.clone(), sources.clone());
        async move {
            let (batch, spelling) = reader.read_spelt(chunk).await?;
            Ok((differs.then_some(batch), spelling.moved(|source| *sources.get(source)?)))
        }
    };
    Ok(stream::iter(0..description.chunks.len()).then(read).boxed())
}

/// Joins the first rows that both have, and returns what is left of each.
fn join(
    batch: RecordBatch,
    (old, spelling): Stored,
    wide: &SchemaRef,
) -> Result<(RecordBatch, RecordBatch, Option<Stored>)> {
    let rows = batch.num_rows().min(spelling.rows());
    let (first, mut own) = (batch.slice(0, rows), spelling.slice(0, rows));
    if let Some(old) = &old {
        own = respelt(&old.slice(0, rows), &own, &first)?;
    }
    let left = spelling.rows() - rows;
    let rest =
        (left > 0).then(|| (old.map(|old| old.slice(rows, left)), spelling.slice(rows, left)));
    Ok((own.attach(first, wide)?, batch.slice(rows, batch.num_rows() - rows), rest))
}
