//! Reading chosen columns of the chunks of an opened archive.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use bytes::Bytes;
use futures::future::Either;
use futures::{StreamExt, TryStreamExt, stream};
use permafrost_format::layout::{Access, Digest, OtherFrame};
use permafrost_format::options::{ReadOptions, ReadOptionsExt};
use permafrost_format::read::{OpenChunk, StoredChunk};
use permafrost_format::spelling::{Recipe, Spelling};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use crate::file::Archive;
use crate::file::repair::{Healer, warn_of_damage};
use crate::store::{Budget, Loaded, Reader, Workers, blocking, guarded};

const PARALLEL_FRAMES: usize = 16;

/// Reads the same columns from any chunk of one archive. Clones share the open file.
#[derive(Clone)]
pub struct ChunkReader {
    shared: Arc<Shared>,
    budget: Option<Arc<dyn Budget>>,
    uses_workers: bool,
    reads_spelling: bool,
}

struct Shared {
    archive: Archive,
    columns: Vec<usize>,
    access: Access,
    reader: Reader,
    workers: Workers,
    /// Absent if the file has no parity, or it is not to be used.
    healer: Option<Healer>,
}

/// A chunk whose bytes can be had without waiting on the network.
pub struct LoadedChunk {
    shared: Arc<Shared>,
    ordinal: usize,
    access: Access,
    loaded: Loaded,
    bytes_repaired: u64,
}

impl Archive {
    /// Checks that `columns` can be read with the key in `options`. No columns need no key.
    pub fn access(&self, columns: &[usize], options: &ReadOptions) -> Result<Access> {
        if columns.is_empty() {
            return Ok(Access { verify: false, key: None });
        }
        let access = self.description.header.access(options.verifies(), || options.load_key());
        access.map_err(|error| error.in_file(&self.object.name))
    }
}

impl ChunkReader {
    /// `columns` are positions in the archive's schema. Chunks are decoded on `workers`.
    pub async fn new(
        archive: Archive,
        columns: Vec<usize>,
        options: &ReadOptions,
        workers: Workers,
    ) -> Result<Self> {
        archive.disclose_repair(options).await?;
        let access = archive.access(&columns, options)?;
        let reader = archive.object.reader().await?;
        let may_repair = options.repairs() && archive.description.header.parity_pct > 0;
        let healer = may_repair.then(|| Healer::new(reader.clone(), archive.object.meta.size));
        let shared = Shared { archive, columns, access, reader, workers, healer };
        Ok(Self {
            shared: Arc::new(shared),
            budget: None,
            uses_workers: true,
            reads_spelling: false,
        })
    }

    /// Charges `budget` for the memory that rebuilding damaged bytes takes.
    pub fn with_budget(self, budget: Arc<dyn Budget>) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Decodes each chunk on the thread that awaits it, where no core is idle to do that earlier.
    pub fn without_workers(self) -> Self {
        Self { uses_workers: false, ..self }
    }

    /// Reads every column, checked whatever `options` say, and also the spelling of each chunk.
    pub async fn with_spelling(
        archive: Archive,
        options: &ReadOptions,
        workers: Workers,
    ) -> Result<Self> {
        let columns = (0..archive.description.columns.len()).collect();
        Self::of_spelling_and(columns, archive, options, workers).await
    }

    /// The same for only some columns, or none.
    pub(crate) async fn of_spelling_and(
        columns: Vec<usize>,
        archive: Archive,
        options: &ReadOptions,
        workers: Workers,
    ) -> Result<Self> {
        let reader =
            Self::new(archive, columns, &options.clone().with_verify(true), workers).await?;
        Ok(Self { reads_spelling: true, ..reader })
    }

    /// The recipes of the sources that are `wanted` and have one, by their positions.
    pub async fn recipes(&self, wanted: impl Fn(usize) -> bool) -> Result<BTreeMap<usize, Recipe>> {
        let Archive { description, object } = &self.shared.archive;
        let listed = description.originals.sources.iter().filter(|(source, _)| wanted(**source));
        let frames: BTreeMap<u64, _> =
            listed.map(|(_, (frame, _))| (frame.range.start, frame)).collect();
        let reads = Vec::from_iter(frames.into_values().map(|frame| self.recipes_in(frame)));
        let found: Result<Vec<_>> =
            stream::iter(reads).buffered(PARALLEL_FRAMES).try_concat().await;
        let found = found.map_err(|error| error.in_file(&object.name))?;
        Ok(found.into_iter().filter(|(source, _)| wanted(*source)).collect())
    }

