//! A runtime whose threads can be stopped for a fork.
//!
//! Tokio's idle threads sleep in `parking_lot`, whose global table then points into their memory. A
//! forked child gives that memory to its own threads, and crashes. The standard library's sleepers
//! are in no such table, so each thread becomes one of those, or ends, before a fork.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};

/// A fork waits this long for the idle threads of the blocking pool.
const KEEP_ALIVE: Duration = Duration::from_millis(20);
/// It waits no longer than this for those that are at work.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Threads {
    runtime: Runtime,
    alive: Arc<AtomicUsize>,
    /// A worker is stopped until its sender is dropped.
    brakes: Mutex<Vec<Sender<()>>>,
}

impl Threads {
    pub fn start() -> std::io::Result<Self> {
        let alive = Arc::new(AtomicUsize::new(0));
        let (started, ended) = (alive.clone(), alive.clone());
        let runtime = Builder::new_multi_thread()
            .enable_all()
            .thread_keep_alive(KEEP_ALIVE)
            .on_thread_start(move || _ = started.fetch_add(1, SeqCst))
            .on_thread_stop(move || _ = ended.fetch_sub(1, SeqCst))
            .build()?;
        Ok(Self { runtime, alive, brakes: Mutex::default() })
    }

    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Unlike Tokio's own, this sleeps in the standard library.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _inside = self.runtime.enter();
        futures::executor::block_on(work)
    }

    pub fn stop(&self) {
        let (workers, stopped) =
            (self.runtime.metrics().num_workers(), Arc::new(AtomicUsize::new(0)));
        let brake = |_| {
            let ((brake, released), stopped) = (channel(), stopped.clone());
            self.runtime.spawn(async move {
                stopped.fetch_add(1, SeqCst);
                let _ = released.recv();
            });
            brake
        };
        *self.brakes.lock().unwrap_or_else(PoisonError::into_inner) =
            (0..workers).map(brake).collect();
        let started = Instant::now();
        while stopped.load(SeqCst) < self.alive.load(SeqCst).max(workers)
            && started.elapsed() < PATIENCE
        {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    pub fn finish(&self) {
        let started = Instant::now();
        while self.runtime.metrics().num_alive_tasks() > 0 && started.elapsed() < PATIENCE {
            std::thread::sleep(KEEP_ALIVE);
        }
    }

    pub fn resume(&self) {
        self.brakes.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}
