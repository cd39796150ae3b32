//! Asking an archive's Bloom filters which chunks may hold some values.

use std::collections::BTreeMap;

use arrow::array::Array;
use permafrost_format::layout::v2::bloom;
use permafrost_format::{ErrorExt, Result};

use crate::file::Archive;

impl Archive {
    /// Drops from `chunks` those whose `column` has none of `values`, which are of its type.
    /// Returns the bytes that it has read. A damaged row of filters drops nothing.
    pub async fn keep_holders(
        &self,
        column: usize,
        values: &dyn Array,
        chunks: &mut Vec<usize>,
    ) -> Result<u64> {
        let header = &self.description.header;
        let mut is_wanted = vec![false; self.description.chunks.len()];
        chunks.iter().for_each(|&chunk| is_wanted[chunk] = true);
        let groups = self.description.filters.iter().filter(|group| {
            group.column as usize == column && is_wanted[group.chunk_range()].contains(&true)
        });
        let groups = Vec::from_iter(groups);
        if groups.is_empty() {
            return Ok(0);
        }
        // They ascend, and so do their rows.
        let hashes = bloom::hashes(values)?;
        let rows = groups
            .iter()
            .flat_map(|group| hashes.iter().map(|&hash| group.range(group.row_of(hash), header)));
        let ranges = Vec::from_iter(
            BTreeMap::from_iter(rows.map(|range| (range.start, range))).into_values(),
        );
        let loaded = match self.object.reader().await?.load(&ranges).await {
            Err(error) if error.is_unreadable() => return Ok(0),
            loaded => loaded?,
        };
        for group in groups {
            let mut may_hold = vec![false; group.chunks as usize];
            for hashes in hashes.chunk_by(|&a, &b| group.row_of(a) == group.row_of(b)) {
                let row = group.row_of(hashes[0]);
                let blocks = loaded
                    .get(group.range(row, header))
                    .ok()
                    .and_then(|stored| group.open(row, &stored, header));
                for (chunk, verdict) in group.chunk_range().zip(&mut may_hold) {
                    *verdict |= blocks.as_ref().is_none_or(|blocks| {
                        hashes.iter().any(|&hash| group.may_hold(blocks, chunk, hash))
                    });
                }
            }
            group
                .chunk_range()
                .zip(may_hold)
                .for_each(|(chunk, verdict)| is_wanted[chunk] &= verdict);
        }
        chunks.retain(|&chunk| is_wanted[chunk]);
        Ok(loaded.bytes_read())
    }
}