    async fn recipes_in(&self, frame: &OtherFrame) -> Result<Vec<(usize, Recipe)>> {
        let Shared { archive, reader, healer, .. } = &*self.shared;
        let open = |loaded: Loaded| {
            let (description, frame) = (archive.description.clone(), frame.clone());
            blocking(move || {
                description.header.open_recipes(&frame, &loaded.get(frame.range.clone())?)
            })
        };
        let ranges = vec![frame.range.clone()];
        let failure = match async { open(reader.load(&ranges).await?).await }.await {
            Err(error) if error.is_fault_of_file() || error.is_unreadable() => error,
            opened => return opened,
        };
        let Some(healer) = healer else { return Err(failure) };
        let (loaded, _) = healer.load(ranges, self.budget.clone()).await?.ok_or(failure)?;
        open(loaded).await.inspect(|_| warn_of_damage(&archive.object))
    }

    /// All the rows of a chunk, and their spelling.
    pub async fn read_spelt(&self, chunk: usize) -> Result<(RecordBatch, Spelling)> {
        let both = |loaded: &LoadedChunk| Ok((loaded.batch()?, loaded.spelling()?));
        let both = async { self.start(chunk, both).await?.await };
        both.await.map_err(|error| error.in_file(&self.shared.archive.object.name))
    }

    fn ranges(&self, chunk: usize, verify: bool) -> Vec<Range<u64>> {
        let description = &self.shared.archive.description;
        let mut ranges = description.ranges(chunk, &self.shared.columns, verify);
        let spelling = description.originals.chunks.get(&chunk).filter(|_| self.reads_spelling);
        ranges.extend(spelling.map(|(frame, _)| frame.range.clone()));
        ranges
    }

    /// Whether [`Self::start`] returns without waiting.
    pub fn is_local(&self) -> bool {
        self.shared.reader.is_local()
    }

    /// Roughly the memory that reading a chunk takes.
    pub fn working_memory(&self, chunk: usize) -> usize {
        match self.shared.columns.as_slice() {
            [] => 0,
            columns => self.shared.archive.description.decoding_bytes(chunk, columns),
        }
    }

    /// All the rows of a chunk.
    pub async fn read(&self, chunk: usize) -> Result<RecordBatch> {
        let batch = async { self.start(chunk, LoadedChunk::batch).await?.await };
        batch.await.map_err(|error| error.in_file(&self.shared.archive.object.name))
    }

    /// Loads a chunk and starts `decode` on a worker. The second future gives its result.
    ///
    /// If the chunk turns out to be damaged, `decode` is called again with its bytes rebuilt.
    pub async fn start<T, F>(
        &self,
        chunk: usize,
        decode: F,
    ) -> Result<impl Future<Output = Result<T>> + Send + use<T, F>>
    where
        T: Send + 'static,
        F: Fn(&LoadedChunk) -> Result<T> + Send + Sync + 'static,
    {
        let reader = self.clone();
        let decode = Arc::new(decode);
        let first_try = match self.load(chunk, self.shared.access.clone()).await {
            Err(error) if !error.is_unreadable() => return Err(error),
            loaded => loaded.map(|loaded| self.spawn(loaded, decode.clone())),
        };
        Ok(async move {
            let failure = match async { first_try?.await }.await {
                Ok(decoded) => return Ok(decoded),
                Err(failure) => failure,
            };
            let loaded = reader.load_again(chunk, failure).await?;
            let is_repaired = loaded.bytes_repaired > 0;
            let decoded = reader.spawn(loaded, decode).await?;
            if is_repaired {
                warn_of_damage(&reader.shared.archive.object);
            }
            Ok(decoded)
        })
    }

