//! The columns that reading a column pulls in.

use std::collections::BTreeSet;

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
