//! The rows that both a folder and their table have. Only those that the folder has are in memory.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::Accumulator;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use permafrost_core::store::{Location, blocking};
use permafrost_core::table::{Removal, Snapshot};
use permafrost_database::{Block, Extract, Fetch, Reader, RowDigest, RowSum, fold_blocks};
use permafrost_format::Result;
use permafrost_format::options::ReadOptions;

use super::ledger::Run;
use crate::api::source::Archives;
use crate::api::{Filter, UnfreezeOptions};

/// More would rarely rule out a further chunk.
const MOST_BOUNDS: usize = 8;

/// Reads a folder's rows from its store, as the database would give them.
pub(super) struct FolderRows<'a> {
    pub ctx: &'a SessionContext,
    pub location: &'a Location,
    pub folder: &'a Snapshot,
    pub read: &'a ReadOptions,
    pub extract: &'a Arc<Extract>,
}

/// Those of an extract that a folder has already.
#[derive(Default)]
pub(super) struct Overlap {
    /// By the id of the run that has them, how many of each.
    pub by_run: BTreeMap<String, Counts>,
    /// The others whose key the folder has, with other values.
    pub changed: u64,
}

pub(super) type Counts = HashMap<RowDigest, u64>;

impl Overlap {
    pub(super) fn rows(&self) -> Counts {
        let mut all = Counts::new();
        for (digest, count) in self.by_run.values().flatten() {
            *all.entry(*digest).or_default() += count;
        }
        all
    }
}

/// A column that has no NULL, and its least and its greatest value.
type Bounds = (Field, [ScalarValue; 2]);

impl FolderRows<'_> {
    /// Gives `visit` the `rows` of an archive that lie within `bounds`, in their order.
    async fn visit(
        &self,
        (archive, rows): (usize, Option<Range<u64>>),
        bounds: &[Bounds],
        mut visit: impl FnMut(&Block),
    ) -> Result<()> {
        let own = &self.folder.archives[archive].description.header.schema;
        let mut options = UnfreezeOptions::new();
        for (field, [least, greatest]) in bounds {
            if own
                .field_with_name(field.name())
                .is_ok_and(|own| own.data_type() == field.data_type())
            {
                options = options.with_filter(Filter::between(
                    field.name(),
                    least.clone(),
                    greatest.clone(),
                ));
            }
        }
        let mut folder = Archives::default();
        folder.extend(self.location.clone(), self.folder.clone_one(archive));
        let read = self.read.clone().with_verify(true);
        let mut batches =
            folder.part(0, rows).select(self.ctx, &read, &options).await?.execute()?;
        while let Some(batch) = batches.try_next().await? {
            let extract = self.extract.clone();
            visit(
                &blocking(move || {
                    extract.facts.dialect.block_of(&with_columns_of(&batch, &extract.schema())?)
                })
                .await?,
            );
        }
        Ok(())
    }

    /// Of a whole archive. `count` receives the rows as they come.
    pub(super) async fn sum_of(&self, archive: usize, count: impl Fn(usize)) -> Result<RowSum> {
        let mut sum = RowSum::default();
        let add = |block: &Block| {
            sum.add_all(block);
            count(block.len());
        };
        self.visit((archive, None), &[], add).await.map(|()| sum)
    }

    /// A run whose rows are mixed with others stands for its whole archive.
    pub(super) async fn overlap(&self, runs: Vec<&Run>) -> Result<Overlap> {
        if runs.is_empty() || self.extract.sum.rows == 0 {
            return Ok(Overlap::default());
        }
        let (extract, key) = (self.extract.clone(), self.extract.facts.key.clone());
        let bounds = blocking(move || bounds_of(extract)).await?;
        let mixed = runs.iter().enumerate().filter(|(_, run)| run.rows.is_none());
        let mixed: HashMap<_, _> = mixed.map(|(number, run)| (run.archive, number)).collect();
        let (mut archived, mut keys) = (HashMap::<RowDigest, Vec<usize>>::new(), HashSet::new());
        for (number, run) in runs.iter().enumerate() {
            if mixed.get(&run.archive).is_some_and(|&other| other != number) {
                continue;
            }
            let note = |block: &Block| {
                block.digests().for_each(|digest| archived.entry(digest).or_default().push(number));
                keys.extend(block.digests_of(&key).filter(|_| !key.is_empty()));
            };
            self.visit((run.archive, run.rows.clone()), &bounds, note).await?;
        }
        if archived.is_empty() {
            return Ok(Overlap::default());
        }

        let (extract, ids) =
            (self.extract.clone(), Vec::from_iter(runs.iter().map(|run| run.id().to_owned())));
        let compare = move || {
            let mut overlap = Overlap::default();
            for block in extract.blocks() {
                let block = block?;
                for (digest, key) in block.digests().zip(block.digests_of(&key)) {
                    let Some(run) = archived.get_mut(&digest).and_then(Vec::pop) else {
                        overlap.changed += u64::from(keys.contains(&key));
                        continue;
                    };
                    let own = overlap.by_run.entry(ids[run].clone()).or_default();
                    *own.entry(digest).or_default() += 1;
                }
            }
            Ok(overlap)
        };
        blocking(compare).await
    }

    /// Those of a run's rows that the table has in every column, so that new ones can take their place.
    pub(super) fn replaceable(&self, run: &Run) -> Option<Range<u64>> {
        let (table, own) = (self.extract.schema(), &self.folder.archives[run.archive].description);
        let is_kept = |field: &Arc<Field>| table.fields().find(field.name()).is_some();
        run.rows.clone().filter(|_| own.header.schema.fields().iter().all(is_kept))
    }

    fn nothing_of(&self, run: &Run) -> Removal {
        let Snapshot { members, archives, .. } = self.folder;
        Removal::new(members[run.archive].clone(), archives[run.archive].clone())
    }

    /// So many of each of the rows that a run has at `held`.
    pub(super) async fn find(
        &self,
        run: &Run,
        held: Range<u64>,
        mut wanted: Counts,
    ) -> Result<Removal> {
        let (mut removal, mut found, mut places) = (self.nothing_of(run), Vec::new(), held.start..);
        let note = |block: &Block| {
            for (digest, place) in block.digests().zip(&mut places) {
                if let Some(count) = wanted.get_mut(&digest).filter(|count| **count > 0) {
                    *count -= 1;
                    found.push(place);
                }
            }
        };
        self.visit((run.archive, Some(held)), &[], note).await?;
        found.into_iter().try_for_each(|place| removal.add(place)).map(|()| removal)
    }

    /// The rows of a run that was rolled back, as far as they have changed in its table since.
    ///
    /// Any other row stays. Its owner may have deleted it because it seemed to be archived.
    pub(super) async fn outdated(&self, run: &Run, reader: &mut dyn Reader) -> Result<Removal> {
        let (mut removal, key) = (self.nothing_of(run), self.extract.facts.key.clone());
        let Some(held) = self.replaceable(run).filter(|_| !key.is_empty()) else {
            return Ok(removal);
        };
        let (mut archived, mut places) = (HashMap::new(), held.start..);
        let note = |block: &Block| {
            archived.extend(block.digests_of(&key).zip(block.digests().zip(&mut places)));
        };
        self.visit((run.archive, Some(held)), &[], note).await?;

        // With each unchanged row, how many changed ones came before it.
        let find = move |(changed, before): &mut (Vec<u64>, Option<usize>), block: Block| {
            for (key, digest) in block.digests_of(&key).zip(block.digests()) {
                match archived.get(&key) {
                    Some((old, _)) if *old == digest => *before = Some(changed.len()),
                    other => changed.extend(other.map(|(_, place)| place)),
                }
            }
            Ok(())
        };
        let (changed, before) =
            fold_blocks(reader, Fetch::WholeTable, (Vec::new(), None), find).await?;
        // Without an unchanged row the table may have been emptied, and its keys given to others.
        // SQLite does so with any key above the greatest that is left.
        let reuses_keys = self.extract.facts.reuses_keys;
        let count = before.map_or(0, |count| if reuses_keys { count } else { changed.len() });
        changed.into_iter().take(count).try_for_each(|place| removal.add(place))?;
        Ok(removal)
    }
}

