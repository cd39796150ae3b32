//! Record batches to the bytes of a Permafrost archive and back, without I/O.
//!
//! Applications use `datafusion-permafrost`, and only what that crate exports again is stable. A
//! reader in another engine starts from [`read::ArchiveBytes`], as `examples/read_bytes.rs` does.
//!
//! | Module | Job |
//! |---|---|
//! | [`read`] | Stored bytes to checked arrays |
//! | [`layout`] | Headers, chunks, indexes and parity, in both formats |
//! | [`encoding`] | Columns to blocks and back |
//! | [`spelling`] | Rows as the bytes of their sources |
//! | [`encryption`] | Keys, recipients and ciphers |
//! | [`types`] | The one rule for columns whose files differ in type |
//! | [`options`], [`limits`] | What a caller may choose, and what no file may exceed |

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(target_endian = "big")]
compile_error!("the encoders read Arrow's buffers as little-endian words");

mod compacted;
mod digits;
pub mod encoding;
pub mod encryption;
#[cfg(feature = "datafusion")]
mod engine_error;
mod error;
pub mod layout;
pub mod limits;
pub mod options;
pub mod read;
pub mod spelling;
pub mod types;

pub use compacted::{compacted, compacted_array};
#[cfg(feature = "datafusion")]
pub use engine_error::into_engine_error;
pub use error::{Error, ErrorExt, ErrorKind, Layer, OptionName, Result};
