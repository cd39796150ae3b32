//! A suite of queries on archives, on Parquet and on tables in memory, which are the limit for any format.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use datafusion_permafrost::WriteOptions;

use crate::measure::{
    check_same_answer, drain, medians, register, session, size, write_archive, write_parquet,
};

pub struct Contest {
    /// Archives, Parquet and memory.
    sessions: [SessionContext; 3],
    bytes: [f64; 2],
    seconds: [f64; 3],
}

impl Contest {
    /// Each source is a Parquet file that is named like its table.
    pub async fn new(title: &str, sources: &[PathBuf], work: &Path) -> anyhow::Result<Self> {
        let (sessions, mut bytes) = ([(); 3].map(|()| SessionContext::new()), [0.0; 2]);
        for source in sources {
            let name = source.file_stem().unwrap_or_default().to_string_lossy();
            let paths = ["permafrost", "parquet"]
                .map(|extension| work.join(format!("{title} {name}.{extension}")));
            let table = session(source).await?.table("t").await?;
            if !paths[1].exists() {
                write_archive(table.clone(), &paths[0], &WriteOptions::new()).await?;
                write_parquet(table.clone(), &paths[1], None).await?;
            }
            for ((ctx, path), bytes) in sessions.iter().zip(&paths).zip(&mut bytes) {
                register(ctx, &name, path).await?;
                *bytes += size(path)?;
            }
            let schema = table.schema().inner().clone();
            let in_memory = MemTable::try_new(schema, table.collect_partitioned().await?)?;
            sessions[2].register_table(name.as_ref(), Arc::new(in_memory))?;
        }
        println!(
            "\n| {title} | ms | Parquet ms | ratio | in memory / Parquet |\n| --- | --: | --: | --: | --: |"
        );
        Ok(Self { sessions, bytes, seconds: [0.0; 3] })
    }

    pub async fn execute(&self, sql: &str) -> anyhow::Result<()> {
        for ctx in &self.sessions {
            drain(ctx, sql).await?;
        }
        Ok(())
    }

    /// Returns our time divided by Parquet's.
    pub async fn time(&mut self, name: &str, sql: &str) -> anyhow::Result<f64> {
        check_same_answer(&self.sessions[0], &self.sessions[1], sql).await?;
        let seconds = medians(async |side| drain(&self.sessions[side], sql).await).await?;
        print_row(name, seconds);
        self.seconds = std::array::from_fn(|side| self.seconds[side] + seconds[side]);
        Ok(seconds[0] / seconds[1])
    }

    pub fn finish(self) {
        print_row("total", self.seconds);
        let [archives, parquet] = self.bytes.map(|bytes| bytes / 1e6);
        println!("\nThe archives take {archives:.1} MB and the Parquet files {parquet:.1} MB.");
    }
}

fn print_row(name: &str, [own, parquet, memory]: [f64; 3]) {
    println!(
        "| {name} | {:.1} | {:.1} | {:.2} | {:.2} |",
        own * 1e3,
        parquet * 1e3,
        own / parquet,
        memory / parquet
    );
}
