//! Reading chosen columns of the chunks of an opened archive.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use bytes::Bytes;

use super::{OpenChunk, StoredChunk};
use crate::archive::{Archive, Loaded, Reader, Workers};
use crate::error::{ErrorExt, ErrorKind, Result};
use crate::format::{Access, Digest};
use crate::options::{ReadOptions, ReadOptionsExt};

/// Reads the same columns from any chunk of one archive. Clones share the open file.
#[derive(Clone)]
pub struct ChunkReader(Arc<Shared>);

struct Shared {
    archive: Archive,
    columns: Vec<usize>,
    access: Access,
    reader: Reader,
    workers: Workers,
}

/// A chunk whose bytes can be had without waiting on the network.
pub struct LoadedChunk {
    shared: Arc<Shared>,
    ordinal: usize,
    access: Access,
    loaded: Loaded,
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
        let access = archive.access(&columns, options)?;
        let reader = archive.object.reader().await?;
        Ok(Self(Arc::new(Shared { archive, columns, access, reader, workers })))
    }

    /// Whether [`Self::start`] returns without waiting.
    pub fn is_local(&self) -> bool {
        self.0.reader.is_local()
    }

    /// Roughly the memory that reading a chunk takes.
    pub fn working_memory(&self, chunk: usize) -> usize {
        match self.0.columns.as_slice() {
            [] => 0,
            columns => self.0.archive.description.decoding_bytes(chunk, columns),
        }
    }

    /// All the rows of a chunk.
    pub async fn read(&self, chunk: usize) -> Result<RecordBatch> {
        let batch = async { self.start(chunk, LoadedChunk::batch).await?.await };
        batch.await.map_err(|error| error.in_file(&self.0.archive.object.name))
    }

    /// Loads a chunk and starts `decode` on a worker. The second future gives its result.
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
        let first_try = self.try_once(chunk, self.0.access.clone(), decode.clone()).await?;
        Ok(async move {
            match first_try.await {
                // Only its digest tells a block of a later release from a damaged one.
                Err(error)
                    if error.kind() == ErrorKind::NewerVersion && !reader.0.access.verify =>
                {
                    let access = Access { verify: true, ..reader.0.access.clone() };
                    reader.try_once(chunk, access, decode).await?.await
                }
                outcome => outcome,
            }
        })
    }

    async fn try_once<T, F>(
        &self,
        chunk: usize,
        access: Access,
        decode: Arc<F>,
    ) -> Result<impl Future<Output = Result<T>> + Send + use<T, F>>
    where
        T: Send + 'static,
        F: Fn(&LoadedChunk) -> Result<T> + Send + Sync + 'static,
    {
        let shared = self.0.clone();
        let ranges = shared.archive.description.ranges(chunk, &shared.columns, access.verify);
        let loaded = shared.reader.load(&ranges).await?;
        let loaded = LoadedChunk { shared, ordinal: chunk, access, loaded };
        Ok(self.0.workers.spawn(move || decode(&loaded)).finish())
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
