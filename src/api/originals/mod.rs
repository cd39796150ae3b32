//! The files that an archive was made from: getting them back, and proving that one could.

mod check;
mod extract;
mod lines;
mod names;

pub(super) use check::holds_bytes_of;
pub use check::{CheckOptions, CheckedFile, Held, check};
pub use extract::{ExtractOptions, ExtractedFile, extract};
pub(super) use lines::SpeltLines;
