//! A store whose calls fail or wait on demand. Unless it wraps another, it is in memory at `test://`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use tokio::sync::Notify;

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
    /// The call waits until it is told to go on.
    Pause,
}

/// Fails once `countdown` reaches zero.
#[derive(Clone, Debug)]
pub struct Failing {
    pub inner: Arc<dyn ObjectStore>,
    calls: Arc<AtomicIsize>,
    pub bytes_asked: Arc<AtomicU64>,
    has_paused: Arc<Notify>,
    may_go_on: Arc<Notify>,
    countdown: Arc<AtomicIsize>,
    pub failure: Arc<Mutex<Failure>>,
    has_failed: Arc<AtomicBool>,
    pub open_uploads: Arc<AtomicIsize>,
    /// The objects that cannot be read until they are restored.
    pub cold: Arc<Mutex<BTreeSet<Path>>>,
}

/// On a disk a rival waits for its turn, which a paused writer has. This only ends that wait.
const LONGEST_PAUSE_ON_DISK: std::time::Duration = std::time::Duration::from_millis(300);

impl Failing {
    pub fn around(inner: Arc<dyn ObjectStore>) -> Self {
        Self {
            inner,
            calls: Arc::default(),
            bytes_asked: Arc::default(),
            has_paused: Arc::default(),
            may_go_on: Arc::default(),
            countdown: Arc::default(),
            failure: Arc::default(),
            has_failed: Arc::default(),
            open_uploads: Arc::default(),
            cold: Arc::default(),
        }
    }

    pub fn calls(&self) -> isize {
        self.calls.load(Ordering::SeqCst)
    }

    fn failure(&self) -> Failure {
        *self.failure.lock().unwrap()
    }

    async fn tick(&self) -> object_store::Result<()> {
        self.calls.fetch_add(1, Ordering::SeqCst);
        if self.countdown.fetch_sub(1, Ordering::SeqCst) != 1 {
            return Ok(());
        }
        if self.failure() == Failure::Pause {
            self.has_paused.notify_one();
            self.may_go_on.notified().await;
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
        match self.tick().await {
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

    /// Runs `rival` while `work` is held at its call number `call`, or after it if it makes fewer.
    /// Says whether it was held.
    pub async fn pausing_at<A, B>(
        &self,
        call: isize,
        work: impl Future<Output = A>,
        rival: impl Future<Output = B>,
    ) -> (A, B, bool) {
        *self.failure.lock().unwrap() = Failure::Pause;
        self.countdown.store(call, Ordering::SeqCst);
        let mut work = Box::pin(work);
        let mut rival = Box::pin(rival);
        tokio::select! {
            done = &mut work => return (done, rival.await, false),
            () = self.has_paused.notified() => {}
        }

        let is_on_disk = self.inner.to_string().starts_with("LocalFileSystem");
        let meanwhile = async {
            let finished = tokio::select! {
                finished = &mut rival => Some(finished),
                () = tokio::time::sleep(LONGEST_PAUSE_ON_DISK), if is_on_disk => None,
            };
            self.may_go_on.notify_one();
            match finished {
                Some(finished) => finished,
                None => rival.await,
            }
        };
        let (own, others) = tokio::join!(work, meanwhile);
        (own, others, true)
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
        write!(f, "Failing({})", self.inner)
    }
}

#[derive(Debug)]
struct FailingUpload(Failing, Box<dyn MultipartUpload>);

#[async_trait]
impl MultipartUpload for FailingUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let store = self.0.clone();
        let part = self.1.put_part(data);
        Box::pin(async move {
            store.tick().await?;
            part.await
        })
    }

    async fn complete(&mut self) -> object_store::Result<PutResult> {
        self.0.tick().await?;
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
        self.tick().await?;
        self.open_uploads.fetch_add(1, Ordering::SeqCst);
        Ok(Box::new(FailingUpload(
            self.clone(),
            self.inner.put_multipart_opts(path, options).await?,
        )))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        self.tick().await?;
        let is_head = options.head;
        let result = self.inner.get_opts(path, options).await?;
        if !is_head && self.cold.lock().unwrap().contains(path) {
            let source = "403 Forbidden: <Error><Code>InvalidObjectState</Code></Error>".into();
            return Err(object_store::Error::PermissionDenied { path: path.to_string(), source });
        }
        if self.failure() == Failure::Pause {
            // The answer may also be out of date when it arrives.
            self.tick().await?;
        }
        let bytes = if is_head { 0 } else { result.range.end - result.range.start };
        self.bytes_asked.fetch_add(bytes, Ordering::SeqCst);
        Ok(result)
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
        let store = self.clone();
        let prefix = prefix.cloned();
        let listing = async move { store.tick().await.map(|()| store.inner.list(prefix.as_ref())) };
        futures::stream::once(listing).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> object_store::Result<ListResult> {
        self.tick().await?;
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
    let (lab, store) = (Lab::new(), Failing::around(Arc::new(InMemory::new())));
    lab.ctx.register_object_store(&"test://".parse().unwrap(), Arc::new(store.clone()));
    (lab, store)
}
