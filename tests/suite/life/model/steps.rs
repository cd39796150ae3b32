//! Each kind of change, as a user makes it.

use std::ops::Range;

use datafusion_permafrost::*;
use futures::future::LocalBoxFuture;

use super::world::{World, key};
use crate::life::{LONG_AGO, adding, quick};
use crate::support::Lab;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Add,
    Replace,
    Insert,
    Copy,
    Freeze,
    Delete,
    Overwrite,
    Compact,
    Prune,
    Rekey,
    Repair,
}

pub const KINDS: [Kind; 11] = {
    use Kind::*;
    [Add, Replace, Insert, Copy, Freeze, Delete, Overwrite, Compact, Prune, Rekey, Repair]
};

/// Each kind uses some of these.
#[derive(Clone, Debug)]
pub struct Step {
    pub kind: Kind,
    /// The part of the table that it is about, from the table's parent.
    pub folder: String,
    /// One way to name that.
    pub location: String,
    pub name: String,
    pub ids: Range<i64>,
    pub has_expired: bool,
    pub modulus: i64,
    pub key: u8,
}

impl Step {
    /// Rows 0 and 1 stay, so that no folder is ever empty.
    pub fn erases(&self, id: i64) -> bool {
        id > 1 && id % self.modulus == 0
    }

    /// Returns the count of a `DELETE`.
    pub fn run<'a>(
        &'a self,
        lab: &'a Lab,
        world: &'a World,
    ) -> LocalBoxFuture<'a, Result<Option<u64>>> {
        Box::pin(self.run_unboxed(lab, world))
    }

    async fn run_unboxed(&self, lab: &Lab, world: &World) -> Result<Option<u64>> {
        let ctx = &lab.ctx;
        let location = world.url(&self.location);
        let keys = if world.model.is_partitioned { "PARTITIONED BY (part)" } else { "" };
        let rows = format!(
            "SELECT value AS id, value % 2 AS part FROM range({}, {})",
            self.ids.start, self.ids.end
        );
        let condition = format!("id > 1 AND id % {} = 0", self.modulus);
        let on_table = async |statement: String| {
            let columns = "(id BIGINT, part BIGINT) STORED AS PERMAFROST";
            let create = format!(
                "CREATE EXTERNAL TABLE t {columns} {keys} LOCATION '{location}' OPTIONS (level 1)"
            );
            lab.try_batches(&create).await?;
            lab.try_batches(&statement).await
        };

        match self.kind {
            Kind::Add | Kind::Replace => {
                let is_new = self.kind == Kind::Add;
                let write = if self.has_expired && is_new {
                    quick().with_expires(LONG_AGO)
                } else {
                    quick()
                };
                let options = adding(write).with_replace(!is_new).with_force(true);
                let input = super::world::export(lab, &self.name, self.ids.clone());
                add(ctx, &[&input], &location, &options).await?;
            }
            Kind::Insert => drop(on_table(format!("INSERT INTO t {rows}")).await?),
            Kind::Copy => {
                let copy = format!(
                    "COPY ({rows}) TO '{location}' STORED AS PERMAFROST {keys} OPTIONS (level 1)"
                );
                lab.try_batches(&copy).await?;
            }
            Kind::Freeze => {
                let path = world.url(&format!("{}{}.permafrost", self.folder, self.ids.start));
                freeze(ctx.sql(&rows).await?, &path, &quick()).await?;
            }
            Kind::Delete => {
                let count = on_table(format!("DELETE FROM t WHERE {condition}")).await?;
                return Ok(Some(crate::support::lines(&count)[0].parse().unwrap()));
            }
            Kind::Overwrite => {
                on_table(format!("INSERT OVERWRITE t SELECT * FROM t WHERE NOT ({condition})"))
                    .await?;
            }
            Kind::Compact => drop(compact(ctx, &location).await?),
            Kind::Prune => {
                drop(prune(ctx, &location, &PruneOptions::new().with_delete(true)).await?)
            }
            Kind::Rekey => {
                drop(rekey(ctx, &location, &RekeyOptions::new().with_new_key(key(self.key))).await?)
            }
            // It changes no rows, so a file that it gives up on is no matter here.
            Kind::Repair => drop(repair(ctx, &location, &RepairOptions::new()).await?),
        }
        Ok(None)
    }
}
