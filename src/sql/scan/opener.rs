//! Reading a file's chunks in order, with fetching and decoding running ahead.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileOpenFuture, FileOpener, FileScanConfig,
};
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::metrics::{Count, MetricBuilder, MetricType};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::ObjectStore;
use permafrost_core::file::{ChunkReader, LoadedChunk};
use permafrost_core::store::{Object, Workers, explain_cold};
use permafrost_core::table::open_cached;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::aggregate::Fold;
use super::batch::{BatchReader, Yield};
use super::lookup;
use super::needs::{is_remote, need_of};
use super::source::{ArchiveSource, ScanFile};
use super::split::wanted_chunks;
use super::view::FileView;
use crate::sql::MetadataCache;
use crate::sql::budget::{out_of_memory, repair_budget};

/// The chunks in flight for one partition across a network.
const REMOTE_DEPTH: usize = 4;
/// This many chunks at the end of a file are each decoded by several threads.
const FEW_CHUNKS: usize = 2;
/// Large chunks are not read ahead.
const READ_AHEAD_BYTES: usize = 96 << 20;

/// Pruning looks at every chunk. Once it has stopped halving them, it waits for twice as many to be
/// read each time, up to one in this many, so that a top-k stays linear.
const PRUNE_ONE_IN: usize = 64;

pub(super) struct Opener(Arc<Partition>);

struct Partition {
    source: ArchiveSource,
    store: Arc<dyn ObjectStore>,
    limit: Option<usize>,
    /// Those of all the partitions, if they are in a bucket.
    remote_files: Vec<FileGroup>,
    /// The partitions of this scan.
    siblings: usize,
    /// Room for one chunk. It is kept between chunks, or a sort above would take it for good.
    memory: MemoryReservation,
    chunks_read: Count,
    chunks_from_index: Count,
    chunks_pruned: Count,
    bytes_read: Count,
    bytes_repaired: Count,
}

impl Opener {
    pub(super) fn new(
        source: ArchiveSource,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Self {
        let counter = |name: &'static str| {
            MetricBuilder::new(&source.metrics)
                .with_type(MetricType::Summary)
                .counter(name, partition)
        };
        Self(Arc::new(Partition {
            siblings: config.file_groups.len().max(1),
            chunks_read: counter("chunks_read"),
            chunks_from_index: counter("chunks_from_index"),
            chunks_pruned: counter("chunks_pruned"),
            bytes_read: counter("bytes_read"),
            bytes_repaired: counter("bytes_repaired"),
            memory: MemoryConsumer::new(format!("PermafrostScan[{partition}]"))
                .register(&source.runtime.memory_pool),
            source,
            store,
            limit: config.limit,
            remote_files: if is_remote(config) { config.file_groups.clone() } else { Vec::new() },
        }))
    }
}

impl FileOpener for Opener {
    fn open(&self, file: PartitionedFile) -> datafusion::error::Result<FileOpenFuture> {
        let (partition, name) = (self.0.clone(), ScanFile::of(&file)?.name.clone());
        let explainer = partition.clone();
        let explain = move |error: Error| {
            let (partition, error) = (explainer.clone(), error.in_file(&name));
            async move { DataFusionError::from(partition.explain(error).await) }
        };
        Ok(Box::pin(async move {
            let (from_index, scan) = match FileScan::start(partition, file).await {
                Ok(started) => started,
                Err(error) => return Err(explain(error).await),
            };
            let from_index = futures::stream::iter(from_index.map(Ok));
            let Some(scan) = scan else { return Ok(from_index.boxed()) };
            let step =
                |mut scan: FileScan| async { Ok(scan.next().await?.map(|batch| (batch, scan))) };
            let batches = futures::stream::try_unfold(scan, step);
            Ok(from_index.chain(batches.or_else(move |error| explain(error).map(Err))).boxed())
        }))
    }
}

impl Partition {
    /// If a file is cold, the statement is told of all its cold files at once.
    async fn explain(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Cold {
            return error;
        }
        let needs = match self.source.statement_needs.get() {
            Some(needs) => needs.to_vec(),
            None => Vec::from_iter(need_of(&self.source, &self.remote_files)),
        };
        explain_cold(error, needs).await
    }
}