/// By name, each with its own type. One that `batch` lacks is NULL.
pub(super) fn with_columns_of(batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch> {
    let column = |field: &Arc<Field>| match batch.schema_ref().fields().find(field.name()) {
        Some((position, own)) => (own.clone(), batch.column(position).clone()),
        None => (field.clone(), new_null_array(field.data_type(), batch.num_rows())),
    };
    let (fields, arrays): (Vec<_>, Vec<_>) = schema.fields().iter().map(column).unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
}

/// An archived row that equals one of `extract` lies within these, which spares reading most chunks.
fn bounds_of(extract: Arc<Extract>) -> Result<Vec<Bounds>> {
    let (schema, mut open) = (extract.schema(), Vec::new());
    for (column, field) in schema.fields().iter().enumerate() {
        let own = field.data_type();
        if own.is_integer() || matches!(own, DataType::Date32 | DataType::Timestamp(..)) {
            open.push((column, MinAccumulator::try_new(own)?, MaxAccumulator::try_new(own)?));
        }
    }
    // Beside a key of integers, other columns would hide the rows that have changed in them.
    if open.iter().any(|(column, ..)| extract.facts.key.contains(column)) {
        open.retain(|(column, ..)| extract.facts.key.contains(column));
    }
    for batch in extract.batches(HashMap::new()) {
        let batch = batch?;
        open.retain(|(column, ..)| batch.column(*column).null_count() == 0);
        for (column, least, greatest) in &mut open {
            least.update_batch(&batch.columns()[*column..=*column])?;
            greatest.update_batch(&batch.columns()[*column..=*column])?;
        }
    }
    let ends = |(column, mut least, mut greatest): (usize, MinAccumulator, MaxAccumulator)| {
        Ok((schema.field(column).clone(), [least.evaluate()?, greatest.evaluate()?]))
    };
    open.into_iter().take(MOST_BOUNDS).map(ends).collect()
}
