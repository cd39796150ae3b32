//! Planning and running one statement.

use std::time::Instant;

use crate::register_store;
use anyhow::bail;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Value};
use datafusion_cli::print_options::{MaxRows, PrintOptions};

use crate::cli::terminal;

pub(super) async fn run(
    context: &SessionContext,
    mut statement: Statement,
    print: &PrintOptions,
) -> anyhow::Result<()> {
    let started = Instant::now();
    prepare(context, &mut statement)?;
    let is_listing = matches!(&statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::ShowVariable { .. }));
    let plan = context.state().statement_to_plan(statement).await?;
    if copies_to_a_plain_archive(&plan) {
        terminal::warn_if_key_is_set();
    }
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
            take_store_options(context, &table.locations, &mut table.options)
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
            take_store_options(context, std::slice::from_ref(&copy.target), &mut copy.options)
        }
        _ => Ok(()),
    }
}

/// Moves options such as `aws.secret_access_key` into a store, so that no plan shows or ships them.
fn take_store_options(
    context: &SessionContext,
    locations: &[String],
    options: &mut Vec<(String, Value)>,
) -> anyhow::Result<()> {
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
    Ok(())
}

fn copies_to_a_plain_archive(plan: &LogicalPlan) -> bool {
    let encrypts = |(name, value): (&String, &String)| {
        name.ends_with("recipients")
            || name.ends_with("encrypt") && value.eq_ignore_ascii_case("true")
    };
    matches!(plan, LogicalPlan::Copy(copy)
        if matches!(copy.file_type.get_ext().as_str(), "permafrost" | "pf") && !copy.options.iter().any(encrypts))
}
