//! The 22 TPC-H queries, with their text and data from the `tpchgen` crates.

use std::path::Path;

use anyhow::Context;
use datafusion::arrow::array::RecordBatch;
use tpchgen::generators::*;
use tpchgen_arrow::*;

use crate::contest::Contest;

const TABLES: [&str; 8] =
    ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"];

/// The specification's validation values for each query's `:1`, `:2` and so on.
const PARAMETERS: [&[&str]; 22] = [
    &["90"],
    &["15", "BRASS", "EUROPE"],
    &["BUILDING", "1995-03-15"],
    &["1993-07-01"],
    &["ASIA", "1994-01-01"],
    &["1994-01-01", "0.06", "24"],
    &["FRANCE", "GERMANY"],
    &["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
    &["green"],
    &["1993-10-01"],
    &["GERMANY", "0.0001"],
    &["MAIL", "SHIP", "1994-01-01"],
    &["special", "requests"],
    &["1995-09-01"],
    &["1996-01-01"],
    &["Brand#45", "MEDIUM POLISHED", "49", "14", "23", "45", "19", "3", "36", "9"],
    &["Brand#23", "MED BOX"],
    &["300"],
    &["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"],
    &["forest", "1994-01-01", "CANADA"],
    &["SAUDI ARABIA"],
    &["13", "31", "23", "29", "30", "18", "17"],
];

pub fn table(name: &str, scale: f64) -> impl Iterator<Item = anyhow::Result<RecordBatch>> {
    let batches: Box<dyn Iterator<Item = _>> = match name {
        "region" => Box::new(RegionArrow::new(RegionGenerator::new(scale, 1, 1))),
        "nation" => Box::new(NationArrow::new(NationGenerator::new(scale, 1, 1))),
        "supplier" => Box::new(SupplierArrow::new(SupplierGenerator::new(scale, 1, 1))),
        "customer" => Box::new(CustomerArrow::new(CustomerGenerator::new(scale, 1, 1))),
        "part" => Box::new(PartArrow::new(PartGenerator::new(scale, 1, 1))),
        "partsupp" => Box::new(PartSuppArrow::new(PartSuppGenerator::new(scale, 1, 1))),
        "orders" => Box::new(OrderArrow::new(OrderGenerator::new(scale, 1, 1))),
        _ => Box::new(LineItemArrow::new(LineItemGenerator::new(scale, 1, 1))),
    };
    batches.map(|batch| Ok(batch?))
}

/// The statements of a query. Query 15 has three: a view, the query and a drop.
fn statements(number: usize) -> anyhow::Result<Vec<String>> {
    let template = tpchgen::q_and_a::queries::query(number as i32).context("no such query")?;
    let mut sql = template.replace("revenue:s", "revenue0").replace(" day (3)", " day");
    for (index, value) in PARAMETERS[number - 1].iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    Ok(sql
        .split(';')
        .map(str::trim)
        .filter(|statement| !statement.is_empty())
        .map(str::to_owned)
        .collect())
}

pub async fn run(scale: f64, wanted: impl Fn(usize) -> bool, work: &Path) -> anyhow::Result<()> {
    let sources = TABLES.map(|name| work.join(name).with_extension("parquet"));
    for (name, source) in TABLES.iter().zip(&sources).filter(|(_, source)| !source.exists()) {
        crate::data::write(source, table(name, scale))?;
    }
    let mut contest = Contest::new("TPC-H", &sources, None, work).await?;
    for number in (1..=22).filter(|&number| wanted(number)) {
        for sql in statements(number)? {
            if sql.starts_with("select") {
                contest.time(&format!("Q{number}"), &sql).await?;
            } else {
                contest.execute(&sql).await?;
            }
        }
    }
    contest.finish();
    Ok(())
}
