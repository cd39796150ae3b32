//! How to print a table's rows as their source spelt them, so that it comes back byte for byte.
//!
//! | Noun | Belongs to | Says |
//! |---|---|---|
//! | [`Recipe`] | A source | Its encoding, and the bytes before its first row and after its last |
//! | Template | A row, and mostly all of them | Its punctuation, and a style for each value |
//! | Literals | A row | The text that no style gives, and its choices among styles |
//!
//! A [`Speller`] finds templates and literals, and proves them with the very code that a [`Printer`]
//! runs. So any text is exact, and a good style only makes it small. They travel beside their rows
//! as the columns of a [`Spelling`], and so are sorted, merged and erased with them.

mod charset;
mod learn;
mod moment;
mod number;
mod printer;
mod recipe;
mod rows;
mod style;
mod template;
mod values;

pub use charset::Charset;
pub use learn::{Dialect, Outline, Part, RowText, Speller};
pub use printer::{Printed, Printer, respelt};
pub use recipe::{Recipe, RecipeSlot};
pub use rows::{EncodedSpelling, Spelling};

/// The optional feature of a file that may hold any.
pub(crate) const FEATURE: &str = "spelling";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
