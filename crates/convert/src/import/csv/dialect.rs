//! Where the values stand in a record of delimited text.

use permafrost_format::spelling::{Dialect, Outline, Part};

use super::record::{Splitter, Syntax};

pub(super) struct CsvDialect {
    pub syntax: Syntax,
    /// The table's column for each field. Any further ones are empty.
    pub columns: Vec<usize>,
}

impl Dialect for CsvDialect {
    fn outline(&self, row: &[u8]) -> Option<Outline> {
        let fields = Splitter::new(self.syntax).field_ranges(str::from_utf8(row).ok()?).ok()?;
        let part = |(field, &at): (std::ops::Range<usize>, &usize)| Part {
            at,
            start: field.start,
            outline: Outline::Value(field),
        };
        Some(Outline::Record(
            0..row.len(),
            fields.into_iter().zip(&self.columns).map(part).collect(),
        ))
    }

    fn marks(&self) -> [Option<u8>; 3] {
        [self.syntax.delimiter, self.syntax.quote, self.syntax.escape]
    }
}
