//! Jobs that run in parallel and finish in order, within a memory budget.

use std::collections::VecDeque;

use permafrost_format::Result;

use super::Environment;
use crate::store::{Job, Reservation};

/// What running jobs may reserve for each thread, beyond the first job.
const BYTES_PER_THREAD: usize = 160 << 20;

pub(super) struct Pipeline<T> {
    environment: Environment,
    running: VecDeque<(Job<T>, Reservation, usize)>,
}

impl<T: Send + 'static> Pipeline<T> {
    pub(super) fn new(environment: &Environment) -> Self {
        Self { environment: environment.clone(), running: VecDeque::new() }
    }

    /// Starts `work`, which needs `bytes`, and returns the results that it had to wait for.
    pub(super) async fn push(
        &mut self,
        bytes: usize,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Vec<T>> {
        let threads = self.environment.workers.count();
        let mut finished = Vec::new();
        loop {
            let reserved: usize = self.running.iter().map(|(.., bytes)| bytes).sum();
            // One job beyond the threads keeps them busy while the oldest is written out.
            let has_room =
                self.running.len() <= threads && reserved + bytes <= threads * BYTES_PER_THREAD;
            match (has_room || self.running.is_empty())
                .then(|| self.environment.budget.reserve(bytes))
            {
                Some(Ok(reservation)) => {
                    self.running.push_back((
                        self.environment.workers.spawn(work),
                        reservation,
                        bytes,
                    ));
                    return Ok(finished);
                }
                Some(Err(error)) if self.running.is_empty() => return Err(error),
                _ => finished.extend(self.pop().await?),
            }
        }
    }

    /// Waits for the oldest job.
    pub(super) async fn pop(&mut self) -> Result<Option<T>> {
        match self.running.pop_front() {
            Some((job, _reservation, _)) => job.finish().await.map(Some),
            None => Ok(None),
        }
    }
}
