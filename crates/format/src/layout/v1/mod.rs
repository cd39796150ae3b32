//! Format 1, which `permafrost-framework` writes. See `docs/format-1.md`.
//!
//! A file is a `header`, whose `settings` say how to decode, then chunks (`chunk`) that hold
//! `streams`, and an `index` whose partition `keys` give bounds. The header depends on every row,
//! so a `first_pass` precedes the `writer`. `search` finds chunks again without the index.

mod chunk;
mod first_pass;
mod header;
mod index;
mod json_text;
mod keys;
mod search;
mod settings;
mod streams;
mod writer;

pub(super) use chunk::{chunk_checks, open_chunk};
pub use first_pass::FirstPass;
pub(super) use header::parse_header;
pub(super) use index::parse_index;
pub(super) use search::find_chunks;
pub use settings::ChunkSettings;
pub use writer::Framer;

const NO_CODEC: u8 = 0;
const ZSTD: u8 = 1;
const XZ: u8 = 2;
const ZPAQ: u8 = 3;
