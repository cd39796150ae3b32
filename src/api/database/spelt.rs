//! A table beside its archives, each file as the database would spell it.
//!
//! One type for both sides would make `1` of `'1'`, and one type for several files may spell a value
//! otherwise than its own file does.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::prelude::SessionContext;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use permafrost_core::store::blocking;
use permafrost_database::{Block, RowSum};
use permafrost_format::options::ReadOptions;
use permafrost_format::{ErrorKind, Result};

use super::overlap::with_columns_of;
use super::{Extracted, ledger};
use crate::api::UnfreezeOptions;
use crate::api::source::{Archives, Source};
use crate::sql::copy::to_batches;

pub(in crate::api) struct Spelt<'a> {
    pub ctx: &'a SessionContext,
    pub table: &'a Extracted,
    pub archives: &'a Archives,
    pub read: &'a ReadOptions,
}

impl Spelt<'_> {
    /// Whether the spelling overturns what a comparison in common types has found.
    pub(in crate::api) async fn overturns(&self, seem_same: bool) -> Result<bool> {
        let headers = || self.archives.opened.iter().map(|archive| &archive.description.header);
        let (schema, engine) = (self.table.schema(), self.table.rows.facts.engine);
        // Only what came from such a database has a spelling of its own to keep.
        let is_from_engine = headers()
            .flat_map(|header| &header.provenance.sources)
            .any(|source| source.settings.get(ledger::ENGINE).is_some_and(|it| it == engine));
        let is_in_doubt = match seem_same {
            true => is_from_engine && headers().any(|it| it.schema.fields() != schema.fields()),
            false => headers().zip(headers().skip(1)).any(|(one, next)| one.schema != next.schema),
        };
        if !is_in_doubt {
            return Ok(false);
        }
        let add = async |mut sum: RowSum, block: Block| {
            sum.add_all(&block);
            Ok(sum)
        };
        match self.archived().try_fold(RowSum::default(), add).await {
            Ok(sum) => Ok((sum == self.table.rows.sum) != seem_same),
            // The table cannot have a value that its database cannot spell.
            Err(error) if !seem_same && error.kind() == ErrorKind::InvalidInput => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The table and the archives, with each value as text.
    pub(in crate::api) fn sources(&self) -> [Source; 2] {
        let text = |field: &Arc<Field>| Field::new(field.name(), DataType::Utf8, true);
        let schema = Schema::new(Vec::from_iter(self.table.schema().fields().iter().map(text)));
        let schema = Arc::new(schema);
        [stream::iter(self.table.rows.clone().blocks()).boxed(), self.archived()].map(|blocks| {
            let own = schema.clone();
            let batches = blocks.map(move |block| block?.literals(own.clone())).boxed();
            let (schema, source) = (schema.clone(), self.table.source());
            Source { schema, batches, rows: None, summary: None, ..source }
        })
    }

    fn archived(&self) -> BoxStream<'static, Result<Block>> {
        let (ctx, rows) = (self.ctx.clone(), self.table.rows.clone());
        let read = self.read.clone().with_verify(true);
        let parts = (0..self.archives.opened.len()).map(|file| self.archives.part(file, None));
        let open = move |part: Archives| {
            let (ctx, read) = (ctx.clone(), read.clone());
            async move {
                part.select(&ctx, &read, &UnfreezeOptions::new()).await?.execute().map(to_batches)
            }
        };
        let spell = move |batch| {
            let rows = rows.clone();
            blocking(move || rows.facts.dialect.block_of(&with_columns_of(&batch, &rows.schema())?))
        };
        stream::iter(Vec::from_iter(parts)).then(open).try_flatten().and_then(spell).boxed()
    }
}
