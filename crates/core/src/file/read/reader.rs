//! Reading chosen columns of the chunks of an opened archive.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use bytes::Bytes;
use futures::future::Either;
use permafrost_format::layout::{Access, Digest};
use permafrost_format::options::{ReadOptions, ReadOptionsExt};
use permafrost_format::read::{OpenChunk, StoredChunk};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use crate::file::Archive;
use crate::file::repair::{Healer, warn_of_damage};
use crate::store::{Budget, Loaded, Reader, Workers, guarded};

/// Reads the same columns from any chunk of one archive. Clones share the open file.
#[derive(Clone)]
pub struct ChunkReader {
    shared: Arc<Shared>,
    budget: Option<Arc<dyn Budget>>,
    uses_workers: bool,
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
        Ok(Self { shared: Arc::new(shared), budget: None, uses_workers: true })
    }

    /// Charges `budget` for the memory that rebuilding damaged bytes takes.
    pub fn with_budget(self, budget: Arc<dyn Budget>) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Decodes each chunk on the thread that awaits it, where no core is idle to do that earlier.
    pub fn without_workers(self) -> Self {
        Self { uses_workers: false, ..self }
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
        let ranges = shared.archive.description.ranges(chunk, &shared.columns, access.verify);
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
            let ranges = shared.archive.description.ranges(chunk, &shared.columns, true);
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

    /// The bytes that have been read for it so far.
    pub fn bytes_read(&self) -> u64 {
        self.loaded.bytes_read()
    }

    /// The bytes of it that have been rebuilt from parity.
    pub fn bytes_repaired(&self) -> u64 {
        self.bytes_repaired
    }

    fn batch(&self) -> Result<RecordBatch> {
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
