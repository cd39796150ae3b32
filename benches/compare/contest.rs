//! A suite of queries on archives, on Parquet at the quicker of two settings, and on tables in memory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::datasource::MemTable;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_permafrost::WriteOptions;

use crate::measure::{
    check_same_answer, drain, geometric_mean, medians, register, session, size, write_archive,
    write_parquet_with,
};

/// Something of archives, of Parquet, of Parquet with `pushdown_filters`, and of tables in memory.
type Sides<T> = [T; 4];

pub struct Contest {
    sessions: Sides<SessionContext>,
    bytes: [f64; 2],
    /// For each query.
    seconds: Vec<Sides<f64>>,
}

impl Contest {
    /// Each source is a Parquet file that is named like its table.
    pub async fn new(
        title: &str,
        sources: &[PathBuf],
        row_group_rows: Option<usize>,
        work: &Path,
    ) -> anyhow::Result<Self> {
        let sessions = [false, false, true, false].map(|pushes_down| {
            let config = SessionConfig::new()
                .set_bool("datafusion.execution.parquet.pushdown_filters", pushes_down)
                .set_bool("datafusion.execution.parquet.reorder_filters", pushes_down);
            SessionContext::new_with_config(config)
        });
        let mut bytes = [0.0; 2];
        for source in sources {
            let name = source.file_stem().unwrap_or_default().to_string_lossy();
            let [archive, parquet] =
                ["permafrost", "parquet"].map(|it| work.join(format!("{title} {name}.{it}")));
            // One partition, so that both formats get the rows in their order.
            let writer =
                SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
            register(&writer, "t", source).await?;
            if !archive.exists() {
                write_archive(writer.table("t").await?, &archive, &WriteOptions::new()).await?;
            }
            if !parquet.exists() {
                write_parquet_with(writer.table("t").await?, &parquet, |options| {
                    let most = &mut options.global.max_row_group_size;
                    *most = row_group_rows.unwrap_or(*most);
                })
                .await?;
            }
            for (ctx, path) in sessions.iter().zip([&archive, &parquet, &parquet]) {
                register(ctx, &name, path).await?;
            }
            bytes = [bytes[0] + size(&archive)?, bytes[1] + size(&parquet)?];
            let table = session(source).await?.table("t").await?;
            let schema = table.schema().inner().clone();
            let in_memory = MemTable::try_new(schema, table.collect_partitioned().await?)?;
            sessions[3].register_table(name.as_ref(), Arc::new(in_memory))?;
        }
        println!("\n| {title} | ms | Parquet ms | ratio | against default | in memory / Parquet |");
        println!("| --- | --: | --: | --: | --: | --: |");
        Ok(Self { sessions, bytes, seconds: Vec::new() })
    }

    pub async fn execute(&self, sql: &str) -> anyhow::Result<()> {
        for ctx in &self.sessions {
            drain(ctx, sql).await?;
        }
        Ok(())
    }

    /// Returns the seconds of the quicker Parquet.
    pub async fn time(&mut self, name: &str, sql: &str) -> anyhow::Result<f64> {
        check_same_answer(&self.sessions[0], &self.sessions[1], sql).await?;
        let [own, default, pushing, memory] =
            medians(async |side| drain(&self.sessions[side], sql).await).await?;
        let seconds = [own, default, default.min(pushing), memory];
        print_row(name, seconds);
        self.seconds.push(seconds);
        Ok(seconds[2])
    }

    pub fn finish(self) {
        let of_side = |side: usize| self.seconds.iter().map(move |query| query[side]);
        print_row("total", std::array::from_fn(|side| of_side(side).sum()));
        print_row("geometric mean", std::array::from_fn(|side| geometric_mean(of_side(side))));
        let [archives, parquet] = self.bytes.map(|bytes| bytes / 1e6);
        println!("\nThe archives take {archives:.2} MB and the Parquet files {parquet:.2} MB.");
    }
}

fn print_row(name: &str, [own, default, quicker, memory]: Sides<f64>) {
    let ratios = [own / quicker, own / default, memory / quicker].map(|it| format!("{it:.2}"));
    println!("| {name} | {:.1} | {:.1} | {} |", own * 1e3, quicker * 1e3, ratios.join(" | "));
}
