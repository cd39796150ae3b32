//! Partial aggregation inside a scan, which knows what the engine does not: bounds, sums and codes.
//!
//! | File | Job |
//! |---|---|
//! | `rule`, `node` | Put a node in the place of a partial aggregate over a scan |
//! | `index` | Gives the states of whole chunks without reading them |
//! | `terms` | Finds the groups of one chunk by their codes, on the thread that decodes it |
//! | `fold` | Feeds those to the engine's own accumulators, a file at a time |

mod fold;
mod index;
mod node;
mod rule;
mod terms;

pub(super) use fold::Fold;
pub(crate) use node::ScanAggregateExec;
pub(crate) use rule::ScanAggregateRule;
pub(super) use terms::{Aggregation, Terms};
