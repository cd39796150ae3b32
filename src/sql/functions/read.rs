//! `read_permafrost(path [, first [, last]])`

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::ScalarValue;
use permafrost_format::Result;
use permafrost_format::options::ReadOptions;

use super::{literals, text, wrong_usage};
use crate::sql::{PermafrostTable, wait_for};

const USAGE: &str =
    "read_permafrost('path', first, last), where rows count from 0 and both ends are included";

#[derive(Debug)]
pub(super) struct ReadFunction;

impl TableFunctionImpl for ReadFunction {
    fn call_with_args(
        &self,
        arguments: TableFunctionArgs,
    ) -> datafusion::error::Result<Arc<dyn TableProvider>> {
        let (path, rows) = match literals(arguments.exprs(), USAGE)?.as_slice() {
            [path] => (text(path, USAGE)?, None),
            [path, first] => (text(path, USAGE)?, Some(row(first)?..=u64::MAX)),
            [path, first, last] if row(first)? <= row(last)? => {
                (text(path, USAGE)?, Some(row(first)?..=row(last)?))
            }
            _ => return Err(wrong_usage(USAGE).into()),
        };
        let (runtime, config) =
            (arguments.session().runtime_env(), arguments.session().config_options());
        Ok(Arc::new(wait_for(PermafrostTable::open_rows(
            runtime,
            config,
            path,
            ReadOptions::new(),
            rows,
        ))?))
    }
}

fn row(value: &ScalarValue) -> Result<u64> {
    match value.data_type().is_integer().then(|| value.cast_to(&DataType::UInt64)) {
        Some(Ok(ScalarValue::UInt64(Some(row)))) => Ok(row),
        _ => Err(wrong_usage(USAGE)),
    }
}
