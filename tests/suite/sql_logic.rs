//! Runs `sql-tests/*.slt`, each with pruning on and off. In them, `@/` is an empty folder.

use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::support::{Lab, cells, files_in};

struct Database(Lab);

#[async_trait::async_trait]
impl AsyncDB for Database {
    type Error = datafusion_permafrost::Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<Self::ColumnType>, Self::Error> {
        let folder = self.0.path("");
        let show = |cell: String| {
            if cell.is_empty() { "(empty)".to_owned() } else { cell.replace(&folder, "") }
        };
        let rows = cells(&self.0.try_batches(sql).await?)
            .into_iter()
            .map(|row| row.into_iter().map(show).collect());
        Ok(DBOutput::Rows { types: Vec::new(), rows: rows.collect() })
    }

    async fn shutdown(&mut self) {}
}

#[tokio::test]
async fn sql_tests() {
    let scripts = files_in(concat!(env!("CARGO_MANIFEST_DIR"), "/sql-tests").as_ref());
    assert!(!scripts.is_empty());
    let mut failures = Vec::new();
    for (script, pruning) in scripts.iter().flat_map(|script| [(script, true), (script, false)]) {
        let mut runner = Runner::new(|| async move {
            let lab = Lab::new();
            lab.rows(&format!("SET permafrost.pruning = {pruning}")).await;
            Ok(Database(lab))
        });
        failures.extend(
            runner.run_file_async(script).await.err().map(|error| error.display(false).to_string()),
        );
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
