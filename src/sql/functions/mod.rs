//! Table functions: `read_permafrost`, `read_source`, and the reports on archives.

mod read;
mod reports;
mod source;

pub(super) use source::SourceTable;

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use datafusion::prelude::SessionContext;
use permafrost_format::{Error, ErrorExt, Result};

#[cfg(feature = "ballista")]
pub(crate) use reports::ReportTable;

pub(super) fn register(ctx: &SessionContext) {
    ctx.register_udtf("read_permafrost", Arc::new(read::ReadFunction));
    ctx.register_udtf("read_source", Arc::new(source::SourceFunction));
    for report in reports::Report::ALL {
        ctx.register_udtf(report.function_name(), Arc::new(report));
    }
}

fn literals<'a>(arguments: &'a [Expr], usage: &str) -> Result<Vec<&'a ScalarValue>> {
    arguments
        .iter()
        .map(|argument| argument.as_literal().ok_or_else(|| wrong_usage(usage)))
        .collect()
}

fn text<'a>(value: &'a ScalarValue, usage: &str) -> Result<&'a str> {
    value.try_as_str().flatten().ok_or_else(|| wrong_usage(usage))
}

fn wrong_usage(usage: &str) -> Error {
    Error::option(format!("usage: {usage}"))
}
