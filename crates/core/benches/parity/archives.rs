//! Writing, scanning and repairing local files with the product's own code.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeBinaryArray, RecordBatch};
use arrow::datatypes::Schema;
use futures::StreamExt;
use object_store::local::LocalFileSystem;
use permafrost_core::file::{
    Archive, ChunkReader, CsvSize, Environment, RepairJob, Restoration, Rows, write_file,
};
use permafrost_core::store::{Budget, Location, Place, Reservation, Scratch, Workers};
use permafrost_format::layout::RowHistory;
use permafrost_format::options::{ReadOptions, WriteOptions};
use rand::prelude::*;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::Result;

pub const THREADS: usize = 2;
const NOISE_ROW_BYTES: usize = 1000;
const NOISE_BATCH_ROWS: usize = 1000;

pub struct Lab {
    runtime: Runtime,
    environment: Environment,
    workers: Workers,
    folder: TempDir,
}

struct Unmeasured;

impl Budget for Unmeasured {
    fn memory_limit(&self) -> Option<usize> {
        None
    }

    fn reserve(&self, _: usize) -> permafrost_format::Result<Reservation> {
        Ok(Box::new(()))
    }
}

impl CsvSize for Unmeasured {
    fn of_header(&self, _: &Schema) -> u64 {
        0
    }

    fn of_rows(&self, _: &RecordBatch) -> u64 {
        0
    }
}

fn place(path: &Path) -> Result<Place> {
    Ok(Location::parse_literal(&path.to_string_lossy())?.place(Arc::new(LocalFileSystem::new())))
}

impl Lab {
    pub fn new() -> Result<Self> {
        let environment = Environment::new(
            Arc::new(Unmeasured),
            Scratch::default(),
            THREADS,
            Arc::new(Unmeasured),
        )?;
        Ok(Self {
            runtime: Runtime::new()?,
            environment,
            workers: Workers::new(THREADS)?,
            folder: tempfile::tempdir()?,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn freeze(
        &self,
        batches: impl Iterator<Item = RecordBatch> + Send + 'static,
        path: &Path,
        options: WriteOptions,
    ) -> Result<()> {
        let mut batches = batches.peekable();
        let schema = batches.peek().ok_or("a table has no rows")?.schema();
        let batches = futures::stream::iter(batches.map(Ok)).boxed();
        let rows = Rows { schema, batches, history: RowHistory::now() };
        let options = options.with_overwrite(true);
        self.runtime.block_on(write_file(&self.environment, rows, &place(path)?, &options))?;
        Ok(())
    }

    /// An archive of bytes that do not compress, in chunks of 1 MB.
    pub fn freeze_noise(&self, megabytes: usize, percent: u32, path: &Path) -> Result<()> {
        let mut rng = SmallRng::seed_from_u64(1);
        let batches = (0..megabytes).flat_map(move |_| {
            let mut noise = vec![0; NOISE_BATCH_ROWS * NOISE_ROW_BYTES];
            rng.fill_bytes(&mut noise);
            let array = FixedSizeBinaryArray::new(NOISE_ROW_BYTES as i32, noise.into(), None);
            RecordBatch::try_from_iter([("noise", Arc::new(array) as ArrayRef)])
        });
        let options = WriteOptions::new().with_level(1).with_chunk_rows(NOISE_BATCH_ROWS);
        self.freeze(batches, path, options.with_parity(percent))
    }

    pub fn scan(&self, path: &Path) -> Result<()> {
        self.runtime.block_on(async {
            let archive = Archive::open_repairing(place(path)?.head().await?).await?;
            let chunks = archive.description.chunks.len();
            let columns = (0..archive.description.columns.len()).collect();
            let reader =
                ChunkReader::new(archive, columns, &ReadOptions::new(), self.workers.clone())
                    .await?;
            for chunk in 0..chunks {
                reader.read(chunk).await?;
            }
            Ok(())
        })
    }

    /// Repairs a file where it lies, and says whether that was needed and has succeeded.
    pub fn repair(&self, path: &Path) -> Result<bool> {
        let place = place(path)?;
        let job = RepairJob {
            input: self.runtime.block_on(place.head())?,
            copies: Vec::new(),
            workers: self.workers.clone(),
            progress: Arc::new(|_| ()),
        };
        let repair =
            async { Restoration::start(job, false).await?.finish(&place, true, |_| Ok(())).await };
        Ok(self.runtime.block_on(repair).is_ok_and(|(_, report)| report.repaired))
    }
}

pub fn zero(path: &Path, range: Range<u64>) -> Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.seek(SeekFrom::Start(range.start))?;
    Ok(file.write_all(&vec![0; (range.end - range.start) as usize])?)
}

pub fn size(path: &Path) -> Result<u64> {
    Ok(path.metadata()?.len())
}