struct FileScan {
    partition: Arc<Partition>,
    reader: ChunkReader,
    batches: Arc<BatchReader>,
    waiting: VecDeque<usize>,
    running: VecDeque<(BoxFuture<'static, Result<Option<Yield>>>, MemoryReservation)>,
    /// Set if its rows are aggregated.
    fold: Option<Fold>,
    /// The state of the dynamic filters when `waiting` was last pruned.
    generation: u64,
    /// It is not pruned again while more chunks than this are waiting.
    prune_at: usize,
    prune_interval: usize,
    depth: usize,
    most_depth: usize,
    /// Whether the partitions keep every core busy. Handing chunks on would then only cost time and cache.
    fills_cores: bool,
    decoders: usize,
    /// The rows that a `LIMIT` still wants, if every row counts towards it.
    wanted_rows: Option<usize>,
}

impl FileScan {
    /// Also returns what the index answers. There is no scan if no chunk is left to read.
    async fn start(
        partition: Arc<Partition>,
        file: PartitionedFile,
    ) -> Result<(Option<RecordBatch>, Option<Self>)> {
        let (source, details) = (&partition.source, ScanFile::of(&file)?.clone());
        let archive = match details.archive {
            Some(archive) => archive,
            None => {
                let object = Object {
                    store: partition.store.clone(),
                    meta: file.object_meta.clone(),
                    name: details.name,
                    is_local: details.is_local,
                };
                let locked = open_cached(object, &MetadataCache::of(&source.runtime)).await?;
                locked.unlock(&source.settings.read).await?
            }
        };
        let view =
            FileView::new(archive, &details.keys, source.table_schema.table_schema().clone())?;
        let generation = source.pruner.generation();
        let (mut waiting, pruned) = wanted_chunks(source, &view, &file);
        let own_chunks = waiting.len() + pruned;
        partition
            .bytes_read
            .add(lookup::prune(&source.pruner, &view, &mut waiting).await? as usize);
        partition.chunks_pruned.add(own_chunks - waiting.len());
        // Beneath a `LIMIT`, the order says which rows there are.
        if let Some(wish) = source.wish.filter(|_| partition.limit.is_none()) {
            wish.order_chunks(&view, &mut waiting);
        }
        let batches = Arc::new(BatchReader::new(source, view)?);
        let from_index = batches.answer_from_index(&mut waiting);
        partition.chunks_from_index.add(from_index.as_ref().map_or(0, RecordBatch::num_rows));
        let (archive, read) = (batches.view.archive.clone(), &source.settings.read);
        if waiting.is_empty() {
            // A missing key is an error whichever chunks the filter leaves.
            return archive.access(&batches.stored, read).map(|_| (from_index, None));
        }
        let decoders = Workers::shared()?;
        let reader =
            ChunkReader::new(archive, batches.stored.clone(), read, decoders.clone()).await?;
        let reader = reader.with_budget(repair_budget(&source.runtime));
        // A chunk that waits spares a decoder from sleeping; more would only take memory.
        let local_depth = (decoders.count().div_ceil(partition.siblings) + 1).min(REMOTE_DEPTH);
        let most_depth = if reader.is_local() { local_depth } else { REMOTE_DEPTH };
        let threads = tokio::runtime::Handle::current().metrics().num_workers();
        let fills_cores = reader.is_local() && partition.siblings.min(threads) >= decoders.count();
        let is_limited = partition.limit.is_some() || source.pruner.may_change();
        let fold = |aggregate| Fold::new(aggregate, partition.memory.new_empty());
        let scan = Self {
            fold: source.aggregate.clone().map(fold),
            wanted_rows: partition.limit.filter(|_| source.filter.is_none()),
            // The first chunk may satisfy a limit or tighten a filter, so it is read alone.
            depth: if is_limited { 1 } else { most_depth },
            most_depth,
            fills_cores,
            decoders: decoders.count(),
            waiting: waiting.into(),
            running: VecDeque::new(),
            partition,
            reader,
            batches,
            generation,
            prune_at: usize::MAX,
            prune_interval: 0,
        };
        Ok((from_index, Some(scan)))
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            self.prune_again();
            while self.running.len() < self.depth && self.start_next()? {}
            let Some((batch, _read_ahead)) = self.running.pop_front() else {
                return self.fold.as_mut().map_or(Ok(None), Fold::finish);
            };
            self.depth = (self.depth + 1).min(self.most_depth);
            let batch = match (batch.await?, &mut self.fold) {
                (Some(Yield::Terms(terms)), Some(fold)) => fold.push(terms)?,
                (Some(Yield::Rows(batch)), _) => Some(batch),
                _ => None,
            };
            if batch.is_some() {
                return Ok(batch);
            }
            // A chunk that gives nothing must not keep the query from being cancelled.
            tokio::task::yield_now().await;
        }
    }

