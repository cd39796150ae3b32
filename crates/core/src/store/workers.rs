//! Threads for compression and decoding, apart from those that drive I/O.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError, RwLock};

use permafrost_format::{Error, ErrorExt, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

/// Starts `work` on a thread that may block, and resolves to its result.
pub fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send + 'static {
    let task = tokio::task::spawn_blocking(work);
    async { task.await.map_err(Error::internal)? }
}

/// A panic in a dependency must fail the job, not abort the application.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Error::internal("a worker thread failed"))?
}

/// A pool apart from rayon's global one, which belongs to the application. Codec contexts are
/// freed with its threads.
#[derive(Clone, Debug)]
pub struct Workers(Arc<ThreadPool>);

pub(crate) struct Job<T>(oneshot::Receiver<Result<T>>);

impl Workers {
    /// A pool of `threads`, or of one for each core if those are fewer.
    pub fn new(threads: usize) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let builder = ThreadPoolBuilder::new().num_threads(threads.clamp(1, cores));
        let pool = builder.thread_name(|index| format!("permafrost-{index}")).build();
        pool.map(|pool| Self(Arc::new(pool))).map_err(Error::internal)
    }

    /// One thread for each core, for all that reads. More would take turns, and each hold a chunk.
    pub fn shared() -> Result<Self> {
        // A forked child has none of its parent's threads.
        static SHARED: RwLock<Option<(u32, Workers)>> = RwLock::new(None);
        let process = std::process::id();
        match &*SHARED.read().unwrap_or_else(PoisonError::into_inner) {
            Some((owner, workers)) if *owner == process => return Ok(workers.clone()),
            _ => {}
        }
        let workers = Self::new(usize::MAX)?;
        let stale = SHARED
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .replace((process, workers.clone()));
        // Ending the parent's pool would wait on locks that its threads may hold.
        std::mem::forget(stale.filter(|(owner, _)| *owner != process));
        Ok(workers)
    }

    /// Runs `there` on these threads, with its parallel parts, while this thread runs `here`.
    pub fn beside<A: Send + Default, B>(
        &self,
        there: impl FnOnce() -> A + Send,
        here: impl FnOnce() -> B,
    ) -> (A, B) {
        let mut theirs = A::default();
        let own = self.0.in_place_scope(|scope| {
            scope.spawn(|_| theirs = there());
            here()
        });
        (theirs, own)
    }

    /// Its threads.
    pub fn count(&self) -> usize {
        self.0.current_num_threads()
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Job<T> {
        let (sender, receiver) = oneshot::channel();
        self.0.spawn_fifo(move || {
            if !sender.is_closed() {
                let _ = sender.send(guarded(work));
            }
        });
        Job(receiver)
    }

    /// Runs `work` from a thread that may block, with its parallel parts on these threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.0.install(work)
    }
}

impl<T> Job<T> {
    pub async fn finish(self) -> Result<T> {
        self.0.await.map_err(|_| Error::internal("a worker thread failed"))?
    }
}
