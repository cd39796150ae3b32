//! Whether a step that is meant to leave fewer rows is worth its time.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// What comes after it would do the same work, so it pays only while it keeps less than this.
const MAX_KEPT_SHARE: f64 = 0.4;
/// One that does not pay is still tried on one chunk in this many.
const RETRY_ONE_IN: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Payoff {
    seen: AtomicUsize,
    kept: AtomicUsize,
    skipped_chunks: AtomicUsize,
}

impl Payoff {
    pub(super) fn record(&self, seen: usize, kept: usize) {
        self.seen.fetch_add(seen, Relaxed);
        self.kept.fetch_add(kept, Relaxed);
    }

    pub(super) fn kept_share(&self) -> f64 {
        self.kept.load(Relaxed) as f64 / self.seen.load(Relaxed).max(1) as f64
    }

    pub(super) fn is_worth_trying(&self) -> bool {
        self.kept_share() < MAX_KEPT_SHARE
            || (self.skipped_chunks.fetch_add(1, Relaxed) + 1).is_multiple_of(RETRY_ONE_IN)
    }
}
