//! The files that an archive's rows came from: giving them back, and keeping that possible.

mod assembler;
mod carry;
mod extract;
mod inspect;

pub use assembler::{Extracted, Piece};
pub use carry::with_originals;
pub(super) use carry::{carry_recipes, spelt};
pub use extract::extract;
pub(super) use inspect::SpellingCheck;
