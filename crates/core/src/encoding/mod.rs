//! Columns to blocks and back: predictors, stream packing, codecs and the choice among them.
//!
//! A [`Column`] gives an array a *form*. Most forms reduce it to a *lane* of one integer per row,
//! which other columns' lanes may predict (`lane`, `plan`). What is left is packed into *streams*.

mod block;
mod class;
pub(crate) mod codec;
mod column;
mod decode;
mod dictionary;
mod encode;
mod estimate;
mod fixed;
mod floats;
pub(crate) mod gather;
mod lane;
mod nested;
mod nulls;
mod plan;
pub(crate) mod quant;
mod select;
mod stream;
mod text;
pub(crate) mod weight;
pub(crate) mod wire;

pub(crate) use block::{Block, BlockHead, ChunkDecoder, encode_block, encode_plain};
pub(crate) use class::{Class, check_forced};
pub(crate) use codec::Compression;
pub(crate) use column::Column;
pub(crate) use plan::Plan;
pub(crate) use select::{reserved_row_bytes, trips_arrow};
pub(crate) use text::for_each_value;