    fn prune_again(&mut self) {
        let pruner = &self.partition.source.pruner;
        if (1..=self.prune_at).contains(&self.waiting.len())
            && std::mem::replace(&mut self.generation, pruner.generation()) != self.generation
        {
            let (may_match, before) = (pruner.may_match(&self.batches.view), self.waiting.len());
            self.waiting.retain(|&chunk| may_match[chunk]);
            self.partition.chunks_pruned.add(before - self.waiting.len());
            self.prune_interval = match 2 * self.waiting.len() <= before {
                true => 0,
                false => (2 * self.prune_interval + 1).min(may_match.len() / PRUNE_ONE_IN),
            };
            self.prune_at = self.waiting.len().saturating_sub(self.prune_interval);
        }
    }

    /// Starts on the next chunk, unless there is none or no memory to read ahead with.
    fn start_next(&mut self) -> Result<bool> {
        let Some(&chunk) = self.waiting.front().filter(|_| self.wanted_rows != Some(0)) else {
            return Ok(false);
        };
        let (bytes, memory) = (self.reader.working_memory(chunk), &self.partition.memory);
        if bytes > memory.size() && memory.try_resize(bytes + bytes / 4).is_err() {
            match memory.try_resize(bytes) {
                Err(_) if !self.running.is_empty() => return Ok(false),
                result => result
                    .map_err(|error| out_of_memory(bytes, "reading a chunk").caused_by(error))?,
            }
        }
        let read_ahead = memory.new_empty();
        if !self.running.is_empty()
            && (bytes * self.running.len() > READ_AHEAD_BYTES
                || read_ahead.try_grow(bytes).is_err())
        {
            return Ok(false);
        }
        self.waiting.pop_front();
        self.wanted_rows =
            self.wanted_rows.map(|rows| rows.saturating_sub(self.batches.rows_in(chunk).len()));
        self.partition.chunks_read.add(1);
        let (batches, bytes_read) = (self.batches.clone(), self.partition.bytes_read.clone());
        let is_among_last = self.waiting.len() < FEW_CHUNKS;
        let threads = if is_among_last { self.decoders } else { 1 };
        let runtime = tokio::runtime::Handle::current();
        let bytes_repaired = self.partition.bytes_repaired.clone();
        let decode = move |loaded: &LoadedChunk| {
            // A user's function in the filter or the projection may expect a runtime.
            let _inside = runtime.enter();
            let batch = batches.decode(chunk, loaded, threads);
            bytes_read.add(loaded.bytes_read() as usize);
            bytes_repaired.add(loaded.bytes_repaired() as usize);
            batch
        };
        let is_one_block =
            self.batches.stored.len() == 1 && self.running.is_empty() && self.waiting.is_empty();
        let reader =
            match self.fills_cores && !is_among_last || is_one_block && self.reader.is_local() {
                true => self.reader.clone().without_workers(),
                false => self.reader.clone(),
            };
        let read = async move { reader.start(chunk, decode).await };
        let batch = match self.reader.is_local() {
            // A local load never waits, so no task is needed to drive it.
            true => read
                .now_or_never()
                .ok_or_else(|| Error::internal("a local read had to wait"))??
                .boxed(),
            false => SpawnedTask::spawn(async { read.await?.await })
                .map(|joined| joined.map_err(Error::internal)?)
                .boxed(),
        };
        self.running.push_back((batch, read_ahead));
        Ok(true)
    }
}