    fn spawn<T, F>(
        &self,
        loaded: LoadedChunk,
        decode: Arc<F>,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: Fn(&LoadedChunk) -> Result<T> + Send + Sync + 'static,
    {
        let work = move || decode(&loaded);
        match self.uses_workers {
            true => Either::Left(self.shared.workers.spawn(work).finish()),
            false => Either::Right(async { guarded(work) }),
        }
    }

    async fn load(&self, chunk: usize, access: Access) -> Result<LoadedChunk> {
        let shared = self.shared.clone();
        let ranges = self.ranges(chunk, access.verify);
        let loaded = shared.reader.load(&ranges).await?;
        Ok(LoadedChunk { shared, ordinal: chunk, access, loaded, bytes_repaired: 0 })
    }

    /// Loads a chunk for a second try, or gives `failure` back if that would end the same.
    async fn load_again(&self, chunk: usize, failure: Error) -> Result<LoadedChunk> {
        let shared = self.shared.clone();
        // Whatever the option says: digests judge what is rebuilt, and only they tell a block of a
        // later release from a damaged one.
        let access = Access { verify: true, ..shared.access.clone() };
        let is_in_doubt = failure.kind() == ErrorKind::NewerVersion && !shared.access.verify;
        let may_be_damage = is_in_doubt || failure.is_fault_of_file() || failure.is_unreadable();
        if let Some(healer) = shared.healer.as_ref().filter(|_| may_be_damage) {
            let ranges = self.ranges(chunk, true);
            if let Some((loaded, bytes_repaired)) = healer.load(ranges, self.budget.clone()).await?
            {
                return Ok(LoadedChunk { shared, ordinal: chunk, access, loaded, bytes_repaired });
            }
        }
        if is_in_doubt { self.load(chunk, access).await } else { Err(failure) }
    }
}

impl LoadedChunk {
    /// Gives `work` the open chunk, or `None` if the reader has no columns. Each thread that
    /// shares in decoding a chunk opens it for itself.
    pub fn with_columns<T>(&self, work: impl FnOnce(Option<OpenChunk>) -> Result<T>) -> Result<T> {
        let Shared { archive, columns, .. } = &*self.shared;
        if columns.is_empty() {
            return work(None);
        }
        let fetch = |range: Range<u64>| self.loaded.get(range);
        let chunk = StoredChunk::indexed(&archive.description, self.ordinal, &fetch);
        work(Some(chunk.open(columns, &self.access)?))
    }

    /// See [`StoredChunk::blocks`]. The reader must have all the columns, and verify them.
    pub(crate) fn blocks(&self) -> Result<Vec<(Bytes, Digest)>> {
        let fetch = |range: Range<u64>| self.loaded.get(range);
        StoredChunk::indexed(&self.shared.archive.description, self.ordinal, &fetch).blocks()
    }

    /// The reader must have been made for that.
    pub(crate) fn spelling(&self) -> Result<Spelling> {
        let description = &self.shared.archive.description;
        let chunk = &description.chunks[self.ordinal];
        let Some((frame, _)) = description.originals.chunks.get(&self.ordinal) else {
            return Ok(Spelling::absent(chunk.rows));
        };
        description.header.open_spelling(frame, &self.loaded.get(frame.range.clone())?, chunk)
    }

    /// The bytes that have been read for it so far.
    pub fn bytes_read(&self) -> u64 {
        self.loaded.bytes_read()
    }

    /// The bytes of it that have been rebuilt from parity.
    pub fn bytes_repaired(&self) -> u64 {
        self.bytes_repaired
    }

    pub(crate) fn batch(&self) -> Result<RecordBatch> {
        let Shared { archive, columns, .. } = &*self.shared;
        let fetch = |range: Range<u64>| self.loaded.get(range);
        let chunk = StoredChunk::indexed(&archive.description, self.ordinal, &fetch);
        if !columns.is_empty() {
            return chunk.batch(columns, &self.access);
        }
        let schema = Arc::new(chunk.header.schema.project(&[])?);
        let options = RecordBatchOptions::new().with_row_count(Some(chunk.info.rows));
        Ok(RecordBatch::try_new_with_options(schema, Vec::new(), &options)?)
    }
}
