//! Filters and groupings that are made from each table's own columns and values.

use std::path::{Path, PathBuf};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{Field, Int64Type};
use datafusion::common::utils::quote_identifier;
use datafusion::functions_aggregate::count::count_distinct;
use datafusion::prelude::{DataFrame, ident};

use crate::contest::Contest;
use crate::measure::session;

const MOST_GROUPS: i64 = 300;

pub async fn run(sources: &[PathBuf], work: &Path) -> anyhow::Result<()> {
    let mut contest = Contest::new("Filters", sources, None, work).await?;
    for source in sources {
        let name = source.file_stem().unwrap_or_default().to_string_lossy();
        let table = session(source).await?.table("t").await?;
        for (kind, sql) in queries(&quote_identifier(&name), &table).await? {
            contest.time(&format!("{name}: {kind}"), &sql).await?;
        }
    }
    contest.finish();
    Ok(())
}

async fn queries(name: &str, table: &DataFrame) -> anyhow::Result<Vec<(&'static str, String)>> {
    let mut columns = Vec::new();
    for field in table.schema().fields().iter().filter(|field| !field.data_type().is_nested()) {
        let counts = table
            .clone()
            .aggregate(vec![], vec![count_distinct(ident(field.name()))])?
            .collect()
            .await?;
        columns.push((field, counts[0].column(0).as_primitive::<Int64Type>().value(0)));
    }
    let most_varied = |suits: fn(&Field, i64) -> bool| {
        let suitable = columns.iter().filter(|(field, distinct)| suits(field, *distinct));
        suitable
            .max_by_key(|(_, distinct)| distinct)
            .map(|(field, _)| quote_identifier(field.name()))
    };
    let group = most_varied(|_, distinct| distinct <= MOST_GROUPS);
    let number = most_varied(|field, _| field.data_type().is_numeric());
    let text = most_varied(|field, _| field.data_type().is_string());

    let mut queries = Vec::new();
    if let Some((group, other)) = group.as_ref().zip(number.as_ref().or(text.as_ref())) {
        queries.push((
            "grouping",
            format!("SELECT {group}, count(*), max({other}) FROM {name} GROUP BY 1"),
        ));
        let first = format!("(SELECT min({group}) FROM {name})");
        queries.push(("equality", format!("SELECT * FROM {name} WHERE {group} = {first}")));
    }
    if let Some(number) = &number {
        queries.push((
            "range",
            format!("SELECT count(*) FROM {name} WHERE {number} % 10 BETWEEN 2 AND 3"),
        ));
    }
    if let Some(text) = &text {
        queries.push(("search", format!("SELECT count(*) FROM {name} WHERE {text} LIKE '%e1%'")));
    }
    Ok(queries)
}
