//! The product's own functions, on files in memory.

use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::{StreamExt, TryFutureExt};
use object_store::memory::InMemory;
use object_store::{GetResult, ObjectStore, ObjectStoreExt};
use permafrost_convert::SampledCsvSize;
use permafrost_core::file::{
    self, Archive, ChunkReader, Damage, Environment, Inspection, RepairJob, RepairReport, Rows,
    SalvageJob, SalvageReport, VerifyReport, write_file,
};
use permafrost_core::store::{
    Budget, Location, Object, Place, Reservation, Scratch, Workers, store_error,
};
use permafrost_core::table::{RepairTarget, Table};
use permafrost_format::encryption::Key;
use permafrost_format::layout::RowHistory;
use permafrost_format::options::{ReadOptions, WriteOptions};
use permafrost_format::{ErrorKind, Result};
use tokio::runtime::{Builder, Runtime};

/// The key of every encrypted file.
pub const KEY: [u8; 32] = [7; 32];

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).build().unwrap());
static DECODERS: LazyLock<Workers> = LazyLock::new(|| Workers::new(2).unwrap());
static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    Environment::new(Arc::new(Unlimited), Scratch::default(), 2, Arc::new(SampledCsvSize)).unwrap()
});

struct Unlimited;

impl Budget for Unlimited {
    fn memory_limit(&self) -> Option<usize> {
        None
    }

    fn reserve(&self, _: usize) -> Result<Reservation> {
        Ok(Box::new(()))
    }
}

/// The product turns a panic on one of its threads into an internal error, which no input may cause.
pub fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let result = RUNTIME.block_on(work);
    if let Err(error) = &result {
        assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
    }
    result
}

pub fn read_options(verify: bool) -> ReadOptions {
    ReadOptions::new().with_verify(verify).with_key(Key::new(KEY).unwrap())
}

/// An empty place in a store of its own.
pub fn new_place() -> Place {
    place_in(Arc::new(InMemory::new()))
}

pub fn place_in(store: Arc<dyn ObjectStore>) -> Place {
    Location::parse_literal("memory:///file.permafrost").unwrap().place(store)
}

pub fn content_of(place: &Place) -> Result<Bytes> {
    wait(async {
        place.store.get(&place.path).and_then(GetResult::bytes).await.map_err(store_error)
    })
}

pub fn object(file: &Bytes) -> Object {
    let Place { store, path, name, .. } = new_place();
    let stored = RUNTIME.block_on(async {
        store.put(&path, file.clone().into()).await?;
        store.head(&path).await
    });
    Object { store, meta: stored.unwrap(), name, is_local: false }
}

pub fn write(batch: &RecordBatch, options: &WriteOptions) -> Result<Bytes> {
    let place = new_place();
    write_to(&place, batch, options, &ENVIRONMENT)?;
    content_of(&place)
}

pub fn environment() -> Environment {
    ENVIRONMENT.clone()
}

pub fn write_to(
    place: &Place,
    batch: &RecordBatch,
    options: &WriteOptions,
    environment: &Environment,
) -> Result<()> {
    let batches = futures::stream::iter([Ok(batch.clone())]).boxed();
    let rows = Rows { schema: batch.schema(), batches, history: RowHistory::now() };
    wait(write_file(environment, rows, place, options)).map(drop)
}

pub fn open(file: &Bytes) -> Result<Archive> {
    wait(Archive::open_repairing(object(file)))
}

/// A reader of all the columns.
pub fn reader(archive: &Archive, options: &ReadOptions) -> Result<ChunkReader> {
    let columns = (0..archive.description.columns.len()).collect();
    wait(ChunkReader::new(archive.clone(), columns, options, DECODERS.clone()))
}

/// All the rows.
pub fn scan(file: &Bytes, verify: bool) -> Result<Vec<RecordBatch>> {
    let archive = wait(open(file)?.unlock(&read_options(verify)))?;
    let reader = reader(&archive, &read_options(verify))?;
    (0..archive.description.chunks.len()).map(|chunk| wait(reader.read(chunk))).collect()
}

pub fn verify(file: &Bytes, deep: bool) -> VerifyReport {
    let inspection = Inspection {
        deep,
        expected_digest: None,
        read: read_options(true),
        progress: Arc::new(|_| ()),
    };
    let report = RUNTIME.block_on(file::verify(&object(file), inspection));
    assert!(!report.damage.iter().any(is_panic), "{report:?}");
    report
}

/// The report, and the new file.
pub fn salvage(file: &Bytes) -> Result<(SalvageReport, Bytes)> {
    salvage_with(file, false)
}

pub fn salvage_with(file: &Bytes, keeps_partial: bool) -> Result<(SalvageReport, Bytes)> {
    let (input, output) = (object(file), new_place());
    let job = SalvageJob { read: read_options(true), overwrite: false, keeps_partial };
    let (_, report) = wait(file::salvage(&input, &output, job, &ENVIRONMENT))?;
    Ok((report, content_of(&output)?))
}

/// Repairs `input`, and writes the result in its stead at `place`.
pub async fn repair_at(place: Place, input: Object, copies: Vec<Object>) -> RepairReport {
    let location = Location::parse_literal(&place.name).unwrap();
    let table = Table::new(location, place.store);
    let member = table.members().await.unwrap().remove(0);
    let job = RepairJob { input, copies, workers: DECODERS.clone(), progress: Arc::new(|_| ()) };
    table.repair(&member, job, RepairTarget::InPlace).await
}

/// The report, and what is then in the file's place.
pub fn repair(file: &Bytes, copies: &[Bytes]) -> (RepairReport, Bytes) {
    let input = object(file);
    let place = place_in(input.store.clone());
    let report =
        RUNTIME.block_on(repair_at(place.clone(), input, copies.iter().map(object).collect()));
    assert!(!report.failure.as_ref().is_some_and(is_panic), "{report:?}");
    (report, content_of(&place).unwrap())
}

fn is_panic(damage: &Damage) -> bool {
    damage.message.starts_with("task ") && damage.message.contains("panicked")
}
