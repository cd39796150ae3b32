//! Format 2, as `docs/format-2.md` specifies it.
//!
//! A file is a `header`, which holds the `schema`, and then a run of frames (`frame`), of which the
//! `index` is the last. Rows are in `chunk` frames, within `chunk_limits`. The `writer` lays frames
//! out, and `search` finds them again without the index. Frames of `parity` let damage be undone,
//! and those of `bloom` say which chunks lack a value. Those of `originals` give the sources back.
//! An `encrypted_header` and an `encrypted_index` each hold the plain one, beside a visible part.

pub mod bloom;
mod chunk;
mod chunk_limits;
mod copy;
mod encrypted_header;
mod encrypted_index;
mod frame;
mod header;
mod index;
mod originals;
pub mod parity;
mod schema;
mod search;
mod writer;

pub use bloom::FilterGroup;
pub use chunk::EncodedChunk;
pub(super) use chunk::{chunk_checks, directory_range, open_chunk};
pub use copy::StoredIndex;
pub(super) use encrypted_header::unlock_header;
pub use frame::check_other_frame;
pub(super) use header::parse_header;
pub use header::schema_json;
pub(super) use index::{describe, parse_index};
pub use originals::Originals;
pub(super) use search::find_chunks;
pub use search::{find_header, find_recipes, find_spelling};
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

/// The required feature of a header, and of an index, that is mostly ciphertext.
const ENCRYPTION: &str = "encryption";
/// The required features of blocks: the layouts and codecs of text, and the prediction of series.
const TECHNIQUES: [&str; 2] = ["text", "series"];

impl Features {
    /// Looks at the features alone, because one of them may change what the rest means. Fails
    /// if one is required that is not among `known`.
    fn read(json: &[u8], most_entries: usize, known: &[&str]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Envelope {
            features: Features,
        }
        let features = super::parse_json::<Envelope>(json, most_entries)?.features;
        features.check(known).map(|()| features)
    }

    fn check(&self, known: &[&str]) -> Result<()> {
        match self.required.iter().find(|feature| !known.contains(&&***feature)) {
            Some(feature) => {
                Err(Error::newer(format_args!("it needs the feature {:?}", super::brief(feature))))
            }
            None => Ok(()),
        }
    }

    fn encrypted() -> Self {
        Self { required: vec![ENCRYPTION.into()], optional: Vec::new() }
    }
}
