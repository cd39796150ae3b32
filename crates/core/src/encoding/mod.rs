//! Columns to blocks and back: predictors, stream packing, codecs and the choice among them.
//!
//! A [`Column`] gives an array a *form*. Most forms reduce it to a *lane* of one integer per row,
//! which other columns' lanes may predict (`lane`, `plan`). What is left is packed into *streams*.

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
mod fixed;
mod floats;
pub mod gather;
mod lane;
mod nested;
mod nulls;
mod plan;
pub mod quant;
mod sample;
mod select;
mod stream;
mod text;
pub mod wire;

pub use block::{Block, BlockHead, ChunkDecoder, encode_block, encode_plain};
pub use class::{Class, check_forced};
pub use codec::Compression;
pub use column::Column;
pub use plan::{Plan, PlanSchedule};
pub use select::{reserved_row_bytes, trips_arrow};
pub use text::{for_each_value, text_bytes};
