//! The writer's part in spelling. A recipe follows its source's last row, so that a file which is
//! cut short still gives back the sources before the cut.

use super::Framer;
use crate::encoding::Compression;
use crate::error::Result;
use crate::layout::v2::frame::{RECIPES, SPELLING};
use crate::spelling::{EncodedSpelling, Recipe, RecipeSlot};

/// A frame takes no further recipe once it has this much.
const FULL_RECIPE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct OpenSources {
    /// Those that are not written yet.
    recipes: Vec<Option<RecipeSlot>>,
    /// The rows so far of each source.
    rows: Vec<u64>,
    last_row: Option<(usize, u64)>,
    is_ordered: bool,
    compression: Compression,
}

impl OpenSources {
    pub(super) fn new(recipes: &[RecipeSlot], compression: Compression) -> Self {
        let (rows, recipes) = (vec![0; recipes.len()], recipes.iter().cloned().map(Some).collect());
        Self { recipes, rows, last_row: None, is_ordered: true, compression }
    }
}

impl Framer {
    /// The frames that follow the chunk which starts at `first_row`.
    pub(super) fn spelling(
        &mut self,
        first_row: u64,
        spelling: EncodedSpelling,
    ) -> Result<Vec<u8>> {
        const ENTRIES_OF_A_FRAME: usize = 5;
        let (open, records) = (&mut self.sources, &self.header.provenance.sources);
        open.is_ordered &= spelling.ends.is_some_and(|[first, _]| open.last_row < Some(first));
        open.last_row = spelling.ends.map(|[_, last]| last);
        let mut ended = Vec::new();
        for (&source, &rows) in &spelling.rows {
            let (Some(held), Some(record)) = (open.rows.get_mut(source), records.get(source))
            else {
                return Err(crate::ErrorExt::internal("a row has an unknown source"));
            };
            *held += rows;
            ended.extend((*held == record.rows).then_some(source));
        }

        let ends = [spelling.rows.first_key_value(), spelling.rows.last_key_value()];
        let index = self.index.spelling.get_or_insert_default();
        index.sources.push(ends.map(|end| end.map_or(0, |(source, _)| *source)));
        index.ordered = open.is_ordered;
        self.index_size.entries += ENTRIES_OF_A_FRAME;
        let sealed = self.header.seal_spelling(first_row, &spelling.bytes)?;
        Ok([self.frame(SPELLING, &sealed, 0), self.recipes(ended)?].concat())
    }

    /// The recipes of the sources that have no rows, or have lost some.
    pub(super) fn last_recipes(&mut self) -> Result<Vec<u8>> {
        self.recipes(
            (0..self.sources.recipes.len().min(self.header.provenance.sources.len())).collect(),
        )
    }

    fn recipes(&mut self, sources: Vec<usize>) -> Result<Vec<u8>> {
        let (mut frames, mut written, mut listed) = (Vec::new(), Vec::new(), Vec::new());
        let mut sources = sources.into_iter().peekable();
        while let Some(source) = sources.next() {
            let slot = self.sources.recipes[source].take_if(|slot| slot.get().is_some());
            if let Some(recipe) = slot.as_ref().and_then(|slot| slot.get()) {
                let rows = self.sources.rows[source];
                recipe.write(
                    source,
                    rows == self.header.provenance.sources[source].rows,
                    &mut written,
                );
                listed.push((source, rows));
            }
            if written.len() >= FULL_RECIPE_BYTES || sources.peek().is_none() && !listed.is_empty()
            {
                let packed = Recipe::pack(&std::mem::take(&mut written), self.sources.compression)?;
                let index = self.index.spelling.get_or_insert_default();
                index.recipes.push(std::mem::take(&mut listed));
                index.ordered = self.sources.is_ordered;
                let sealed = self.header.seal_recipes(packed)?;
                frames.append(&mut self.frame(RECIPES, &sealed, 0));
            }
        }
        Ok(frames)
    }
}
