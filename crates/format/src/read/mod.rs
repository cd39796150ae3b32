//! From stored bytes to arrays, given a way to fetch them.
//!
//! | Type | Job |
//! |---|---|
//! | [`ArchiveBytes`] | Reads a whole file that is in memory |
//! | [`StoredChunk`] | Checks and decodes one chunk. Every reader goes through it |
//! | [`SuspectFile`] | Opens a file that may be damaged, and finds its chunks with or without an index |

mod chunk;
mod memory;
mod suspect;

pub use chunk::{Fault, OpenChunk, StoredChunk, with_nullable};
pub use memory::ArchiveBytes;
pub use suspect::{Rescued, SuspectFile, read_header, read_index, read_index_before_surplus};
