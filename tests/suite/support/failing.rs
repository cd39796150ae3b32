//! A store in memory, at `test://`, whose calls fail on demand.

use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

use super::Lab;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Failure {
    /// The call does nothing. Deletions are spared, so that a writer can clean up.
    #[default]
    Refusal,
    /// A change has its effect, and fails all the same.
    LostAnswer,
    /// The call and all later ones do nothing, as after a kill.
    Death,
}

/// Fails once `countdown` reaches zero.
#[derive(Clone, Debug, Default)]
pub struct Failing {
    pub inner: Arc<InMemory>,
    countdown: Arc<AtomicIsize>,
    pub failure: Arc<Mutex<Failure>>,
    has_failed: Arc<AtomicBool>,
    pub open_uploads: Arc<AtomicIsize>,
}

impl Failing {
    fn failure(&self) -> Failure {
        *self.failure.lock().unwrap()
    }

    fn tick(&self) -> object_store::Result<()> {
        if self.countdown.fetch_sub(1, Ordering::SeqCst) != 1 {
            return Ok(());
        }
        if self.failure() == Failure::Death {
            self.countdown.store(1, Ordering::SeqCst);
        }
        self.has_failed.store(true, Ordering::SeqCst);
        Err(object_store::Error::Generic { store: "test", source: "injected".into() })
    }

    async fn change<T>(
        &self,
        call: impl Future<Output = object_store::Result<T>>,
    ) -> object_store::Result<T> {
        match self.tick() {
            Err(error) if self.failure() == Failure::LostAnswer => call.await.and(Err(error)),
            ticked => {
                ticked?;
                call.await
            }
        }
    }

    /// Runs `work` with its call number `call` failing, and says whether it made that many.
    pub async fn failing_at<T>(&self, call: isize, work: impl Future<Output = T>) -> (T, bool) {
        self.countdown.store(call, Ordering::SeqCst);
        let outcome = work.await;
        // What was dropped cleans up in a task of its own.
        for _ in 0..20 {
            tokio::task::yield_now().await;
        }
        self.countdown.store(0, Ordering::SeqCst);
        (outcome, self.has_failed.swap(false, Ordering::SeqCst))
    }

    pub async fn objects(&self) -> Vec<(Path, bytes::Bytes)> {
        let mut objects = Vec::new();
        for meta in self.inner.list(None).try_collect::<Vec<_>>().await.unwrap() {
            let bytes = self.inner.get(&meta.location).await.unwrap().bytes().await.unwrap();
            objects.push((meta.location, bytes));
        }
        objects
    }

    pub async fn reset_to(&self, objects: &[(Path, bytes::Bytes)]) {
        for (path, _) in self.objects().await {
            self.inner.delete(&path).await.unwrap();
        }
        for (path, bytes) in objects {
            self.inner.put(path, bytes.clone().into()).await.unwrap();
        }
    }

    /// Runs `attempt` with the first call failing, then the second, until none is left to fail.
    pub async fn fail_each_call(&self, attempt: impl AsyncFn()) {
        for call in 1.. {
            self.countdown.store(call, Ordering::SeqCst);
            attempt().await;
            if self.countdown.load(Ordering::SeqCst) > 0 {
                return assert!(call > 2);
            }
        }
    }

    pub async fn without_failures<T>(&self, work: impl Future<Output = T>) -> T {
        let left = self.countdown.swap(0, Ordering::SeqCst);
        let result = work.await;
        self.countdown.store(left, Ordering::SeqCst);
        result
    }
}

impl std::fmt::Display for Failing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Failing")
    }
}

#[derive(Debug)]
struct FailingUpload(Failing, Box<dyn MultipartUpload>);

#[async_trait]
impl MultipartUpload for FailingUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.0.tick().map_or_else(
            |error| Box::pin(async { Err(error) }) as UploadPart,
            |()| self.1.put_part(data),
        )
    }

    async fn complete(&mut self) -> object_store::Result<PutResult> {
        self.0.tick()?;
        self.0.open_uploads.fetch_sub(1, Ordering::SeqCst);
        self.1.complete().await
    }

    async fn abort(&mut self) -> object_store::Result<()> {
        self.0.open_uploads.fetch_sub(1, Ordering::SeqCst);
        self.1.abort().await
    }
}

#[async_trait]
impl ObjectStore for Failing {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> object_store::Result<PutResult> {
        self.change(self.inner.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        self.tick()?;
        self.open_uploads.fetch_add(1, Ordering::SeqCst);
        Ok(Box::new(FailingUpload(
            self.clone(),
            self.inner.put_multipart_opts(path, options).await?,
        )))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        self.tick()?;
        self.inner.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        if self.failure() == Failure::Refusal {
            return self.inner.delete_stream(paths);
        }
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move { store.change(store.inner.delete(&path)).await.map(|()| path) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        self.tick().map_or_else(
            |error| futures::stream::iter([Err(error)]).boxed(),
            |()| self.inner.list(prefix),
        )
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> object_store::Result<ListResult> {
        self.tick()?;
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(
        &self,
        from: &Path,
        to: &Path,
        options: CopyOptions,
    ) -> object_store::Result<()> {
        self.change(self.inner.copy_opts(from, to, options)).await
    }
}

pub fn failing_lab() -> (Lab, Failing) {
    let (lab, store) = (Lab::new(), Failing::default());
    lab.ctx.register_object_store(&"test://".parse().unwrap(), Arc::new(store.clone()));
    (lab, store)
}
