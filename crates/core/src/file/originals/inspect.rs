//! Checking an archive's spelling against its rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use permafrost_format::layout::{Access, Description, Fetch};
use permafrost_format::read::StoredChunk;
use permafrost_format::{Result, ensure_intact};

use super::assembler::{Assembler, print};

/// What `verify --deep` does with it.
pub(in crate::file) struct SpellingCheck<'a> {
    pub description: &'a Arc<Description>,
    pub access: &'a Access,
    pub fetch: Fetch<'a>,
}

impl SpellingCheck<'_> {
    /// Prints every row. Where they are in their order, so that it takes no temporary file, each
    /// source is compared with its SHA-256 too.
    pub(in crate::file) fn run(&self) -> Result<()> {
        let Self { description, access, fetch } = *self;
        let Description { header, originals, .. } = &**description;
        let mut recipes = BTreeMap::new();
        for (source, (frame, _)) in &originals.sources {
            if !recipes.contains_key(source) {
                recipes.extend(header.open_recipes(frame, &fetch(frame.range.clone())?)?);
            }
        }
        ensure_intact!(recipes.keys().eq(originals.sources.keys()), "the index misplaces a recipe");
        let recipes = Arc::new(recipes);
        let mut assembler =
            originals.is_ordered.then(|| Assembler::new(description.clone(), recipes.clone()));

        for (&ordinal, (frame, [first, last])) in &originals.chunks {
            let chunk = StoredChunk::indexed(description, ordinal, fetch);
            let batch = chunk.batch(&chunk.all_columns(), access)?;
            let spelling = header.open_spelling(frame, &fetch(frame.range.clone())?, chunk.info)?;
            let mut sources = (0..batch.num_rows()).filter_map(|row| spelling.source(row));
            ensure_intact!(
                sources.all(|it| (*first..=*last).contains(&it)),
                "the index misplaces a source"
            );
            let mut start = 0;
            while let left @ 1.. = batch.num_rows() - start {
                let (printed, done) =
                    print(&batch.slice(start, left), &spelling.slice(start, left), &recipes)?;
                assembler.as_mut().map(|assembler| assembler.push(&printed)).transpose()?;
                start += done;
            }
        }
        assembler.map(Assembler::finish).transpose().map(drop)
    }
}
