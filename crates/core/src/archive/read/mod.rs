//! The one read path: from a place in a file to arrays.
//!
//! | Type | Job | Used by |
//! |---|---|---|
//! | [`StoredChunk`] | Checks and decodes one chunk, given a way to fetch bytes | all the others |
//! | [`ChunkReader`] | Fetches what some columns need from an opened archive, and decodes on worker threads | scans |
//! | [`SuspectFile`] | Opens a file that may be damaged, and finds its chunks with or without an index | `verify`, `salvage` |

mod chunk;
mod reader;
mod suspect;

pub use chunk::{OpenChunk, StoredChunk};
pub use reader::{ChunkReader, LoadedChunk};
pub use suspect::{Rescued, SuspectFile};
