//! Permafrost's SQL inside an application: `cargo run --example embed`

use datafusion::prelude::SessionContext;
use datafusion_permafrost::register_permafrost;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(&folder)?;

    let ctx = SessionContext::new();
    register_permafrost(&ctx)?;

    let freeze = "COPY (SELECT value AS id, 2020 + value % 5 AS ano, value / 100.0 AS total FROM range(100000))
                  TO 'vendas.permafrost' OPTIONS (partition_by 'ano')";
    ctx.sql(freeze).await?.collect().await?;

    let query = "SELECT count(*), max(total) FROM 'vendas.permafrost' WHERE ano = 2021";
    ctx.sql(query).await?.show().await?;
    Ok(())
}
