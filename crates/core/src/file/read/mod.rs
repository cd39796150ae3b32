//! Fetching what some columns need from an opened archive, decoding it on worker threads, and
//! turning to parity if that fails.

mod filters;
mod reader;

pub use reader::{ChunkReader, LoadedChunk};
