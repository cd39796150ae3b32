//! Format 2, as `docs/format-2.md` specifies it.
//!
//! A file is a `header`, which holds the `schema`, and then a run of frames (`frame`), of which the
//! `index` is the last. Rows are in `chunk` frames, within `chunk_limits`. The `writer` lays frames
//! out, and `search` finds them again without the index. Frames of `parity` let damage be undone.

mod chunk;
mod chunk_limits;
mod copy;
mod frame;
mod header;
mod index;
pub mod parity;
mod schema;
mod search;
mod writer;

pub use chunk::EncodedChunk;
pub(super) use chunk::{chunk_checks, directory_range, open_chunk};
pub use copy::StoredIndex;
pub use frame::check_other_frame;
pub(super) use header::parse_header;
pub use header::schema_json;
pub(super) use index::parse_index;
pub(super) use search::find_chunks;
pub use search::find_header;
use serde::{Deserialize, Serialize};
pub use writer::Framer;

use crate::error::{Error, ErrorExt, Result};

/// Random, so that a frame of one archive is never taken for a frame of another.
pub type FileId = [u8; 16];

#[derive(Debug, Default, Serialize, Deserialize)]
struct Features {
    required: Vec<Box<str>>,
    optional: Vec<Box<str>>,
}

impl Features {
    /// Looks at the features alone, because one of them may change what the rest means.
    fn check(json: &[u8], most_entries: usize) -> Result<()> {
        #[derive(Deserialize)]
        struct Envelope {
            features: Features,
        }
        match super::parse_json::<Envelope>(json, most_entries)?.features.required.first() {
            Some(feature) => {
                Err(Error::newer(format_args!("it needs the feature {:?}", super::brief(feature))))
            }
            None => Ok(()),
        }
    }
}
