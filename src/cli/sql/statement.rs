//! Planning and running one statement.

use std::time::Instant;

use crate::sql::check_is_as_in_environment;
use crate::{prepare_statement, register_store};
use anyhow::bail;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Value};
use datafusion_cli::print_options::{MaxRows, PrintOptions};
use permafrost_core::store::Location;

pub(super) async fn run(
    context: &SessionContext,
    mut statement: Statement,
    print: &PrintOptions,
) -> anyhow::Result<()> {
    let started = Instant::now();
    prepare(context, &mut statement)?;
    prepare_statement(context, &mut statement)?;
    let is_listing = matches!(&statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::ShowVariable { .. }));
    let plan = context.state().statement_to_plan(statement).await?;
    let shows_all = is_listing
        || matches!(
            plan,
            LogicalPlan::Explain(_) | LogicalPlan::Analyze(_) | LogicalPlan::DescribeTable(_)
        );
    let print = PrintOptions {
        maxrows: if shows_all { MaxRows::Unlimited } else { print.maxrows },
        ..print.clone()
    };
    let batches = context.execute_logical_plan(plan).await?.execute_stream().await?;
    super::print::print(batches, context, &print, started).await
}

fn prepare(context: &SessionContext, statement: &mut Statement) -> anyhow::Result<()> {
    match statement {
        Statement::Explain(explain) => prepare(context, &mut explain.statement),
        Statement::CreateExternalTable(table) => {
            if !take_store_options(context, &table.locations, &mut table.options)? {
                for location in table.locations.iter().filter_map(|it| Location::parse(it).ok()) {
                    check_is_as_in_environment(context, &location.store_url)?;
                }
            }
            Ok(())
        }
        Statement::CopyTo(copy) => {
            // DataFusion would fall back to the extension without a word.
            if let Some(format) = copy
                .stored_as
                .as_ref()
                .filter(|format| context.state().get_file_format_factory(format).is_none())
            {
                bail!("STORED AS {format}: there is no such format");
            }
            if take_store_options(context, std::slice::from_ref(&copy.target), &mut copy.options)? {
                let url = Location::parse_literal(&copy.target)?.store_url;
                if copy.source.to_string().contains(url.as_str()) {
                    check_is_as_in_environment(context, &url)?;
                }
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Moves options such as `aws.secret_access_key` into a store, so that no plan shows or ships them.
/// Says whether there were any.
fn take_store_options(
    context: &SessionContext,
    locations: &[String],
    options: &mut Vec<(String, Value)>,
) -> anyhow::Result<bool> {
    let is_for_store = |(key, _): &mut (String, Value)| {
        ["aws.", "gcp.", "azure."].iter().any(|prefix| key.to_lowercase().starts_with(prefix))
    };
    let text = |value: Value| value.clone().into_string().unwrap_or_else(|| value.to_string());
    let taken: Vec<_> = options
        .extract_if(.., is_for_store)
        .map(|(key, value)| (key.to_lowercase(), text(value)))
        .collect();
    for location in locations.iter().filter(|_| !taken.is_empty()) {
        register_store(
            context,
            location,
            taken.iter().map(|(key, value)| (key.as_str(), value.as_str())),
        )?;
    }
    Ok(!taken.is_empty())
}
