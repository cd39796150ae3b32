//! What parity asks of disks and stores, and what it does when they fail.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::*;
use permafrost_core::file::Archive;
use permafrost_core::store::{Budget, Location, Object, Place, Reservation, Scratch};
use permafrost_format::{ErrorExt, ErrorKind};
use permafrost_harness::archives;
use permafrost_harness::samples::{self, Sample};

use crate::{byte_at, inverted};

/// Notes each read, and breaks off those that touch `bad`.
#[derive(Debug)]
struct Disk {
    inner: Arc<dyn ObjectStore>,
    bad: Range<u64>,
    reads: Mutex<Vec<Range<u64>>>,
}

fn on_disk(file: &Bytes, bad: Range<u64>) -> (Object, Arc<Disk>) {
    let object = archives::object(file);
    let disk = Arc::new(Disk { inner: object.store.clone(), bad, reads: Mutex::default() });
    (Object { store: disk.clone(), ..object }, disk)
}

impl std::fmt::Display for Disk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Disk")
    }
}

#[async_trait]
impl ObjectStore for Disk {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let mut result = self.inner.get_opts(path, options).await?;
        self.reads.lock().unwrap().push(result.range.clone());
        if result.range.start < self.bad.end && self.bad.start < result.range.end {
            let failure = Error::Generic { store: "Disk", source: "input/output error".into() };
            result.payload =
                GetResultPayload::Stream(futures::stream::iter([Err(failure)]).boxed());
        }
        Ok(result)
    }

    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.inner.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

fn scan(object: Object) -> permafrost_format::Result<Vec<arrow::array::RecordBatch>> {
    let archive = archives::wait(Archive::open_repairing(object))?;
    let reader = archives::reader(&archive, &archives::read_options(true))?;
    (0..archive.description.chunks.len()).map(|chunk| archives::wait(reader.read(chunk))).collect()
}

#[test]
fn unreadable_pages_are_rebuilt_up_to_the_limit() {
    let sample = Sample::new(100_000, 10);
    let size = sample.file.len() as u64;
    let single_pages = (0..size).step_by(4096).map(|start| (start..start + 4096, true));
    for (bad, survives) in
        single_pages.chain([(8192..16_384, true), (8192..20_480, false), (0..size, false)])
    {
        let (object, disk) = on_disk(&sample.file, bad.clone());
        match scan(object.clone()) {
            Ok(chunks) => assert!(survives && chunks == sample.chunks, "{bad:?}"),
            Err(error) => assert!(!survives && error.kind() == ErrorKind::Io, "{bad:?}: {error}"),
        }
        let place = archives::place_in(disk.inner.clone());
        let repair = archives::repair_at(place.clone(), object, Vec::new());
        let report = archives::wait(async { Ok(repair.await) }).unwrap();
        assert_eq!((report.ok, report.repaired), (survives, survives), "{bad:?}: {report:?}");
        assert!(archives::content_of(&place).unwrap() == sample.file);
    }
}

#[test]
fn an_intact_file_is_read_as_if_it_had_no_parity() {
    let reads = |percent: u32| {
        let sample = Sample::new(900_000, percent);
        let (object, disk) = on_disk(&sample.file, 0..0);
        assert!(scan(object).unwrap() == sample.chunks);
        let reads = disk.reads.lock().unwrap();
        reads.iter().map(|range| range.end - range.start).collect::<Vec<_>>()
    };
    assert_eq!(reads(2), reads(0));
}

#[test]
fn healing_takes_few_requests_and_is_done_once() {
    let sample = Sample::new(900_000, 2);
    let border = archives::open(&sample.file).unwrap().description.chunks[1].frame.start;
    let (object, disk) = on_disk(&inverted(&sample.file, Some(border - 3000..border + 3000)), 0..0);
    assert!(scan(object).unwrap() == sample.chunks);
    let reads = disk.reads.lock().unwrap();
    let bytes: u64 = reads.iter().map(|range| range.end - range.start).sum();
    assert!(reads.len() < 20 && bytes < 3 * sample.file.len() as u64, "{reads:?}");
}

#[test]
fn healing_draws_on_the_budget() {
    struct Nothing;
    impl Budget for Nothing {
        fn memory_limit(&self) -> Option<usize> {
            Some(0)
        }

        fn reserve(&self, _: usize) -> permafrost_format::Result<Reservation> {
            Err(permafrost_format::Error::new(ErrorKind::OutOfMemory, "no room"))
        }
    }
    let archive = archives::open(&inverted(&Sample::new(20_000, 2).file, [byte_at(2000)])).unwrap();
    let reader = archives::reader(&archive, &archives::read_options(true))
        .unwrap()
        .with_budget(Arc::new(Nothing));
    assert_eq!(archives::wait(reader.read(0)).unwrap_err().kind(), ErrorKind::OutOfMemory);
    archives::wait(reader.read(1)).unwrap();
}

fn local_place(folder: &std::path::Path) -> Place {
    let file = folder.join("t.permafrost");
    Location::parse_literal(file.to_str().unwrap()).unwrap().place(Arc::new(LocalFileSystem::new()))
}

#[test]
fn a_span_is_read_back_from_the_output_a_temporary_file_or_memory() {
    const BYTES: usize = 9_000_000;
    let folder = tempfile::tempdir().unwrap();
    let forbidden = Scratch::new(None, 0);
    let cases = [
        (local_place(folder.path()), forbidden.clone(), 1),
        (archives::new_place(), Scratch::default(), 1),
        (archives::new_place(), forbidden, 2),
    ];
    let table = samples::table(BYTES);
    for (place, scratch, spans) in cases {
        let mut environment = archives::environment();
        environment.scratch = scratch;
        archives::write_to(&place, &table, &samples::options(BYTES, 1), &environment).unwrap();
        let sample = Sample::of(archives::content_of(&place).unwrap());
        assert_eq!(sample.spans.len(), spans);
        let damaged = inverted(&sample.file, [byte_at(100_000), byte_at(8_000_000)]);
        assert!(archives::scan(&damaged, true).unwrap() == sample.chunks);
    }
}

/// A process that is killed leaves what is on the disk at that moment.
#[test]
fn at_every_step_of_a_repair_the_file_is_the_damaged_one_or_the_original() {
    let sample = Sample::new(20_000, 2);
    let damaged = inverted(&sample.file, [byte_at(9000)]);
    let folder = tempfile::tempdir().unwrap();
    let place = local_place(folder.path());
    let path = place.local_path.clone().unwrap();
    for steps in 1.. {
        std::fs::write(&path, &damaged).unwrap();
        let input = archives::wait(place.head()).unwrap();
        let mut work = Box::pin(archives::repair_at(place.clone(), input, Vec::new()));
        let mut polls = 0;
        let stopped = std::future::poll_fn(|context| {
            let on_disk = std::fs::read(&path).unwrap();
            assert!(on_disk == damaged || on_disk == sample.file);
            polls += 1;
            if polls > steps {
                std::task::Poll::Ready(Ok(None))
            } else {
                work.as_mut().poll(context).map(|report| Ok(Some(report)))
            }
        });
        if let Some(report) = archives::wait(stopped).unwrap() {
            assert!(
                report.repaired && steps > 1 && std::fs::read(&path).unwrap() == sample.file,
                "{report:?}"
            );
            break;
        }
        // Work that was handed to another thread must end before the file is damaged again.
        drop(work);
        while std::fs::read_dir(folder.path()).unwrap().count() > 1 {
            std::thread::yield_now();
        }
    }
}
