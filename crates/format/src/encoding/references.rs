//! The columns that reading a column pulls in.

use std::collections::BTreeSet;

use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::limits::{MAX_REFERENCES, MAX_REFERRING_ROWS};

/// `columns` and all those that they refer to, directly or through a chain, ascending. This is a
/// depth-first search, which ends even if the references are circular.
pub fn with_references<R: IntoIterator<Item = usize>>(
    columns: &[usize],
    references_of: impl Fn(usize) -> R,
) -> Vec<usize> {
    let mut needed = BTreeSet::new();
    let mut pending = columns.to_vec();
    while let Some(column) = pending.pop() {
        if needed.insert(column) {
            pending.extend(references_of(column));
        }
    }
    needed.into_iter().collect()
}

/// Checks the references among `columns` blocks of `rows` rows, which bounds the work of decoding one.
pub fn check_references<'a>(
    rows: usize,
    columns: usize,
    references_of: impl Fn(usize) -> &'a [usize],
) -> Result<()> {
    for column in (0..columns).filter(|&column| !references_of(column).is_empty()) {
        if rows > MAX_REFERRING_ROWS {
            let what = "the number of rows in a chunk whose columns refer to each other";
            return Err(Error::limit(what, MAX_REFERRING_ROWS));
        }
        let direct = references_of(column);
        ensure_intact!(
            direct.iter().all(|&other| other < columns),
            "a column refers to one that does not exist"
        );
        let existing = |other| references_of(other).iter().copied().filter(|&next| next < columns);
        let needed = with_references(direct, existing);
        ensure_intact!(!needed.contains(&column), "column references are circular");
        ensure_intact!(
            direct.len().max(needed.len()) <= MAX_REFERENCES,
            "a column refers to too many others"
        );
    }
    Ok(())
}
