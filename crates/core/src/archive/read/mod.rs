//! The one read path: from a place in a file to arrays.
//!
//! | Type | Job | Used by |
//! |---|---|---|
//! | [`StoredChunk`] | Checks and decodes one chunk, given a way to fetch bytes | all the others |
//! | [`ChunkReader`] | Fetches what some columns need from an opened archive, decodes on worker threads, and turns to parity if that fails | scans, rewrites |
//! | [`SuspectFile`] | Opens a file that may be damaged, and finds its chunks with or without an index | `verify`, `salvage` |

mod chunk;
mod filters;
mod reader;
mod suspect;

pub(super) use chunk::with_nullable;
pub use chunk::{OpenChunk, StoredChunk};
pub use reader::{ChunkReader, LoadedChunk};
pub use suspect::{Rescued, SuspectFile};
pub(super) use suspect::{read_header, read_index};
