//! DataFusion's own readers drop leading zeros, Parquet's metadata and the months of its intervals.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::datasource::listing::{ListingTable, ListingTableUrl};
use datafusion::error::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::{LogicalPlan, TableScan};
use permafrost_convert::InputOptions;
use permafrost_format::{Error, ErrorExt, ErrorKind};

use super::{provider_of, replace_scans};
use crate::sql::functions::SourceTable;

/// `text_columns` go into columns of text, so a source keeps them as they are written.
pub(super) fn read_as_sources(
    plan: LogicalPlan,
    runtime: &Arc<RuntimeEnv>,
    text_columns: &[String],
    is_distributed: bool,
) -> Result<LogicalPlan> {
    replace_scans(plan, |scan| {
        let table = match bare_path_of(scan) {
            Some((path, is_text)) if is_distributed => {
                let message = "a cluster cannot read this as freeze does; freeze it in one process, \
                               or give its types in CREATE EXTERNAL TABLE";
                let refusal = Error::new(ErrorKind::Unsupported, message).in_file(path);
                return if is_text { Err(refusal.into()) } else { Ok(None) };
            }
            Some((path, _)) => {
                let table = SourceTable::open(path, InputOptions::new(), runtime)?;
                check_same_columns(scan, &table).map_err(|error| error.in_file(path))?;
                table
            }
            None => match provider_of::<SourceTable>(&scan.source) {
                Some(table) if !text_columns.is_empty() || table.has_lines() => {
                    table.with_exact_lines()?
                }
                _ => return Ok(None),
            },
        };
        Ok(Some(Arc::new(table.keeping_as_text(text_columns)?)))
    })
}

/// The path, if the scan's table is named by one, and whether its files are text.
fn bare_path_of(scan: &TableScan) -> Option<(&str, bool)> {
    let table = provider_of::<ListingTable>(&scan.source)?;
    let path = scan.table_name.table();
    let is_text = ["csv", "json"].contains(&table.options().format.get_ext().as_str());
    let is_named_by_it = *table.table_paths() == [ListingTableUrl::parse(path).ok()?];
    (is_named_by_it && path.contains(['/', '.'])).then_some((path, is_text))
}

/// The query was planned for the columns that DataFusion found.
fn check_same_columns(scan: &TableScan, table: &SourceTable) -> permafrost_format::Result<()> {
    let [planned, found] = [scan.source.schema(), table.schema()];
    let names = [&planned, &found].map(|schema| schema.fields().iter().map(|field| field.name()));
    let [mut planned, mut found] = names.map(Vec::from_iter);
    planned.sort_unstable();
    found.sort_unstable();
    let message =
        "DataFusion's reader finds other columns in it than freeze does; write read_source('…')";
    if planned == found { Ok(()) } else { Err(Error::input(message)) }
}
