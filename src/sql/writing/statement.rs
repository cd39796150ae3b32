//! What only the text of a statement shows.

use std::ops::ControlFlow;

use datafusion::common::TableReference;
use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, Query, SetExpr, TableAlias,
    TableFactor, TableFunctionArgs, TableObject, Value, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use permafrost_convert::has_table_extension;
use permafrost_core::store::Location;

use crate::sql::input::expand;
use crate::sql::{PermafrostTable, wait_for};

/// A float holds any number of so many digits.
const FLOAT_DIGITS: usize = 15;

/// Readies a statement that writes an archive, for a program that parses its own. Others stay as they are.
///
/// [`register_permafrost`](crate::register_permafrost) alone refuses what it cannot do exactly once a
/// statement is planned. After this, a file's bare path may have any layout that `freeze` reads, and a
/// `CAST` in `VALUES` counts as the user's.
pub fn prepare_statement(ctx: &SessionContext, statement: &mut Statement) -> crate::Result<()> {
    match statement {
        Statement::Explain(explain) => return prepare_statement(ctx, &mut explain.statement),
        Statement::CopyTo(copy) if writes_an_archive(copy) => {
            if let CopyToSource::Relation(name) = &copy.source
                && path_in(ctx, name).is_some()
            {
                let query = parser_of(&format!("SELECT * FROM {name}"))?.parse_query();
                copy.source =
                    CopyToSource::Query(query.map_err(datafusion::error::DataFusionError::from)?);
            }
            if let CopyToSource::Query(query) = &mut copy.source {
                let _ = query.visit(&mut Rewriter { ctx, has_decimals: None });
            }
        }
        Statement::Statement(inner) => {
            if let ast::Statement::Insert(insert) = &mut **inner
                && let (TableObject::TableName(name), Some(query)) =
                    (&insert.table, &mut insert.source)
                && let Ok(name) = object_name_to_table_reference(name.clone(), true)
                && let Ok(table) = wait_for(async { Ok(ctx.table_provider(name).await?) })
                && table.downcast_ref::<PermafrostTable>().is_some()
            {
                let has_decimals =
                    table.schema().fields().iter().any(|it| it.data_type().is_decimal());
                let _ = query.visit(&mut Rewriter { ctx, has_decimals: Some(has_decimals) });
            }
        }
        _ => {}
    }
    Ok(())
}

fn parser_of(sql: &str) -> Result<Parser<'static>> {
    Ok(Parser::new(&GenericDialect).try_with_sql(sql)?)
}

fn writes_an_archive(copy: &CopyToStatement) -> bool {
    let format = copy.stored_as.as_ref().map(|format| format!(".{format}"));
    Location::has_archive_extension(format.as_ref().unwrap_or(&copy.target))
}

/// The path of a file, a folder or a glob that `name` is, unless a table has that name.
fn path_in<'a>(ctx: &SessionContext, name: &'a ObjectName) -> Option<&'a Ident> {
    let [only] = name.0.as_slice() else { return None };
    let holds_tables = |path: &str| {
        let files = wait_for(expand(&ctx.runtime_env(), path)).unwrap_or_default();
        files.iter().any(|file| has_table_extension(file))
            && !files.iter().any(|file| Location::has_archive_extension(file))
    };
    let path = only.as_ident().filter(|it| it.quote_style.is_some())?;
    if !has_table_extension(&path.value) && !holds_tables(&path.value) {
        return None;
    }
    // A cluster's executors cannot run `read_source`.
    let is_local = !format!("{:?}", ctx.state_ref().read().query_planner()).contains("Ballista");
    (is_local && !ctx.table_exist(TableReference::bare(path.value.as_str())).ok()?).then_some(path)
}

struct Rewriter<'a> {
    ctx: &'a SessionContext,
    /// Of the table of an `INSERT`.
    has_decimals: Option<bool>,
}

impl VisitorMut for Rewriter<'_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: args @ None, alias, .. } = factor
            && let Some(path) = path_in(self.ctx, name).cloned()
        {
            let literal = Expr::value(Value::SingleQuotedString(path.value.clone()));
            let arguments = vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(literal))];
            *args = Some(TableFunctionArgs { args: arguments, settings: None });
            *name = ObjectName::from(vec![Ident::new("read_source")]);
            alias.get_or_insert(TableAlias {
                explicit: true,
                name: path,
                columns: Vec::new(),
                at: None,
            });
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        if let (SetExpr::Values(values), Some(has_decimals)) = (&mut *query.body, self.has_decimals)
        {
            for value in values.rows.iter_mut().flat_map(|row| &mut row.content) {
                let text = value.to_string();
                let digits = text.trim_start_matches('-').replacen('.', "", 1);
                let is_long =
                    digits.len() > FLOAT_DIGITS && digits.bytes().all(|it| it.is_ascii_digit());
                let kept = match value {
                    // The planner's own cast would look the same.
                    Expr::Cast { .. } => format!("coalesce({text})"),
                    // It would be read as a float first.
                    _ if is_long && has_decimals => format!("'{text}'"),
                    _ => continue,
                };
                if let Some(kept) = parser_of(&kept).ok().and_then(|mut it| it.parse_expr().ok()) {
                    *value = kept;
                }
            }
        }
        ControlFlow::Continue(())
    }
}
