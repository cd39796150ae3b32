//! Columns to blocks and back: predictors, stream packing, codecs and the choice among them.
//!
//! `docs/format-2.md` defines the bytes, and the nouns used here. A chunk is written in four steps:
//!
//! | Step | What it does | Where |
//! |---|---|---|
//! | [`Column::new`] | Gives each array a *form*. Most forms have a *lane* of one integer a row | `column`, `floats`, `dictionary` |
//! | [`Plan::new`] | Finds which lanes predict which | `plan` |
//! | [`encode_block`] | Writes the nulls, the form and what the prediction leaves | `block`, `encode`, `lane`, `text`, `nested` |
//! | Within that | Packs each *stream* of integers or bytes, and compresses it | `stream`, `codec` |
//!
//! A [`ChunkDecoder`] undoes them (`decode`), within the decoded length that each block declares
//! (`allowance`). `examples` shows whole blocks, byte by byte.
//!
//! Most choices compare a `cost` that is estimated on a `sample`, rather than compress each way.
//! The constants that guide them are judgements, not part of the format: changing one changes size
//! and speed, never the values that come back. `benches/encodings` measures both.

mod allowance;
mod block;
mod class;
pub mod codec;
mod column;
mod cost;
mod decode;
pub mod decoded_size;
mod dictionary;
mod divisor;
mod encode;
#[cfg(test)]
mod examples;
mod fixed;
mod floats;
pub mod gather;
mod lane;
mod nested;
mod nulls;
mod plan;
pub mod quant;
mod references;
mod sample;
mod select;
mod stream;
mod text;
pub mod wire;

pub use block::{Block, BlockHead, ChunkDecoder, Coded, encode_block, encode_plain};
pub use class::{Class, check_forced};
pub use codec::Compression;
pub use column::Column;
pub use plan::{Plan, PlanSchedule};
pub use references::{check_references, with_references};
pub use select::{reserved_row_bytes, trips_arrow};
pub use stream::min_max;
pub(crate) use stream::{pack, pack_bytes, unpack, unpack_bytes};
pub use text::{for_each_value, text_bytes};
