//! Reed-Solomon parity, as the section *Parity* of `docs/format-2.md` specifies it.
//!
//! A file is cut into *spans*, a span into *shards*, and the shards are dealt into *stripes*. Each
//! stripe gets a few *rows* of parity, and can lose as many shards as it has rows. A CRC-32 for
//! each shard says which ones are lost. SHA-256 remains the judge of what is rebuilt.
//!
//! | Module | Job |
//! |---|---|
//! | `field` | Arithmetic in GF(2^8), on whole shards |
//! | `span` | Where each shard and each frame of a span lies |
//! | `frames` | Making the frames that follow a span |
//! | `stripe` | Solving for a stripe's lost shards |
//! | `spare_index` | The copy of the index that parity covers |
//! | `search` | Finding the spans of a file whose index may be gone |

mod field;
mod frames;
mod search;
mod span;
mod spare_index;
mod stripe;

pub use frames::{SealedFrame, checksum, digest_if_intact};
pub use search::{FoundParity, find_parity};
pub use span::{CHECKSUM_BYTES, Span, WRITTEN_SPAN_BYTES};
pub use spare_index::{SpareIndex, tail_of};
pub(super) use spare_index::{spare_frame_bytes, spare_payload};
pub use stripe::Stripe;

/// The feature's name in a header.
pub(super) const FEATURE: &str = "parity";
